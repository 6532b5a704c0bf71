//! The store on a real server, which `cargo xtask test` starts.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod support;
mod urls;

mod on_postgres {
    mod connections;
    mod copying;
    mod opening;
    mod rivals;
    mod runs;
    mod steps;
    mod wakeups;
}
