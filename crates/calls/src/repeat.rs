//! Repeats: the record of one that did not run, and a person's permit for one that may.

use stepgate_core::{Driver, Error, Gate, InvalidInput, Run, RunId};

use crate::drive::OneCall;
use crate::lookup::{self, Latest};
use crate::naming::{self, AGENT, CONTENT_LABEL, KEY_TAKEN_LABEL, PERMIT_LABEL};
use crate::prepared::Prepared;
use crate::stage::Stage;
use crate::{CallOutcome, Calls, Handled, News};

/// Ends the recorded answer of a repeat that came from another user or conversation than the first call.
pub const ELSEWHERE: &str = " elsewhere";

impl Calls {
    /// Records in `run` that its call was asked for again. A failure does not change the repeat's answer.
    pub(crate) async fn note_repeat(&self, run: &RunId, call: &Prepared<'_>, repeat: &Handled) {
        let answer = match repeat.outcome {
            CallOutcome::Replayed(_) => "replayed",
            _ => repeat.code().unwrap_or("unknown"),
        };
        // Who asked is not said, since this run must hold nothing of another user's.
        let is_elsewhere = (call.request.conversation.as_ref().zip(repeat.run.as_ref()))
            .is_some_and(|(conversation, first)| {
                !conversation.has(first, self.0.settings.requester.as_deref())
            });
        let answer = format!("{answer}{}", if is_elsewhere { ELSEWHERE } else { "" });
        let noted = match repeat.outcome {
            CallOutcome::KeyTaken => self.refuse_for_its_key(call, run).await,
            _ => self.gate().operator().note_repeat(run, &answer).await,
        };
        match noted {
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => self.tell(News::Store(&error)),
        }
    }

    /// With other arguments it is another call, so it gets a run of its own, in which it is denied.
    async fn refuse_for_its_key(&self, call: &Prepared<'_>, earlier: &RunId) -> Result<(), Error> {
        let run = (call.run.clone())
            .label(KEY_TAKEN_LABEL, earlier.as_str())
            .label(CONTENT_LABEL, "none");
        let driver = Driver::new(call.gate.starting_nothing(), OneCall(None));
        driver
            .start_with(run, call.request.decision.clone())
            .await
            .map(drop)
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
