//! What a worker tells of itself.

use crate::{Error, Run, RunId, RunSummary, Timestamp};

/// Something that a [`Worker`](super::Worker) did or met, for logs and metrics. Each
/// [`Took`](Self::Took) is followed by one [`Left`](Self::Left) or [`Lost`](Self::Lost).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum WorkerNews<'a> {
    /// It took a run. One that was running had lost its holder.
    #[non_exhaustive]
    Took {
        /// The run as it stood.
        run: &'a RunSummary,
    },
    /// It let go of a run, which is waiting, paused, queued or over.
    #[non_exhaustive]
    Left {
        /// The run as it was left.
        run: &'a Run,
        /// When it was taken.
        since: Timestamp,
    },
    /// It could not go on with a run that it had taken. Some worker takes that over later.
    #[non_exhaustive]
    Lost {
        /// The run.
        run: &'a RunId,
        /// Why.
        error: &'a Error,
    },
    /// It leaves a run alone for some minutes: one that is damaged, or of a newer format.
    #[non_exhaustive]
    Skipped {
        /// The run.
        run: &'a RunId,
        /// Why.
        error: &'a Error,
    },
    /// It queued a run to see whether its model answers again.
    #[non_exhaustive]
    Probing {
        /// The run.
        run: &'a RunId,
    },
    /// An agent's model answers again.
    #[non_exhaustive]
    Recovered {
        /// The agent's name.
        agent: &'a str,
        /// How many paused runs it queued.
        runs: usize,
    },
    /// The store has begun to fail. It keeps trying.
    #[non_exhaustive]
    StoreDown {
        /// How.
        error: &'a Error,
    },
    /// The store answers again.
    StoreBack,
}
