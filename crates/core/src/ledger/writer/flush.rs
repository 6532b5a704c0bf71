//! Getting staged changes into the store, through conflicts, failures and lost acknowledgements.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Sent, State, Writer};
use crate::journal::{Entry, Tip};
use crate::ledger::{Ledger, Loaded, Trust};
use crate::store::{
    Commit, Conflict, LeaseChange, LeaseCondition, RowChange, RowCondition, RowWrite, StoreError,
};
use crate::{Error, RunId, Timestamp};

/// Tries at a commit that the store fails, before the failure is the caller's.
const MAX_FAILURES: u32 = 3;
/// A holder gives way to another writer this many times, and then takes it to have died.
const MAX_YIELDS: u32 = 150;
const YIELD: Duration = Duration::from_millis(2);
const MAX_ROUNDS: u32 = 1000;

/// A writer that needs to append to a run which another holds would lose every race against a busy
/// loop. So it sets this row, and the holder's commits wait until it is gone.
fn turn_key(run: &RunId) -> String {
    format!("turn/{run}")
}

fn end_turn(run: &RunId) -> RowWrite {
    RowWrite::new(turn_key(run), RowCondition::Any, RowChange::Delete)
}

impl Writer {
    /// Writes all pending changes or drops the tentative ones, and returns the key of a row that
    /// refused one.
    pub(super) async fn flush(&self, state: &mut State) -> Result<Option<String>, Error> {
        let began = self.ledger.store.now();
        let own_turn = turn_key(state.working.id());
        let (mut failures, mut yields, mut refused) = (0, 0, None);
        state.in_doubt = true;
        for _ in 0..MAX_ROUNDS {
            self.unwritten.store(0, Ordering::Relaxed);
            if state.pending.is_empty() {
                if !self.inbox().is_empty() {
                    self.mark_unwritten();
                }
                state.in_doubt = false;
                return Ok(refused);
            }

            match self.send(state, began, yields >= MAX_YIELDS).await? {
                Ok(Ok(())) => {}
                Ok(Err(conflict)) if Ledger::is_over_caps(&conflict) => {}
                Ok(Err(Conflict::Row(key))) if key == own_turn => {
                    yields += 1;
                    tokio::time::sleep(YIELD).await;
                }
                Ok(Err(Conflict::Row(key))) => {
                    refused = Some(key);
                    self.rebase(state)?;
                }
                Ok(Err(Conflict::Revision(run))) => self.after_race(state, run).await?,
                Ok(Err(Conflict::Lease(run, lease))) => {
                    let was_taking = !self.holds(state, &state.durable.run);
                    self.catch_up(state).await?;
                    let is_own = self.holds(state, &state.durable.run);
                    match lease {
                        Some(lease) if was_taking && !is_own => {
                            return Err(Error::Held { run, lease });
                        }
                        _ if !was_taking && is_own => {
                            state.lease_lost = true;
                            self.rebase(state)?;
                        }
                        _ => {}
                    }
                }
                Err(error) => {
                    // It may have landed all the same. If this read fails too, the next try tells.
                    let _ = self.catch_up(state).await;
                    failures += 1;
                    if !state.pending.is_empty() {
                        if failures >= MAX_FAILURES || !matches!(error, StoreError::Failed(_)) {
                            return Err(error.into());
                        }
                        tokio::time::sleep(Duration::from_millis(10) * failures).await;
                    }
                }
            }
        }
        Err(StoreError::failed("other writers keep getting to the run first").into())
    }

    /// One try at committing all pending changes.
    async fn send(
        &self,
        state: &mut State,
        began: Timestamp,
        out_of_patience: bool,
    ) -> Result<Result<Result<(), Conflict>, StoreError>, Error> {
        let changes = || state.pending.iter();
        let entries: Vec<&Entry> = changes().flat_map(|c| &c.entries).collect();
        let children = changes().flat_map(|c| c.children.iter().cloned()).collect();
        let sealing = self
            .ledger
            .seal(&state.durable, &entries, &state.working, children);
        let mut commit = sealing.await?;
        commit
            .rows
            .extend(changes().flat_map(|c| c.rows.iter().cloned()));
        self.add_conditions(state, &mut commit, out_of_patience);

        let doubted_before = state.unacknowledged.len();
        let mut records = commit.appends.iter().flat_map(|own| &own.records);
        let mut tip = state.durable.tip;
        for change in &state.pending {
            tip = records.nth(change.entries.len() - 1).map_or(tip, Tip::of);
            state.unacknowledged.push(Sent {
                hash: tip.hash,
                serial: change.serial,
                at: began,
            });
        }

        let outcome = self.ledger.send(commit).await;
        match &outcome {
            Ok(Ok(())) => {
                state.landed = state.pending.last().map_or(state.landed, |c| c.serial);
                state.landed_after = began;
                state.turns.clear();
                let run = state.working.clone();
                self.advance(state, Loaded { run, tip });
                for change in state.pending.drain(..) {
                    self.ledger.announce(&state.durable.run, &change.entries);
                }
            }
            // An equal record that turns up later is then another writer's, not this one's.
            Ok(Err(_)) => state.unacknowledged.truncate(doubted_before),
            Err(_) => {}
        }
        Ok(outcome)
    }

