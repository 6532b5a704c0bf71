//! Lookups for exporters that need more than a run's records.

use crate::machine::journal::Entry;
use crate::store::{Record, RowQuery};
use crate::{Digest, Error, Fault, Reader, RunId, ToolSpec};

impl Reader {
    /// Like [`Entry::decode`], but with the specs of the tools that the event names by their hash.
    pub async fn decode(&self, record: &Record) -> Result<Result<Entry, Fault>, Error> {
        let mut decoded = Entry::decode(record);
        if let Ok(entry) = &mut decoded
            && let Some(tools) = entry.event.tools_mut()
            && let Some(stored) = self.ledger.tool_set(tools.digest()).await?
        {
            *tools = stored;
        }
        Ok(decoded)
    }

    /// The tool's spec that has this hash, as an approval or a verdict names it.
    pub async fn spec(&self, hash: Digest) -> Result<Option<ToolSpec>, Error> {
        Ok(self.ledger.spec(hash).await?)
    }

    /// Whether a run of this id was ever pruned from the store.
    pub async fn was_pruned(&self, run: &RunId) -> Result<bool, Error> {
        let mut query = RowQuery::between(format!("pruned/{run}/"), format!("pruned/{run}0"));
        query.limit = 1;
        Ok(!self.ledger.store.rows(&query).await?.is_empty())
    }
}
