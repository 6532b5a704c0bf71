//! The core's own tests, on PostgreSQL. They are here because the core may not depend on that store.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../../core/tests/core/support/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "some of it is for the tests that edit a SQLite file"
)]
mod support;

#[path = "../../core/tests/core"]
mod on_postgres {
    mod approvals;
    mod calls;
    mod caps;
    mod children;
    mod clock;
    mod history;
    mod leases;
    mod limits;
    mod metering;
    mod outages;
    mod races;
    mod recheck;
    mod relays;
    mod scopes;
    mod seams;
    mod secrets;
    mod sessions;
    mod unknown;
    mod workers;
}

use stepgate_core::Clock;
use stepgate_postgres::PostgresStore;

async fn new_store(lease_clock: impl Clock) -> PostgresStore {
    let url = std::env::var("STEPGATE_TEST_POSTGRES")
        .expect("run `cargo xtask test`, or set STEPGATE_TEST_POSTGRES");
    let builder = PostgresStore::builder(&url).schema(format!("test_{:016x}", fastrand::u64(..)));
    builder.open().await.unwrap().with_lease_clock(lease_clock)
}
