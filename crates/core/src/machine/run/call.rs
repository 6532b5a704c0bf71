//! One tool request and what became of it.

use std::sync::{Arc, OnceLock};

use crate::machine::cap::Charges;
use crate::machine::journal::{CallEdited, CallEnd, CallFinished, CallJudged, ChildStarted};
use crate::{ApprovalId, CallId, CallStatus, Effect, Json, Output, ProposedCall, RunId, Timestamp};

/// Where a call is in the state machine. [`CallStatus`] is the coarser, public word for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Unjudged,
    /// Waits for its turn. It is judged once more when that comes.
    Allowed,
    /// The policy asks for approval, and there is no grant.
    Gated,
    /// Waits for its turn with a grant in hand.
    Granted,
    Executing,
    /// Waits for a child run.
    Delegated,
    Unknown,
    Done(CallStatus),
}

impl Phase {
    pub(crate) fn is_before_start(self) -> bool {
        matches!(
            self,
            Self::Unjudged | Self::Allowed | Self::Gated | Self::Granted
        )
    }
}

/// What the intents of a call have recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Intent {
    pub(crate) attempts: u32,
    pub(crate) first_at: Timestamp,
    /// The policy's approval that an attempt has run under.
    pub(crate) grant: Option<ApprovalId>,
    pub(crate) repeatable: bool,
    pub(crate) terminal: bool,
    pub(crate) scope_entry: Option<u64>,
}

/// An attempt that may have had an effect of its own, and so counts against caps: the first, and each
/// that a person ordered after an unknown outcome.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Start {
    /// The position of its intent in the journal.
    pub(crate) position: u64,
    pub(crate) at: Timestamp,
    pub(crate) charges: Charges,
}

/// A time that a call was asked for again, and did not run again.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Repeat {
    /// When.
    pub at: Timestamp,
    /// What it was told, such as `duplicate`.
    pub answer: String,
}

/// One tool request within a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    id: CallId,
    proposed: Arc<ProposedCall>,
    parsed: Parsed,
    pub(crate) edit: Option<Arc<(Timestamp, CallEdited)>>,
    pub(crate) phase: Phase,
    /// The latest verdict, with its position in the journal.
    pub(crate) verdict: Option<Arc<(u64, CallJudged)>>,
    pub(crate) intent: Option<Intent>,
    pub(super) starts: Arc<[Start]>,
    pub(super) output: Option<Output>,
    pub(super) reason: Option<Arc<str>>,
    /// The call was settled as not having happened. A late result can still contradict that.
    pub(crate) ruled_out: bool,
    pub(super) injected: Option<CallStatus>,
    pub(super) late: Option<Arc<CallFinished>>,
    pub(super) child: Option<Arc<ChildStarted>>,
    pub(crate) repeats: Vec<Repeat>,
}

/// The proposed arguments in canonical form, worked out on first use so that a load need not
/// parse every call. It follows from the proposal, and so takes no part in equality.
#[derive(Clone, Debug, Default)]
struct Parsed(Arc<OnceLock<Option<Json>>>);

impl PartialEq for Parsed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Call {
    pub(super) fn new(id: CallId, proposed: Arc<ProposedCall>) -> Self {
        Self {
            id,
            proposed,
            parsed: Parsed::default(),
            edit: None,
            phase: Phase::Unjudged,
            verdict: None,
            intent: None,
            starts: Arc::default(),
            output: None,
            reason: None,
            ruled_out: false,
            injected: None,
            late: None,
            child: None,
            repeats: Vec::new(),
        }
    }

    /// The id that the runtime minted for it.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The name of the tool that it asks for.
    pub fn tool(&self) -> &str {
        &self.proposed.tool
    }

    /// The request as the agent made it, before any edit.
    pub fn proposed(&self) -> &ProposedCall {
        &self.proposed
    }

    /// Its arguments in canonical form, after any edit, or `None` if they are not usable JSON.
    pub fn args(&self) -> Option<&Json> {
        self.edit()
            .map(|edit| &edit.args)
            .or_else(|| self.proposed_args())
    }

