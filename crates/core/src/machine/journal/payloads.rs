//! What each kind of event holds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepgate_text::words;

use crate::machine::cap::Charges;
use crate::machine::model::{Charge, Failure, Tokens, Usage};
use crate::{
    AgentId, ApprovalId, CallId, CallStatus, CapUse, Decision, Digest, Effect, FlowLabels, Glob,
    Json, Limits, Money, Note, Outcome, Output, Reason, Remembered, RunId, Secrets, Shadow, Terms,
    Timestamp, ToolSet,
};

/// A run was created. Every journal begins with this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunStarted {
    /// What it is to achieve.
    pub goal: Arc<str>,
    /// Whose run it is.
    pub agent: AgentId,
    /// What it may do and spend.
    pub limits: Arc<Limits>,
    /// The tools on offer.
    pub tools: ToolSet,
    /// Names for finding it by.
    pub labels: Arc<BTreeMap<String, String>>,
    /// A value for tools and the policy, such as the tenant.
    pub context: Json,
    /// The scope that it shares with other runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Keys that no other run of the scope may have.
    #[serde(rename = "claims")]
    pub unique_keys: BTreeSet<String>,
    /// The call that started it, if it is a child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    /// The person who asked for it, or for its first ancestor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
    /// The hash of the transcript that it was imported from. Such a run happened elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Digest>,
    /// Its agent's system prompt, or that of its first ancestor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Arc<str>>,
    /// The tools that its task needs, if they were named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_tools: Option<BTreeSet<Glob>>,
}

impl RunStarted {
    /// The name under which its scope's history is stored. A transcript is no evidence for a gate, so
    /// imported runs use a name that no scope can have.
    pub(crate) fn history_name(&self) -> Option<Cow<'_, str>> {
        let scope = self.scope.as_deref()?;
        Some(match self.imported {
            Some(_) => format!("imported+{scope}").into(),
            None => scope.into(),
        })
    }
}

/// Where a child run came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parent {
    /// The parent.
    pub run: RunId,
    /// The parent's call, which waits for the child.
    pub call: CallId,
    /// How many ancestors the child has.
    pub depth: u32,
    /// The part that the child plays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The only tools that the child may ever use.
    pub tools: BTreeSet<String>,
    /// The parent's secret fields, which are the child's too.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub(crate) secrets: Secrets,
    /// The parent's secret values that the child's goal repeats.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) secret_values: BTreeSet<String>,
}

/// The run goes on with another agent version, other tools or other limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reconfigured {
    /// The agent, if it changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    /// The tools, if they changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolSet>,
    /// The limits, if they changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Arc<Limits>>,
    /// A call whose child is allotted more, and what is now set aside for that child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allotted: Option<(CallId, Allotment)>,
    /// Who changed the limits or the allotment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// An executor took the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeaseTaken {
    /// The executor's name and a token that no other holder has.
    pub holder: Arc<str>,
    /// The fencing token, which is one more than the last holder's.
    pub fence: u64,
    /// Whether the last holder died or stalled without releasing the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takeover: bool,
}

/// The executor let go of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeaseReleased {}

/// A request to a model is about to leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptReserved {
    /// Its number in the run, from one.
    pub attempt: u64,
    /// The model's provider.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// What counts against the limits until it is settled.
    pub reserved: Charge,
    /// The period of the scope's budget that it draws on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_period: Option<String>,
}

/// A request to a model is over. If it was settled as lost and is then answered, it is settled
/// again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptSettled {
    /// Its number in the run.
    pub attempt: u64,
    /// How it ended.
    pub end: AttemptEnd,
    /// What it had reserved.
    pub reserved: Charge,
    /// What counts in place of that.
    pub charged: Charge,
    /// Whether it was charged its reservation, because the provider reported no credible usage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// What the provider reported, if that says more than `charged`: cached input, or a tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported: Option<Tokens>,
    /// The period of the scope's budget that it draws on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_period: Option<String>,
}

/// An interceptor changed a request to a model, or its reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelIntercepted {
    /// What it did.
    pub change: ModelChange,
}

/// An interceptor held the run up until this event. That time does not count as active.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parked {
    /// When the interceptor began to hold the run up.
    pub since: Timestamp,
}

/// A step began with a decision, not yet checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decided {
    /// The step's index.
    pub step: usize,
    /// How many of the operators' messages the agent had seen.
    pub heard: usize,
    /// The decision, verbatim.
    pub decision: Arc<Decision>,
}

