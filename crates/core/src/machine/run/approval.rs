//! A durable question to a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_text::words;

use crate::machine::journal::{ApprovalRequested, CallEnd};
use crate::{ApprovalId, ApprovalStatus, CallId, Digest, Json, Terms, Timestamp};

/// A question to a person about one call, or about the completion that a step proposed.
#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub(super) request: ApprovalRequested,
    /// The proposed result or the edited arguments that it asks about. `None` means the call's
    /// original arguments.
    pub(super) subject: Option<Json>,
    pub(super) requested_at: Timestamp,
    pub(super) status: ApprovalStatus,
    pub(super) votes: Vec<Vote>,
    pub(super) rejection: Option<Vote>,
    pub(super) closing: Option<Closing>,
}

impl Approval {
    /// Whether `name` has yet to vote. If earlier votes have become enough because their voters joined another group,
    /// any of them may confirm that with a new vote.
    pub(crate) fn lacks_vote_of(&self, name: &str) -> bool {
        self.votes.iter().all(|vote| vote.by != name)
            || self.terms().approvers.is_met_by(&self.votes)
    }

    /// Its id within the run.
    pub fn id(&self) -> ApprovalId {
        self.request.approval
    }

    /// The call that it is about, or `None` for a completion.
    pub fn call(&self) -> Option<CallId> {
        self.request.call
    }

    /// What is granted and shown, and why it was asked.
    pub fn terms(&self) -> &Terms {
        &self.request.terms
    }

    /// The hash that a decision must name.
    pub fn hash(&self) -> Digest {
        self.request.hash
    }

    /// Where it stands.
    pub fn status(&self) -> ApprovalStatus {
        self.status
    }

    /// When it was asked.
    pub fn requested_at(&self) -> Timestamp {
        self.requested_at
    }

    /// When it can no longer be granted.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.request.expires_at
    }

    /// Who has approved it.
    pub fn votes(&self) -> &[Vote] {
        &self.votes
    }

    /// Who rejected it.
    pub fn rejection(&self) -> Option<&Vote> {
        self.rejection.as_ref()
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(
            self.status,
            ApprovalStatus::Pending | ApprovalStatus::Granted
        )
    }

    pub(super) fn void(&mut self) {
        if self.is_open() {
            self.status = ApprovalStatus::Void;
        }
    }
}

/// One person's say on an approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Vote {
    /// Who.
    pub by: String,
    /// When.
    pub at: Timestamp,
    /// What they said.
    pub note: Option<String>,
}

/// An answer to an approval that is neither a yes nor a no.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Closing {
    /// What the answer was.
    pub how: Closed,
    /// Who gave it. Nobody did if a reconciler settled the outcome.
    pub by: Option<String>,
    /// When.
    pub at: Timestamp,
    /// What they said.
    pub note: Option<String>,
}

words! {
    /// See [`Closing`].
    Closed as "answer" {
        /// The call's arguments were edited.
        Edited = "edited",
        /// The call, whose outcome was unknown, took effect.
        Happened = "happened",
        /// It had no effect.
        NotHappened = "not_happened",
    }
}

/// What a person is shown about an unknown outcome: the presentation of an approval of kind
/// [`Terms::INTERRUPTED`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interruption {
    /// What is known about why there is no answer.
    pub cause: String,
    /// How many times the call was started.
    pub attempts: u32,
    /// The key that each attempt carried, to look it up by.
    pub idempotency_key: String,
    /// How an answer that arrived late says that the call ended.
    pub late_end: Option<CallEnd>,
    /// The result in that answer, or `null`.
    pub late_result: Json,
}
