//! One connection, and what is done on it. Only one thread at a time sits at a desk.

use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};
use stepgate_text::contain;

use super::in_place::OpenFiles;
use super::lock::{self, is_busy};
use super::log::{self, Log};
use super::successor::{self, Successor};
use crate::StoreError;

/// If a commit takes longer than this, the disk is too slow for a task to wait on it in place.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

/// A write whose answer is held back until its transaction has committed.
pub(super) trait Write: Send {
    fn run(&mut self, db: &Connection) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), StoreError>);
}

pub(super) struct Desk {
    db: Connection,
    files: OpenFiles,
    pub(super) log: Log,
    /// Whether the last commit was [quick](QUICK_COMMIT).
    pub(super) is_quick: bool,
}

impl Desk {
    pub(super) fn new(mut db: Connection, files: OpenFiles) -> Result<Self, StoreError> {
        let log = lock::count_steps(&mut db).and_then(|()| Log::of(&mut db));
        Ok(Self {
            log: log.map_err(|error| failure(&db, &error))?,
            db,
            files,
            is_quick: false,
        })
    }

    pub(super) fn is_writer(&self) -> bool {
        self.db.is_readonly(rusqlite::MAIN_DB) == Ok(false)
    }

    /// Does `work` outside any transaction.
    pub(super) fn run<T>(
        &mut self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.files.check()?;
        let found = contain(|| work(&mut self.db)).map_err(StoreError::Failed)?;
        found.map_err(|error| failure(&self.db, &error))
    }

    /// Commits `group` as one transaction, and answers each of its writes.
    pub(super) fn commit(&mut self, mut group: Vec<Box<dyn Write>>) {
        match self.try_commit(&mut group) {
            // One bad write must not fail its neighbours.
            Err(Failure::OfAWrite(_)) if group.len() > 1 => {
                for write in group {
                    self.commit(vec![write]);
                }
            }
            outcome => {
                let outcome = outcome.map_err(StoreError::from);
                group
                    .into_iter()
                    .for_each(|write| write.answer(outcome.clone()));
            }
        }
    }

    /// As [`commit`](Self::commit), but gives `write` back if another process has the lock.
    pub(super) fn commit_without_waiting(
        &mut self,
        write: Box<dyn Write>,
    ) -> Option<Box<dyn Write>> {
        let mut group = [write];
        let outcome = lock::without_waiting(|| self.try_commit(&mut group));
        let [write] = group;
        if matches!(outcome, Err(Failure::Locked)) {
            return Some(write);
        }
        write.answer(outcome.map_err(StoreError::from));
        None
    }

    fn try_commit(&mut self, group: &mut [Box<dyn Write>]) -> Result<(), Failure> {
        if let Err(gone) = self.files.check() {
            self.files.rescue(&self.db);
            return Err(Failure::OfAll(gone));
        }
        let began = Instant::now();
        let outcome = contain(|| transact(&self.db, group));
        self.is_quick = began.elapsed() < QUICK_COMMIT;
        match outcome {
            // The files may have gone while it waited for the lock or the disk.
            Ok(Ok(Ok(()))) => self.files.check().map_err(Failure::OfAll),
            Ok(Ok(Err(successor))) => Err(Failure::OfAll(successor.refusal())),
            Ok(Err(error)) if is_busy(&error) => Err(Failure::Locked),
            Ok(Err(error)) => Err(Failure::OfAWrite(failure(&self.db, &error))),
            Err(panic) => Err(Failure::OfAWrite(StoreError::Failed(panic))),
        }
    }

    pub(super) fn maintain_log(&mut self) {
        if self.log.needs_upkeep() && self.files.check().is_ok() {
            self.log.maintain(&mut self.db);
        }
    }

    /// Looks after the files while there is no work.
    pub(super) fn tidy(&mut self) {
        self.files.rescue(&self.db);
        if self.log.is_stale && self.files.check().is_ok() {
            self.log.is_stale = log::start_over(&mut self.db) != Ok(true);
        }
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.files.prepare_to_close(&self.db);
    }
}

/// Why a transaction did not commit.
enum Failure {
    Locked,
    OfAll(StoreError),
    OfAWrite(StoreError),
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Locked => {
                Self::failed("another process has held the database's write lock for a minute")
            }
            Failure::OfAll(error) | Failure::OfAWrite(error) => error,
        }
    }
}

/// SQLite's own messages name neither the file nor a remedy.
fn failure(db: &Connection, error: &rusqlite::Error) -> StoreError {
    let place = db.path().filter(|path| !path.is_empty());
    let remedy = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "; free some space and try again",
        Some(ErrorCode::SystemIoFailure) => {
            "; check the disk, its quota and the limit on file size"
        }
        _ => "",
    };
    StoreError::Failed(format!(
        "{}: {error}{remedy}",
        place.unwrap_or("the database in memory")
    ))
}

fn transact(
    db: &Connection,
    group: &mut [Box<dyn Write>],
) -> rusqlite::Result<Result<(), Successor>> {
    /// Rolls back after an error or a panic. The transactions of rusqlite compile their statements each time.
    struct Open<'a>(&'a Connection);

    impl Drop for Open<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }

    let _open = Open(db);
    db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    if let Some(successor) = successor::find(db)? {
        return Ok(Err(successor));
    }
    for write in group {
        write.run(db)?;
    }
    db.prepare_cached("COMMIT")?.execute([])?;
    Ok(Ok(()))
}
