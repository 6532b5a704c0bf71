//! What the runs of a scope share: a history, keys and budgets, all kept as keyed rows that follow
//! from the runs' events and commit with them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Ledger;
use super::seal::encode;
use crate::journal::{Entry, Event};
use crate::run::Phase;
use crate::store::{RowChange, RowCondition, RowQuery, RowWrite, Store, StoreError};
use crate::{Call, CallId, CallStatus, Effect, Error, Json, Output, Run, RunId, Timestamp};

/// A call that some run of a scope has started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScopeCall {
    /// Its place in the scope's history, from zero.
    pub entry: u64,
    /// The run that made it.
    pub run: RunId,
    /// Its id there.
    pub call: CallId,
    /// Its tool.
    pub tool: String,
    /// That tool's effect.
    pub effect: Effect,
    /// Its arguments.
    pub args: Json,
    /// When it was first started.
    pub at: Timestamp,
    /// Where it stands.
    pub status: CallStatus,
    /// See [`Call::may_have_effect`].
    pub may_have_effect: bool,
    /// Whether its tool is [untrusted](crate::ToolSpec::untrusted), or an agent wrote its result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    output: Option<Kept>,
    /// Tells its run from a later one with the same id.
    run_created_at: Timestamp,
    /// Whether it can change no more, and so need not be read again.
    pub(super) is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Kept(#[serde(with = "crate::tool::output::stored")] Output);

impl ScopeCall {
    /// The largest result that is kept in a scope's history, a window of which is held in memory.
    pub const MAX_OUTPUT_BYTES: usize = 4096;

    /// What it gave back, once that is final, unless it is larger than
    /// [`MAX_OUTPUT_BYTES`](Self::MAX_OUTPUT_BYTES). Its run's journal always has it.
    pub fn output(&self) -> Option<&Output> {
        self.output.as_ref().map(|Kept(output)| output)
    }

    pub(crate) fn is_of(&self, run: &Run) -> bool {
        self.run == *run.id() && self.run_created_at == run.created_at()
    }

    /// Makes it what it was while it had not ended.
    pub(super) fn reopen(&mut self, status: CallStatus, may_have_effect: bool) {
        (self.status, self.may_have_effect, self.is_final) = (status, may_have_effect, false);
        (self.output, self.untrusted) = (None, false);
    }

    fn of(run: &Run, call: &Call) -> Option<Self> {
        let intent = call.intent?;
        let is_final = matches!(call.phase, Phase::Done(_)) && !call.ruled_out;
        let output = call
            .output()
            .filter(|output| is_final && output.size() <= Self::MAX_OUTPUT_BYTES);
        Some(Self {
            entry: intent.scope_entry?,
            run: run.id().clone(),
            run_created_at: run.created_at(),
            call: call.id(),
            tool: call.tool().to_owned(),
            effect: call.effect()?,
            args: call.args()?.clone(),
            at: intent.first_at,
            status: call.status(),
            may_have_effect: call.may_have_effect(),
            output: output.cloned().map(Kept),
            untrusted: output.is_some()
                && (call.child().is_some()
                    || call.verdict().is_none_or(|verdict| verdict.untrusted)),
            is_final,
        })
    }
}

impl Ledger {
    /// Whether another mutation of `run`'s scope may have taken effect after its last call did: one
    /// that started later, or that had not ended when that call started.
    pub(crate) async fn is_overtaken(&self, run: &Run) -> Result<bool, Error> {
        let started = run
            .calls()
            .filter_map(|call| Some((call.intent?.scope_entry?, call)));
        let Some((scope, (mut last, call))) =
            run.scope().zip(started.max_by_key(|(entry, _)| *entry))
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
            if read(&*self.store, &entries(scope, open.entry..=open.entry))
                .await?
                .iter()
                .any(overtakes)
            {
                return Ok(true);
            }
        }
        loop {
            let page = read(&*self.store, &entries(scope, last + 1..=u64::MAX)).await?;
            match page.last() {
                None => return Ok(false),
                Some(_) if page.iter().any(overtakes) => return Ok(true),
                Some(end) => last = end.entry,
            }
        }
    }

    /// Whether the scope's rows say of `run` what its journal does.
    pub(crate) async fn scope_agrees_with(&self, run: &Run) -> Result<bool, Error> {
        let Some(scope) = run.scope() else {
            return Ok(true);
        };
        for call in run.calls().filter_map(|call| ScopeCall::of(run, call)) {
            if self.row(entry_key(scope, call.entry)).await? != Some(call) {
                return Ok(false);
            }
        }
        for key in &run.start().claims {
            let row = self
                .store
                .rows(&RowQuery::at(&claim_key(scope, key)))
                .await?
                .pop();
            if row.is_none_or(|row| row.value != run.id().as_str().as_bytes()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub(super) async fn read(
    store: &dyn Store,
    query: &RowQuery,
) -> Result<Vec<ScopeCall>, StoreError> {
    let rows = store.rows(query).await?;
    rows.iter()
        .map(|row| {
            serde_json::from_slice(&row.value).map_err(|error| {
                StoreError::Format(format!("the row {} cannot be read: {error}", row.key))
            })
        })
        .collect()
}

pub(super) fn entries(scope: &str, range: RangeInclusive<u64>) -> RowQuery {
    RowQuery::between(
        entry_key(scope, *range.start()),
        entry_key(scope, *range.end()),
    )
}

fn entry_key(scope: &str, entry: u64) -> String {
    format!("scope/{scope}/call/{entry:020}")
}

fn claim_key(scope: &str, key: &str) -> String {
    format!("scope/{scope}/claim/{key}")
}

/// The claimed key that a row stands for, if it stands for one.
pub(crate) fn claim_in(row_key: &str) -> Option<&str> {
    let (_, rest) = row_key.strip_prefix("scope/")?.split_once('/')?;
    rest.strip_prefix("claim/")
}

/// The row writes that go with `entries`, which lead to `run`.
pub(super) fn rows(run: &Run, entries: &[&Entry]) -> Result<Vec<RowWrite>, Error> {
    let Some(scope) = run.scope() else {
        return Ok(Vec::new());
    };
    let mut rows = Vec::new();
    let mut changed = BTreeSet::new();
    let mut first_started = BTreeSet::new();
    for Entry { event, .. } in entries {
        changed.extend(event.call());
        match event {
            Event::RunStarted(started) => rows.extend(started.claims.iter().map(|key| {
                let owner = RowChange::Put(run.id().as_str().into());
                RowWrite::new(claim_key(scope, key), RowCondition::Version(0), owner)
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
        let require = if first_started.contains(&call.entry) {
            RowCondition::Version(0)
        } else {
            RowCondition::Any
        };
        rows.push(RowWrite::new(
            entry_key(scope, call.entry),
            require,
            RowChange::Put(encode(&call)?),
        ));
    }
    Ok(rows)
}
