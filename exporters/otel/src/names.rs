//! The names of operations, attributes and their values.
//!
//! The GenAI conventions are not stable, and the opentelemetry crates have deprecated their
//! constants for them. These are the names of version 1.41.

use stepgate_core::journal::AttemptEnd;
use stepgate_core::model::{Failure, Rejection};

pub(crate) const INVOKE_AGENT: &str = "invoke_agent";
pub(crate) const CHAT: &str = "chat";
pub(crate) const EXECUTE_TOOL: &str = "execute_tool";

pub(crate) const OPERATION: &str = "gen_ai.operation.name";
pub(crate) const PROVIDER: &str = "gen_ai.provider.name";
pub(crate) const MODEL: &str = "gen_ai.request.model";
pub(crate) const CONVERSATION: &str = "gen_ai.conversation.id";
pub(crate) const AGENT_NAME: &str = "gen_ai.agent.name";
pub(crate) const AGENT_VERSION: &str = "gen_ai.agent.version";
pub(crate) const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
pub(crate) const CACHE_READ_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";
/// The conventions have renamed this one, and backends know either name.
pub(crate) const CACHE_WRITE_TOKENS: &str = "gen_ai.usage.cache_write.input_tokens";
pub(crate) const CACHE_CREATION_TOKENS: &str = "gen_ai.usage.cache_creation.input_tokens";
pub(crate) const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";
pub(crate) const TOKEN_TYPE: &str = "gen_ai.token.type";
pub(crate) const TOOL_NAME: &str = "gen_ai.tool.name";
pub(crate) const TOOL_TYPE: &str = "gen_ai.tool.type";
pub(crate) const TOOL_CALL_ID: &str = "gen_ai.tool.call.id";
pub(crate) const TOOL_ARGUMENTS: &str = "gen_ai.tool.call.arguments";
pub(crate) const TOOL_RESULT: &str = "gen_ai.tool.call.result";
pub(crate) const ERROR_TYPE: &str = "error.type";
pub(crate) const SERVICE_NAME: &str = "service.name";

/// Followed by the label's own name.
pub(crate) const LABEL_PREFIX: &str = "stepgate.label.";
pub(crate) const RUN_ID: &str = "stepgate.run.id";
pub(crate) const RUN_STATUS: &str = "stepgate.run.status";
pub(crate) const RUN_GOAL: &str = "stepgate.run.goal";
pub(crate) const RUN_RESULT: &str = "stepgate.run.result";
pub(crate) const RUN_STEPS: &str = "stepgate.run.steps";
pub(crate) const RUN_SCOPE: &str = "stepgate.run.scope";
pub(crate) const RUN_REQUESTER: &str = "stepgate.run.requester";
pub(crate) const PARKED_SINCE: &str = "stepgate.parked.since";
pub(crate) const RUN_IMPORTED: &str = "stepgate.run.imported";
pub(crate) const RUN_PARENT: &str = "stepgate.run.parent";

pub(crate) const STEP_INDEX: &str = "stepgate.step.index";
pub(crate) const STEP_ORIGIN: &str = "stepgate.step.origin";
pub(crate) const STEP_ACTION: &str = "stepgate.step.action";
pub(crate) const STEP_TEXT: &str = "stepgate.step.text";
pub(crate) const STEP_AT_FAULT: &str = "stepgate.step.at_fault";

pub(crate) const ATTEMPT_NUMBER: &str = "stepgate.attempt.number";
pub(crate) const ATTEMPT_END: &str = "stepgate.attempt.end";
pub(crate) const MODEL_CHANGE: &str = "stepgate.model.change";

pub(crate) const USAGE_MODEL_CALLS: &str = "stepgate.usage.model_calls";
pub(crate) const USAGE_INPUT_TOKENS: &str = "stepgate.usage.input_tokens";
pub(crate) const USAGE_OUTPUT_TOKENS: &str = "stepgate.usage.output_tokens";
pub(crate) const USAGE_COST_MICROS: &str = "stepgate.usage.cost_micros";
pub(crate) const USAGE_TIER: &str = "stepgate.usage.tier";
pub(crate) const USAGE_ESTIMATED: &str = "stepgate.usage.estimated";

