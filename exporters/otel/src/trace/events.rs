//! Which span each kind of event belongs to, and what it says there.

use stepgate_core::journal::{AttemptEnd, Event};
use stepgate_core::store::Record;
use stepgate_core::{Json, Limits, Reason, ToolSet};

use super::ids::Part;
use super::subjects;
use crate::attributes::Attributes;
use crate::names::*;

/// The owner and the attributes of an event that follows `decided` decisions, or nothing for a kind
/// that is newer than this crate.
pub(super) fn describe(event: &Event, decided: usize) -> Option<(Part, Attributes)> {
    let owner = match event {
        Event::AttemptReserved(it) => Part::Attempt(it.attempt),
        Event::AttemptSettled(it) => Part::Attempt(it.attempt),
        Event::ModelIntercepted(_) => Part::Step(decided),
        Event::Decided(it) => Part::Step(it.step),
        Event::DecisionRefused(_) | Event::Replied(_) => Part::Step(decided.saturating_sub(1)),
        Event::ApprovalRequested(it) => Part::Approval(it.approval),
        Event::ApprovalVoted(it) => Part::Approval(it.approval),
        Event::ApprovalRejected(it) => Part::Approval(it.approval),
        Event::ApproversChanged(it) => Part::Approval(it.approval),
        Event::CallRepeated(it) => Part::Call(it.call),
        Event::ApprovalExpired(it) => Part::Approval(it.approval),
        _ => event.call().map_or(Part::Run, Part::Call),
    };
    let attributes = of_run(event)
        .or_else(|| of_step(event))
        .or_else(|| of_call(event))
        .or_else(|| of_approval(event))?;
    Some((owner, attributes))
}

/// All that can be said of a record that does not decode.
pub(super) fn unknown(record: &Record) -> Attributes {
    Attributes::new()
        .with(EVENT_KIND, &record.kind)
        .with(EVENT_VERSION, record.version)
        .with_content(EVENT_PAYLOAD, &*String::from_utf8_lossy(&record.payload))
}

fn of_run(event: &Event) -> Option<Attributes> {
    let blank = Attributes::new();
    Some(match event {
        Event::RunStarted(it) => blank
            .with(LIMITS, limits(&it.limits))
            .with(TOOLS, tools(&it.tools)),
        Event::Reconfigured(it) => blank
            .with(AGENT_VERSION, it.agent.as_ref().map(|it| &it.version))
            .with(LIMITS, it.limits.as_deref().map(limits))
            .with(TOOLS, it.tools.as_ref().map(tools))
            .with(BY, &it.by),
        Event::LeaseTaken(it) => blank
            .with(LEASE_HOLDER, &*it.holder)
            .with(LEASE_FENCE, it.fence)
            .with(LEASE_TAKEOVER, it.takeover),
        Event::LeaseReleased(_) => blank,
        Event::Parked(it) => blank.with(PARKED_SINCE, it.since.to_string()),
        Event::Steered(it) => blank.with(BY, &it.by).with_content(TEXT, &*it.text),
        Event::Noted(it) => {
            let notes = Json::encode(&it.notes).ok();
            blank
                .with(BY, &it.by)
                .with_content(NOTES, notes.as_ref().map(Json::as_str))
        }
        Event::Paused(it) => blank
            .with(REASON, it.reason.map(Reason::as_str))
            .with(BY, &it.by)
            .with_content(DETAIL, &it.detail),
        Event::Resumed(it) => blank.with(BY, &it.by),
        Event::RunEnded(it) => blank
            .with(REASON, it.reason.as_str())
            .with(BY, &it.by)
            .with_content(DETAIL, &it.detail),
        _ => return None,
    })
}

