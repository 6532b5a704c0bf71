//! Call keys. Each is a keyed row that names the run which the key stands for, and outlives that run.
//!
//! The row is written on condition that nobody else has written it since it was read: in the commit that
//! creates the run, or before a call joins a run that is there already.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepgate_core::store::{RowQuery, RowWrite, Store, StoreError};
use stepgate_core::{Digest, Json, Note, Run, RunId, Timestamp};

use crate::naming::NAMESPACE;

/// The note that names the key which took a run up last, once several keys share the run.
const TAKEN_UP_BY: &str = "key";

/// What a key stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) run: RunId,
    /// Tells that run from one that gets its id after it is pruned.
    pub(crate) created_at: Timestamp,
    /// The hash of the arguments that were asked for.
    pub(crate) args: Digest,
    /// The run was there before the key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_joined: bool,
    /// If the run is a repeat, what ran before it. That stands again if the repeat comes to nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) before: Option<Box<Binding>>,
}

/// A key's row as it was read.
#[derive(Clone, Debug)]
pub(crate) struct KeyRow {
    key: String,
    version: u64,
    pub(crate) binding: Option<Binding>,
    /// Whether the call of `binding` is known to have run.
    pub(crate) has_run: bool,
}

impl KeyRow {
    pub(crate) async fn read(store: &dyn Store, key: &str) -> Result<Self, StoreError> {
        let row = store.rows(&RowQuery::at(key)).await?.pop();
        let binding = row.as_ref().map(|row| serde_json::from_slice(&row.value));
        let unreadable =
            |error| StoreError::Format(format!("the row {key} cannot be read: {error}"));
        Ok(Self {
            key: key.to_owned(),
            version: row.map_or(0, |row| row.version),
            binding: binding.transpose().map_err(unreadable)?,
            has_run: false,
        })
    }

    /// The write that makes the key stand for `run`, which is a call with these arguments.
    pub(crate) fn bound_to(&self, run: &Run, args: Digest, has_joined: bool) -> RowWrite {
        let before = self.binding.clone().and_then(|mut last| {
            let before_last = last.before.take();
            self.has_run.then(|| Box::new(last)).or(before_last)
        });
        let binding = Binding {
            run: run.id().clone(),
            created_at: run.created_at(),
            args,
            has_joined,
            before,
        };
        RowWrite::replace(&self.key, self.version, json!(binding).to_string().into())
    }

    /// Whether `run`, which the key stands for, was made or last taken up under another key.
    pub(crate) fn is_anothers(&self, run: &Run) -> bool {
        match run.note(NAMESPACE, TAKEN_UP_BY) {
            Some(key) => key.value().as_str() != Some(&self.key),
            None => self.binding.as_ref().is_some_and(|bound| bound.has_joined),
        }
    }

    /// The note to write before `run` is driven under this key, if it was another's and may now start.
    pub(crate) fn taking_up(&self, run: &Run) -> Option<Note> {
        (self.is_anothers(run) && !run.has_started_a_call())
            .then(|| Note::new(NAMESPACE, TAKEN_UP_BY, Json::from(json!(self.key))))
    }
}
