//! The answer to a call that was handed over to a caller. Such a call is its run's only one.

use std::sync::Arc;

use super::{Draft, late, lifecycle};
use crate::machine::journal::Decided;
use crate::machine::run::Phase;
use crate::{Call, CallStatus, Decision, Output, Reason, ToolError};

/// Records what the caller says came of `attempt`, and ends the run if that settles the call. Saying
/// the same again changes nothing.
pub(crate) fn finish(draft: &mut Draft, attempt: u32, answer: Result<Output, ToolError>) {
    let Some(call) = only_call(draft) else { return };
    let is_awaited = late::is_awaited(&call, attempt);
    if !late::answer(draft, call.id(), attempt, answer, true) {
        return;
    }
    match only_call(draft).map(|call| call.phase) {
        _ if draft.run.has_ended() => {}
        Some(Phase::Done(status)) if draft.run.step_count() == 1 => end_as(draft, status),
        Some(Phase::Unknown) if is_awaited => lifecycle::release(draft),
        _ => {}
    }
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
