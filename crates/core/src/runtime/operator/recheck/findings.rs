//! What a recheck finds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::{CallId, CallStatus, Json, Outcome, Question, RunId};

/// What a [`Recheck`](crate::Recheck) found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rechecked {
    /// How many calls were judged again.
    pub checked: u64,
    /// The first difference of each call that has one, in the order of the calls.
    pub differences: Vec<Difference>,
    /// The calls about which the policy would ask a person, whatever the recorded answer.
    #[serde(skip)]
    pub asked: Vec<Asked>,
    /// The [conversations](crate::Run::conversation) that were looked at.
    #[serde(skip)]
    pub conversations: BTreeSet<String>,
    /// The tools whose calls were judged as they were recorded, though they are [otherwise](super::Recheck::comparing_specs)
    /// today.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed_tools: BTreeSet<String>,
}

/// A call about which the policy would ask a person.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Asked {
    /// The conversation that it is in.
    pub conversation: String,
    /// The labels of its run.
    pub labels: BTreeMap<String, String>,
    /// Its tool.
    pub tool: String,
    /// The grounds for asking, with secrets masked.
    pub questions: Vec<Question>,
    /// Whether a person has approved it, or else rejected it.
    pub was_approved: Option<bool>,
}

/// A call that would have had another answer, or an approval with another hash.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its run.
    pub run: RunId,
    /// Its id there.
    pub call: CallId,
    /// Its tool.
    pub tool: String,
    /// The arguments that were judged, with secrets masked.
    pub args: Json,
    /// What became of it.
    pub status: CallStatus,
    /// The recorded answer.
    pub was: Outcome,
    /// The new one. Where they are the same, it is the approval's hash that differs.
    pub now: Ruling,
    /// The rule behind the new answer.
    pub rule: Option<String>,
    /// Its reason.
    pub reason: Option<String>,
    /// Whether the new answer is a denial because the policy failed to answer.
    pub policy_failed: bool,
}

/// What a gate would make of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// The policy answers.
    Judged(Outcome),
    /// It never reaches the policy: its tool is gone, or its arguments do not fit the schema.
    Invalid,
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Judged(outcome) => outcome.fmt(f),
            Self::Invalid => f.pad("invalid"),
        }
    }
}

impl Serialize for Ruling {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Rechecked {
    /// Adds what was found in another run.
    pub fn add(&mut self, other: Self) {
        self.checked += other.checked;
        self.differences.extend(other.differences);
        self.asked.extend(other.asked);
        self.conversations.extend(other.conversations);
        self.changed_tools.extend(other.changed_tools);
    }
}
