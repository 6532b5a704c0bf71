//! What a worker tells of itself.

use crate::{Error, Run, RunId, RunSummary, Timestamp};

/// Something that a [`Worker`](super::Worker) did or met, for logs and metrics. Each
/// [`Took`](Self::Took) is followed by one [`Left`](Self::Left) or [`Lost`](Self::Lost).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum WorkerNews<'a> {
    /// It took a run, which stood like this: running, if its last holder died.
    Took(&'a RunSummary),
    /// It let go of a run, which is waiting, paused, queued or over.
    #[non_exhaustive]
    Left {
        /// The run as it was left.
        run: &'a Run,
        /// When it was taken.
        since: Timestamp,
    },
    /// It could not go on with a run that it had taken. Some worker takes that over later.
    Lost(&'a RunId, &'a Error),
    /// It leaves a run alone for some minutes: one that is damaged, or of a newer format.
    Skipped(&'a RunId, &'a Error),
    /// It queued this run to see whether its model answers again.
    Probing(&'a RunId),
    /// An agent's model answers again.
    #[non_exhaustive]
    Recovered {
        /// The agent's name.
        agent: &'a str,
        /// How many paused runs it queued.
        runs: usize,
    },
    /// The store has begun to fail. It keeps trying.
    StoreDown(&'a Error),
    /// The store answers again.
    StoreBack,
}
