//! What the runs of a scope share: a history, keys and budgets, all kept as keyed rows that follow
//! from the runs' events and commit with them.
//!
//! An intent creates the next row of the history, so it fails if another call has started since its verdict. It
//! also writes a row in the index by tool, and the scope's tail: its next entry and those that are still open.

mod erase;
mod history;
mod tail;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;

use super::{Ledger, Trust, encode, parse};
use crate::machine::journal::{Entry, Event};
use crate::machine::policy::Content;
use crate::machine::scope_call::{ScopeCall, Stored, is_untrusted};
use crate::store::{Head, RowQuery, RowWrite, Store, StoreError};
use crate::{Call, CallStatus, Error, Fields, Output, Run};
pub(crate) use history::ScopeHistory;
pub(crate) use tail::Tail;

/// An entry holds its call's arguments, which may be large.
const ENTRIES_PER_READ: usize = 16;

impl Ledger {
    /// `call` with only the `wanted` parts of its arguments and result.
    async fn with_only(&self, wanted: &Content, mut call: ScopeCall) -> Result<ScopeCall, Error> {
        if let Some(left) = &call.pruned_to {
            [call.lacks_args, call.lacks_result] = left.includes(wanted).map(|has| !has);
        } else if wanted.result.is_some() && call.is_final && call.output.is_none() {
            match Box::pin(self.recorded(&call)).await? {
                Some(recorded) => {
                    call.output = recorded.output().cloned().map(Stored);
                    call.untrusted = is_untrusted(&recorded);
                }
                None => call.lacks_result = call.status != CallStatus::Skipped,
            }
        }
        let args = wanted.args.as_ref().map(|fields| fields.of(&call.args));
        call.args = args.unwrap_or_default();
        call.output = match (&wanted.result, call.output) {
            (Some(Fields::All), whole) => whole,
            (Some(fields), Some(Stored(output))) => Some(Stored(Output::new([crate::Part::Json(
                fields.of_result(&output),
            )]))),
            _ => None,
        };
        Ok(call)
    }

    /// The head of `call`'s run, unless that has been pruned.
    async fn head_of(&self, call: &ScopeCall) -> Result<Option<Head>, Error> {
        let head = self.store.head(&call.run).await?;
        Ok(head.filter(|head| head.index.created_at == call.run_created_at))
    }

    /// `call` as its run's journal has it, if that is there and can be read.
    async fn recorded(&self, call: &ScopeCall) -> Result<Option<Call>, Error> {
        let Some(head) = self.head_of(call).await? else {
            return Ok(None);
        };
        let step = call.call.step();
        let Some(first) = self.find_step(&head, step).await? else {
            return Ok(None);
        };
        let next = self.find_step(&head, step + 1).await?;
        let last = next.map_or(head.revision, |position| position - 1);
        let loading = async {
            let mut window = self.window(&head.run, step, first, Trust::Verify).await?;
            self.fold_to(&mut window, last, Trust::Verify).await?;
            Ok(window.run.call(call.call).cloned())
        };
        match loading.await {
            Err(Error::Damaged(_)) => Ok(None),
            loaded => loaded,
        }
    }

    /// Whether another mutation of `run`'s scope may have taken effect after its last call did: one
    /// that started later, or that had not ended when that call started.
    pub(crate) async fn is_overtaken(&self, run: &Run) -> Result<bool, Error> {
        let started = run
            .calls()
            .filter_map(|call| Some((call.intent?.scope_entry?, call)));
        let Some((scope, (mut last, call))) = run
            .start()
            .history_name()
            .zip(started.max_by_key(|(entry, _)| *entry))
        else {
            return Ok(false);
        };
        let overtakes = |other: &ScopeCall| {
            other.effect.is_mutation() && other.may_have_effect && !other.is_of(run)
        };
        let seen = call
            .verdict()
            .and_then(|verdict| verdict.scope_seen.as_deref());
        for open in seen.into_iter().flat_map(|seen| &seen.open) {
            if read(&*self.store, &entries(&scope, open.entry..=open.entry))
                .await?
                .iter()
                .any(overtakes)
            {
                return Ok(true);
            }
        }
        loop {
            let mut later = entries(&scope, last + 1..=u64::MAX);
            later.limit = ENTRIES_PER_READ;
            let page = read(&*self.store, &later).await?;
            match page.last() {
                None => return Ok(false),
                Some(_) if page.iter().any(overtakes) => return Ok(true),
                Some(end) => last = end.entry,
            }
        }
    }

