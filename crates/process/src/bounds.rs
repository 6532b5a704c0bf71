//! When a child is cut short.

use std::time::Duration;

/// How long a program may run and how much it may write, for
/// [`Child::finish_within`](crate::Child::finish_within).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub(crate) time: Duration,
    pub(crate) max_stdout_bytes: usize,
    pub(crate) grace: Duration,
}

impl Bounds {
    /// How long a program has between `SIGTERM` and `SIGKILL` unless it is told otherwise.
    pub const DEFAULT_GRACE: Duration = Duration::from_secs(5);

    /// At most this long, and this much on standard output.
    pub const fn new(time: Duration, max_stdout_bytes: usize) -> Self {
        Self {
            time,
            max_stdout_bytes,
            grace: Self::DEFAULT_GRACE,
        }
    }

    /// Sets how long it has between `SIGTERM` and `SIGKILL`.
    #[must_use]
    pub const fn with_grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }
}

/// Why a program was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cutoff {
    /// Its time ran out.
    Timeout,
    /// It wrote more than it may.
    Flood,
    /// The caller asked for it.
    Requested,
}