    /// Its arguments in canonical form as the agent proposed them, if they are usable JSON.
    pub fn proposed_args(&self) -> Option<&Json> {
        let parse = || Json::parse(&self.proposed.args).ok();
        self.parsed.0.get_or_init(parse).as_ref()
    }

    /// The latest edit of its arguments.
    pub fn edit(&self) -> Option<&CallEdited> {
        self.edit.as_deref().map(|(_, edit)| edit)
    }

    /// The policy's latest verdict on it.
    pub fn verdict(&self) -> Option<&CallJudged> {
        self.verdict.as_deref().map(|(_, verdict)| verdict)
    }

    /// Its tool's effect, once it has been judged.
    pub fn effect(&self) -> Option<Effect> {
        self.verdict().map(|verdict| verdict.effect)
    }

    /// Where it stands.
    pub fn status(&self) -> CallStatus {
        self.injected.unwrap_or(match self.phase {
            Phase::Unjudged | Phase::Allowed | Phase::Granted => CallStatus::Proposed,
            Phase::Gated => CallStatus::AwaitingApproval,
            Phase::Executing | Phase::Delegated => CallStatus::Executing,
            Phase::Unknown => CallStatus::Unknown,
            Phase::Done(status) => status,
        })
    }

    /// Whether its effect has happened, may have, or still may. These are the calls that a
    /// cumulative rule must count.
    pub fn may_have_effect(&self) -> bool {
        let came_to_nothing =
            matches!(self.phase, Phase::Done(status) if status != CallStatus::Succeeded);
        !came_to_nothing
            || self.injected == Some(CallStatus::Succeeded)
            || self.late_success().is_some()
    }

    /// How many times it was started.
    pub fn attempts(&self) -> u32 {
        self.intent.map_or(0, |intent| intent.attempts)
    }

    /// What it gave back, if it succeeded or failed.
    pub fn output(&self) -> Option<&Output> {
        self.output.as_ref()
    }

    /// Why it is invalid, denied, rejected, skipped or unknown.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// An answer that arrived after its outcome had been called unknown, and settled nothing.
    pub fn late_result(&self) -> Option<&CallFinished> {
        self.late.as_deref()
    }

    /// The late result, if it says that the call succeeded.
    pub(crate) fn late_success(&self) -> Option<&CallFinished> {
        self.late_result()
            .filter(|late| late.end == CallEnd::Succeeded)
    }

    /// Whether its status is failed although a late result says that it succeeded.
    pub fn is_contradicted(&self) -> bool {
        self.status() == CallStatus::Failed && self.late_success().is_some()
    }

    /// Whether an interceptor gave it its result.
    pub fn is_injected(&self) -> bool {
        self.injected.is_some()
    }

    /// The child run that it started.
    pub fn child(&self) -> Option<&RunId> {
        self.child.as_deref().map(|started| &started.child)
    }

    pub(crate) fn starts(&self) -> &[Start] {
        &self.starts
    }

    /// The text of its arguments, after any edit.
    pub(crate) fn raw_args(&self) -> &str {
        self.edit()
            .map_or(&self.proposed.args, |edit| edit.args.as_written())
    }

    /// Whether it may run beside its neighbours: a read whose success would not end the step.
    pub(crate) fn is_plain_read(&self) -> bool {
        self.verdict()
            .is_some_and(|last| !last.effect.is_mutation() && !last.terminal)
    }

    /// Whether the policy has yet to see it. A call that was edited has been seen.
    pub(crate) fn awaits_verdict(&self) -> bool {
        self.phase == Phase::Unjudged && self.verdict.is_none()
    }

    /// Drops the parsed arguments. They are the largest part of a call, and are rarely read after
    /// their step.
    pub(super) fn forget_parsed(&mut self) {
        if self.parsed.0.get().is_some() {
            self.parsed = Parsed::default();
        }
    }

    pub(super) fn close(&mut self, status: CallStatus, why: Arc<str>) {
        self.phase = Phase::Done(status);
        self.reason = Some(why);
    }
}
