//! Putting calls to their schema and the policy. Whatever goes wrong here refuses the call.

use std::sync::Arc;

use stepgate_text::{contain, describe};

use super::{Draft, approval, lifecycle};
use crate::ApprovalStatus::{Granted, Pending, Spent};
use crate::machine::cap::Charges;
use crate::machine::journal::{CallInvalid, CallJudged, DecisionRefused};
use crate::machine::policy::Loads;
use crate::machine::remember::answering;
use crate::machine::run::Phase;
use crate::{
    Call, CallId, Digest, Json, Outcome, Policy, PolicyInput, Reason, Recovery, Run, Terms,
    ToolSpec, Verdict,
};

/// Knows the tools that are there, and what arguments each takes.
pub(crate) trait Validator: Sync {
    /// An error is what to tell the agent.
    fn validate(&self, run: &Run, call: &Call) -> Result<Valid<'_>, String>;
}

/// A call that names a tool, with arguments that the tool takes.
pub(crate) struct Valid<'a> {
    pub(crate) spec: &'a ToolSpec,
    /// The hash of that spec.
    pub(crate) digest: Digest,
    /// In their canonical form.
    pub(crate) args: Json,
}

/// What calls are judged by.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) tools: &'a dyn Validator,
    pub(crate) policy: &'a dyn Policy,
    pub(crate) policy_identity: &'a Arc<str>,
    pub(crate) loads: &'a Arc<Loads>,
}

/// A valid call that the policy did not refuse.
pub(super) struct Permitted<'a> {
    pub(super) spec: &'a ToolSpec,
    /// The approval that it needs first, and its hash.
    pub(super) needs: Option<(Terms, Digest)>,
    pub(super) charges: Charges,
}

/// The policy's answer for one call.
pub(crate) struct Ruled {
    pub(crate) verdict: CallJudged,
    pub(crate) needs: Option<(Terms, Digest)>,
    charges: Charges,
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
    let Valid { spec, digest, args } = validated.inspect_err(|problem| {
        if call.phase != Phase::Unknown {
            let problem = problem.as_str().into();
            draft.emit(CallInvalid { call: id, problem });
        }
    })?;
    let loads = rules.loads.clone();
    let input = PolicyInput::new(&draft.run, id, (spec, &args), draft.now, loads);
    let hashes = (digest, binding_program(&call, spec.program()));
    let Ruled {
        verdict,
        needs,
        charges,
    } = rule_on(&input, hashes, rules.policy, rules.policy_identity);
    let (outcome, reason) = (verdict.outcome, verdict.reason.clone());
    // Do not record a verdict again if it is the same as the event just before.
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
    Ok(Permitted {
        spec,
        needs,
        charges,
    })
}

/// The program that `call` is bound to, if its tool's program is now `program`. A call that was
/// first judged without one, as all were in format 1, stays unbound and keeps its approval.
pub(super) fn binding_program(call: &Call, program: Option<Digest>) -> Option<Digest> {
    program.filter(|_| call.verdict().is_none_or(|last| last.program.is_some()))
}

/// Asks the policy. `spec` and `program` are the hashes of the input's tool.
pub(crate) fn rule_on(
    input: &PolicyInput<'_>,
    (spec, program): (Digest, Option<Digest>),
    policy: &dyn Policy,
    identity: &Arc<str>,
) -> Ruled {
    let mut answer = ask_policy(policy, input).unwrap_or_else(Verdict::failed);
    if let Some(objection) = beyond_its_task(input) {
        answer = answer.or_stricter(objection);
    }
    let questions = answer.take_questions();
    let asks_one =
        answer.outcome == Outcome::RequireApproval && answer.terms.approvers.count() == 1;
    if asks_one && !answer.asks_every_time {
        answer.terms.questions = questions;
    }
    let remembered = answering::apply(&mut answer, input);
    let Verdict {
        outcome,
        mut terms,
        shadows,
        failed,
        ..
    } = answer;
    let (call, tool) = (input.call, input.tool);
    let approval = (outcome == Outcome::RequireApproval).then(|| {
        if terms.kind.is_empty() {
            terms.kind = tool.effect().to_string();
        }
        let asked = input
            .run
            .step(call.step())
            .and_then(|step| step.newest_approval(Some(call)));
        if let Some(asked) = asked.filter(|it| matches!(it.status(), Pending | Granted | Spent)) {
            terms.keep_words_of(asked.terms());
        }
        if let Some(followed) =
            asked.and_then(|it| it.terms().approvers.following(&terms.approvers))
        {
            terms.approvers = followed;
        }
        terms.secrets = input.run.secrets().clone();
        terms.program = program;
        let subject = Some((call, tool.name(), spec));
        terms.hash(input.run.id(), call.step(), subject, input.args)
    });
    let basis = std::mem::take(&mut *input.lookups().basis());
    let verdict = CallJudged {
        call,
        effect: tool.effect(),
        terminal: tool.is_terminal(),
        untrusted: tool.is_untrusted(),
        flow: tool.flow().if_any(),
        spec,
        program,
        policy: identity.clone(),
        outcome,
        policy_failed: failed,
        rule: terms.rule.clone(),
        reason: terms.reason.clone(),
        approval_hash: approval,
        shadows,
        caps: basis.caps,
        observed: basis.observed,
        remembered,
        scope_seen: input.lookups().scope_seen().cloned().map(Box::new),
    };
    Ruled {
        verdict,
        needs: approval.map(|hash| (terms, hash)),
        charges: basis.charges,
    }
}

/// Asks about a mutation by a tool that the run's task does not name. A tool that only writes notes is the
/// agent's own.
fn beyond_its_task(input: &PolicyInput<'_>) -> Option<Verdict> {
    let (named, tool) = (input.run.task_tools()?, input.tool);
    let is_work = tool.effect().is_mutation() && tool.recovery() != Recovery::NotesOnly;
    (is_work && !named.iter().any(|glob| glob.matches(tool.name()))).then(|| {
        let reason = format!(
            "`{}` is not among the tools that this task needs.",
            tool.name()
        );
        Verdict::require_approval()
            .with_reason(reason)
            .with_rule("task-tools")
    })
}

fn ask_policy(policy: &dyn Policy, input: &PolicyInput<'_>) -> Result<Verdict, String> {
    if input.tool.name() == ToolSpec::USER_MESSAGE {
        return Ok(Verdict::allow());
    }
    let answer = contain(|| policy.judge(input));
    let basis = input.lookups().basis();
    match answer {
        Ok(Ok(verdict))
            if verdict.outcome < Outcome::Deny && basis.saw_cut_history && !basis.knows_of_cut =>
        {
            Err("the policy reads all of the scope's history, of which some is pruned or lies past \
                 `scope_window`; declare a cap, or have it ask for only the calls that it needs"
                .to_owned())
        }
        Ok(Ok(verdict)) if verdict.terms.is_interruption() => {
            Err("the policy asked for a kind of approval that is reserved".to_owned())
        }
        Ok(Ok(verdict)) => Ok(verdict),
        Ok(Err(error)) => Err(format!("the policy failed: {}", describe(&*error))),
        Err(panic) => Err(format!("the policy {panic}")),
    }
}
