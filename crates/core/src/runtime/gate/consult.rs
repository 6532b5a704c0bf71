//! Asking the policy, and loading the history, cap totals and remembered approvals that it turns out to need.
//!
//! A policy is a plain function, and cannot wait for the store. When it asks for a scope's calls, a cap's total or
//! remembered approvals that are not loaded, it gets an empty answer and the wish is noted. The gate drops that
//! verdict, loads what was wanted, and asks again. So only what a policy reads is loaded, and a wrapper around a
//! policy needs to know nothing of this.
//!
//! A verdict records where the scope stood, the totals that it saw, and any fact from outside, such as where a link
//! led. `recheck` hands those back.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Hold;
use crate::machine::cap::Tag;
use crate::machine::policy::{Loads, Wanted};
use crate::machine::transition::Draft;
use crate::machine::transition::judge::Rules;
use crate::runtime::ledger::{ScopeHistory, Tail, Total, View, charging};
use crate::store::RowWrite;
use crate::{Call, Error, Remembered, Run};

/// How many scopes' histories are kept in memory while no run is using them.
const IDLE_SCOPES: usize = 64;

/// One lock for each key. Runs in the same process wait here, so they do not race each other in the
/// store.
pub(super) struct KeyLocks<K, V>(Mutex<HashMap<K, Arc<tokio::sync::Mutex<V>>>>);

impl<K, V> Default for KeyLocks<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> KeyLocks<K, V> {
    async fn wait_for(&self, key: K) -> OwnedMutexGuard<V> {
        let shared = {
            let mut all = self.0.lock();
            if all.len() >= IDLE_SCOPES && !all.contains_key(&key) {
                all.retain(|_, shared| Arc::strong_count(shared) > 1);
            }
            all.entry(key).or_default().clone()
        };
        shared.lock_owned().await
    }
}

/// The history and totals that were loaded for a run's verdicts. It holds their locks, so no other
/// run in this process can change them.
#[derive(Default)]
pub(super) struct Consulted {
    loads: Arc<Loads>,
    wanted: Wanted,
    scope: Option<(Tail, OwnedMutexGuard<ScopeHistory>)>,
    totals: BTreeMap<(Tag, Tag), Total>,
    turns: Vec<OwnedMutexGuard<()>>,
    /// Each with a write that fails once it has been revoked.
    remembered: Vec<(Arc<Remembered>, RowWrite)>,
}

impl Consulted {
    /// The rows that must commit with the intents that `run` has after position `after`.
    pub(super) fn rows(&self, run: &Run, after: u64) -> Result<Vec<RowWrite>, Error> {
        let mut rows = charging(run, after, &self.totals)?;
        let verdicts = || {
            let has_started =
                |call: &&Call| call.starts().last().is_some_and(|it| it.position > after);
            (run.current_calls().iter().filter(has_started)).filter_map(Call::verdict)
        };
        let is_used = |remembered| verdicts().any(|it| it.remembered.contains(remembered));
        let used = self
            .remembered
            .iter()
            .filter(|(remembered, _)| is_used(remembered));
        rows.extend(used.map(|(_, unrevoked)| unrevoked.clone()));
        if let Some((tail, _)) = &self.scope {
            let firsts = (run.current_calls().iter()).filter_map(|call| {
                let first = call.starts().first().filter(|it| it.position > after)?;
                Some((call.tool(), first.at))
            });
            rows.extend(tail.rows_after(firsts)?);
        }
        Ok(rows)
    }

    /// Whether the policy had all the data that it asked for, so that its last verdict is valid.
    pub(super) fn is_complete(&self) -> bool {
        self.loads.missing().is_empty()
    }
}

impl Hold {
    /// Loads what every verdict needs: the position and open calls of the run's scope.
    pub(super) async fn consult(&self, view: &View) -> Result<Consulted, Error> {
        let mut consulted = Consulted::default();
        if let Some(scope) = view.run.scope() {
            let history = self.gate.scopes.wait_for(scope.to_owned()).await;
            let tail = Tail::current(&self.gate.ledger, scope, true).await?;
            consulted.loads = Arc::new(Loads {
                scope: Some(tail.seen()),
                ..Loads::default()
            });
            consulted.scope = Some((tail, history));
        }
        Ok(consulted)
    }

    /// Runs `transition` on `draft`. If the policy asked for data that is not loaded, the draft is
    /// emptied.
    pub(super) fn with_rules<T>(
        &self,
        consulted: &Consulted,
        draft: &mut Draft,
        transition: impl FnOnce(&mut Draft, Rules<'_>) -> T,
    ) -> Option<T> {
        let rules = Rules {
            tools: &*self.gate.tools,
            policy: &*self.gate.policy,
            policy_identity: &self.gate.policy_identity,
            loads: &consulted.loads,
        };
        let value = transition(draft, rules);
        if !consulted.is_complete() {
            draft.discard();
            return None;
        }
        Some(value)
    }

    /// Loads everything that the policy has asked for so far. A new cap's first count can be slow,
    /// so this gives up and returns false if the session is closing.
    pub(super) async fn load_wanted(
        &self,
        view: &View,
        consulted: &mut Consulted,
    ) -> Result<bool, Error> {
        let loading = self
            .writer
            .signal
            .unless_closing(self.load(view, consulted));
        // Boxed, since most policies never need it.
        Ok(Box::pin(loading).await.transpose()?.is_some())
    }

    async fn load(&self, view: &View, consulted: &mut Consulted) -> Result<(), Error> {
        let (ledger, wanted) = (&self.gate.ledger, &mut consulted.wanted);
        wanted.add(std::mem::take(&mut consulted.loads.missing()));
        let mut loads = Loads {
            totals_through: view.run.revision(),
            ..Loads::default()
        };
        if let Some((tail, history)) = &mut consulted.scope {
            let (seen, window) = (
                loads.scope.insert(tail.seen()),
                self.gate.options.scope_window,
            );
            loads.histories =
                (history.load((ledger, tail), &wanted.histories, seen, window)).await?;
        }

        consulted.remembered.clear();
        for tool in &wanted.remembered {
            let found = ledger.remembered_for(&view.run, tool).await?;
            let known = found.iter().map(|(remembered, _)| remembered.clone());
            loads.remembered.insert(tool.clone(), known.collect());
            consulted.remembered.extend(found);
        }

        // Release all locks and take them again in order, so that two runs cannot deadlock.
        consulted.turns.clear();
        let caps = (wanted.totals.iter()).map(|((id, _), wanted)| (id, wanted));
        for (cap, now) in BTreeMap::from_iter(caps).into_values() {
            ledger.count(cap, *now).await?;
        }
        for (name, (cap, now)) in &wanted.totals {
            consulted
                .turns
                .push(self.gate.totals.wait_for(name.clone()).await);
            let (total, loaded) = ledger.total(cap, &name.1, *now).await?;
            consulted.totals.insert(name.clone(), total);
            loads.totals.insert(name.clone(), loaded);
        }
        consulted.loads = Arc::new(loads);
        Ok(())
    }
}
