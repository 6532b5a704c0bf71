//! What an operator's commands do to a run.

use std::sync::Arc;

use super::{Draft, lifecycle, unknown};
use crate::machine::journal::{
    ApprovalRejected, ApprovalRemembered, ApprovalRevoked, ApprovalVoted, ApproversChanged,
    CallEdited, CallRepeated, CallResolved, Noted, Paused, Reconfigured, Replied, Resumed, Steered,
};
use crate::machine::run::Work;
use crate::{
    AfterRejection, Answer, Approval, ApprovalId, ApprovalStatus, Limits, Note, Reason, Refusal,
    Resolution, Run, Step, WaitingFor,
};

/// The detail that marks a pause as copied from an ancestor. It is part of the stored format.
const WITH_ANCESTOR: &str = "its parent is paused";

pub(crate) fn approve(draft: &mut Draft, answer: &Answer) -> Result<(), Refusal> {
    let approval = answered(draft, answer)?;
    ensure_open(draft)?;
    if !approval.lacks_vote_of(&answer.by) {
        return Err(Refusal::AlreadyVoted(answer.by.clone()));
    }
    let remembered = (answer.remembering.as_ref())
        .map(|request| request.of((&draft.run, &approval), &answer.by, draft.now))
        .transpose()?;
    draft.emit(ApprovalVoted {
        approval: approval.id(),
        hash: answer.hash,
        by: answer.by.clone(),
        note: answer.note.clone(),
        cast_at: None,
    });
    if let Some(remembered) = remembered.map(Arc::new) {
        draft.emit(ApprovalRemembered { remembered });
    }
    Ok(())
}

/// Takes back what was remembered with `only` that approval, or else with any of the run's.
pub(crate) fn revoke(draft: &mut Draft, only: Option<ApprovalId>, by: &str) -> Result<(), Refusal> {
    let standing = (draft.run.remembered())
        .filter(|(remembered, is_revoked)| !is_revoked && remembered.lasts_at(draft.now))
        .map(|(remembered, _)| remembered.approval);
    let approvals = Vec::from_iter(standing.filter(|id| only.is_none_or(|only| only == *id)));
    if approvals.is_empty() {
        return Err(Refusal::NothingToRevoke);
    }
    for approval in approvals {
        let by = by.to_owned();
        draft.emit(ApprovalRevoked { approval, by });
    }
    Ok(())
}

/// The edit is checked here against the recorded schema, so that a slip costs nothing. The policy
/// sees it when an executor next takes the run.
pub(crate) fn edit(draft: &mut Draft, answer: &Answer, args: &str) -> Result<(), Refusal> {
    let approval = answered(draft, answer)?;
    let run = &draft.run;
    let call = approval
        .call()
        .and_then(|id| run.call(id))
        .filter(|call| call.attempts() == 0)
        .ok_or(Refusal::WrongAnswer(
            "only a call that has not run can be edited",
        ))?;
    let args = run
        .check_edit(call, args)
        .map_err(|problem| Refusal::InvalidEdit(problem.to_string()))?;
    if call.args() == Some(&args) {
        return approve(draft, answer);
    }
    if answer.remembering.is_some() {
        let why = "the policy has not judged the edited arguments yet";
        return Err(Refusal::NotRemembered(why.to_owned()));
    }
    draft.emit(CallEdited {
        call: call.id(),
        args,
        by: answer.by.clone(),
        approval: Some(approval.id()),
        note: answer.note.clone(),
    });
    Ok(())
}

pub(crate) fn reject(
    draft: &mut Draft,
    answer: &Answer,
    then: AfterRejection,
) -> Result<(), Refusal> {
    let approval = answered(draft, answer)?;
    ensure_open(draft)?;
    if approval.terms().is_interruption() && then == AfterRejection::Continue {
        return Err(Refusal::WrongAnswer(
            "the run cannot go on past an unknown outcome: resolve it as happened or not",
        ));
    }
    draft.emit(ApprovalRejected {
        approval: approval.id(),
        hash: answer.hash,
        by: answer.by.clone(),
        note: answer.note.clone(),
    });
    if then == AfterRejection::EndRun {
        let (note, by) = (answer.note.clone(), Some(answer.by.clone()));
        lifecycle::end(draft, Reason::ApprovalRejected, note, by);
    }
    Ok(())
}