fn of_step(event: &Event) -> Option<Attributes> {
    let blank = Attributes::new();
    Some(match event {
        Event::AttemptReserved(it) => subjects::charge(it.reserved),
        Event::AttemptSettled(it) => {
            let message = match &it.end {
                AttemptEnd::Failed { message, .. } => Some(message),
                _ => None,
            };
            subjects::charge(it.charged)
                .with(ATTEMPT_END, attempt_error(&it.end).unwrap_or("answered"))
                .with(USAGE_ESTIMATED, it.estimated)
                .with_content(DETAIL, message)
        }
        Event::ModelIntercepted(it) => blank.with(MODEL_CHANGE, it.change.as_str()),
        Event::Decided(it) => blank
            .with(STEP_ACTION, it.decision.action().as_str())
            .with_content(DETAIL, it.decision.flaw()),
        Event::DecisionRefused(it) => blank
            .with(STEP_AT_FAULT, it.at_fault)
            .with_content(DETAIL, &*it.feedback),
        Event::Replied(it) => blank.with(BY, &it.by).with_content(TEXT, &*it.text),
        _ => return None,
    })
}

/// A result is on the call's span. An event repeats it only if it may come after that was sent.
fn of_call(event: &Event) -> Option<Attributes> {
    let blank = Attributes::new();
    Some(match event {
        Event::CallRepeated(it) => blank.with(REASON, &it.answer),
        Event::CallInvalid(it) => blank.with_content(DETAIL, &*it.problem),
        Event::CallJudged(it) => subjects::verdict(it),
        Event::CallEdited(it) => blank
            .with(BY, &it.by)
            .with_content(TOOL_ARGUMENTS, it.args.as_str())
            .with_content(TEXT, &it.note),
        Event::CallStarted(it) => blank
            .with(CALL_ATTEMPT, it.attempt)
            .with(APPROVAL_ID, it.approval.map(|id| id.to_string())),
        Event::CallFinished(it) => blank
            .with(CALL_ATTEMPT, it.attempt)
            .with(CALL_END, it.end.as_str())
            .with(CALL_LATE, it.late)
            .with_content(TOOL_RESULT, it.late.then(|| it.output.to_text())),
        Event::CallInterrupted(it) => blank.with_content(DETAIL, &*it.cause),
        Event::CallResolved(it) => blank
            .with(CALL_HAPPENED, it.happened)
            .with(BY, &it.by)
            .with_content(TOOL_RESULT, it.output.to_text())
            .with_content(TEXT, &it.note),
        Event::CallInjected(it) => blank.with(CALL_STATUS, it.status.as_str()),
        Event::ChildStarted(it) => blank.with(CHILD_ID, it.child.as_str()),
        Event::ChildEnded(it) => blank
            .with(CHILD_COMPLETED, it.completed)
            .with(CHILD_UNSETTLED, it.unsettled),
        _ => return None,
    })
}

fn of_approval(event: &Event) -> Option<Attributes> {
    let blank = Attributes::new();
    Some(match event {
        // The hash covers the arguments, so it would confirm a guess at them.
        Event::ApprovalRequested(it) => blank
            .with(APPROVAL_KIND, &it.terms.kind)
            .with_content(APPROVAL_HASH, it.hash.to_string()),
        Event::ApprovalVoted(it) => blank.with(BY, &it.by).with_content(TEXT, &it.note),
        Event::ApprovalRejected(it) => blank.with(BY, &it.by).with_content(TEXT, &it.note),
        Event::ApprovalExpired(_) | Event::ApproversChanged(_) => blank,
        Event::ApprovalRemembered(it) => blank
            .with(APPROVAL_ID, it.remembered.approval.to_string())
            .with(BY, &it.remembered.by)
            .with_content(DETAIL, it.remembered.allows()),
        Event::ApprovalRevoked(it) => blank
            .with(APPROVAL_ID, it.approval.to_string())
            .with(BY, &it.by),
        _ => return None,
    })
}

fn limits(limits: &Limits) -> Option<String> {
    Json::encode(limits).ok().map(|json| json.to_string())
}

fn tools(tools: &ToolSet) -> Vec<&str> {
    tools.specs().iter().map(|spec| spec.name()).collect()
}
