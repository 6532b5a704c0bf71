//! Repeats: the record of one that did not run, and a person's permit for one that may.

use stepgate_core::{Error, Gate, InvalidInput, Run, RunId};

use crate::lookup::{self, Latest};
use crate::naming::{self, AGENT, CONTENT_LABEL, PERMIT_LABEL};
use crate::stage::Stage;
use crate::{CallOutcome, Calls, Handled, News};

impl Calls {
    /// Records in `run` that its call was asked for again. A failure does not change the repeat's answer.
    pub(crate) async fn note_repeat(&self, run: &RunId, repeat: &Handled) {
        let answer = match repeat.outcome {
            CallOutcome::Replayed(_) => "replayed",
            _ => repeat.code().unwrap_or("unknown"),
        };
        match self.gate().operator().note_repeat(run, answer).await {
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => self.tell(News::Store(&error)),
        }
    }
}

/// Lets the call of `run` be made once more, though it ran or was refused within its
/// window. The repeat still meets the policy.
///
/// The permit is a queued run, which the next identical call takes up. `gate` needs no tools.
pub async fn permit_repeat(gate: &Gate, run: &RunId, by: &str) -> Result<Run, Error> {
    let refused = |why: String| Err(InvalidInput::new(why).into());
    let reader = gate.reader();
    let named = reader.summary(run).await?;
    let Some(key) = (named.labels.get(CONTENT_LABEL)).filter(|_| named.agent.name == AGENT) else {
        return refused(format!(
            "run {run} is not a call that came through a proxy or a caller"
        ));
    };
    let Latest {
        run: latest,
        next_number,
    } = lookup::latest(&reader, key).await?;
    let latest = reader
        .run(latest.as_ref().map_or(run, |latest| &latest.id))
        .await?;
    match Stage::of(&latest, gate.now()) {
        Stage::Ran | Stage::Rejected | Stage::Expired | Stage::Void => {}
        Stage::Unknown => {
            return refused(format!(
                "the outcome of run {} is unknown: settle that first",
                latest.id()
            ));
        }
        _ => {
            return refused(format!(
                "the same call is still open, as run {}",
                latest.id()
            ));
        }
    }
    let mut next = naming::new_run(latest.goal())
        .id(naming::run_id(key, next_number)?)
        .limits(latest.limits().clone())
        .context(latest.context().clone());
    if let Some(scope) = latest.scope() {
        next = next.scope(scope);
    }
    for (label, value) in latest.labels() {
        next = next.label(label, value);
    }
    let next = naming::requested_by(next.label(PERMIT_LABEL, by), latest.requester());
    gate.enqueue(next).await
}
