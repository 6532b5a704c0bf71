//! Erasing what a scope's entries hold of runs that are pruned, but for what a policy still reads.

use super::{ENTRIES_PER_READ, entries, entry_key, read};
use crate::machine::policy::Content;
use crate::runtime::ledger::{Ledger, encode, parse};
use crate::store::{Commit, RowQuery, RowWrite};
use crate::{Error, HistoryQuery, Kept, Run, ScopeCall};

impl Ledger {
    /// The writes that erase from `run`'s entries whatever `reads` do not need. What stays is added
    /// to `kept`.
    pub(crate) async fn erasing_entries(
        &self,
        run: &Run,
        reads: &[HistoryQuery],
        kept: &mut Kept,
    ) -> Result<Vec<RowWrite>, Error> {
        let Some(scope) = &run.start().history_name() else {
            return Ok(Vec::new());
        };
        let mut rows = Vec::new();
        for entry in run.calls().filter_map(|call| call.intent?.scope_entry) {
            for call in read(&*self.store, &entries(scope, entry..=entry)).await? {
                let left = self.erased(call, reads, kept).await?;
                rows.push(RowWrite::put(entry_key(scope, entry), left));
            }
        }
        Ok(rows)
    }

    /// Erases the same from those entries of pruned runs that are `chosen`, and returns what stays.
    pub(crate) async fn erase_leftovers(
        &self,
        reads: &[HistoryQuery],
        chosen: impl Fn(&ScopeCall) -> bool,
    ) -> Result<Kept, Error> {
        let mut kept = Kept::default();
        let mut next = RowQuery::between("scope/", "scope0");
        next.limit = ENTRIES_PER_READ;
        loop {
            let page = self.store.rows(&next).await?;
            let Some(last) = page.last() else {
                return Ok(kept);
            };
            // Once past a scope's entries, skip to the next scope.
            next.first = match last.key.splitn(4, '/').collect::<Vec<_>>()[..] {
                [_, scope, kind, ..] if kind > "call" => format!("scope/{scope}0"),
                _ => format!("{}!", last.key),
            };
            let mut rows = Vec::new();
            for row in page
                .iter()
                .filter(|row| row.key.split('/').nth(2) == Some("call"))
            {
                let call: ScopeCall = parse(row)?;
                if !chosen(&call)
                    || (call.pruned_to.is_none() && self.head_of(&call).await?.is_some())
                {
                    continue;
                }
                let left = self.erased(call, reads, &mut kept).await?;
                if left != row.value {
                    rows.push(RowWrite::replace(&row.key, row.version, left));
                }
            }
            // A conflict means that another process is doing the same.
            if !rows.is_empty() {
                let _ = self.store.commit(Commit::of_rows(rows)).await?;
            }
        }
    }

    /// The new value of `call`'s row.
    async fn erased(
        &self,
        call: ScopeCall,
        reads: &[HistoryQuery],
        kept: &mut Kept,
    ) -> Result<Vec<u8>, Error> {
        let (mut wanted, now) = (Content::default(), self.clock.now());
        for query in reads {
            if query.takes(&call.tool, call.effect) && call.at >= query.since(now) {
                wanted.add(&query.content);
            }
        }
        if let Some(left) = &call.pruned_to {
            wanted = wanted.within(left);
        }
        let mut call = self.with_only(&wanted, call).await?;
        wanted.result.take_if(|_| call.lacks_result);
        kept.add(&call.tool, wanted.paths());
        call.pruned_to = Some(wanted);
        encode(&call)
    }
}
