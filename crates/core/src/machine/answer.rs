//! A person's answer to an approval.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::machine::value::{check_identity, check_text};
use crate::{ApprovalId, Digest, Groups, InvalidInput, Output, Remembering};

/// Who answers, and the hash of the request that they were shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub(crate) by: String,
    pub(crate) hash: Digest,
    pub(crate) approval: Option<ApprovalId>,
    pub(crate) note: Option<String>,
    pub(crate) remembering: Option<Remembering>,
    pub(crate) member_of: BTreeSet<String>,
    /// Today's groups, which the operator fills in.
    pub(crate) groups: Arc<Groups>,
}

impl Answer {
    /// An answer by `by` to the request with this hash.
    pub fn new(by: impl Into<String>, hash: Digest) -> Self {
        Self {
            by: by.into(),
            hash,
            approval: None,
            note: None,
            remembering: None,
            member_of: BTreeSet::new(),
            groups: Arc::default(),
        }
    }

    /// Requires the request to be this approval, as well as to have the hash.
    #[must_use]
    pub fn with_approval(mut self, approval: impl Into<Option<ApprovalId>>) -> Self {
        self.approval = approval.into();
        self
    }

    /// Adds a note for the record. The agent is told that of a rejection or an edit.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }

    /// Makes an [approval](crate::Operator::approve) allow later calls like this one too. If that cannot be
    /// done, nothing is approved.
    #[must_use]
    pub fn remembering(mut self, request: impl Into<Option<Remembering>>) -> Self {
        self.remembering = request.into();
        self
    }

    /// Says that an identity provider has the person in these [groups](crate::Approvers::of_group).
    #[must_use]
    pub fn as_member_of(mut self, groups: BTreeSet<String>) -> Self {
        self.member_of = groups;
        self
    }

    pub(crate) fn check(&self) -> Result<(), InvalidInput> {
        self.remembering.iter().try_for_each(Remembering::check)?;
        check_identity(&self.by)?;
        check_text("note", self.note.as_deref().unwrap_or_default())
    }
}

/// What follows a rejection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AfterRejection {
    /// The run fails.
    EndRun,
    /// The agent is told, with the note, and decides again.
    Continue,
}

/// What a person found out about an unknown outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolution {
    /// It happened. The agent gets the late result if one arrived, and otherwise a line saying so.
    Happened,
    /// It happened, with this result.
    HappenedWith(Output),
    /// It did not happen and cannot any more. The agent is told that the call failed.
    NotHappened,
}
