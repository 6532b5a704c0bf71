//! What a policy asks for beyond the run: a scope's calls, caps' totals, and facts from outside.
//!
//! A policy cannot wait for the store. If it asks for something that is not loaded, it gets an
//! empty answer and the request is noted. The gate then drops that verdict, loads the data, and
//! asks again. So only what a policy really reads is loaded, even if it is wrapped in another
//! policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::machine::cap::{Charge, Charges, Tag};
use crate::machine::journal::ScopeSeen;
use crate::{Amount, Cap, CapUse, HistoryQuery, Json, Remembered, Run, ScopeCall, Timestamp};

/// What has been loaded for a policy.
#[derive(Debug, Default)]
pub(crate) struct Loads {
    /// Where the run's scope stands. Without it, the scope has no calls.
    pub(crate) scope: Option<ScopeSeen>,
    pub(crate) histories: BTreeMap<HistoryQuery, LoadedCalls>,
    /// By cap and key.
    pub(crate) totals: BTreeMap<(Tag, Tag), LoadedTotal>,
    /// The totals include the run's own charges up to this position in its journal.
    pub(crate) totals_through: u64,
    /// What was observed when the verdict that is being checked again was first given.
    pub(crate) observed: BTreeMap<String, Json>,
    /// The remembered approvals that may apply to the run, by tool.
    pub(crate) remembered: BTreeMap<String, Vec<Arc<Remembered>>>,
    pub(crate) wanted: Mutex<Wanted>,
}

#[derive(Debug)]
pub(crate) struct LoadedCalls {
    pub(crate) since: Timestamp,
    pub(crate) calls: Vec<Arc<ScopeCall>>,
    pub(crate) is_cut: bool,
}

#[derive(Debug)]
pub(crate) struct LoadedTotal {
    pub(crate) since: Timestamp,
    pub(crate) used: Amount,
    pub(crate) frees_at: Option<Timestamp>,
}

/// What a policy has asked for, each with the time of its verdict.
#[derive(Debug, Default)]
pub(crate) struct Wanted {
    pub(crate) histories: BTreeMap<HistoryQuery, Timestamp>,
    /// By cap and key.
    pub(crate) totals: BTreeMap<(Tag, Tag), (Cap, Timestamp)>,
    /// The tools whose remembered approvals are wanted.
    pub(crate) remembered: BTreeSet<String>,
}

impl Wanted {
    pub(crate) fn is_empty(&self) -> bool {
        self.histories.is_empty() && self.totals.is_empty() && self.remembered.is_empty()
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.histories.extend(more.histories);
        self.totals.extend(more.totals);
        self.remembered.extend(more.remembered);
    }
}

impl Loads {
    /// What the policy asked for and did not get. A verdict counts only if this is empty.
    pub(crate) fn missing(&self) -> MutexGuard<'_, Wanted> {
        self.wanted.lock()
    }
}

/// What one verdict rests on.
#[derive(Debug, Default)]
pub(crate) struct Basis {
    pub(crate) caps: Vec<CapUse>,
    pub(crate) charges: Charges,
    pub(crate) observed: BTreeMap<String, Json>,
    /// The policy was given only part of a scope's history as if it were all.
    pub(crate) saw_cut_history: bool,
    /// The policy asked whether the history was cut, so it is trusted to have allowed for that.
    pub(crate) knows_of_cut: bool,
}

/// A policy's access to data outside the run, for one verdict. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Lookups {
    run: Run,
    now: Timestamp,
    loads: Arc<Loads>,
    basis: Arc<Mutex<Basis>>,
}

/// The calls that a [`HistoryQuery`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScopeCalls {
    /// The calls, oldest first.
    pub calls: Vec<Arc<ScopeCall>>,
    /// Whether there are older ones, which did not fit. See
    /// [`GateBuilder::scope_window`](crate::GateBuilder::scope_window). A policy must not allow a
    /// call that those might have stopped.
    pub is_cut: bool,
}

impl Lookups {
    pub(super) fn new(run: &Run, now: Timestamp, loads: Arc<Loads>) -> Self {
        Self {
            run: run.clone(),
            now,
            loads,
            basis: Arc::default(),
        }
    }

