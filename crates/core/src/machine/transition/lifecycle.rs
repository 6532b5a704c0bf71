//! Taking, releasing, stopping and ending a run.

use std::sync::Arc;

use stepgate_text::shorten;

use super::{Draft, unknown};
use crate::machine::journal::{
    ApprovalExpired, AttemptEnd, AttemptSettled, CallInterrupted, LeaseReleased, LeaseTaken,
    Paused, Reconfigured, RunEnded,
};
use crate::machine::run::{Phase, Stop};
use crate::{AgentId, OnStop, Reason, ScopeBudget, ToolSet};

/// Takes the lease, and accounts for whatever an earlier holder left in flight.
pub(crate) fn take(draft: &mut Draft, holder: &Arc<str>) {
    draft.emit(LeaseTaken {
        holder: holder.clone(),
        fence: draft.run.fence() + 1,
        takeover: draft.run.holder().is_some(),
    });
    settle_open_attempts(draft, |_| true, &AttemptEnd::Lost);
    interrupt_calls(
        draft,
        "its executor stopped before the tool answered; the tool may still be running, \
         even past its timeout",
    );
}

/// Pauses a run that has been taken over `limit` times in a row, before it can kill another holder.
pub(crate) fn park(draft: &mut Draft, limit: u64) {
    let deaths = draft.run.crashes_in_a_row();
    if deaths >= limit && !draft.run.is_paused() {
        let detail = format!(
            "{deaths} holders in a row died or stalled before it got any further: \
             find the cause, then resume it"
        );
        stop(
            draft,
            Stop::new(Reason::RepeatedCrashes, detail),
            OnStop::Pause,
        );
    }
}

/// Records a change of the run's tools or of its agent's version. The gate's `budget` applies to
/// any run with a scope, even one that was queued under a higher budget.
pub(crate) fn reconfigure(
    draft: &mut Draft,
    agent: Option<&AgentId>,
    tools: Option<&ToolSet>,
    budget: Option<ScopeBudget>,
) {
    let run = &draft.run;
    let is_lower = |budget: &ScopeBudget| {
        let own = run.limits().scope_budget();
        run.scope().is_some()
            && own.is_none_or(|own| own.per != budget.per || own.max_cost > budget.max_cost)
    };
    let lowered = |budget| Arc::new(run.limits().clone().with_scope_budget(budget));
    let usable = tools.map(|tools| tools.only(|name| run.may_use(name)));
    let change = Reconfigured {
        agent: agent.filter(|agent| *agent != run.agent()).cloned(),
        tools: usable.filter(|usable| usable != run.tool_set()),
        limits: budget.filter(is_lower).map(lowered),
        allotted: None,
        by: None,
    };
    if change.agent.is_some() || change.tools.is_some() || change.limits.is_some() {
        draft.emit(change);
    }
}

/// Lets go of the run, leaving nothing in flight and every unknown outcome listed.
pub(crate) fn release(draft: &mut Draft) {
    settle_open_attempts(draft, |_| true, &AttemptEnd::Cancelled);
    interrupt_calls(
        draft,
        "its executor was told to stop before the tool answered",
    );
    unknown::ask_about_all(draft);
    draft.emit(LeaseReleased {});
}

/// Fails or pauses a run that has reached a limit, as its limits say.
pub(crate) fn reach_limit(draft: &mut Draft, limit: Stop) {
    stop(draft, limit, draft.run.limits().on_limit());
}

pub(crate) fn stop(draft: &mut Draft, stop: Stop, action: OnStop) {
    let Stop {
        reason,
        detail,
        is_scope_budget,
    } = stop;
    let detail = Some(shorten(&detail, 4096));
    match action {
        OnStop::Fail => end(draft, reason, detail, None),
        OnStop::Pause => draft.emit(Paused {
            reason: Some(reason),
            detail,
            by: None,
            is_scope_budget,
        }),
    }
}

/// Pauses the run, if a tool or a check has said `why` a person must look at it.
pub(super) fn pause_for_person(draft: &mut Draft, why: Option<String>) {
    if let Some(why) = why.filter(|_| !draft.run.has_ended() && !draft.run.is_paused()) {
        stop(draft, Stop::new(Reason::NeedsPerson, why), OnStop::Pause);
    }
}

/// Ends the run as its own last step asks: the agent gave up, or a tool aborted.
pub(crate) fn end_as_asked(draft: &mut Draft, reason: Reason) {
    let run = &draft.run;
    let detail = run.last_step().and_then(|step| {
        let call = run.call(step.aborted_by?)?;
        let said = shorten(&call.output()?.to_text(), 4096);
        Some(format!("{}: {said}", call.tool()))
    });
    end(draft, reason, detail, None);
}

/// Ends the run. A mutation in flight cannot be recalled, so it stays listed as unknown.
pub(crate) fn end(draft: &mut Draft, reason: Reason, detail: Option<String>, by: Option<String>) {
    interrupt_calls(
        draft,
        "the run ended before the tool answered; the tool may still be running, \
         and its answer will settle this",
    );
    draft.emit(RunEnded { reason, detail, by });
    unknown::ask_about_all(draft);
}

/// Applies the deadlines that have passed. Expiry never approves.
pub(crate) fn expire(draft: &mut Draft) {
    let now = draft.now;
    if draft.run.deadline().is_none_or(|deadline| now < deadline) {
        return;
    }
    let overdue: Vec<_> = draft
        .run
        .pending_approvals()
        .filter(|approval| approval.expires_at().is_some_and(|end| now >= end))
        .map(|approval| approval.id())
        .collect();
    for &approval in &overdue {
        draft.emit(ApprovalExpired { approval });
    }
    if let Some(first) = overdue.first() {
        let detail = format!("nobody decided approval {first} in time (approval_ttl)");
        end(draft, Reason::ApprovalExpired, Some(detail), None);
    } else if let Some(limit) = draft.run.limit_on_time(now) {
        reach_limit(draft, limit);
    }
}

pub(crate) fn interrupt_calls(draft: &mut Draft, cause: &str) {
    for call in draft.calls_where(|call| call.phase == Phase::Executing) {
        let cause = cause.into();
        draft.emit(CallInterrupted { call, cause });
    }
}

/// Charges their reservations to the open attempts whose fence is `wanted`.
pub(super) fn settle_open_attempts(
    draft: &mut Draft,
    wanted: impl Fn(u64) -> bool,
    end: &AttemptEnd,
) {
    for (fence, open) in draft.run.open_attempts().to_vec() {
        if wanted(fence) {
            draft.emit(AttemptSettled {
                attempt: open.attempt,
                end: end.clone(),
                reserved: open.reserved,
                charged: open.reserved,
                estimated: true,
                reported: None,
                budget_period: open.budget_period,
            });
        }
    }
}
