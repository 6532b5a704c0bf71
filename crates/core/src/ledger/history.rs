//! The latest calls of one scope, kept up to date by reading only what may have changed.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use futures_util::future::{try_join, try_join_all};

use super::scope::{entries, read};
use crate::journal::{OpenEntry, ScopeSeen};
use crate::store::{Store, StoreError};
use crate::{Error, ScopeCall};

#[derive(Debug, Default)]
pub(crate) struct ScopeHistory {
    calls: VecDeque<ScopeCall>,
    /// The entries among them that may yet change.
    open: BTreeSet<u64>,
}

impl ScopeHistory {
    /// How many calls it holds, unless a gate is told otherwise.
    pub(crate) const USUAL_WINDOW: usize = 1000;

    pub(crate) fn calls(&self) -> impl DoubleEndedIterator<Item = &ScopeCall> {
        self.calls.iter()
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.first_entry() > 0
    }

    /// An intent creates the row of this entry, and so fails if another call has started since.
    pub(crate) fn next_entry(&self) -> u64 {
        self.calls.back().map_or(0, |newest| newest.entry + 1)
    }

    /// What it takes to [`recall`](Self::recall) the history as it is now.
    pub(crate) fn seen(&self) -> ScopeSeen {
        let open = self
            .open
            .iter()
            .filter_map(|&entry| self.calls.get(self.find(entry).ok()?));
        ScopeSeen {
            from: self.first_entry(),
            until: self.next_entry(),
            open: open
                .map(|call| OpenEntry {
                    entry: call.entry,
                    status: call.status,
                    may_have_effect: call.may_have_effect,
                })
                .collect(),
        }
    }

    /// Makes this the history that was `seen`, and says whether all of it is still stored.
    pub(crate) async fn recall(
        &mut self,
        store: &dyn Store,
        scope: &str,
        seen: &ScopeSeen,
    ) -> Result<bool, Error> {
        if self.first_entry() > seen.from {
            *self = Self::default();
        }
        self.keep(seen.from..seen.until);
        self.update(store, scope, seen.from..seen.until, usize::MAX)
            .await?;
        for &OpenEntry {
            entry,
            status,
            may_have_effect,
        } in &seen.open
        {
            if let Ok(index) = self.find(entry) {
                self.calls[index].reopen(status, may_have_effect);
                self.open.insert(entry);
            }
        }
        Ok(self.calls.len() as u64 == seen.until.saturating_sub(seen.from))
    }

    /// Makes this the scope's latest `window` calls.
    pub(crate) async fn refresh(
        &mut self,
        store: &dyn Store,
        scope: &str,
        window: usize,
    ) -> Result<(), Error> {
        self.update(store, scope, 0..u64::MAX, window).await?;
        self.keep(self.next_entry().saturating_sub(window as u64)..u64::MAX);
        Ok(())
    }

    /// Reads the open entries again, and the last `limit` of those within `range` that it lacks.
    async fn update(
        &mut self,
        store: &dyn Store,
        scope: &str,
        range: Range<u64>,
        limit: usize,
    ) -> Result<(), StoreError> {
        let reread =
            |&entry: &u64| async move { read(store, &entries(scope, entry..=entry)).await };
        let lacking = range.start.max(self.next_entry())..range.end;
        let reading = try_join(
            try_join_all(self.open.iter().map(reread)),
            last_of(store, scope, lacking, limit),
        );
        let (current, newer) = reading.await?;
        for call in current.into_iter().flatten().chain(newer.into_iter().rev()) {
            match call.is_final {
                true => self.open.remove(&call.entry),
                false => self.open.insert(call.entry),
            };
            match self.find(call.entry) {
                Ok(index) => self.calls[index] = call,
                Err(index) => self.calls.insert(index, call),
            }
        }
        Ok(())
    }

    fn keep(&mut self, range: Range<u64>) {
        let before =
            |calls: &VecDeque<ScopeCall>, entry| calls.partition_point(|call| call.entry < entry);
        self.calls.truncate(before(&self.calls, range.end));
        self.calls.drain(..before(&self.calls, range.start));
        self.open.retain(|entry| range.contains(entry));
    }

    fn first_entry(&self) -> u64 {
        self.calls.front().map_or(0, |oldest| oldest.entry)
    }

    fn find(&self, entry: u64) -> Result<usize, usize> {
        self.calls.binary_search_by_key(&entry, |call| call.entry)
    }
}

/// The last `limit` entries within `range`, newest first. Entries have no gaps, so an empty page is
/// only needed to find that there are none.
async fn last_of(
    store: &dyn Store,
    scope: &str,
    mut range: Range<u64>,
    limit: usize,
) -> Result<Vec<ScopeCall>, StoreError> {
    let mut found = Vec::new();
    while !range.is_empty() && found.len() < limit {
        let mut query = entries(scope, range.start..=range.end - 1);
        (query.descending, query.limit) = (true, query.limit.min(limit - found.len()));
        let page = read(store, &query).await?;
        range.end = page
            .last()
            .map_or(0, |oldest| oldest.entry.min(range.end - 1));
        found.extend(page);
    }
    Ok(found)
}
