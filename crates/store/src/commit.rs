//! What a commit holds.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Need, Reason, RunId, RunStatus, Timestamp};

/// One event as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its position in its run, from one.
    pub position: u64,
    /// When it happened.
    pub at: Timestamp,
    /// The kind of event.
    pub kind: String,
    /// The version of that kind's payload.
    pub version: u32,
    /// The payload. A store keeps it byte for byte.
    pub payload: Vec<u8>,
    /// Covers all of the above, the run's id and the hash of the record before.
    pub hash: Digest,
}

impl Record {
    /// A record as a store reads it back.
    pub fn new(
        position: u64,
        at: Timestamp,
        kind: impl Into<String>,
        version: u32,
        payload: Vec<u8>,
        hash: Digest,
    ) -> Self {
        Self {
            position,
            at,
            kind: kind.into(),
            version,
            payload,
            hash,
        }
    }
}

/// Changes that land together or not at all. No run or row appears twice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// Records for one or more runs.
    pub appends: Vec<Append>,
    /// Conditions on keyed rows, and changes to them.
    pub rows: Vec<RowWrite>,
}

impl Commit {
    /// A commit of these appends and row writes.
    pub fn new(appends: Vec<Append>, rows: Vec<RowWrite>) -> Self {
        Self { appends, rows }
    }

    /// A commit that changes only keyed rows.
    pub fn of_rows(rows: impl Into<Vec<RowWrite>>) -> Self {
        Self::new(Vec::new(), rows.into())
    }
}

/// Records for one run, with its new index row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Append {
    /// The run.
    pub run: RunId,
    /// How many records it must have so far. Zero creates it.
    pub revision: u64,
    /// The records that follow.
    pub records: Vec<Record>,
    /// What the run is found and listed by from now on.
    pub index: Index,
    /// Its labels, which are given when it is created and never change.
    pub labels: BTreeMap<String, String>,
    /// Changes to its open approval rows.
    pub approvals: Vec<ApprovalRow>,
    /// What its lease must be.
    pub require: LeaseCondition,
    /// What its lease becomes.
    pub lease: LeaseChange,
}

impl Append {
    /// An append that has no labels or approvals and leaves the lease alone.
    pub fn new(run: RunId, revision: u64, records: Vec<Record>, index: Index) -> Self {
        Self {
            run,
            revision,
            records,
            index,
            labels: BTreeMap::new(),
            approvals: Vec::new(),
            require: LeaseCondition::Any,
            lease: LeaseChange::Keep,
        }
    }
}

/// What a run is found and listed by.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Index {
    /// Its status.
    pub status: RunStatus,
    /// Why it ended or was paused.
    pub reason: Option<Reason>,
    /// What it needs of a person.
    pub need: Option<Need>,
    /// The name of its agent, which never changes.
    pub agent: String,
    /// When it was created, which never changes.
    pub created_at: Timestamp,
    /// When it next needs attention though nobody has acted on it.
    pub deadline: Option<Timestamp>,
    /// Its summary, which a store keeps byte for byte.
    pub body: Vec<u8>,
}

impl Index {
    /// An index row with no reason, need or deadline.
    pub fn new(status: RunStatus, agent: String, created_at: Timestamp, body: Vec<u8>) -> Self {
        Self {
            status,
            reason: None,
            need: None,
            agent,
            created_at,
            deadline: None,
            body,
        }
    }
}

/// A change to a run's open approval rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApprovalRow {
    /// Adds the row with this id, or replaces its body and keeps its place.
    Put(String, Vec<u8>),
    /// Removes the row with this id.
    Remove(String),
}

/// The right to drive a run, for a limited time. It may have expired.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Lease {
    /// Who holds it.
    pub holder: String,
    /// Rises with each new holder.
    pub fence: u64,
    /// When it ends unless renewed, by the store's clock.
    pub expires_at: Timestamp,
}

impl Lease {
    /// A lease as a store reads it back.
    pub fn new(holder: impl Into<String>, fence: u64, expires_at: Timestamp) -> Self {
        Self {
            holder: holder.into(),
            fence,
            expires_at,
        }
    }
}

/// What a run's lease must be, by the store's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseCondition {
    /// Anything.
    Any,
    /// Absent or expired.
    Free,
    /// Unexpired, with this fence.
    Held(u64),
}

impl LeaseCondition {
    /// Whether `lease` meets the condition at `now`.
    pub fn is_met(self, lease: Option<&Lease>, now: Timestamp) -> bool {
        let live = lease.filter(|lease| now < lease.expires_at);
        match self {
            Self::Any => true,
            Self::Free => live.is_none(),
            Self::Held(fence) => live.is_some_and(|lease| lease.fence == fence),
        }
    }
}

/// What a run's lease becomes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseChange {
    /// It stays as it is.
    Keep,
    /// It is granted or extended.
    Set {
        /// Who holds it.
        holder: String,
        /// Its fencing number.
        fence: u64,
        /// How long it lasts from now, by the store's clock.
        ttl: Duration,
    },
    /// Nobody holds it.
    Clear,
}

/// A condition on one keyed row, and a change to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowWrite {
    /// The row's key.
    pub key: String,
    /// What must be true of it.
    pub require: RowCondition,
    /// What becomes of it.
    pub change: RowChange,
}

impl RowWrite {
    /// Sets the row at `key`, whatever it holds.
    pub fn put(key: impl Into<String>, value: Vec<u8>) -> Self {
        Self::new(key, RowCondition::Any, RowChange::Put(value))
    }

    /// Sets the row at `key`, if it is still at `version`. Zero means that it must not exist.
    pub fn replace(key: impl Into<String>, version: u64, value: Vec<u8>) -> Self {
        Self::new(key, RowCondition::Version(version), RowChange::Put(value))
    }

    /// Removes the row at `key`, whatever it holds.
    pub fn delete(key: impl Into<String>) -> Self {
        Self::new(key, RowCondition::Any, RowChange::Delete)
    }

    /// A conditional change to the row at `key`.
    pub fn new(key: impl Into<String>, require: RowCondition, change: RowChange) -> Self {
        Self {
            key: key.into(),
            require,
            change,
        }
    }
}

/// What must be true of a keyed row before it is changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCondition {
    /// Anything.
    Any,
    /// It has been written this many times. Zero means that it does not exist.
    Version(u64),
    /// Its total, which is zero if it does not exist, is no more than this.
    TotalAtMost(i64),
}

impl RowCondition {
    /// Whether a row with this version and total meets the condition.
    pub fn is_met(self, version: u64, total: i64) -> bool {
        match self {
            Self::Any => true,
            Self::Version(expected) => version == expected,
            Self::TotalAtMost(ceiling) => total <= ceiling,
        }
    }
}

/// What becomes of a keyed row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// Nothing: only the condition matters.
    Keep,
    /// Its value is set, and its version rises by one.
    Put(Vec<u8>),
    /// This is added to its total, saturating, and its version rises by one.
    Add(i64),
    /// It is removed.
    Delete,
}

/// The condition that kept a commit from landing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// This run has another number of records.
    Revision(RunId),
    /// This run's lease is not as required. Here is what it is.
    Lease(RunId, Option<Lease>),
    /// The row with this key is not as required.
    Row(String),
}
