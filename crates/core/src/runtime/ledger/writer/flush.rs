//! Getting staged changes into the store, through conflicts, failures and lost acknowledgements.

use std::time::Duration;

use super::state::State;
use super::{LastFlush, Locked, Writer, turn};
use crate::runtime::ledger::{Ledger, Trust};
use crate::store::{Commit, Conflict, Lease, StoreError};
use crate::{Error, Run, RunId, Timestamp};

/// How many times a commit is tried on a failing store before the error is returned.
const MAX_FAILURES: u32 = 3;
const YIELD: Duration = Duration::from_millis(2);
const MAX_ROUNDS: u32 = 1000;

/// What came of one try at a commit.
enum Sending {
    Landed,
    /// The list of caps has changed. Sealing the commit again takes that in.
    CapsChanged,
    /// Another writer has asked for a turn at the run.
    TurnWanted,
    /// The keyed row with this key is not as a change requires.
    RowRefused(String),
    /// Somebody else has appended to this run, which is the writer's own or a relative.
    Raced(RunId),
    /// This run's lease is not as required.
    LeaseRefused(RunId, Option<Lease>),
    /// It may or may not have landed.
    Failed(StoreError),
}

impl Sending {
    fn of(answer: Result<Result<(), Conflict>, StoreError>, own: &RunId) -> Self {
        match answer {
            Ok(Ok(())) => Self::Landed,
            Ok(Err(conflict)) if Ledger::is_over_caps(&conflict) => Self::CapsChanged,
            Ok(Err(Conflict::Row(key))) if key == turn::key(own) => Self::TurnWanted,
            Ok(Err(Conflict::Row(key))) => Self::RowRefused(key),
            Ok(Err(Conflict::Revision(run))) => Self::Raced(run),
            Ok(Err(Conflict::Lease(run, lease))) => Self::LeaseRefused(run, lease),
            Err(error) => Self::Failed(error),
        }
    }
}

impl Writer {
    /// Writes all pending changes. If a keyed row refuses them, the tentative changes are dropped
    /// and the row's key is returned.
    pub(super) async fn flush(&self, locked: &mut Locked) -> Result<Option<String>, Error> {
        let began = self.ledger.store.now();
        let (mut failures, mut refusing_row) = (0, None);
        (locked.last_flush, locked.turns.yields) = (LastFlush::CutShort, 0);
        for _ in 0..MAX_ROUNDS {
            self.inbox.note_writing();
            if !locked.state.has_pending() {
                if self.inbox.has_facts() {
                    self.inbox.note_unwritten();
                }
                locked.last_flush = LastFlush::Finished;
                return Ok(refusing_row);
            }
            match self.send(locked, began).await? {
                Sending::Landed | Sending::CapsChanged => {}
                Sending::TurnWanted => {
                    locked.turns.yields += 1;
                    tokio::time::sleep(YIELD).await;
                }
                Sending::RowRefused(key) => {
                    refusing_row = Some(key);
                    self.rebase(&mut locked.state)?;
                }
                Sending::Raced(run) => self.after_race(locked, run).await?,
                Sending::LeaseRefused(run, lease) => {
                    (self.after_lease_refused(&mut locked.state, run, lease)).await?;
                }
                Sending::Failed(error) => {
                    failures += 1;
                    self.after_failure(&mut locked.state, error, failures)
                        .await?;
                }
            }
        }
        Err(StoreError::failed(
            "the run could not be written, because other processes keep changing it",
        )
        .into())
    }

    /// One try at committing all pending changes.
    async fn send(&self, locked: &mut Locked, began: Timestamp) -> Result<Sending, Error> {
        let Locked { state, turns, .. } = locked;
        let (entries, children) = state.unsent();
        let sealing = self
            .ledger
            .seal(&state.durable, &entries, &state.working, children);
        let mut commit = sealing.await?;
        let flight = state.send(&mut commit, turns, began);

        let sending = Sending::of(self.ledger.send(commit).await, state.working.id());
        match sending {
            Sending::Landed => {
                turns.clear();
                self.note_tools(state, &state.working);
                for entries in state.confirm(flight) {
                    self.ledger.announce(&state.durable.run, &entries);
                }
            }
            Sending::Failed(_) => {}
            _ => state.withdraw(&flight),
        }
        Ok(sending)
    }

    async fn after_race(&self, locked: &mut Locked, run: RunId) -> Result<(), Error> {
        let Locked { state, turns, .. } = locked;
        let is_relative = run != *state.working.id();
        let is_held_by_another = state.durable.run.holder().is_some()
            && !state.holds(&state.durable.run)
            && !state.holds(&state.working);
        if is_relative || is_held_by_another {
            let request = Commit::of_rows([turn::request(&run)]);
            let _ = self.ledger.store.commit(request).await?;
            turns.add(&run);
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

    async fn after_lease_refused(
        &self,
        state: &mut State,
        run: RunId,
        lease: Option<Lease>,
    ) -> Result<(), Error> {
        let was_holder = state.holds(&state.durable.run);
        self.catch_up(state).await?;
        let is_holder = state.holds(&state.durable.run);
        if was_holder && is_holder {
            // Nobody has taken the run, so the lease has simply run out.
            state.lose_lease();
            return self.rebase(state);
        }
        match lease {
            Some(lease) if !was_holder && !is_holder => Err(Error::Held { run, lease }),
            _ => Ok(()),
        }
    }

    async fn after_failure(
        &self,
        state: &mut State,
        error: StoreError,
        failures: u32,
    ) -> Result<(), Error> {
        // The commit may have landed anyway. If this read fails too, the next try finds out.
        let _ = self.catch_up(state).await;
        if !state.has_pending() {
            return Ok(());
        }
        if failures >= MAX_FAILURES || !matches!(error, StoreError::Failed(_)) {
            return Err(error.into());
        }
        tokio::time::sleep(Duration::from_millis(10) * failures).await;
        Ok(())
    }

    /// Folds in the records that this writer has not seen, and recognises its own among them by
    /// their hashes.
    pub(super) async fn catch_up(&self, state: &mut State) -> Result<(), Error> {
        let mut durable = state.durable.clone();
        let (mut entries, mut own) = (Vec::new(), None);
        loop {
            let (id, position) = (durable.run.id(), durable.tip.position);
            let records = self.ledger.page_after(id, position, u64::MAX).await?;
            if records.is_empty() {
                break;
            }
            for record in &records {
                own = state.recognise(record.hash).or(own);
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
        if state.durable.tip.position == 0 && own.is_none() {
            return Err(Error::AlreadyExists(durable.run.id().clone()));
        }
        self.note_tools(state, &durable.run);
        state.advance(durable, own);
        self.ledger.announce(&state.durable.run, &entries);
        self.rebase(state)
    }

    /// The specs of `stored`'s tools are now in the store, so no later commit need write them.
    fn note_tools(&self, state: &State, stored: &Run) {
        let before = &state.durable;
        if before.tip.position == 0 || before.run.tool_set() != stored.tool_set() {
            self.ledger.catalog.remember(stored.tool_set());
        }
    }
}
