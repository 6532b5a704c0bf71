//! Errors, typed by what the caller can do next. A run that waits or fails is not one.

use stepgate_store::{Lease, NoRandomness, StoreError};

use crate::{ApprovalId, Digest, InvalidInput, RunId, RunStatus};

/// Why an operation on a run could not be carried out.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Correct the input. Nothing was recorded.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    /// Check the id and the database.
    #[error("there is no run {0}")]
    NotFound(RunId),
    /// Resume that run, or choose another id.
    #[error("run {0} already exists")]
    AlreadyExists(RunId),
    /// Another run of the scope holds the key. Look at that run instead.
    #[error("the key {key:?} already belongs to run {run}")]
    #[non_exhaustive]
    KeyTaken {
        /// The key that was asked for.
        key: String,
        /// The run that has it.
        run: RunId,
    },
    /// Try again once the lease has ended.
    #[error("run {run} is held by {} until {}", lease.holder, lease.expires_at)]
    #[non_exhaustive]
    Held {
        /// The run that was asked for.
        run: RunId,
        /// Who holds it.
        lease: Lease,
    },
    /// The session's results are recorded and it can start nothing more. Attach again.
    #[error("the lease on run {0} lapsed or was taken over")]
    LeaseLost(RunId),
    /// Resume the run with the agent that it was started for.
    #[error("run {run} belongs to the agent {recorded:?}, not to {offered:?}")]
    #[non_exhaustive]
    WrongAgent {
        /// The run that was asked for.
        run: RunId,
        /// The agent that it names.
        recorded: String,
        /// The agent that asked.
        offered: String,
    },
    /// The run is not in a state that allows the command. Look at it again.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run can be listed, shown and cancelled, and never continues.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// The store failed. The run is as a crash would have left it, and can be resumed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A fault in the runtime or the system beneath it. The change in hand was not recorded.
    #[error("internal error: {0}")]
    Internal(String),
}

impl From<NoRandomness> for Error {
    fn from(error: NoRandomness) -> Self {
        Self::Internal(error.to_string())
    }
}

/// Why an operator's command does not apply to a run as it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The run is over.
    #[error("the run has already ended as {0}")]
    Ended(RunStatus),
    /// No approval has that id, or nothing is pending.
    #[error("the run has no such approval")]
    NoSuchApproval,
    /// What waits now is not what was shown.
    #[error("the hash matches no pending request: look at the request again")]
    #[non_exhaustive]
    Changed {
        /// The hash of what waits now, if something does.
        current: Option<Digest>,
    },
    /// The approval's time ran out.
    #[error("approval {0} has expired")]
    Expired(ApprovalId),
    /// Somebody decided first.
    #[error("approval {0} is already decided")]
    AlreadyDecided(ApprovalId),
    /// Each approver counts once.
    #[error("{0:?} has already approved this request, which needs somebody else too")]
    AlreadyVoted(String),
    /// The policy names other approvers.
    #[error("{0:?} is not among those who may decide this request")]
    NotEligible(String),
    /// Edited arguments failed their check. The approval is still pending.
    #[error("the edit is refused and the approval is still pending: {0}")]
    InvalidEdit(String),
    /// The approval cannot be remembered as it was asked. It is still pending.
    #[error("this cannot be remembered, and the approval is still pending: {0}")]
    NotRemembered(String),
    /// The run has no remembered approval that could be revoked.
    #[error("that approval is not remembered, or it has expired or been revoked")]
    NothingToRevoke,
    /// The answer is not one that this kind of approval takes.
    #[error("{0}")]
    WrongAnswer(&'static str),
    /// The run was started under limits that [refuse steering](crate::Limits::refuses_steering).
    #[error("the run is in automatic mode, so it cannot be steered: you can pause or cancel it")]
    NoSteering,
    /// The agent has asked nothing.
    #[error("the run is not waiting for a reply")]
    NoQuestion,
    /// The reply is to the question of this step, which is not the run's last.
    #[error("the run is not waiting at step {0}: look at it again")]
    OtherQuestion(usize),
    /// The ticket is not one that was given for this call.
    #[error("that ticket was not given for this call")]
    WrongTicket,
}

/// The first record of a journal that cannot be trusted or understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("run {run}, event {position}: {fault}")]
#[non_exhaustive]
pub struct Damage {
    /// Whose journal it is.
    pub run: RunId,
    /// The record's position, from one.
    pub position: u64,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It is not there, or another is in its place.
    #[error("the event is missing from the journal, or out of order")]
    Missing,
    /// Its hash does not follow from its content and its predecessor.
    #[error("the hash chain is broken: the event was altered, or written under another audit key")]
    Altered,
    /// It does not decode.
    #[error("the event cannot be read, and may be from a newer version ({0})")]
    Unreadable(String),
    /// It decodes, but cannot follow the events before it.
    #[error("the event cannot follow those before it ({0})")]
    Impossible(String),
    /// The journal is whole, but the rows that lists are read from disagree with it.
    #[error("the run's index rows do not match its journal")]
    Index,
    /// A tool spec that it names by hash is not in the store, or does not have that hash.
    #[error("a tool spec that the event names is missing or altered")]
    Specs,
    /// A checkpoint has it, and the journal now ends before it.
    #[error("the journal was cut short since the checkpoint, which has this event")]
    CutShort,
    /// A checkpoint has another hash for it.
    #[error("the journal was rewritten since the checkpoint, at this event or before")]
    Rewritten,
    /// A checkpoint has its run, which is gone with no record of having been pruned.
    #[error("the run was removed since the checkpoint, and was not pruned")]
    Removed,
}
