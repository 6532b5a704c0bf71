//! Tool specs in the store. Each is a keyed row under its own hash, and each set a row of hashes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::{Ledger, encode};
use crate::machine::journal::Entry;
use crate::store::{Commit, RowWrite, StoreError};
use crate::{Digest, Error, ToolSet, ToolSpec};

/// Each tool that a caller declares is a set of its own.
const MAX_REMEMBERED: usize = 512;

/// Sets that are known to be in the store, and so need be neither read nor written.
#[derive(Clone, Default)]
pub(crate) struct Catalog(Arc<Mutex<HashMap<Digest, ToolSet>>>);

impl Catalog {
    pub(crate) fn remember(&self, tools: &ToolSet) {
        let mut known = self.0.lock();
        if known.len() >= MAX_REMEMBERED && !known.contains_key(&tools.digest()) {
            known.clear();
        }
        known.insert(tools.digest(), tools.clone());
    }

    /// Makes `commit` store the sets that `entries` name.
    pub(super) fn add_rows(&self, commit: &mut Commit, entries: &[&Entry]) -> Result<(), Error> {
        let mut rows = BTreeMap::new();
        for tools in entries.iter().filter_map(|entry| entry.event.tools()) {
            if self.0.lock().contains_key(&tools.digest()) {
                continue;
            }
            for (spec, digest) in tools.members() {
                rows.insert(spec_key(digest), encode(spec)?);
            }
            let digests: Vec<_> = tools.members().map(|(_, digest)| digest).collect();
            rows.insert(set_key(tools.digest()), encode(&digests)?);
        }
        if !rows.is_empty() {
            commit.rows.retain(|row| !rows.contains_key(&row.key));
            let put = |(key, value)| RowWrite::put(key, value);
            commit.rows.extend(rows.into_iter().map(put));
        }
        Ok(())
    }
}

impl Ledger {
    /// The spec that has this hash, unless its row is missing or altered.
    pub(crate) async fn spec(&self, digest: Digest) -> Result<Option<ToolSpec>, StoreError> {
        let stored = self.row::<ToolSpec>(spec_key(digest)).await?;
        Ok(stored.filter(|spec| spec.digest() == digest))
    }

    /// The set that has this hash, unless one of its rows is missing or altered.
    pub(crate) async fn tool_set(&self, digest: Digest) -> Result<Option<ToolSet>, StoreError> {
        if let Some(known) = self.catalog.0.lock().get(&digest) {
            return Ok(Some(known.clone()));
        }
        let Some(members) = self.row::<Vec<Digest>>(set_key(digest)).await? else {
            return Ok(None);
        };
        let specs = members.into_iter().map(spec_key);
        let specs = try_join_all(specs.map(|key| self.row::<ToolSpec>(key))).await?;
        let tools: ToolSet = specs.into_iter().flatten().collect();
        let sound = (tools.digest() == digest).then_some(tools);
        Ok(sound.inspect(|tools| self.catalog.remember(tools)))
    }
}

fn set_key(digest: Digest) -> String {
    format!("tools/{digest}")
}

fn spec_key(digest: Digest) -> String {
    format!("spec/{digest}")
}
