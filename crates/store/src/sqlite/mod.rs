//! The store on SQLite: WAL, full sync and immediate transactions.

mod builder;
mod claim;
#[cfg(test)]
mod cost;
mod desk;
mod events;
mod file;
mod in_place;
mod lock;
mod log;
mod open;
mod read;
mod strays;
mod successor;
mod worker;
mod write;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::Connection;

use crate::{
    ClaimQuery, Commit, Conflict, Cursor, Followed, Head, Notifier, Page, Record, Row, RowQuery,
    RunQuery, Store, StoreError, Topic, Watch,
};
use crate::{Clock, RunId, SystemClock, Timestamp};
pub use builder::SqliteBuilder;
pub use successor::Successor;
use worker::Worker;

/// About ten seconds' worth.
const TRIES_TO_EMPTY_LOG: usize = 50;

/// Runs in one SQLite file, which any number of processes on one machine may share.
///
/// Commits that arrive together share one sync. Clones share the connections, which close with the
/// last of them.
///
/// Work that may take long, or has to wait for another process, is done on the store's own threads. A short read is
/// done on the caller's thread, and so is a small commit that is alone, as long as commits take under a millisecond.
///
/// Whoever can write the file can approve anything, so every way of opening it refuses a file that
/// others can write, a symbolic link on its path, and a database that carries triggers or views.
/// Once one of its files has been removed or replaced, every read and write fails.
#[derive(Clone)]
pub struct SqliteStore {
    /// Declared first so that it closes first, and the writer can fold the log into the file.
    reader: Arc<Worker>,
    writer: Option<Arc<Worker>>,
    clock: Arc<dyn Clock>,
    /// It hears only of commits through this store and its clones.
    notifier: Notifier,
}

impl SqliteStore {
    /// Opens the database, creating it for its owner alone if there is none, and migrates it.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::builder(path).open().await
    }

    /// As [`open`](Self::open), but a missing database is an error.
    pub async fn open_existing(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::builder(path).open_existing().await
    }

    /// Opens the database without ever creating, migrating or writing it. SQLite may still leave
    /// its `-shm` file and an empty `-wal` file beside it, which readers need for locking.
    pub async fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::builder(path).open_read_only().await
    }

    /// Starts on a store with other settings than the usual ones.
    pub fn builder(path: impl AsRef<Path>) -> SqliteBuilder {
        SqliteBuilder::new(path.as_ref().to_owned())
    }

    /// A private database that lasts as long as the store.
    pub async fn in_memory() -> Result<Self, StoreError> {
        let worker = Worker::start(open::memory).await?;
        Ok(Self::new(worker.clone(), Some(worker)))
    }

    /// Judges leases by `clock` and not by the system's, so that a test can let one expire.
    #[must_use]
    pub fn with_lease_clock(mut self, clock: impl Clock) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Makes the database refuse all later writes, from any process, so that its runs can move to
    /// another store and go on only there. It can still be read. This is refused while a run is held.
    pub async fn retire(&self, successor: Successor) -> Result<(), StoreError> {
        self.write(move |db, now| successor::name(db, &successor, now))
            .await?
    }

    /// Undoes [`retire`](Self::retire). Whatever has run at the successor meanwhile can run here again.
    pub async fn reinstate(&self, successor: &Successor) -> Result<(), StoreError> {
        let (writer, token) = (self.writer()?, successor.token.clone());
        // Outside the writer's transactions, which a retired database refuses.
        writer.run(move |db| successor::forget(db, &token)).await
    }

    /// Where its runs have moved to, if it is [retired](Self::retire).
    pub async fn successor(&self) -> Result<Option<Successor>, StoreError> {
        self.read_briefly(successor::find).await
    }

    fn new(reader: Arc<Worker>, writer: Option<Arc<Worker>>) -> Self {
        Self {
            reader,
            writer,
            clock: Arc::new(SystemClock),
            notifier: Notifier::default(),
        }
    }

    fn writer(&self) -> Result<&Worker, StoreError> {
        self.writer.as_deref().ok_or(StoreError::ReadOnly)
    }

    /// Does a read that is usually short. The writer's connection is tried first, since each commit empties the reader's cache.
    async fn read_briefly<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        let free = self.writer.as_ref().filter(|writer| writer.is_free());
        match free.unwrap_or(&self.reader).read_in_place(&work).await {
            Some(found) => Ok(found),
            None => self.reader.run(move |db| work(db)).await,
        }
    }

    /// Runs `work` in a write transaction, with the time at which it got the lock.
    async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection, Timestamp) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let clock = self.clock.clone();
        self.writer()?
            .write(false, move |db| work(db, clock.now()))
            .await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        // The writer's thread is what all runs wait for, so the commit is freed here and not there.
        let commit = Arc::new(commit);
        let shared = commit.clone();
        let (clock, is_small) = (self.clock.clone(), write::is_small(&commit));
        let work = move |db: &Connection| write::commit(db, &shared, clock.now());
        let outcome = self.writer()?.write(is_small, work).await?;
        Ok(outcome.inspect(|()| self.notifier.notify(commit.topics())))
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        let run = run.clone();
        self.read_briefly(move |db| read::head(db, &run)).await
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        let query = query.clone();
        self.read_briefly(move |db| read::heads(db, &query)).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        let run = run.clone();
        self.reader
            .run(move |db| events::read(db, &run, from, limit))
            .await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        let run = run.cloned();
        self.read_briefly(move |db| read::approvals(db, run.as_ref(), page))
            .await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        let run = run.clone();
        self.read_briefly(move |db| read::labels(db, &run)).await
    }

    async fn strays(&self) -> Result<Vec<crate::Stray>, StoreError> {
        self.reader.run(|db| strays::all(db)).await
    }

    async fn strays_of(&self, run: &RunId) -> Result<Vec<crate::Stray>, StoreError> {
        let run = run.clone();
        self.reader.run(move |db| strays::of_run(db, &run)).await
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        let query = query.clone();
        self.read_briefly(move |db| read::rows(db, &query)).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        let after = match cursor.as_str() {
            "" => 0,
            number => number.parse().map_err(|_| StoreError::ForeignCursor)?,
        };
        self.reader
            .run(move |db| events::follow(db, after, limit))
            .await
    }

    async fn present(&self) -> Result<Cursor, StoreError> {
        self.read_briefly(events::present).await
    }

    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError> {
        let leases = leases.to_vec();
        self.write(move |db, now| write::renew(db, &leases, ttl, now))
            .await
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        let claim = claim.clone();
        self.write(move |db, now| claim::claim(db, &claim, now))
            .await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        let run = run.clone();
        let is_deleted = self.write(move |db, _| write::delete(db, &run)).await?;
        if is_deleted {
            self.writer()?.empty_log_soon();
        }
        Ok(is_deleted)
    }

    /// Deleted rows are overwritten with zeros as they go, but SQLite leaves copies of a few in the
    /// pages that it once moved them from. So this writes the file anew, and other writers wait.
    async fn erase_deleted(&self) -> Result<(), StoreError> {
        let writer = self.writer()?;
        writer.run(|db| db.execute_batch("VACUUM")).await?;
        for _ in 0..TRIES_TO_EMPTY_LOG {
            if writer.run(log::start_over).await? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(StoreError::failed(
            "what was deleted is still in the database's log, which another process keeps in use",
        ))
    }

    fn watch(&self, topic: Topic) -> Watch {
        self.notifier.watch(topic)
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("read_only", &self.writer.is_none())
            .finish_non_exhaustive()
    }
}

/// A count as SQLite holds it. None that is really stored comes near the ceiling.
fn int(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
