//! What the span of a run, a step, an attempt, a call and an approval is called, and what it says.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use stepgate_core::journal::{AttemptReserved, AttemptSettled, CallJudged};
use stepgate_core::model::Charge;
use stepgate_core::{Approval, Call, CallStatus, Json, Output, Reason, Run, RunStatus, Step};

use super::span::Description;
use crate::attributes::Attributes;
use crate::names::*;

pub(super) fn run(run: &Run, reason: Option<Reason>, provider: Option<&str>) -> Description {
    let (agent, usage) = (run.agent(), run.usage());
    let status = reason.map(Reason::final_status);
    // Under our own names, or a backend would add them to those of the attempts.
    let spent = Attributes::new()
        .with(USAGE_MODEL_CALLS, usage.model_calls)
        .with(USAGE_INPUT_TOKENS, usage.input_tokens)
        .with(USAGE_OUTPUT_TOKENS, usage.output_tokens)
        .with(USAGE_COST_MICROS, usage.cost.micros());
    let mut attributes = spent
        .with(OPERATION, INVOKE_AGENT)
        .with(PROVIDER, provider.map(provider_name))
        .with(AGENT_NAME, &agent.name)
        .with(AGENT_VERSION, &agent.version)
        .with(CONVERSATION, run.id().as_str())
        .with(RUN_STATUS, status.map(RunStatus::as_str))
        .with(REASON, reason.map(Reason::as_str))
        .with(RUN_STEPS, run.step_count())
        .with(RUN_SCOPE, run.scope())
        .with(RUN_REQUESTER, run.requester())
        .with(RUN_IMPORTED, run.is_imported())
        .with(RUN_PARENT, run.parent().map(|parent| parent.run.as_str()))
        .with_content(RUN_GOAL, run.goal())
        .with_content(RUN_RESULT, run.result().map(Json::as_str));
    for (name, value) in run.labels() {
        attributes = attributes.with([LABEL_PREFIX, name].concat(), value);
    }
    let failure = reason.filter(|_| status == Some(RunStatus::Failed));
    Description {
        error: failure.map(Reason::as_str),
        ..Description::new(named(INVOKE_AGENT, &agent.name), attributes)
    }
}

/// There is no `step` if the run ended before the agent had decided.
pub(super) fn step(index: usize, step: Option<&Step>) -> Description {
    let decision = step.map(Step::decision);
    let attributes = Attributes::new()
        .with(STEP_INDEX, index)
        .with(STEP_ORIGIN, decision.map(|it| it.origin().as_str()))
        .with(STEP_ACTION, decision.map(|it| it.action().as_str()))
        .with_content(STEP_TEXT, decision.map(|it| it.text()));
    Description::new("step", attributes)
}

/// It is not `settled` if the run ended first.
pub(super) fn attempt(
    run: &Run,
    reserved: &AttemptReserved,
    settled: Option<&AttemptSettled>,
) -> Description {
    let reported = settled.filter(|it| !it.estimated).map(|it| it.charged);
    let detail = settled.and_then(|it| it.reported);
    let charged = settled.map_or(reserved.reserved, |it| it.charged);
    let attributes = Attributes::new()
        .with(OPERATION, CHAT)
        .with(PROVIDER, provider_name(&reserved.provider))
        .with(MODEL, &reserved.model)
        .with(CONVERSATION, run.id().as_str())
        .with(INPUT_TOKENS, reported.map(|it| it.input_tokens))
        .with(OUTPUT_TOKENS, reported.map(|it| it.output_tokens))
        .with(CACHE_READ_TOKENS, detail.map(|it| it.cache_read))
        .with(CACHE_WRITE_TOKENS, detail.map(|it| it.cache_write))
        .with(CACHE_CREATION_TOKENS, detail.map(|it| it.cache_write))
        .with(USAGE_TIER, detail.map(|it| it.tier.as_str()))
        .with(ATTEMPT_NUMBER, reserved.attempt)
        .with(USAGE_COST_MICROS, charged.cost.micros())
        .with(USAGE_ESTIMATED, reported.is_none());
    Description {
        kind: SpanKind::Client,
        error: settled.map_or(Some("run_ended"), |it| attempt_error(&it.end)),
        ..Description::new(named(CHAT, &reserved.model), attributes)
    }
}