    /// What the commit requires of the lease and does to it follows from who holds the run before
    /// and after.
    fn add_conditions(&self, state: &State, commit: &mut Commit, out_of_patience: bool) {
        let (before, after) = (&state.durable.run, &state.working);
        commit.rows.extend(state.turns.iter().map(end_turn));
        let (Some(own), Some(holder)) = (commit.appends.first_mut(), &self.holder) else {
            return;
        };
        if after.fence() > before.fence() {
            own.require = LeaseCondition::Free;
        } else if self.holds(state, before) {
            own.require = LeaseCondition::Held(before.fence());
            commit.rows.push(if out_of_patience {
                end_turn(before.id())
            } else {
                RowWrite::new(
                    turn_key(before.id()),
                    RowCondition::Version(0),
                    RowChange::Keep,
                )
            });
        }
        if self.holds(state, after) {
            own.lease = LeaseChange::Set {
                holder: holder.name.to_string(),
                fence: after.fence(),
                ttl: holder.ttl,
            };
        }
    }

    async fn after_race(&self, state: &mut State, run: RunId) -> Result<(), Error> {
        let is_relative = run != *state.working.id();
        let held_by_another = state.durable.run.holder().is_some()
            && !self.holds(state, &state.durable.run)
            && !self.holds(state, &state.working);
        if is_relative || held_by_another {
            let ask = RowWrite::new(
                turn_key(&run),
                RowCondition::Any,
                RowChange::Put(Vec::new()),
            );
            let _ = self
                .ledger
                .store
                .commit(Commit::new(Vec::new(), vec![ask]))
                .await?;
            if !state.turns.contains(&run) {
                state.turns.push(run.clone());
            }
        }
        let revision = state.durable.tip.position;
        self.catch_up(state).await?;
        if !is_relative && state.durable.tip.position == revision {
            return Err(StoreError::Unsafe(format!(
                "run {run} is not as this process last wrote it: the database was restored, pruned or edited"
            )).into());
        }
        Ok(())
    }

    /// Lets holders go on when the command that they were waiting for came to nothing. If this
    /// fails they go on by themselves, a little later.
    pub(crate) async fn end_turns(&self) {
        let turns = std::mem::take(&mut self.state.lock().await.turns);
        if !turns.is_empty() {
            let rows = turns.iter().map(end_turn).collect();
            let _ = self
                .ledger
                .store
                .commit(Commit::new(Vec::new(), rows))
                .await;
        }
    }

    /// Folds in the records that this writer has not seen, and recognises its own among them by
    /// their hashes.
    pub(super) async fn catch_up(&self, state: &mut State) -> Result<(), Error> {
        let mut durable = state.durable.clone();
        let mut entries = Vec::new();
        let (mut landed, mut landed_after) = (state.landed, state.landed_after);
        loop {
            let (id, position) = (durable.run.id(), durable.tip.position);
            let records = self.ledger.page_after(id, position, u64::MAX).await?;
            if records.is_empty() {
                break;
            }
            for record in &records {
                let mut sent = state.unacknowledged.iter();
                if let Some(own) = sent.find(|sent| sent.hash == record.hash) {
                    (landed, landed_after) = (own.serial, own.at);
                }
                entries.push(
                    self.ledger
                        .fold(&mut durable, record, Trust::Verify)
                        .await?,
                );
            }
        }
        if entries.is_empty() {
            return Ok(());
        }
        if state.durable.tip.position == 0 && landed == 0 {
            return Err(Error::AlreadyExists(durable.run.id().clone()));
        }
        (state.landed, state.landed_after) = (landed, landed_after);
        state.pending.retain(|change| change.serial > landed);
        self.advance(state, durable);
        self.ledger.announce(&state.durable.run, &entries);
        self.rebase(state)
    }

    fn advance(&self, state: &mut State, durable: Loaded) {
        if state.durable.tip.position == 0 || state.durable.run.tool_set() != durable.run.tool_set()
        {
            self.ledger.catalog.remember(durable.run.tool_set());
        }
        state.durable = durable;
        state.unacknowledged.clear();
        if self.holds(state, &state.durable.run) {
            state.fence = Some(state.durable.run.fence());
        }
    }
}