pub(crate) const CALL_STATUS: &str = "stepgate.call.status";
pub(crate) const CALL_EFFECT: &str = "stepgate.call.effect";
pub(crate) const CALL_ATTEMPT: &str = "stepgate.call.attempt";
pub(crate) const CALL_ATTEMPTS: &str = "stepgate.call.attempts";
pub(crate) const CALL_END: &str = "stepgate.call.end";
pub(crate) const CALL_LATE: &str = "stepgate.call.late";
pub(crate) const CALL_HAPPENED: &str = "stepgate.call.happened";
pub(crate) const CALL_INJECTED: &str = "stepgate.call.injected";
pub(crate) const CALL_PROPOSED_TOOL: &str = "stepgate.call.proposed_tool";

pub(crate) const VERDICT_OUTCOME: &str = "stepgate.verdict.outcome";
pub(crate) const VERDICT_RULE: &str = "stepgate.verdict.rule";
pub(crate) const VERDICT_REASON: &str = "stepgate.verdict.reason";
pub(crate) const VERDICT_POLICY: &str = "stepgate.verdict.policy";
pub(crate) const VERDICT_POLICY_FAILED: &str = "stepgate.verdict.policy_failed";
pub(crate) const VERDICT_SHADOWS: &str = "stepgate.verdict.shadows";

pub(crate) const CHILD_ID: &str = "stepgate.child.id";
pub(crate) const CHILD_COMPLETED: &str = "stepgate.child.completed";
pub(crate) const CHILD_UNSETTLED: &str = "stepgate.child.unsettled";

pub(crate) const APPROVAL_ID: &str = "stepgate.approval.id";
pub(crate) const APPROVAL_KIND: &str = "stepgate.approval.kind";
pub(crate) const APPROVAL_STATUS: &str = "stepgate.approval.status";
pub(crate) const APPROVAL_HASH: &str = "stepgate.approval.hash";
pub(crate) const APPROVAL_NEEDED: &str = "stepgate.approval.needed";
pub(crate) const APPROVAL_VOTES: &str = "stepgate.approval.votes";
pub(crate) const APPROVAL_EXPIRES_AT: &str = "stepgate.approval.expires_at";
pub(crate) const WAIT_FOR: &str = "stepgate.wait.for";

pub(crate) const LEASE_HOLDER: &str = "stepgate.lease.holder";
pub(crate) const LEASE_FENCE: &str = "stepgate.lease.fence";
pub(crate) const LEASE_TAKEOVER: &str = "stepgate.lease.takeover";

pub(crate) const EVENT_POSITION: &str = "stepgate.event.position";
pub(crate) const EVENT_KIND: &str = "stepgate.event.kind";
pub(crate) const EVENT_VERSION: &str = "stepgate.event.version";
pub(crate) const EVENT_PAYLOAD: &str = "stepgate.event.payload";
pub(crate) const EVENT_OUT_OF_PLACE: &str = "stepgate.event.out_of_place";

pub(crate) const BY: &str = "stepgate.by";
pub(crate) const REASON: &str = "stepgate.reason";
pub(crate) const DETAIL: &str = "stepgate.detail";
pub(crate) const TEXT: &str = "stepgate.text";
pub(crate) const LIMITS: &str = "stepgate.limits";
pub(crate) const TOOLS: &str = "stepgate.tools";
pub(crate) const NOTES: &str = "stepgate.notes";

/// What the conventions call a value that has no name of its own.
pub(crate) const OTHER: &str = "_OTHER";

/// The conventions name the vendor, where an adapter also names its protocol.
pub(crate) fn provider_name(adapter: &str) -> &str {
    match adapter {
        "openai-responses" => "openai",
        other => other,
    }
}

/// The class of the error that an attempt ended in, if any.
pub(crate) fn attempt_error(end: &AttemptEnd) -> Option<&'static str> {
    Some(match end {
        AttemptEnd::Answered => return None,
        AttemptEnd::Cancelled => "cancelled",
        AttemptEnd::Lost => "lost",
        AttemptEnd::Failed { failure, .. } => match failure {
            Failure::NotSent => "not_sent",
            Failure::MaybeServed => "maybe_served",
            Failure::RefusedForNow => "refused_for_now",
            Failure::RefusedForGood(Rejection::Credentials) => "credentials",
            Failure::RefusedForGood(Rejection::Quota) => "quota",
            Failure::RefusedForGood(Rejection::NoSuchModel) => "no_such_model",
            Failure::RefusedForGood(Rejection::ContextTooLong) => "context_too_long",
            Failure::RefusedForGood(Rejection::UsagePolicy) => "usage_policy",
            Failure::RefusedForGood(Rejection::Request) => "request",
            _ => OTHER,
        },
        _ => OTHER,
    })
}
