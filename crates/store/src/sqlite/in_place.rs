//! Noticing that an open database's files were removed or replaced.
//!
//! SQLite goes on writing to a file that has lost its name, and reports each commit as durable. No
//! other process would ever see those commits, so it could run the same calls again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::file::beside;
use super::lock::is_busy;
use crate::StoreError;

/// How long a process that is opening or closing the database may hold it with no log beside it.
const PATIENCE: Duration = Duration::from_secs(5);

/// The files that a connection has open. A database in memory has none.
#[derive(Default)]
pub(super) struct OpenFiles {
    database: Option<OpenFile>,
    log: Option<OpenFile>,
    log_index: Option<OpenFile>,
}

struct OpenFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl OpenFile {
    fn at(path: PathBuf) -> Option<Self> {
        let identity = identity(&path)?;
        Some(Self { path, identity })
    }

    /// While the file is open, no other file can have its device and inode.
    fn is_in_place(&self) -> bool {
        identity(&self.path) == Some(self.identity)
    }
}

impl OpenFiles {
    /// The files of a connection that has just read the database at `path`.
    pub(super) fn of(path: &Path) -> Self {
        Self {
            database: OpenFile::at(path.to_owned()),
            log: OpenFile::at(beside(path, "-wal")),
            log_index: OpenFile::at(beside(path, "-shm")),
        }
    }

    pub(super) fn check(&self) -> Result<(), StoreError> {
        let files = [&self.database, &self.log, &self.log_index];
        let Some(gone) = files.into_iter().flatten().find(|file| !file.is_in_place()) else {
            return Ok(());
        };
        Err(StoreError::Failed(format!(
            "{} was removed or replaced while it was in use, so nothing more can be recorded: \
             stop every process that uses the database, and then start them again",
            gone.path.display()
        )))
    }

    /// Saves the commits of a log that has lost its name, by copying them into the database. They
    /// would otherwise end with this process. A log that somebody else has begun is left alone.
    pub(super) fn rescue(&self, db: &Connection) {
        let (Some(database), Some(log)) = (&self.database, &self.log) else {
            return;
        };
        let has_rival = || fs::metadata(&log.path).is_ok_and(|other| other.len() > 0);
        if !log.is_in_place() && !has_rival() && database.is_in_place() {
            let _ = db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
    }

    /// The last connection to close removes the log by name, and that name may now be another
    /// log's.
    pub(super) fn prepare_to_close(&self, db: &Connection) {
        if self.check().is_err() {
            let _ = db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

/// Refuses a database whose log was removed under another process. The newest commits may be in
/// that log alone, and a connection that began a new one would not see them.
pub(super) fn refuse_lost_log(path: &Path) -> Result<(), StoreError> {
    let (log, began) = (beside(path, "-wal"), Instant::now());
    while !log.exists() && is_open_elsewhere(path) {
        if began.elapsed() > PATIENCE {
            return Err(StoreError::Unsafe(format!(
                "{} is missing while another process has the database open: \
                 stop that process, which may hold the newest commits, and try again",
                log.display()
            )));
        }
        // Uneven, so that two processes that find each other here do not stay in step.
        let jitter = u64::from(began.elapsed().subsec_nanos() % 997);
        std::thread::sleep(Duration::from_micros(500 + 4 * jitter));
    }
    Ok(())
}

/// Every connection that uses a log holds a shared lock on the database for as long as it is open.
/// The lock is tried through SQLite, since closing a descriptor of our own would drop the locks of
/// this process's other connections.
fn is_open_elsewhere(path: &Path) -> bool {
    let read_alone = || {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.busy_timeout(Duration::ZERO)?;
        db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version;")
    };
    read_alone().is_err_and(|error| is_busy(&error))
}

/// The file's device and inode, without its times. Once those have been looked at, Linux records the time of the next
/// write exactly, and a sync then has the inode to write as well. That makes each commit a third slower.
#[cfg(target_os = "linux")]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, stat, statx};
    match statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
        Ok(file) => Some((
            makedev(file.stx_dev_major, file.stx_dev_minor),
            file.stx_ino,
        )),
        // Some sandboxes forbid `statx`.
        Err(_) => stat(path).ok().map(|file| (file.st_dev, file.st_ino)),
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere, a file that SQLite has open cannot be replaced.
#[cfg(not(unix))]
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.exists().then_some((0, 0))
}