/// The step's decision, or the completion that it proposed, is not acted on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecisionRefused {
    /// What the agent is told.
    pub feedback: Arc<str>,
    /// Whether this counts as a failure of the agent's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_fault: bool,
}

/// A call named no tool, or its arguments failed their check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallInvalid {
    /// The call.
    pub call: CallId,
    /// What the agent is told.
    pub problem: Arc<str>,
}

/// The policy answered for a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallJudged {
    /// The call.
    pub call: CallId,
    /// The tool's effect.
    pub effect: Effect,
    /// Whether the tool's success completes the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terminal: bool,
    /// Whether its tool is [untrusted](crate::ToolSpec::is_untrusted).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    /// Its tool's other labels. Most tools have none, and a live run keeps each verdict in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<Box<FlowLabels>>,
    /// The hash of the tool's spec.
    pub spec: Digest,
    /// The hash of the [program or server](crate::ToolSpec::run_by) behind the tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Digest>,
    /// The policy's identity.
    pub policy: Arc<str>,
    /// Its answer.
    pub outcome: Outcome,
    /// Whether this is a denial because the policy failed to answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub policy_failed: bool,
    /// The rule that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The hash of the approval that it asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_hash: Option<Digest>,
    /// What rules that are not enforced would have answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shadows: Vec<Shadow>,
    /// How each cap that counts the call stood.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caps: Vec<CapUse>,
    /// The facts that the policy [observed](crate::Lookups::observe) outside the record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub observed: BTreeMap<String, Json>,
    /// The remembered approvals that answered the policy's questions, or some of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remembered: Vec<Arc<Remembered>>,
    /// Where the scope's history stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scope_seen: Option<Box<ScopeSeen>>,
}

/// A scope's history at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScopeSeen {
    /// In format 1, the first entry that the policy was shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<u64>,
    /// The entry after its last.
    pub(crate) until: u64,
    /// The entries that could still change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) open: Vec<OpenEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenEntry {
    pub(crate) entry: u64,
    pub(crate) status: CallStatus,
    pub(crate) may_have_effect: bool,
}

/// A call's arguments were replaced, which makes it a new request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallEdited {
    /// The call.
    pub call: CallId,
    /// The new arguments.
    #[serde(serialize_with = "crate::machine::json::as_written")]
    pub args: Json,
    /// Who edited them.
    pub by: String,
    /// The approval that the editor was answering. An interceptor's edit has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalId>,
    /// What the editor said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The intent to run a tool. It is durable before the tool starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallStarted {
    /// The call.
    pub call: CallId,
    /// Which attempt, from one.
    pub attempt: u32,
    /// The approval that it runs under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalId>,
    /// Whether an attempt with no answer leaves nothing behind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeatable: bool,
    /// Whether its success completes the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terminal: bool,
    /// Its place in the scope's history, given at its first attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_entry: Option<u64>,
    /// What it is charged under the caps that were asked about it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) charges: Charges,
}

/// A tool answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallFinished {
    /// The call.
    pub call: CallId,
    /// Which attempt.
    pub attempt: u32,
    /// How it ended.
    pub end: CallEnd,
    /// What it gave back.
    #[serde(with = "crate::machine::tool::output::stored")]
    pub output: Output,
    /// Whether the answer came after a cancel or the loss of the lease.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

/// An attempt gave no answer. The outcome is unknown, unless the call is repeatable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallInterrupted {
    /// The call.
    pub call: CallId,
    /// What is known about why.
    pub cause: Arc<str>,
}

/// A person or a reconciler said what became of an unknown outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallResolved {
    /// The call.
    pub call: CallId,
    /// Whether the effect happened.
    pub happened: bool,
    /// What the agent is given as the result.
    #[serde(with = "crate::machine::tool::output::stored")]
    pub output: Output,
    /// The run's result, if a reconciler found the goal met.
    #[serde(default, deserialize_with = "crate::machine::json::present")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completes: Option<Json>,
    /// The person, or nobody for a reconciler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// What the person said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// An interceptor gave a call its result, in place of running it or of what it returned. In an
/// imported run it closes a call that the transcript has no result for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallInjected {
    /// The call.
    pub call: CallId,
    /// `succeeded`, `failed` or `skipped`.
    pub status: CallStatus,
    /// What the agent is given.
    #[serde(with = "crate::machine::tool::output::stored")]
    pub output: Output,
}

/// A tool answered by starting a child run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChildStarted {
    /// The call.
    pub call: CallId,
    /// The child.
    pub child: RunId,
    /// What is set aside for it of this run's limits on models, until it ends.
    pub allotted: Allotment,
}