pub(super) fn call(run: &Run, call: &Call) -> Description {
    // The name is the model's own text until it proves to be that of a tool.
    let is_tool = call.verdict().is_some() || run.tools().iter().any(|it| it.name() == call.tool());
    let tool = if is_tool { call.tool() } else { "" };
    let args = call.args().map_or(&*call.proposed().args, Json::as_str);
    let status = call.status();
    let attributes = (call.verdict().map(verdict).unwrap_or_default())
        .with(OPERATION, EXECUTE_TOOL)
        .with(TOOL_NAME, tool)
        .with(TOOL_TYPE, "function")
        .with(TOOL_CALL_ID, call.id().to_string())
        .with(CALL_STATUS, status.as_str())
        .with(CALL_ATTEMPTS, call.attempts())
        .with(CALL_INJECTED, call.is_injected())
        .with(CHILD_ID, call.child().map(|child| child.as_str()))
        .with_content(CALL_PROPOSED_TOOL, (!is_tool).then(|| call.tool()))
        .with_content(TOOL_ARGUMENTS, args)
        .with_content(TOOL_RESULT, call.output().map(Output::to_text));
    let went_wrong = matches!(
        status,
        CallStatus::Failed | CallStatus::Invalid | CallStatus::Unknown
    );
    Description {
        error: went_wrong.then(|| status.as_str()),
        ..Description::new(named(EXECUTE_TOOL, tool), attributes)
    }
}

pub(super) fn approval(approval: &Approval) -> Description {
    let terms = approval.terms();
    let voters: Vec<_> = approval.votes().iter().map(|vote| &vote.by).collect();
    let expires_at = approval.expires_at().map(|at| at.to_string());
    let attributes = Attributes::new()
        .with(APPROVAL_ID, approval.id().to_string())
        .with(APPROVAL_KIND, &terms.kind)
        .with(APPROVAL_STATUS, approval.status().as_str())
        .with(APPROVAL_NEEDED, terms.approvers.count())
        .with(APPROVAL_VOTES, voters)
        .with(APPROVAL_EXPIRES_AT, expires_at)
        .with(VERDICT_RULE, &terms.rule)
        .with_content(VERDICT_REASON, &terms.reason);
    Description::new("await_approval", attributes)
}

pub(super) fn verdict(verdict: &CallJudged) -> Attributes {
    let shadows = verdict.shadows.iter().map(|shadow| match &shadow.rule {
        Some(rule) => format!("{rule}: {}", shadow.outcome),
        None => shadow.outcome.to_string(),
    });
    Attributes::new()
        .with(CALL_EFFECT, verdict.effect.as_str())
        .with(VERDICT_OUTCOME, verdict.outcome.as_str())
        .with(VERDICT_RULE, &verdict.rule)
        .with(VERDICT_POLICY, &*verdict.policy)
        .with(VERDICT_POLICY_FAILED, verdict.policy_failed)
        .with(VERDICT_SHADOWS, shadows.collect::<Vec<_>>())
        .with_content(VERDICT_REASON, &verdict.reason)
}

pub(super) fn charge(charge: Charge) -> Attributes {
    Attributes::new()
        .with(USAGE_INPUT_TOKENS, charge.input_tokens)
        .with(USAGE_OUTPUT_TOKENS, charge.output_tokens)
        .with(USAGE_COST_MICROS, charge.cost.micros())
}

fn named(operation: &str, subject: &str) -> String {
    match subject {
        "" => operation.to_owned(),
        _ => format!("{operation} {subject}"),
    }
}
