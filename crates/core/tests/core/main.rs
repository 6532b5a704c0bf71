//! The core's behaviour, through its public interface. `stepgate-sim` runs most of it on PostgreSQL too.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod approvals;
mod audit;
mod calls;
mod canonical;
mod caps;
mod children;
mod clock;
mod corpus;
mod history;
mod integrity;
mod leases;
mod limits;
mod long_outages;
mod metering;
mod outages;
mod patterns;
mod races;
mod recheck;
mod relays;
mod schema_cost;
mod scopes;
mod seams;
mod secrets;
mod sessions;
mod sqlite;
mod sqlite_erasing;
mod support;
mod unknown;
mod workers;

use stepgate_core::{Clock, SqliteStore};

/// The store under a new [`support::World`].
async fn new_store(lease_clock: impl Clock) -> SqliteStore {
    SqliteStore::in_memory()
        .await
        .unwrap()
        .with_lease_clock(lease_clock)
}