/// The part of a parent's model limits that is reserved for a child. It is zero where there is no
/// limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allotment {
    /// Its part of `max_model_calls`.
    pub model_calls: u64,
    /// Its part of `max_tokens`.
    pub tokens: u64,
    /// Its part of `max_cost`.
    #[serde(rename = "cost_micros")]
    pub cost: Money,
}

/// A child run ended, which gives its call a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChildEnded {
    /// The call.
    pub call: CallId,
    /// Whether the child completed.
    pub completed: bool,
    /// Whether it or a descendant left an outcome unknown, which makes the call's unknown too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// What it and its descendants used of models.
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    /// The child's result, or why it has none.
    #[serde(with = "crate::machine::tool::output::stored")]
    pub output: Output,
    /// The child's secret values that the output repeats.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) secret_values: BTreeSet<String>,
}

/// A person is asked. This voids any earlier approval of the same subject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequested {
    /// The approval.
    pub approval: ApprovalId,
    /// The call that it is about, or none for the step's completion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<CallId>,
    /// What is granted and shown.
    pub terms: Arc<Terms>,
    /// Binds the run, the subject, the tool's spec, the arguments and the terms.
    pub hash: Digest,
    /// When it can no longer be granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

/// A person approved. The approval is granted once enough have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalVoted {
    /// The approval.
    pub approval: ApprovalId,
    /// Its hash.
    pub hash: Digest,
    /// Who.
    pub by: String,
    /// What they said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// When they approved, if they did so earlier by editing the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cast_at: Option<Timestamp>,
}

/// The person who has just approved a call also allows calls like it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRemembered {
    /// What they allow.
    pub remembered: Arc<Remembered>,
}

/// The members of a group that an open approval asks have changed. The votes of those who have left are dropped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApproversChanged {
    /// The approval, whose hash stays the same.
    pub approval: ApprovalId,
    /// Who must agree from now on.
    pub approvers: crate::Approvers,
}

/// A call was asked for again, and did not run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallRepeated {
    /// The call that was repeated.
    pub call: CallId,
    /// What the repeat was told, such as `duplicate`.
    pub answer: String,
}

/// A remembered approval was taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRevoked {
    /// The approval that it was given with.
    pub approval: ApprovalId,
    /// Who took it back.
    pub by: String,
}

/// A person said no.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRejected {
    /// The approval.
    pub approval: ApprovalId,
    /// The hash that they were shown.
    pub hash: Digest,
    /// Who.
    pub by: String,
    /// What they said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A pending approval or an unused grant ran out of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalExpired {
    /// The approval.
    pub approval: ApprovalId,
}

/// The user answered the agent's question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replied {
    /// The answer.
    pub text: Arc<str>,
    /// Who gave it.
    pub by: String,
}

/// An operator left a message for the agent's next step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Steered {
    /// The message.
    pub text: Arc<str>,
    /// Who left it.
    pub by: String,
}

/// Notes were written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Noted {
    /// The notes, in order.
    pub notes: Vec<Note>,
    /// The operator, if one wrote them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// The run starts nothing more until it is resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Paused {
    /// Why the runtime paused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The particulars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The operator who paused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Whether `limit_cost` stands for the scope's budget, and not for the run's own limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scope_budget: bool,
}

/// A pause was lifted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resumed {
    /// By whom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// The run is over. Only late results, settlements and revocations may follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunEnded {
    /// Why, which also says whether it completed, failed or was cancelled.
    pub reason: Reason,
    /// The particulars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The person who ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// How a request to a model ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AttemptEnd {
    /// With a reply.
    Answered,
    /// With an error.
    #[non_exhaustive]
    Failed {
        /// Its class.
        failure: Failure,
        /// What the adapter said.
        message: String,
    },
    /// Its sender stopped waiting for it.
    Cancelled,
    /// Its sender died or stalled.
    Lost,
}

words! {
    /// How a tool said that its call ended.
    CallEnd as "ending" {
        /// It did its work.
        Succeeded = "succeeded",
        /// It did nothing.
        Failed = "failed",
        /// It did nothing, and the run must end.
        Aborted = "aborted",
    }
}

words! {
    /// What an interceptor did to a request to a model.
    ModelChange as "change" {
        /// Another request was sent in its place.
        RequestEdited = "request_edited",
        /// Nothing was sent, and the interceptor answered.
        RequestAnswered = "request_answered",
        /// The agent was given something other than what came back.
        ReplyReplaced = "reply_replaced",
    }
}
