//! What has come of an approval, in words.

use maud::{Markup, html};
use stepgate_core::{
    ApprovalStatus, ApprovalView, Approvers, CallStatus, CallView, Closed, Outcome, Outlook,
    RunStatus, RunSummary, StepView,
};
use stepgate_view::Source;

use super::path;
use super::text::{line, prose, start_of};
use super::visit::Visit;

const RESULT_BYTES: usize = 400;

/// There is nothing to say while nobody has answered. `step` is the approval's own.
pub(super) fn of(
    visit: &Visit,
    run: &RunSummary,
    approval: &ApprovalView,
    step: Option<&StepView>,
    outlook: Option<&Outlook>,
) -> Option<Markup> {
    let call = step.and_then(|step| {
        step.calls
            .iter()
            .find(|call| Some(call.id) == approval.call)
    });
    let newest = step.and_then(|step| {
        step.approvals
            .iter()
            .rfind(|other| other.call == approval.call)
    });
    let newer = newest.filter(|it| it.id != approval.id && it.status == ApprovalStatus::Pending);
    let needed = |approval: &ApprovalView| {
        visit
            .scoped
            .approvers(approval)
            .still_needed(&approval.votes)
    };
    let (tone, state) = match (approval.status, newer) {
        (ApprovalStatus::Pending, _) if approval.votes.is_empty() => return None,
        (ApprovalStatus::Pending, _) => (
            "wait",
            html! {
                "It needs another approval" @if let Some(who) = needed(approval) { ": " (line(&who)) } "."
            },
        ),
        (_, Some(newer)) => (
            "wait",
            html! {
                @if newer.is_interruption() { "Its outcome is unknown. " }
                @else { "It needs another approval" @if let Some(who) = needed(newer) { ": " (line(&who)) } ". " }
                a href=(visit.to(path::approval(&run.id, newer.id))) { "See the newer request" }
            },
        ),
        _ if approval.status == ApprovalStatus::Resolved => ("good", html! {}),
        _ if let Some(why) = outlook.and_then(refusal) => ("bad", why),
        _ if let Some(who) = outlook.and_then(|it| it.still_needed.as_ref()) => (
            "wait",
            html! { "It needs more approval: " (line(who)) ". They are asked once the agent asks for the call again." },
        ),
        _ => fate(run, approval, call),
    };
    Some(
        html! { div.notice.(tone) role="status" { strong { (answer(approval, &visit.scoped.approvers(approval))) } " " (state) } },
    )
}

/// Says so if the policy, as things stand, would not let the call run.
pub(super) fn refusal(outlook: &Outlook) -> Option<Markup> {
    (outlook.outcome >= Outcome::Deny).then(|| html! {
        "As things stand, the policy will deny it" @if let Some(reason) = &outlook.reason { ": " (prose(reason)) } @else { "." }
    })
}

fn answer(approval: &ApprovalView, approvers: &Approvers) -> Markup {
    let is_pending = approval.status == ApprovalStatus::Pending;
    let voters = approval.votes.iter().map(|vote| vote.by.as_str());
    let voters =
        Vec::from_iter(voters.filter(|name| !is_pending || approvers.admits(name))).join(" and ");
    html! {
        @if let Some(closing) = &approval.closing {
            @let by = line(closing.by.as_deref().unwrap_or("A check"));
            @match closing.how {
                Closed::Edited => { "Edited and approved by " (by) "." }
                Closed::Happened => { (by) " found that it happened." }
                _ => { (by) " found that it did not happen." }
            }
        } @else if let Some(rejection) = &approval.rejection { "Rejected by " (line(&rejection.by)) "." }
        @else if approval.status == ApprovalStatus::Expired { "Its time ran out." }
        @else if approval.status == ApprovalStatus::Resolved { "The tool's own answer arrived late, and settled it." }
        @else if !voters.is_empty() { "Approved by " (line(&voters)) "." }
    }
}

fn fate(
    run: &RunSummary,
    approval: &ApprovalView,
    call: Option<&CallView>,
) -> (&'static str, Markup) {
    let why = html! { @if let Some(reason) = call.and_then(|call| call.reason.as_ref()) { ": " (prose(reason)) } @else { "." } };
    let result = html! {
        @if let Some(result) = call.map(|call| &call.result).filter(|it| !it.is_null()) {
            @let (start, rest) = start_of(result.value().as_str().unwrap_or(result.as_str()), RESULT_BYTES);
            " It gave: " code { (line(start)) @if rest > 0 { "…" } }
        }
    };
    let say = |tone, words: &str| (tone, html! { (words) });
    match call.map(|call| call.status) {
        Some(CallStatus::Succeeded) => ("good", html! { "It ran." (result) }),
        Some(CallStatus::Failed) => ("bad", html! { "It was started, and failed." (result) }),
        Some(CallStatus::Denied) => ("bad", html! { "The policy then denied it" (why) }),
        Some(CallStatus::Invalid) => ("bad", html! { "It is no longer a valid call" (why) }),
        Some(CallStatus::Executing) => say("busy", "It is running."),
        Some(CallStatus::Rejected) => say("plain", "It did not run."),
        None if run.status == RunStatus::Completed && approval.rejection.is_none() => {
            say("good", "The run is complete.")
        }
        None if approval.rejection.is_some() => say("plain", "The result was not accepted."),
        _ if run.status.is_final() || call.is_some_and(|it| it.status == CallStatus::Skipped) => {
            say("plain", "It has not run, and will not.")
        }
        _ if run.status == RunStatus::Paused => {
            say("wait", "It has not run yet, because the run is paused.")
        }
        _ if Source::is_single_call(run) => say(
            "busy",
            "It waits for the agent to ask for it again. It then runs, if the policy still allows it.",
        ),
        _ => (
            "busy",
            html! { "It waits for a worker. If none is running, start " code { "stepgate worker" } "." },
        ),
    }
}
