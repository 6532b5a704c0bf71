//! Counts disk syncs in the output of `strace -f -y`.

/// A checkpoint syncs the log, then the database, and then the log's new header.
const LOG_SYNCS_PER_CHECKPOINT: f64 = 2.0;

#[derive(Debug, PartialEq)]
pub(super) struct Syncs {
    pub(super) all: f64,
    pub(super) outside_checkpoints: f64,
}

impl Syncs {
    pub(super) fn count(trace: &str) -> Self {
        // A call that another thread interrupts takes two lines, and only the first has `sync(`.
        let calls = || trace.lines().filter(|line| line.contains("sync("));
        let all = calls().count() as f64;
        let checkpoints = calls().filter(|line| line.contains(".db>")).count() as f64;
        Self {
            all,
            outside_checkpoints: all - checkpoints * (1.0 + LOG_SYNCS_PER_CHECKPOINT),
        }
    }

    /// What each of `steps` more steps added to a shorter run. Setting up cancels out.
    pub(super) fn per_step_beyond(&self, shorter: &Self, steps: u32) -> Self {
        let steps = f64::from(steps);
        Self {
            all: (self.all - shorter.all) / steps,
            outside_checkpoints: (self.outside_checkpoints - shorter.outside_checkpoints) / steps,
        }
    }
}
