//! What a caller is told.

use std::time::Duration;

use stepgate_core::{ApprovalView, Call, CallStatus, Error, Json, Output, Run, RunId, Timestamp};

use crate::doubt;
use crate::key::KeyRow;
use crate::prepared::Prepared;
use crate::stage::{Stage, WITHDRAWER};

/// What came of a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CallOutcome {
    /// The caller is to run the tool now. Only [`begin`](crate::Calls::begin) answers this.
    Go(Box<Go>),
    /// The tool ran, and gave this.
    Succeeded(Output),
    /// The tool ran, said this, and did nothing. The call may be made again.
    Failed(Output),
    /// The call had already run under its key, and gave this then.
    Replayed(Output),
    /// The call had already run under its key, and its result has been pruned.
    ResultGone,
    /// Its key stands for a call with other arguments.
    KeyTaken,
    /// The same call had already run, and was not run again.
    #[non_exhaustive]
    Duplicate {
        /// What it gave then.
        output: Output,
        /// Whether another mutation has run since, so that its effect may no longer be in force.
        is_overtaken: bool,
    },
    /// It waits for this approval. Once that is given, the same call runs it.
    Pending(Box<ApprovalView>),
    /// The same call is running now. Make it again later to get its result.
    InProgress,
    /// It was started, and nobody knows whether it took effect. A person must find out. This is what is known.
    Unknown(String),
    /// The policy does not allow it, for this reason.
    Denied(String),
    /// It names no tool, or its arguments are not right, as this says.
    Invalid(String),
    /// A person refused it, perhaps with a note.
    Rejected(Option<String>),
    /// Nobody approved it in time.
    Expired,
    /// A person has paused its run.
    Paused,
    /// It needs an approval, and this many calls are waiting for one already.
    TooManyPending(usize),
    /// It was withdrawn or stopped before it started.
    Withdrawn,
    /// Its tool [does not respond](crate::Caller::tool_responds). Nothing ran, and any approval stands.
    ToolUnavailable,
    /// Its tool was started, and then the store failed. It may have taken effect.
    Unrecorded(Error),
}

/// Leave to run a call once. Its intent is durable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Go {
    /// The call's run.
    pub run: RunId,
    /// What to [`extend`](crate::Calls::extend) and [`finish`](crate::Calls::finish) it with.
    pub ticket: String,
    /// The arguments to run it with. An approver may have edited them.
    pub args: Json,
    /// A key to pass on to a service that can ignore repeats.
    pub idempotency_key: String,
    /// If the lease is not extended within this time, the outcome is unknown.
    pub lease: Duration,
}

/// A call's outcome, with its run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Handled {
    /// What came of the call.
    pub outcome: CallOutcome,
    /// The run as it then stood. There is none if the outcome does not follow from a run.
    pub run: Option<Run>,
    /// The run that the call's key stands for, if `run` is not there to say.
    of_key: Option<RunId>,
}

impl From<CallOutcome> for Handled {
    fn from(outcome: CallOutcome) -> Self {
        Self {
            outcome,
            run: None,
            of_key: None,
        }
    }
}

impl Handled {
    /// Where the call of `run` stands at `now`.
    pub fn of(run: Run, now: Timestamp) -> Self {
        let call = run.calls().next();
        let reason = || call.and_then(Call::reason).unwrap_or_default().to_owned();
        let asked = run.pending_approvals().next();
        let outcome = match (Stage::of(&run, now), call.map(Call::status)) {
            (Stage::Pending, _) if let Some(asked) = asked => {
                CallOutcome::Pending(Box::new(run.view_approval(asked)))
            }
            (Stage::Pending | Stage::Ready, _) => CallOutcome::InProgress,
            (Stage::Paused, _) => CallOutcome::Paused,
            (Stage::Unknown, _) => CallOutcome::Unknown(reason()),
            (Stage::Rejected, _) => CallOutcome::Rejected(rejection_note(&run)),
            (Stage::Expired, _) => CallOutcome::Expired,
            (Stage::Ran, _) => CallOutcome::Succeeded(output_of(&run)),
            (Stage::Void, Some(CallStatus::Denied)) => CallOutcome::Denied(reason()),
            (Stage::Void, Some(CallStatus::Invalid)) => CallOutcome::Invalid(reason()),
            (Stage::Void, Some(CallStatus::Failed)) => CallOutcome::Failed(output_of(&run)),
            (Stage::Void, _) => CallOutcome::Withdrawn,
        };
        Self::from(outcome).about(run)
    }

    fn about(self, run: Run) -> Self {
        let run = Some(run);
        Self { run, ..self }
    }

    /// The answer to `call`, if `run` has been handed over to its caller.
    pub(crate) fn go(run: &Run, call: &Prepared<'_>) -> Option<Self> {
        let (ticket, started) = (run.ticket_of(call.holder.as_ref()?)?, run.calls().next()?);
        let go = Go {
            run: run.id().clone(),
            ticket,
            args: started.args()?.clone(),
            idempotency_key: run.idempotency_key(started),
            lease: call.gate.lease_ttl(),
        };
        Some(Self::from(CallOutcome::Go(Box::new(go))).about(run.clone()))
    }

    pub(crate) fn replay(run: Run) -> Self {
        Self::from(CallOutcome::Replayed(output_of(&run))).about(run)
    }

    pub(crate) fn of_key(outcome: CallOutcome, key: Option<KeyRow>) -> Self {
        Self {
            of_key: key.and_then(|key| Some(key.binding?.run)),
            ..outcome.into()
        }
    }

    /// The id of the run that the outcome is about.
    pub fn id(&self) -> Option<&RunId> {
        self.run.as_ref().map(Run::id).or(self.of_key.as_ref())
    }

    pub(crate) fn duplicate(run: Run, is_overtaken: bool) -> Self {
        let output = output_of(&run);
        let outcome = CallOutcome::Duplicate {
            output,
            is_overtaken,
        };
        Self::from(outcome).about(run)
    }

    /// Whether the call came after one of its tool whose outcome was unknown.
    pub(crate) fn follows_unknown_outcome(&self) -> bool {
        self.run
            .as_ref()
            .is_some_and(|run| !doubt::noted_in(run).is_empty())
    }

    /// Whether the call waits for a person for that reason alone.
    pub(crate) fn waits_only_for_that(&self) -> bool {
        self.run.as_ref().is_some_and(doubt::is_only_reason_to_wait)
    }

    /// Whether its run was [withdrawn](crate::Calls::withdraw).
    pub(crate) fn was_withdrawn(&self) -> bool {
        self.run.as_ref().and_then(Run::ended_by) == Some(WITHDRAWER)
    }
}

/// A late success counts, though a person had said that the call did not happen.
fn output_of(run: &Run) -> Output {
    let output = run.calls().next().and_then(|call| {
        let late = call.late_result().filter(|_| call.is_contradicted());
        late.map(|late| &late.output).or(call.output())
    });
    output.cloned().unwrap_or_default()
}

fn rejection_note(run: &Run) -> Option<String> {
    let approvals = run.steps().flat_map(|step| step.approvals());
    approvals
        .filter_map(|asked| asked.rejection()?.note.clone())
        .next_back()
}
