//! What a follower needs to know that no run's records say.

use crate::store::RowQuery;
use crate::{Error, Reader, RunId, ToolSet};

impl Reader {
    /// The specs of tools that a decoded event names only by their hash, if they are still stored.
    pub async fn specs(&self, tools: &ToolSet) -> Result<Option<ToolSet>, Error> {
        self.ledger.tool_set(tools.digest()).await
    }

    /// Whether a run of this id was ever pruned from the store.
    pub async fn was_pruned(&self, run: &RunId) -> Result<bool, Error> {
        let mut query = RowQuery::between(format!("pruned/{run}/"), format!("pruned/{run}0"));
        query.limit = 1;
        Ok(!self.ledger.store.rows(&query).await?.is_empty())
    }
}
