//! Putting calls to their schema and the policy. Whatever goes wrong here refuses the call.

use std::sync::Arc;

use super::{Draft, approval, lifecycle};
use crate::error::{contain, describe};
use crate::journal::{CallInvalid, CallJudged, DecisionRefused};
use crate::run::Phase;
use crate::tool::Toolbox;
use crate::{
    Call, CallId, Digest, Outcome, Policy, PolicyInput, Reason, ScopeHistory, Terms, ToolSpec,
    Verdict,
};

/// What calls are judged by.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) tools: &'a Toolbox,
    pub(crate) policy: &'a dyn Policy,
    pub(crate) policy_identity: &'a Arc<str>,
    pub(crate) scope: Option<&'a ScopeHistory>,
}

/// A valid call that the policy did not refuse.
pub(super) struct Permitted<'a> {
    pub(super) spec: &'a ToolSpec,
    /// The approval that it needs first, and its hash.
    pub(super) needs: Option<(Terms, Digest)>,
}

/// Checks a new decision, and judges its calls in order. All approvals are asked together.
pub(crate) fn step(draft: &mut Draft, rules: Rules<'_>) {
    if let Some(feedback) = flaw(draft) {
        return draft.emit(DecisionRefused {
            feedback: feedback.into(),
            at_fault: true,
        });
    }
    for id in draft.calls_where(|call| call.phase == Phase::Unjudged) {
        if let Ok(permitted) = call(draft, rules, id)
            && let Some((terms, hash)) = permitted.needs
        {
            approval::ask(draft, Some(id), terms, hash);
            approval::count_edit_as_vote(draft, id);
        }
        if draft.run.has_ended() {
            return;
        }
    }
}

fn flaw(draft: &Draft) -> Option<String> {
    let step = draft.run.last_step()?;
    if let Some(flaw) = step.decision().flaw() {
        return Some(flaw.to_owned());
    }
    let (count, limit) = (step.calls().len(), draft.run.limits().max_calls_per_step());
    (count > limit && step.calls().iter().all(Call::awaits_verdict)).then(|| {
        format!("A step may hold {limit} calls (max_calls_per_step) and this has {count}.")
    })
}

/// Validates and judges one call, and records the answer. The error says why it is refused.
pub(super) fn call<'a>(
    draft: &mut Draft,
    rules: Rules<'a>,
    id: CallId,
) -> Result<Permitted<'a>, String> {
    let call = draft.call(id).ok_or("there is no such call")?;
    let validated = rules.tools.validate(&draft.run, &call);
    let (tool, args) = validated.inspect_err(|problem| {
        if call.phase != Phase::Unknown {
            let problem = problem.as_str().into();
            draft.emit(CallInvalid { call: id, problem });
        }
    })?;
    let input = PolicyInput {
        run: &draft.run,
        call: id,
        tool: &tool.spec,
        args: &args,
        now: draft.now,
        scope: rules.scope,
    };
    let (verdict, needs) = rule_on(&input, tool.digest, rules.policy, rules.policy_identity);
    let (outcome, reason) = (verdict.outcome, verdict.reason.clone());
    // A verdict that only confirms the event before it would swell the journal of a plain step.
    let just_recorded = call
        .verdict
        .as_deref()
        .is_some_and(|(position, last)| *position == draft.run.revision() && *last == verdict);
    if !just_recorded {
        draft.emit(verdict);
    }

    if matches!(outcome, Outcome::Deny | Outcome::Abort) {
        let reason = reason.unwrap_or_else(|| "the policy refuses it".into());
        if outcome == Outcome::Abort {
            let detail = format!("{}: {reason}", call.tool());
            lifecycle::end(draft, Reason::PolicyAbort, Some(detail), None);
        }
        return Err(reason);
    }
    let spec = &tool.spec;
    Ok(Permitted { spec, needs })
}

/// The policy's answer as it is recorded, and the approval that it asks for, with its hash.
/// `spec` is the hash of the input's tool.
pub(crate) fn rule_on(
    input: &PolicyInput<'_>,
    spec: Digest,
    policy: &dyn Policy,
    identity: &Arc<str>,
) -> (CallJudged, Option<(Terms, Digest)>) {
    let Verdict {
        outcome,
        mut terms,
        shadows,
        failed,
    } = ask_policy(policy, input).unwrap_or_else(Verdict::failed);
    let (call, tool) = (input.call, input.tool);
    let approval = (outcome == Outcome::RequireApproval).then(|| {
        if terms.kind.is_empty() {
            terms.kind = tool.effect().to_string();
        }
        terms.secrets = input.run.secrets().clone();
        let subject = Some((call, tool.name(), spec));
        terms.hash(input.run.id(), call.step(), subject, input.args)
    });
    let verdict = CallJudged {
        call,
        effect: tool.effect(),
        terminal: tool.is_terminal(),
        untrusted: tool.is_untrusted(),
        spec,
        policy: identity.clone(),
        outcome,
        policy_failed: failed,
        rule: terms.rule.clone(),
        reason: terms.reason.clone(),
        approval_hash: approval,
        shadows,
        scope_seen: input.scope.map(|history| Box::new(history.seen())),
    };
    (verdict, approval.map(|hash| (terms, hash)))
}

fn ask_policy(policy: &dyn Policy, input: &PolicyInput<'_>) -> Result<Verdict, String> {
    match contain(|| policy.judge(input)) {
        Ok(Ok(verdict)) if verdict.terms.is_interruption() => {
            Err("the policy asked for a kind of approval that is reserved".to_owned())
        }
        Ok(Ok(verdict)) => Ok(verdict),
        Ok(Err(error)) => Err(format!("the policy failed: {}", describe(&*error))),
        Err(panic) => Err(format!("the policy {panic}")),
    }
}
