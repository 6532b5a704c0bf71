//! Intents: the last check before a tool starts or a request leaves.

use super::judge::{self, Permitted, Rules};
use super::{Draft, Withheld, approval, lifecycle, retry, unknown};
use crate::machine::journal::{AttemptReserved, CallStarted};
use crate::machine::model::{Charge, ModelInfo};
use crate::machine::run::{Phase, Stop};
use crate::{ApprovalId, Call, CallId};

/// Records the intent of each of `calls` that may run, on a verdict taken on this very state, and
/// returns those.
pub(crate) fn calls(draft: &mut Draft, rules: Rules<'_>, calls: &[CallId]) -> Vec<CallId> {
    lifecycle::expire(draft);
    if draft.run.has_ended() || draft.run.is_paused() {
        return Vec::new();
    }
    if let Some(limit) = draft.run.limit_on_time(draft.now) {
        lifecycle::reach_limit(draft, limit);
        return Vec::new();
    }

    let mut next_entry = rules.loads.scope.as_ref().map(|seen| seen.until);
    let mut started = Vec::new();
    for &id in calls {
        let Some(call) = draft.call(id) else { continue };
        let permitted = judge::call(draft, rules, id);
        if draft.run.has_ended() {
            return Vec::new();
        }
        let mut permitted = match permitted {
            Ok(permitted) => permitted,
            Err(obstacle) if call.phase == Phase::Unknown => {
                let why = format!("It cannot be run again: {obstacle}");
                unknown::ask(draft, id, Some(why), None);
                continue;
            }
            Err(_) => continue,
        };
        // A read whose tool has since become a mutation must wait for a turn of its own.
        if call.phase != Phase::Unknown
            && call.is_plain_read()
            && !draft.run.call(id).is_some_and(Call::is_plain_read)
        {
            if let Some((terms, hash)) = permitted.needs {
                approval::ask(draft, Some(id), terms, hash);
            }
            break;
        }
        let (spec, charges) = (permitted.spec, std::mem::take(&mut permitted.charges));
        let authority = match call.phase {
            Phase::Unknown => retry::authority_to_repeat(draft, &call, permitted),
            _ => authority(draft, &call, permitted),
        };
        let Ok(approval) = authority else { continue };
        let scope_entry = next_entry.filter(|_| call.attempts() == 0);
        next_entry = scope_entry.map(|entry| entry + 1).or(next_entry);
        draft.emit(CallStarted {
            call: id,
            attempt: call.attempts() + 1,
            approval,
            repeatable: spec.is_repeatable(),
            terminal: spec.is_terminal(),
            scope_entry,
            charges,
        });
        started.push(id);
    }
    started
}

/// The approval that a call runs under, if it needs one.
fn authority(
    draft: &mut Draft,
    call: &Call,
    permitted: Permitted<'_>,
) -> Result<Option<ApprovalId>, Withheld> {
    let Some((terms, hash)) = permitted.needs else {
        return Ok(None);
    };
    if approval::recount(draft, Some(call.id()), hash, &terms.approvers) {
        return Err(Withheld);
    }
    let grant = approval::fresh_grant(draft, Some(call.id()), hash)
        .or_else(|| approval::spent_grant(draft, call, hash));
    if grant.is_none() {
        approval::ask(draft, Some(call.id()), terms, hash);
        return Err(Withheld);
    }
    Ok(grant)
}

/// Reserves a request to a model, if it fits the run's limits.
pub(crate) fn attempt(
    draft: &mut Draft,
    model: &ModelInfo,
    reserved: Charge,
) -> Result<AttemptReserved, Stop> {
    let run = &draft.run;
    let limit = run
        .limit_on_time(draft.now)
        .or_else(|| run.limit_on_request(reserved));
    if let Some(limit) = limit {
        return Err(limit);
    }
    let budget = run.limits().scope_budget();
    let attempt = AttemptReserved {
        attempt: run.usage().model_calls + 1,
        provider: model.provider.clone(),
        model: model.name.clone(),
        reserved,
        budget_period: budget.map(|budget| budget.per.containing(draft.now)),
    };
    draft.emit(attempt.clone());
    Ok(attempt)
}
