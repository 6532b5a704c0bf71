//! Runs in PostgreSQL, which processes on any number of machines may share.
//!
//! ```no_run
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let url = "postgres://stepgate@db.example/app?sslmode=verify-full";
#![doc = include_str!("example.txt")]
//! # Ok(())
//! # }
//! ```
//!
//! # How it works
//!
//! A commit is one call of a function in the schema. It locks the runs and rows that it names, in one order, and
//! nothing that other runs need. It is never sent twice: after a lost answer the gate reads back, and what it finds
//! counts once any synchronous standby has it too. Do not cancel a statement that waits for a standby, since
//! PostgreSQL then reports it as committed. Claims skip locked rows, and use indexes that hold no finished run.
//!
//! Each event is stamped with its transaction's id, and a follower reads only below the oldest transaction that is
//! still open. So it skips none that commits late, and a long write anywhere on the server holds it back meanwhile.

/// The example above, on the tests' server.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepgate_core::BoxError> {
/// let mut url: url::Url = std::env::var("STEPGATE_TEST_POSTGRES")?.parse()?;
/// url.query_pairs_mut().append_pair("schema", &format!("test_{:016x}", fastrand::u64(..)));
/// let url = url.as_str();
#[doc = include_str!("example.txt")]
/// # Ok(())
/// # }
/// ```
#[cfg(doctest)]
mod on_postgres {}

mod address;
mod builder;
mod commit;
mod copy;
mod hosts;
mod link;
mod migrate;
mod pool;
mod read;
mod session;
mod settings;
mod statement;
mod steps;
mod tls;
mod upkeep;
mod wakeups;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stepgate_store::{
    ClaimQuery, Commit, Conflict, Cursor, Followed, Head, Page, Record, Row, RowQuery, RunQuery,
    Store, StoreError, Stray, Topic, Watch,
};
use stepgate_store::{Clock, RunId, Timestamp, async_trait};

pub use builder::PostgresBuilder;
pub use copy::Copied;
use link::Link;
use pool::Purpose;

/// Runs in one schema of a PostgreSQL database, version 14 or later. Clones share the connections.
///
/// Leases are judged by the server's clock. Whoever can write the schema can approve anything, unless
/// the chains have an audit key.
#[derive(Clone)]
pub struct PostgresStore {
    link: Arc<Link>,
    clock: Option<Arc<dyn Clock>>,
}

impl PostgresStore {
    /// Opens the schema `stepgate`, creating it if there is none, and migrates it.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        Self::builder(url).open().await
    }

    /// Starts from a `postgres://` URL. What that leaves out comes from the `PG…` variables and the
    /// password file, as for `psql`.
    pub fn builder(url: &str) -> PostgresBuilder {
        PostgresBuilder::new(url)
    }

    /// Judges leases by `clock` and not by the server's, so that a test can let one expire.
    #[must_use]
    pub fn with_lease_clock(mut self, clock: impl Clock) -> Self {
        self.clock = Some(Arc::new(clock));
        self
    }

    fn given_time(&self) -> Option<i64> {
        self.clock.as_ref().map(|clock| clock.now().micros())
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        let commit = Arc::new(commit);
        if !self.link.steps.advance(&commit, self.given_time()).await? {
            let statement = commit::statement(&commit, self.given_time());
            let refused = self
                .link
                .fetch(Purpose::Commit, statement, commit::to_conflict);
            if let Some(conflict) = refused.await?.pop() {
                return Ok(Err(conflict));
            }
        }
        self.link.wakeups.announce(commit.topics());
        Ok(Ok(()))
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        let found = self.link.query(read::head(run), read::to_head);
        Ok(found.await?.pop())
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        self.link.query(read::heads(query), read::to_head).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        let statement = read::records(run, from, limit);
        self.link
            .fetch(Purpose::ReadBack, statement, read::to_record)
            .await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        self.link
            .query(read::approvals(run, page), read::to_value)
            .await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        let pairs = self.link.query(read::labels(run), read::to_label);
        Ok(pairs.await?.into_iter().collect())
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        self.link.query(read::rows(query), read::to_row).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        let statement = read::follow(cursor, limit)?;
        let found = self.link.query(statement, read::to_followed);
        let (mut cursors, records): (Vec<_>, _) = found.await?.into_iter().unzip();
        let cursor = cursors.pop().unwrap_or_else(|| cursor.clone());
        Ok(Followed::new(records, cursor))
    }

    async fn present(&self) -> Result<Cursor, StoreError> {
        let found = self.link.query(read::present(), read::to_value::<String>);
        Ok(found.await?.pop().map(Cursor::new).unwrap_or_default())
    }

    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError> {
        let statement = upkeep::renew(leases, ttl, self.given_time());
        self.link
            .fetch(Purpose::Renew(ttl / 6), statement, |_| Ok(()))
            .await
            .map(drop)
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        let statement = upkeep::claim(claim, self.given_time());
        self.link
            .fetch(Purpose::IdempotentWrite, statement, |row| {
                read::parsed(row, 0)
            })
            .await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        let removed = self.link.fetch(
            Purpose::IdempotentWrite,
            upkeep::delete(run),
            read::to_value::<bool>,
        );
        Ok(removed.await? == [true])
    }

    async fn strays(&self) -> Result<Vec<Stray>, StoreError> {
        self.link
            .fetch(Purpose::Audit, upkeep::strays(None), upkeep::to_stray)
            .await
    }

    async fn strays_of(&self, run: &RunId) -> Result<Vec<Stray>, StoreError> {
        self.link
            .fetch(Purpose::Audit, upkeep::strays(Some(run)), upkeep::to_stray)
            .await
    }

    fn watch(&self, topic: Topic) -> Watch {
        self.link.wakeups.watch(topic)
    }

    fn now(&self) -> Timestamp {
        self.clock
            .as_ref()
            .map_or_else(Timestamp::now, |clock| clock.now())
    }
}

/// Where it is, with no user or password.
impl fmt::Display for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.link.place())
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore")
            .field(&self.link.place())
            .finish()
    }
}
