//! A person or program, and what they may do.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_calls::{CALLER_LABEL, CallerId};
use stepgate_core::Digest;

/// What somebody may do. From `Viewer` on, each role may do all that those before it may.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Asks about calls that it runs itself, and reads only those. It decides nothing.
    Caller,
    /// Reads runs, approvals and events.
    Viewer,
    /// Also approves, edits, rejects, resolves and replies.
    Approver,
    /// Also starts, steers, pauses, resumes and cancels.
    Admin,
}

/// Whom a credential stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Identity {
    /// What their decisions are recorded under, and what a policy knows them by.
    name: String,
    role: Role,
    /// They see only the runs that have all of these.
    labels: BTreeMap<String, String>,
    /// The groups of approvers that an identity provider has them in.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    groups: BTreeSet<String>,
}

impl Identity {
    /// Somebody who sees every run, unless they are a caller. Decisions are recorded under `name`.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        let name = name.into();
        let own_calls = (role == Role::Caller).then(|| (CALLER_LABEL.to_owned(), name.clone()));
        Self {
            name,
            role,
            labels: own_calls.into_iter().collect(),
            groups: BTreeSet::new(),
        }
    }

    /// Makes them a member of an [open group](stepgate_core::Approvers::of_group) of approvers.
    #[must_use]
    pub fn member_of(mut self, group: impl Into<String>) -> Self {
        self.groups.insert(group.into());
        self
    }

    pub(crate) fn groups(&self) -> &BTreeSet<String> {
        &self.groups
    }

    /// Restricts them to runs that also have this label. Other runs appear not to exist. If a key is
    /// given twice, the last value counts.
    #[must_use]
    pub fn confined_to(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Their name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Their role.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The labels that they are confined to.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.labels
    }

    /// The caller that they are, if they have that role.
    pub fn as_caller(&self) -> Option<CallerId> {
        let mut labels = self.labels.clone();
        labels.remove(CALLER_LABEL);
        (self.role == Role::Caller).then(|| CallerId::new(&self.name, labels))
    }

    /// A unique key for this identity. The name is not enough, because two tenants may use the same one.
    pub(crate) fn key(&self) -> Digest {
        Digest::of(format!("{:?}", (&self.name, &self.labels)).as_bytes())
    }
}

pub(crate) fn has_all(
    labels: &BTreeMap<String, String>,
    wanted: &BTreeMap<String, String>,
) -> bool {
    (wanted.iter()).all(|(key, value)| labels.get(key) == Some(value))
}
