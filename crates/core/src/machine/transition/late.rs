//! An answer that may come after its call's outcome was recorded as unknown.

use super::Draft;
use super::fact::{self, Fact};
use crate::machine::journal::CallResolved;
use crate::machine::run::Phase;
use crate::{Call, CallId, CallStatus, Output, ToolError};

/// Records what came of `attempt`, and returns whether that was news. It settles an unknown outcome if
/// it can. `is_from_holder` says whether the answer's source holds the run for as long as the call runs.
pub(crate) fn answer(
    draft: &mut Draft,
    id: CallId,
    attempt: u32,
    answer: Result<Output, ToolError>,
    is_from_holder: bool,
) -> bool {
    let Some(call) = draft.call(id) else {
        return false;
    };
    let is_awaited = is_awaited(&call, attempt);
    // A second attempt that did nothing does not say what became of the first.
    let settles = call.phase == Phase::Unknown
        && (answer.as_ref().err()).is_none_or(|error| call.attempts() == 1 && !error.is_unknown());
    let is_new_evidence =
        answer.is_ok() && call.status() != CallStatus::Succeeded && call.late_success().is_none();
    if !(is_awaited || settles || is_new_evidence) {
        return false;
    }
    if settles && !draft.run.has_ended() {
        settle(draft, id, answer);
        return true;
    }

    let returned = Fact::Returned {
        call: id,
        attempt,
        answer: answer.map(Into::into),
    };
    fact::record(draft, returned, is_awaited && is_from_holder);
    // An earlier attempt may have succeeded while this one ran.
    if is_awaited
        && !draft.run.has_ended()
        && let Some(call) = draft.call(id).filter(|call| call.phase == Phase::Unknown)
        && let Some(late) = call.late_success()
    {
        settle(draft, id, Ok(late.output.clone()));
    }
    true
}

/// Whether the run is still waiting for the answer to this attempt.
pub(super) fn is_awaited(call: &Call, attempt: u32) -> bool {
    attempt == call.attempts() && call.phase == Phase::Executing
}

fn settle(draft: &mut Draft, call: CallId, answer: Result<Output, ToolError>) {
    draft.emit(CallResolved {
        call,
        happened: answer.is_ok(),
        output: (answer.unwrap_or_else(|error| error.output))
            .cut_to(draft.run.limits().max_result_bytes()),
        completes: None,
        by: None,
        note: Some("its answer came late".to_owned()),
    });
}
