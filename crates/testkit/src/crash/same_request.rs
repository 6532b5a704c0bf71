//! Checking that a request to a model follows from the journal alone.

use std::time::Duration;

use stepgate_agent::Difference;

use super::{Blow, Plan};
use crate::{Harness, Logged, LoggedRequest, ProblemKind, TestFailure, TestRun, World};

/// Enough to show in a prompt that has the time, and too little to pass a usual deadline.
const DOWNTIME: Duration = Duration::from_secs(61);

impl<W: World> Harness<W> {
    /// Checks that the agent sends each of its requests again unchanged, after a pause in the same
    /// process and after a crash in a new one. Both take a minute of virtual time.
    ///
    /// One that does not has put the time, or something that only its memory holds, in the prompt.
    /// It defeats prompt caches and recordings, and forgets things in a crash. A run that sends no
    /// request fails the check.
    pub async fn check_same_requests(&self) -> Result<(), TestFailure> {
        let baseline = self.play(Plan::baseline()).await;
        let stage = baseline.stage.clone();
        let run = baseline.into_result()?;
        let points: Vec<_> = stage
            .passed
            .iter()
            .filter(|point| point.starts_with("during request"))
            .collect();
        let changed = |run: &TestRun, text: String| {
            Err(run.failure(ProblemKind::RequestChanged.because(text)))
        };
        if points.is_empty() {
            return changed(
                &run,
                "the run sends no request to a model, so there is none to compare".into(),
            );
        }
        for point in points {
            for (blow, word) in [(Blow::Pause, "pause"), (Blow::Crash, "crash")] {
                let plan = Plan {
                    blow,
                    downtime: DOWNTIME,
                    ..stage.crash_at([point.as_str()])
                };
                let played = self.play(plan).await;
                if let Some(run) = &played.run
                    && let Err(change) = compare(&run.log, played.logged_by_then)
                {
                    return changed(run, format!("after a {word} {point}, {change}"));
                }
                played.into_result()?;
            }
        }
        Ok(())
    }
}

/// Compares what the interrupted step had sent by entry `split` of the log with what it then sent.
fn compare(log: &[Logged], split: usize) -> Result<(), String> {
    let (before, after) = log.split_at(split);
    let lost: Vec<_> = before
        .iter()
        .filter_map(Logged::as_request)
        .filter(|sent| sent.is_lost)
        .collect();
    let first = lost.first().ok_or("the step did not start over")?;
    let is_same_step = |sent: &&LoggedRequest| (&sent.run, sent.step) == (&first.run, first.step);
    let mut again = after
        .iter()
        .filter_map(Logged::as_request)
        .filter(is_same_step);
    for sent in &lost {
        let resent = again
            .next()
            .ok_or("the agent did not send the request again")?;
        if let Some(Difference {
            path, left, right, ..
        }) = Difference::between(&sent.request, &resent.request)
        {
            return Err(format!(
                "the agent sent another request. They first differ at {path}:\n  before: {left}\n  after:  {right}"
            ));
        }
    }
    Ok(())
}
