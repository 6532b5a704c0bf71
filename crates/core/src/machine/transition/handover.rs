//! The answer to a call that was handed over to a caller. Such a call is its run's only one.

use std::sync::Arc;

use super::fact::{self, Fact};
use super::{Draft, lifecycle};
use crate::machine::journal::{CallResolved, Decided};
use crate::machine::run::Phase;
use crate::{Call, CallStatus, Decision, Output, Reason, ToolError};

/// Records what the caller says came of `attempt`, and ends the run if that settles the call. Saying
/// the same again changes nothing.
pub(crate) fn finish(draft: &mut Draft, attempt: u32, answer: Result<Output, ToolError>) {
    let Some(call) = only_call(draft) else { return };
    let is_awaited = attempt == call.attempts() && call.phase == Phase::Executing;
    // A second attempt that did nothing does not say what became of the first.
    let settles = call.phase == Phase::Unknown
        && (answer.as_ref().err()).is_none_or(|error| call.attempts() == 1 && !error.is_unknown());
    let is_new_evidence =
        answer.is_ok() && call.status() != CallStatus::Succeeded && call.late_success().is_none();
    if !(is_awaited || settles || is_new_evidence) {
        return;
    }

    if settles && !draft.run.has_ended() {
        settle(draft, &call, answer);
    } else {
        let returned = Fact::Returned {
            call: call.id(),
            attempt,
            answer: answer.map(Into::into),
        };
        fact::record(draft, returned, is_awaited);
        // An earlier attempt may have succeeded while this one ran.
        if is_awaited
            && !draft.run.has_ended()
            && let Some(call) = only_call(draft).filter(|call| call.phase == Phase::Unknown)
            && let Some(late) = call.late_success()
        {
            settle(draft, &call, Ok(late.output.clone()));
        }
    }

    match only_call(draft).map(|call| call.phase) {
        _ if draft.run.has_ended() => {}
        Some(Phase::Done(status)) if draft.run.step_count() == 1 => end_as(draft, status),
        Some(Phase::Unknown) if is_awaited => lifecycle::release(draft),
        _ => {}
    }
}

fn settle(draft: &mut Draft, call: &Call, answer: Result<Output, ToolError>) {
    draft.emit(CallResolved {
        call: call.id(),
        happened: answer.is_ok(),
        output: (answer.unwrap_or_else(|error| error.output))
            .cut_to(draft.run.limits().max_result_bytes()),
        completes: None,
        by: None,
        note: Some("its caller answered late".to_owned()),
    });
}

fn only_call(draft: &Draft) -> Option<Call> {
    draft.run.calls().next().cloned()
}

fn end_as(draft: &mut Draft, status: CallStatus) {
    let reason = match status {
        CallStatus::Succeeded => Reason::GoalCompleted,
        _ => Reason::GoalFailed,
    };
    let heard = draft.run.messages().len();
    draft.emit(Decided {
        step: 1,
        heard,
        decision: Arc::new(Decision::after_only_call(status)),
    });
    lifecycle::end(draft, reason, None, None);
}
