//! Waiting for a lock that another connection holds, and not waiting where a task must not be kept.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use stepgate_text::contain;

/// These take about a third of a second, and each later try takes 2 ms.
const QUICK_TRIES: i32 = 2_000;
const TRIES_BEFORE_TELLING: i32 = 2_600;
const MAX_TRIES: i32 = 30_000;
/// A short read takes fewer than about a thousand of SQLite's steps, which is some tens of microseconds.
const STEPS_PER_LOOK: i32 = 128;
const LOOKS_IF_SHORT: i32 = 8;

thread_local! {
    static MAY_WAIT: Cell<bool> = const { Cell::new(true) };
    /// While a read must be short, how many more looks it is allowed. It is stopped as this reaches zero.
    static LOOKS_LEFT: Cell<Option<i32>> = const { Cell::new(None) };
    /// A busy handler takes no state, but each connection has a thread to itself.
    static ON_LONG_WAIT: OnceCell<Box<dyn Fn()>> = const { OnceCell::new() };
}

/// Has `tell` called once in each long wait of this thread's connection.
pub(super) fn on_long_wait(tell: impl Fn() + 'static) {
    let _ = ON_LONG_WAIT.with(|slot| slot.set(Box::new(tell)));
}

/// Polls for about a minute. SQLite's own handler backs off to 100 ms, at which an operator would
/// rarely find the lock free between the commits of a busy loop.
pub(super) fn wait_for_lock(tries: i32) -> bool {
    if !MAY_WAIT.get() {
        return false;
    }
    if tries == TRIES_BEFORE_TELLING {
        let _ = ON_LONG_WAIT.with(|slot| slot.get().map(contain));
    }
    let micros = if tries < QUICK_TRIES { 150 } else { 2_000 };
    std::thread::sleep(Duration::from_micros(micros));
    tries < MAX_TRIES
}

/// Does `work`, in which SQLite fails at once where it would wait for a lock. It must not panic.
pub(super) fn without_waiting<T>(work: impl FnOnce() -> T) -> T {
    MAY_WAIT.set(false);
    let value = work();
    MAY_WAIT.set(true);
    value
}

/// As [`without_waiting`], for a read. It is stopped, and gives nothing, if it is not short.
pub(super) fn if_short<T>(read: impl FnOnce() -> T) -> Option<T> {
    LOOKS_LEFT.set(Some(LOOKS_IF_SHORT));
    let value = without_waiting(read);
    (LOOKS_LEFT.take() > Some(0)).then_some(value)
}

/// Lets [`if_short`] stop a read on `db`.
pub(super) fn count_steps(db: &mut Connection) -> rusqlite::Result<()> {
    let must_stop = || {
        LOOKS_LEFT.set(LOOKS_LEFT.get().map(|left| left - 1));
        LOOKS_LEFT.get() == Some(0)
    };
    db.progress_handler(STEPS_PER_LOOK, Some(must_stop))
}

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}