    /// The calls that match `query`, among those that other runs of the scope have started. A call
    /// starts only if no other call has started since its verdict, so a rule over these holds
    /// across processes.
    pub fn scope_calls(&self, query: &HistoryQuery) -> ScopeCalls {
        let (calls, is_cut) = self.loaded(query);
        ScopeCalls {
            calls: calls.cloned().collect(),
            is_cut,
        }
    }

    /// What the user has said in the scope, oldest first, each with its time. A message that has been
    /// pruned is left out.
    pub fn user_messages(&self) -> Vec<(Timestamp, String)> {
        let (messages, _) = self.loaded(&HistoryQuery::user_messages());
        let text = |message: &ScopeCall| Some(message.args.value()["text"].as_str()?.to_owned());
        (messages.filter_map(|message| Some((message.at, text(message)?)))).collect()
    }

    /// The system prompts that a caller has added to the scope.
    pub fn system_prompts(&self) -> Vec<String> {
        let (messages, _) = self.loaded(&HistoryQuery::system_prompts());
        let text = |message: &ScopeCall| Some(message.args.value()["system"].as_str()?.to_owned());
        messages.filter_map(|message| text(message)).collect()
    }

    /// Looks up a fact from outside the record, such as where a link leads. The result of `look` is
    /// recorded with the verdict under `name`. A [`Recheck`](crate::Recheck) gets the recorded
    /// value and does not look again.
    pub fn observe(&self, name: &str, look: impl FnOnce() -> Json) -> Json {
        if let Some(seen) = self.basis().observed.get(name) {
            return seen.clone();
        }
        let seen = self.loads.observed.get(name).cloned().unwrap_or_else(look);
        self.basis().observed.insert(name.to_owned(), seen.clone());
        seen
    }

    pub(super) fn loaded<'a>(
        &'a self,
        query: &HistoryQuery,
    ) -> (
        impl DoubleEndedIterator<Item = &'a Arc<ScopeCall>> + Clone + use<'a>,
        bool,
    ) {
        let loaded = self.loads.histories.get(query);
        let loaded = loaded.filter(|loaded| loaded.since <= query.since(self.now));
        if loaded.is_none() && self.loads.scope.as_ref().is_some_and(|seen| seen.until > 0) {
            let mut missing = self.loads.missing();
            missing.histories.insert(query.clone(), self.now);
        }
        let calls = loaded.map_or(&[][..], |loaded| &loaded.calls).iter();
        (
            calls.filter(|call| !call.is_of(&self.run)),
            loaded.is_some_and(|loaded| loaded.is_cut),
        )
    }

    pub(crate) fn remembered(&self, tool: &str) -> &[Arc<Remembered>] {
        let loaded = self.loads.remembered.get(tool);
        if loaded.is_none() {
            self.loads.missing().remembered.insert(tool.to_owned());
        }
        loaded.map_or(&[], Vec::as_slice)
    }

    /// Notes what the call is charged if it starts, and says how that total stands.
    pub(crate) fn charge(&self, cap: &Cap, charge: Option<Charge>) -> Option<CapUse> {
        let id = cap.id();
        self.basis().charges.insert(id.clone(), charge.clone());
        let Charge { key, amount } = charge?;
        let name = (id, key);
        let total = self.loads.totals.get(&name);
        let Some(total) = total.filter(|total| total.since <= cap.span().start(self.now)) else {
            let mut missing = self.loads.missing();
            missing.totals.insert(name, (cap.clone(), self.now));
            return None;
        };
        let (id, key) = name;
        // Reads that start side by side share a commit.
        let starts = (self.run.current_calls().iter()).flat_map(|call| call.starts());
        let beside = starts
            .filter(|start| start.position > self.loads.totals_through)
            .filter_map(|start| start.charges.get(&id)?.as_ref())
            .filter(|charge| charge.key == key)
            .map(|charge| &charge.amount);
        let used: Amount = beside.chain([&total.used]).sum();
        let frees_at =
            (total.frees_at).or_else(|| cap.span().end(self.now).filter(|_| used > total.used));
        let usage = CapUse {
            name: cap.name().to_owned(),
            amount,
            used,
            max: cap.max().clone(),
            frees_at,
            cap: id,
            key,
        };
        self.basis().caps.push(usage.clone());
        Some(usage)
    }

    pub(crate) fn basis(&self) -> MutexGuard<'_, Basis> {
        self.basis.lock()
    }

    pub(crate) fn scope_seen(&self) -> Option<&ScopeSeen> {
        self.loads.scope.as_ref()
    }
}
