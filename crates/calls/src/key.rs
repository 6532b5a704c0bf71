//! Call keys. Each is a keyed row that names the run which the key stands for, and outlives that run.
//!
//! The row is written on condition that nobody else has written it since it was read: in the commit that
//! creates the run, or before a call joins a run that is there already.

use serde::{Deserialize, Serialize};
use stepgate_core::store::{RowQuery, RowWrite, Store, StoreError};
use stepgate_core::{Digest, Run, RunId, Timestamp};

/// What a key stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) run: RunId,
    /// Tells that run from one that gets its id after it is pruned.
    pub(crate) created_at: Timestamp,
    /// The hash of the arguments that were asked for.
    pub(crate) args: Digest,
    /// The run had already started its call, under another key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_duplicate: bool,
}

/// A key's row as it was read.
#[derive(Clone, Debug)]
pub(crate) struct KeyRow {
    key: String,
    version: u64,
    pub(crate) binding: Option<Binding>,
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
        })
    }

    /// The write that makes the key stand for `run`, which is a call with these arguments.
    pub(crate) fn bound_to(&self, run: &Run, args: Digest) -> RowWrite {
        let binding = Binding {
            run: run.id().clone(),
            created_at: run.created_at(),
            args,
            is_duplicate: run.calls().any(|call| call.attempts() > 0),
        };
        let value = serde_json::json!(binding).to_string();
        RowWrite::replace(&self.key, self.version, value.into())
    }
}