pub(crate) fn resolve(
    draft: &mut Draft,
    answer: &Answer,
    resolution: &Resolution,
) -> Result<(), Refusal> {
    let approval = answered(draft, answer)?;
    let call = approval
        .call()
        .and_then(|id| draft.call(id))
        .filter(|_| approval.terms().is_interruption())
        .ok_or(Refusal::WrongAnswer(
            "this is not an unknown outcome: approve or reject it",
        ))?;
    let output = match resolution {
        Resolution::HappenedWith(output) => output.clone(),
        Resolution::Happened => call.late_success().map_or_else(
            || unknown::settled(&call, "The call took effect, as a person confirmed."),
            |late| late.output.clone(),
        ),
        Resolution::NotHappened => unknown::did_not_happen(&call),
    };
    draft.emit(CallResolved {
        call: call.id(),
        happened: *resolution != Resolution::NotHappened,
        output: output.cut_to(draft.run.limits().max_result_bytes()),
        completes: None,
        by: Some(answer.by.clone()),
        note: answer.note.clone(),
    });
    Ok(())
}

/// The pending approval that `answer` is for, once the deadlines have been applied.
fn answered(draft: &mut Draft, answer: &Answer) -> Result<Approval, Refusal> {
    lifecycle::expire(draft);
    let asked = named(&draft.run, answer)?;
    let (approval, known) = (asked.id(), &asked.terms().approvers);
    let approvers = known.as_of(&answer.groups, &answer.by, &answer.member_of);
    if asked.status() == ApprovalStatus::Pending
        && asked.hash() == answer.hash
        && approvers != *known
    {
        draft.emit(ApproversChanged {
            approval,
            approvers,
        });
    }
    let approval = named(&draft.run, answer)?;
    match approval.status() {
        ApprovalStatus::Pending if approval.hash() != answer.hash => Err(Refusal::Changed {
            current: Some(approval.hash()),
        }),
        ApprovalStatus::Pending if !approval.terms().approvers.admits(&answer.by) => {
            Err(Refusal::NotEligible(answer.by.clone()))
        }
        ApprovalStatus::Pending => Ok(approval.clone()),
        ApprovalStatus::Expired => Err(Refusal::Expired(approval.id())),
        ApprovalStatus::Void => {
            let successor = draft
                .run
                .pending_approvals()
                .find(|other| other.call() == approval.call())
                .map(Approval::hash);
            if successor.is_none() {
                ensure_open(draft)?;
            }
            Err(Refusal::Changed { current: successor })
        }
        _ => Err(Refusal::AlreadyDecided(approval.id())),
    }
}

fn named<'a>(run: &'a Run, answer: &Answer) -> Result<&'a Approval, Refusal> {
    if let Some(id) = answer.approval {
        return run.approval(id).ok_or(Refusal::NoSuchApproval);
    }
    let mut approvals = run.steps().flat_map(Step::approvals);
    let by_hash = approvals.rfind(|approval| approval.hash() == answer.hash);
    by_hash.ok_or_else(|| match run.pending_approvals().next() {
        Some(pending) => Refusal::Changed {
            current: Some(pending.hash()),
        },
        None => Refusal::NoSuchApproval,
    })
}

pub(crate) fn reply(draft: &mut Draft, text: &str, by: &str) -> Result<(), Refusal> {
    lifecycle::expire(draft);
    ensure_open(draft)?;
    if draft.run.work() != Work::Wait(WaitingFor::Reply) {
        return Err(Refusal::NoQuestion);
    }
    let (text, by) = (text.into(), by.to_owned());
    draft.emit(Replied { text, by });
    Ok(())
}

pub(crate) fn reply_to(
    draft: &mut Draft,
    step: usize,
    text: &str,
    by: &str,
) -> Result<(), Refusal> {
    ensure_open(draft)?;
    if draft.run.last_step().map(Step::index) != Some(step) {
        return Err(Refusal::OtherQuestion(step));
    }
    reply(draft, text, by)
}

pub(crate) fn steer(draft: &mut Draft, text: &str, by: &str) -> Result<(), Refusal> {
    ensure_open(draft)?;
    // Use the limits that the run started with, because this command loads no later change of them.
    if draft.run.start().limits.refuses_steering() {
        return Err(Refusal::NoSteering);
    }
    let (text, by) = (text.into(), by.to_owned());
    draft.emit(Steered { text, by });
    Ok(())
}

