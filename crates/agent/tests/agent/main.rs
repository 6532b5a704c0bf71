//! The model-backed agent, through a real gate.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod broken_steps;
mod context;
mod profiles;
mod random_runs;
mod recordings;
mod replies;
mod support;
mod team;
