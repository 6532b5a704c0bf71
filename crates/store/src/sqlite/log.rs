//! Upkeep of the write-ahead log: preallocating space in it, and keeping it from growing forever.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::hooks::Wal;

use super::lock::wait_for_lock;

/// A page and its header.
const FRAME_BYTES: u64 = 4096 + 24;
/// The log is copied into the database once it has this many frames. SQLite then writes it from its start again.
const FRAMES_PER_CHECKPOINT: u64 = 1000;
const USUAL_BYTES: u64 = (FRAMES_PER_CHECKPOINT + 50) * FRAME_BYTES;
const MAX_BYTES: u64 = 16 << 20;
/// More is made ready when less than this is left.
const MARGIN_BYTES: u64 = 16 * FRAME_BYTES;
/// A command that commits once or twice would gain nothing from room.
const COMMITS_BEFORE_ROOM: u64 = 3;
/// Starting the log over may have to wait, so it is tried only this often.
const COMMITS_PER_TRY: u64 = 64;

pub(super) struct Log {
    /// There is none for a database in memory.
    path: Option<PathBuf>,
    written: Arc<Written>,
    /// The count of commits at the last upkeep.
    maintained_at: u64,
    /// The same at the last try to start over.
    tried_at: u64,
    /// The file's length when it was last looked at.
    bytes: u64,
    /// Something was deleted, of which the log still has older copies.
    pub(super) is_stale: bool,
}

/// What SQLite has said after this connection's commits.
#[derive(Default)]
struct Written {
    commits: AtomicU64,
    frames: AtomicU64,
}

impl Log {
    /// Takes checkpoints over from SQLite, which would make them before a commit's callers have their answers.
    pub(super) fn of(db: &mut Connection) -> rusqlite::Result<Self> {
        let written = Arc::<Written>::default();
        let shared = written.clone();
        db.wal_hook(Some(move |_: &mut Wal, frames: i32| {
            shared.commits.fetch_add(1, Relaxed);
            shared.frames.store(frames.unsigned_abs().into(), Relaxed);
            Ok(())
        }))?;
        let path = db.path().filter(|path| !path.is_empty());
        Ok(Self {
            path: path.map(|path| format!("{path}-wal").into()),
            written,
            maintained_at: 0,
            tried_at: 0,
            bytes: 0,
            is_stale: false,
        })
    }

    pub(super) fn needs_upkeep(&self) -> bool {
        self.written.commits.load(Relaxed) > self.maintained_at
            && (self.written.frames.load(Relaxed) >= FRAMES_PER_CHECKPOINT || self.lacks_room())
    }

    /// Whatever fails here costs only speed.
    pub(super) fn maintain(&mut self, db: &mut Connection) {
        self.maintained_at = self.written.commits.load(Relaxed);
        self.measure();
        if self.bytes > MAX_BYTES && self.maintained_at >= self.tried_at + COMMITS_PER_TRY {
            self.tried_at = self.maintained_at;
            let _ = start_over(db);
            self.measure();
        } else if self.written.frames.load(Relaxed) >= FRAMES_PER_CHECKPOINT {
            let _ = db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        } else if self.lacks_room() {
            self.make_room();
        }
    }

    fn used_bytes(&self) -> u64 {
        self.written.frames.load(Relaxed) * FRAME_BYTES
    }

    fn lacks_room(&self) -> bool {
        self.written.commits.load(Relaxed) >= COMMITS_BEFORE_ROOM
            && self.bytes < USUAL_BYTES.min(self.used_bytes() + MARGIN_BYTES)
    }

    fn measure(&mut self) -> Option<()> {
        let file = fs::symlink_metadata(self.path.as_ref()?).ok()?;
        self.bytes = file.is_file().then_some(file.len())?;
        Some(())
    }

    /// Appends zeros ahead of SQLite. Syncing a write that lengthens a file takes about twice as long
    /// as syncing one that does not, since the file system must record the new blocks too.
    ///
    /// An append can overwrite nothing, whoever else is writing, and zeros are no valid frame, so
    /// recovery stops at them as it does at the end of the file. SQLite holds no lock on this file
    /// that closing it could drop.
    fn make_room(&mut self) -> Option<()> {
        self.measure()?;
        let (path, used) = (self.path.as_ref()?, self.used_bytes());
        let wanted = (used + used / 2 + 2 * MARGIN_BYTES).min(USUAL_BYTES);
        let mut zeros = io::repeat(0).take(wanted.checked_sub(self.bytes)?);
        let mut file = OpenOptions::new().append(true).open(path).ok()?;
        self.bytes += io::copy(&mut zeros, &mut file).ok()?;
        Some(())
    }
}

/// Copies the log into the database and empties it, and says whether it could.
///
/// Left alone, the log only starts over when a writer finds all of it checkpointed, which may never
/// happen while several processes write and read. This waits only a moment for them, since no other
/// process can write meanwhile.
pub(super) fn start_over(db: &mut Connection) -> rusqlite::Result<bool> {
    db.busy_timeout(Duration::from_millis(100))?;
    let was_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    db.busy_handler(Some(wait_for_lock))?;
    was_busy.map(|was_busy: bool| !was_busy)
}