    /// Whether the scope's rows agree with `run`'s journal.
    pub(crate) async fn scope_agrees_with(&self, run: &Run) -> Result<bool, Error> {
        let Some(scope) = &run.start().history_name() else {
            return Ok(true);
        };
        let indexed = Tail::stored(self, scope).await?.indexed();
        for call in run.calls().filter_map(|call| ScopeCall::of(run, call)) {
            let listed = RowQuery::at(&index_key(scope, &call.tool, call.entry));
            let is_found = call.entry >= indexed || !self.store.rows(&listed).await?.is_empty();
            let stored = self.row::<ScopeCall>(entry_key(scope, call.entry)).await?;
            if !(is_found && stored.is_some_and(|stored| stored.stands_for(call))) {
                return Ok(false);
            }
        }
        for key in &run.start().unique_keys {
            let row = self
                .store
                .rows(&RowQuery::at(&unique_key_row(scope, key)))
                .await?
                .pop();
            if row.is_none_or(|row| row.value != run.id().as_str().as_bytes()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

async fn read<T: DeserializeOwned>(
    store: &dyn Store,
    query: &RowQuery,
) -> Result<Vec<T>, StoreError> {
    store.rows(query).await?.iter().map(parse).collect()
}

fn entries(scope: &str, range: RangeInclusive<u64>) -> RowQuery {
    RowQuery::between(
        entry_key(scope, *range.start()),
        entry_key(scope, *range.end()),
    )
}

fn entry_key(scope: &str, entry: u64) -> String {
    format!("scope/{scope}/call/{entry:020}")
}

fn index_key(scope: &str, tool: &str, entry: u64) -> String {
    format!("scope/{scope}/tool/{tool}/{entry:020}")
}

/// The stored format calls a unique key a `claim`.
fn unique_key_row(scope: &str, key: &str) -> String {
    format!("scope/{scope}/claim/{key}")
}

/// The unique key that a row stands for, if it stands for one.
pub(crate) fn unique_key_in(row_key: &str) -> Option<&str> {
    let (_, rest) = row_key.strip_prefix("scope/")?.split_once('/')?;
    rest.strip_prefix("claim/")
}

/// The row writes that go with `entries`, which lead to `run`.
pub(super) fn rows(run: &Run, entries: &[&Entry]) -> Result<Vec<RowWrite>, Error> {
    let Some(scope) = &run.start().history_name() else {
        return Ok(Vec::new());
    };
    let mut rows = Vec::new();
    let mut changed = BTreeSet::new();
    let mut first_started = BTreeSet::new();
    for Entry { event, .. } in entries {
        changed.extend(event.call());
        match event {
            Event::RunStarted(started) => rows.extend(started.unique_keys.iter().map(|key| {
                RowWrite::replace(unique_key_row(scope, key), 0, run.id().as_str().into())
            })),
            Event::CallStarted(started) => first_started.extend(started.scope_entry),
            Event::RunEnded(_) => changed.extend(run.current_calls().iter().map(Call::id)),
            _ => {}
        }
    }
    for call in changed
        .into_iter()
        .filter_map(|id| ScopeCall::of(run, run.call(id)?))
    {
        let (key, value) = (entry_key(scope, call.entry), encode(&call)?);
        if first_started.contains(&call.entry) {
            rows.push(RowWrite::replace(key, 0, value));
        } else {
            rows.push(RowWrite::put(key, value));
        }
    }
    Ok(rows)
}
