//! A run's state: a pure fold over its events, the same for a live loop and a fresh load.

mod allotment;
mod approval;
mod call;
mod fold;
mod fold_approval;
mod fold_step;
mod guards;
mod outcome;
mod status;
mod step;
mod steps;
mod summary;
mod view;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rpds::{RedBlackTreeMapSync, VectorSync};

use crate::machine::journal::{AttemptReserved, Parent, Paused, RunEnded, RunStarted, Steered};
use crate::machine::model::Usage;
use crate::machine::secret::SecretValues;
use crate::{
    AgentId, ApprovalId, CallId, Digest, Glob, Json, Limits, Remembered, RunId, Secrets, Timestamp,
    ToolSet, ToolSpec,
};
use crate::{Reason, RunStatus};
pub use approval::{Approval, Closed, Closing, Interruption, Vote};
pub use call::{Call, Repeat};
pub(crate) use call::{Phase, Start};
pub(crate) use guards::Stop;
pub use outcome::RunOutcome;
pub use status::{ApprovalStatus, CallStatus, WaitingFor};
pub use step::Step;
use steps::Steps;
pub use summary::RunSummary;
pub(crate) use summary::StoredHead;
pub use view::{ApprovalView, CallView, StepView};
pub(crate) use work::Work;

/// A run as it stood at one revision of its journal.
///
/// It is a snapshot that shares its history with the live state, so cloning costs the same however
/// long the run is.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    header: Arc<RunHeader>,
    revision: u64,
    updated_at: Timestamp,
    steps: Steps,
    usage: Usage,
    /// Reserved and not yet settled, each with the fence that it was sent under.
    open_attempts: Vec<(u64, AttemptReserved)>,
    active: Duration,
    active_until: Timestamp,
    /// Failed steps in a row before the last step.
    earlier_failures: u64,
}

/// What an ordinary step does not change, and snapshots therefore share.
#[derive(Clone, Debug, PartialEq)]
struct RunHeader {
    id: RunId,
    start: Arc<RunStarted>,
    agent: Arc<AgentId>,
    limits: Arc<Limits>,
    tools: ToolSet,
    former_tools: VectorSync<ToolSet>,
    /// The secret fields of every tool that was ever on offer.
    secrets: Secrets,
    secret_values: SecretValues,
    created_at: Timestamp,
    /// Set when only a stretch of the journal is folded: the index of the first step in it.
    window: Option<usize>,
    messages: VectorSync<Steered>,
    notes: RedBlackTreeMapSync<String, RedBlackTreeMapSync<String, Json>>,
    /// Each with whether it has been revoked.
    remembered: RedBlackTreeMapSync<ApprovalId, (Arc<Remembered>, bool)>,
    fence: u64,
    holder: Option<Arc<str>>,
    crashes_in_a_row: u64,
    /// What the requests that have failed since the last reply were charged.
    wasted: Usage,
    /// What the children that have ended used.
    children_usage: Usage,
    expires_at: Option<Timestamp>,
    /// Steps before this index do not count as consecutive failures or repeats.
    streaks_from: usize,
    /// The last error as the stored summary has it, with only its own step's secrets masked.
    last_error: Option<Arc<str>>,
    /// The last error with the secrets of earlier steps masked too, if that differs.
    shown_error: Option<Arc<str>>,
    pause: Option<Arc<Paused>>,
    end: Option<Arc<RunEnded>>,
}