pub(crate) fn note(draft: &mut Draft, note: &Note, by: &str) -> Result<(), Refusal> {
    ensure_open(draft)?;
    let (notes, by) = (vec![note.clone()], Some(by.to_owned()));
    draft.emit(Noted { notes, by });
    Ok(())
}

/// Each repeat makes the run longer to load, and a model in a loop repeats without end.
const MAX_REPEATS: usize = 100;

pub(crate) fn note_repeat(draft: &mut Draft, answer: &str) {
    let first = draft
        .run
        .calls()
        .next()
        .filter(|it| it.repeats.len() < MAX_REPEATS);
    if let Some(call) = first.map(crate::Call::id) {
        let answer = answer.to_owned();
        draft.emit(CallRepeated { call, answer });
    }
}

pub(crate) fn pause(draft: &mut Draft, by: &str) -> Result<(), Refusal> {
    ensure_open(draft)?;
    if could_go_on(&draft.run) || is_paused_with_ancestor(&draft.run) {
        draft.emit(Paused {
            is_scope_budget: false,
            reason: None,
            detail: None,
            by: Some(by.to_owned()),
        });
    }
    Ok(())
}

/// Pauses a child because `by` paused its ancestor, or resumes it if `by` is `None`. A pause of the
/// child's own is kept.
pub(crate) fn follow_pause(child: &mut Draft, by: Option<&str>) {
    match by {
        Some(by) if could_go_on(&child.run) => child.emit(Paused {
            is_scope_budget: false,
            reason: None,
            detail: Some(WITH_ANCESTOR.to_owned()),
            by: Some(by.to_owned()),
        }),
        None if is_paused_with_ancestor(&child.run) => unpause(child, None),
        _ => {}
    }
}

/// A run that is paused for an outage could go on too, because a worker would resume it.
fn could_go_on(run: &Run) -> bool {
    !run.is_paused() || run.reason() == Some(Reason::ModelUnavailable)
}

fn is_paused_with_ancestor(run: &Run) -> bool {
    run.paused_by().is_some() && run.detail() == Some(WITH_ANCESTOR)
}

pub(crate) fn unpause(draft: &mut Draft, by: Option<&str>) {
    if draft.run.is_paused() {
        let by = by.map(str::to_owned);
        draft.emit(Resumed { by });
    }
}

/// Lifts a pause for an outage, unless the run has got past `revision`, and says whether it did.
pub(crate) fn try_again(draft: &mut Draft, revision: u64) -> bool {
    let run = &draft.run;
    let is_due = run.is_paused()
        && run.reason() == Some(Reason::ModelUnavailable)
        && run.revision() <= revision;
    if is_due {
        unpause(draft, None);
    }
    is_due
}

pub(crate) fn set_limits(draft: &mut Draft, limits: &Limits, by: &str) -> Result<(), Refusal> {
    ensure_open(draft)?;
    if limits != draft.run.limits() {
        draft.emit(Reconfigured {
            agent: None,
            tools: None,
            limits: Some(Arc::new(limits.clone())),
            allotted: None,
            by: Some(by.to_owned()),
        });
    }
    Ok(())
}

/// Lowers the `wanted` limits for the child of `call` to what this run has left, and reserves that.
pub(crate) fn reallot(
    draft: &mut Draft,
    call: crate::CallId,
    wanted: &Limits,
    by: &str,
) -> Result<Limits, Refusal> {
    ensure_open(draft)?;
    let (limits, more) = draft.run.reallot(call, wanted);
    if let Some(allotted) = more {
        draft.emit(Reconfigured {
            agent: None,
            tools: None,
            limits: None,
            allotted: Some((call, allotted)),
            by: Some(by.to_owned()),
        });
    }
    Ok(limits)
}

pub(crate) fn cancel(draft: &mut Draft, by: &str) -> Result<(), Refusal> {
    ensure_open(draft)?;
    lifecycle::end(draft, Reason::OperatorCancelled, None, Some(by.to_owned()));
    Ok(())
}

pub(crate) fn cancel_unstarted(draft: &mut Draft, by: &str) -> Result<(), Refusal> {
    if draft.run.has_started_a_call() {
        return Ok(());
    }
    cancel(draft, by)
}

pub(crate) fn ensure_open(draft: &Draft) -> Result<(), Refusal> {
    if draft.run.has_ended() {
        return Err(Refusal::Ended(draft.run.status()));
    }
    Ok(())
}