impl Run {
    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.header.id
    }

    /// How many events it has.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// What it is to achieve.
    pub fn goal(&self) -> &str {
        &self.header.start.goal
    }

    /// The system prompt that it was started with, if that is on record.
    pub fn instructions(&self) -> Option<&str> {
        self.header.start.instructions.as_deref()
    }

    /// The tools that its task needs, if they were [named](crate::NewRun::task_tools).
    pub fn task_tools(&self) -> Option<&BTreeSet<Glob>> {
        self.header.start.task_tools.as_ref()
    }

    /// The agent that last drove it.
    pub fn agent(&self) -> &AgentId {
        &self.header.agent
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.header.limits
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        self.header.tools.specs()
    }

    /// The spec that a call was last judged under, though the run may have other tools by now.
    pub fn spec_of(&self, call: &Call) -> Option<&ToolSpec> {
        let judged = call.verdict()?.spec;
        let mut former =
            (self.header.former_tools.iter()).filter_map(|tools| tools.find(call.tool()));
        let found = former.find(|(_, digest)| *digest == judged);
        found
            .map(|(spec, _)| spec)
            .or_else(|| self.tool_set().get(call.tool()))
    }

    /// The fields that its views and its summary mask. Its other accessors mask nothing.
    pub fn secrets(&self) -> &Secrets {
        &self.header.secrets
    }

    /// `text` with this run's secrets masked, for showing what its other accessors give.
    pub fn mask(&self, text: &str) -> String {
        self.redactor().text(text)
    }

    /// Whether any secret field has had a value yet, which a later text could repeat.
    pub fn has_secret_values(&self) -> bool {
        !self.header.secret_values.is_empty()
    }

    pub(crate) fn secret_values(&self) -> &SecretValues {
        &self.header.secret_values
    }

    /// The person who asked for it, if it was started with a name.
    pub fn requester(&self) -> Option<&str> {
        self.header.start.requester.as_deref()
    }

    /// Whether it happened elsewhere, and was [imported](crate::Operator::import).
    pub fn is_imported(&self) -> bool {
        self.header.start.imported.is_some()
    }

    /// Its labels. They are for tools, policies and operators, not for a model.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.header.start.labels
    }

    /// Its context value, or `null`. It is for tools, policies and operators, not for a model.
    pub fn context(&self) -> &Json {
        &self.header.start.context
    }

    /// The scope that it shares with other runs.
    pub fn scope(&self) -> Option<&str> {
        self.header.start.scope.as_deref()
    }

    /// The call that started it, if it is a child.
    pub fn parent(&self) -> Option<&Parent> {
        self.header.start.parent.as_ref()
    }

    /// The part that it plays, if it is a child that was given one.
    pub fn role(&self) -> Option<&str> {
        self.parent()?.role.as_deref()
    }

    /// When it was created.
    pub fn created_at(&self) -> Timestamp {
        self.header.created_at
    }

    /// When its last event happened.
    pub fn updated_at(&self) -> Timestamp {
        self.updated_at
    }

    /// Where it stands.
    pub fn status(&self) -> RunStatus {
        match &self.header.end {
            Some(end) => end.reason.final_status(),
            None if self.header.pause.is_some() => RunStatus::Paused,
            None if self.header.holder.is_some() => RunStatus::Running,
            None if matches!(self.work(), Work::Wait(_)) => RunStatus::Waiting,
            None => RunStatus::Queued,
        }
    }

    /// What it needs, if it is waiting.
    pub fn waiting_for(&self) -> Option<WaitingFor> {
        match (self.status(), self.work()) {
            (RunStatus::Waiting, Work::Wait(what)) => Some(what),
            _ => None,
        }
    }

    /// Why it ended, or why the runtime paused it.
    pub fn reason(&self) -> Option<Reason> {
        match &self.header.end {
            Some(end) => Some(end.reason),
            None => self.header.pause.as_ref()?.reason,
        }
    }

    /// The person who ended it, if one did.
    pub fn ended_by(&self) -> Option<&str> {
        self.header.end.as_ref()?.by.as_deref()
    }

    /// The particulars of its end or pause.
    pub fn detail(&self) -> Option<&str> {
        match &self.header.end {
            Some(end) if end.reason == Reason::GoalFailed => {
                Some(self.last_step()?.decision().text())
            }
            Some(end) => end.detail.as_deref(),
            None => self.header.pause.as_ref()?.detail.as_deref(),
        }
    }

    /// Its result, once it has completed.
    pub fn result(&self) -> Option<&Json> {
        let completed = self.reason() == Some(Reason::GoalCompleted);
        self.last_step()?.completion.as_ref().filter(|_| completed)
    }

    /// The latest thing that went wrong in it, shortened.
    pub fn last_error(&self) -> Option<&str> {
        (self.header.shown_error.as_deref()).or(self.header.last_error.as_deref())
    }

    /// How many holders in a row have died on it without its getting any further.
    pub fn crashes_in_a_row(&self) -> u64 {
        self.header.crashes_in_a_row
    }

    /// What it has used of models.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The model usage of its finished children and their descendants. It counts against this run's
    /// limits.
    pub fn children_usage(&self) -> Usage {
        self.header.children_usage
    }

    /// How long executors have worked on it. Waits and pauses do not count.
    pub fn active_time(&self) -> Duration {
        self.active
    }

    /// How many decisions have been made.
    pub fn step_count(&self) -> usize {
        self.header.window.unwrap_or(0) + self.steps.len()
    }

    /// Its steps, oldest first.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> + ExactSizeIterator {
        self.steps.iter()
    }

    /// One step.
    pub fn step(&self, index: usize) -> Option<&Step> {
        self.steps
            .get(index.checked_sub(self.header.window.unwrap_or(0))?)
    }

    /// The newest step.
    pub fn last_step(&self) -> Option<&Step> {
        self.steps.last()
    }

    /// All its calls, oldest first.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.steps().flat_map(Step::calls)
    }

    /// Whether any of its calls has been started.
    pub fn has_started_a_call(&self) -> bool {
        self.calls().any(|call| call.attempts() > 0)
    }

    /// One call.
    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.step(id.step())?.calls().get(id.index())
    }

    /// One approval, whatever became of it.
    pub fn approval(&self, id: ApprovalId) -> Option<&Approval> {
        self.step(id.step())?.approvals().get(id.index())
    }

    /// The approvals that wait for a person. After the run's end, these are its unknown outcomes.
    pub fn pending_approvals(&self) -> impl Iterator<Item = &Approval> {
        let approvals = self.last_step().into_iter().flat_map(Step::approvals);
        approvals.filter(|approval| approval.status() == ApprovalStatus::Pending)
    }

    /// Its approvals that were remembered, each with whether it has been revoked.
    pub(crate) fn remembered(&self) -> impl Iterator<Item = &(Arc<Remembered>, bool)> {
        self.header.remembered.values()
    }

    /// Operators' messages, oldest first. [`Step::heard`] says where each belongs.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = &Steered> {
        self.header.messages.iter()
    }

    /// The latest value of a note.
    pub fn note(&self, namespace: &str, key: &str) -> Option<&Json> {
        self.header.notes.get(namespace)?.get(key)
    }

    /// The notes of a namespace, by key.
    pub fn notes<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Json)> + use<'a> {
        let notes = self.header.notes.get(namespace).into_iter().flatten();
        notes.map(|(key, value)| (key.as_str(), value))
    }

    /// The namespaces that notes have been written in.
    pub fn note_namespaces(&self) -> impl Iterator<Item = &str> {
        self.header.notes.keys().map(String::as_str)
    }

    /// The key that every attempt at `call` carries. The run's creation time is part of it, so
    /// that a run id used again, in another store or after pruning, gives other keys.
    pub fn idempotency_key(&self, call: &Call) -> String {
        format!("{:.32}", self.call_digest(call))
    }

    pub(crate) fn call_digest(&self, call: &Call) -> Digest {
        Digest::of_fields(&[
            b"stepgate.call.1",
            self.header.id.as_str().as_bytes(),
            &self.header.created_at.micros().to_be_bytes(),
            call.id().to_string().as_bytes(),
            call.tool().as_bytes(),
            call.raw_args().as_bytes(),
        ])
    }

    /// Whether the run may use a tool of this name, should its gate have one.
    pub(crate) fn may_use(&self, tool: &str) -> bool {
        self.parent().is_none_or(|from| from.tools.contains(tool))
    }

    /// The calls of the newest step, which are the only ones that can still change.
    pub(crate) fn current_calls(&self) -> &[Call] {
        self.last_step().map_or(&[], Step::calls)
    }

    pub(crate) fn tool_set(&self) -> &ToolSet {
        &self.header.tools
    }

    pub(crate) fn start(&self) -> &RunStarted {
        &self.header.start
    }

    pub(crate) fn fence(&self) -> u64 {
        self.header.fence
    }

    pub(crate) fn holder(&self) -> Option<&Arc<str>> {
        self.header.holder.as_ref()
    }

    pub(crate) fn open_attempts(&self) -> &[(u64, AttemptReserved)] {
        &self.open_attempts
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.header.end.is_some()
    }

    /// The operator whose pause it is under.
    pub(crate) fn paused_by(&self) -> Option<&str> {
        self.header.pause.as_ref()?.by.as_deref()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.header.pause.is_some()
    }
}
