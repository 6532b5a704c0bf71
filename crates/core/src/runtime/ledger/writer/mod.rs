//! The one way that events reach a run's journal.
//!
//! Changes are staged, and share a commit until a barrier writes them. A change is either a *fact*,
//! which has already happened, or *tentative*: a verdict, an intent, a stop. When somebody else has
//! written first, facts are recorded again on top of the new state, and tentative changes are
//! dropped for their maker to work out anew.

mod flush;
mod inbox;
mod state;
mod turn;

use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};

use super::{Ledger, Loaded};
use crate::machine::transition::Draft;
use crate::machine::transition::fact::Fact;
use crate::runtime::signal::Signal;
use crate::store::{Commit, RowWrite};
use crate::{Error, Run};
use inbox::Inbox;
use state::State;
pub(crate) use state::{Holder, View};
use turn::Turns;

/// A change that no barrier has written within this time is written by [`Writer::run_background`].
const LINGER: Duration = Duration::from_millis(1);
/// The first and the longest interval at which an idle holder checks for an operator's command.
const FIRST_LOOK: Duration = Duration::from_millis(25);
const LAST_LOOK: Duration = Duration::from_millis(400);

pub(crate) struct Writer {
    pub(crate) ledger: Ledger,
    pub(crate) signal: Signal,
    locked: Mutex<Locked>,
    inbox: Inbox,
}

struct Locked {
    state: State,
    turns: Turns,
    last_flush: LastFlush,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LastFlush {
    Finished,
    /// It failed or was dropped, and what it did has not been read back.
    CutShort,
}

/// What came of a tentative change.
pub(crate) enum Tried<T> {
    Done(T),
    /// The view was stale. Take another, and work the change out again.
    Raced,
    /// The keyed row with this key did not allow it.
    Refused(String),
}

impl Writer {
    pub(crate) fn new(ledger: Ledger, loaded: Loaded, holder: Option<Holder>) -> Self {
        Self {
            ledger,
            signal: Signal::default(),
            locked: Mutex::new(Locked {
                state: State::new(loaded, holder),
                turns: Turns::default(),
                last_flush: LastFlush::Finished,
            }),
            inbox: Inbox::default(),
        }
    }

    pub(crate) async fn view(&self) -> Result<View, Error> {
        Ok(self.lock().await?.state.view())
    }

    /// The run as far as it is known to be durable.
    pub(crate) async fn durable(&self) -> Run {
        self.locked.lock().await.state.durable.run.clone()
    }

    /// The same, with its last record, so that another writer can go on from there.
    pub(crate) async fn loaded(&self) -> Loaded {
        self.locked.lock().await.state.durable.clone()
    }

    /// This writer's fence, if a request that it reserved has not been settled.
    pub(crate) async fn fence_with_open_attempts(&self) -> Result<Option<u64>, Error> {
        let state = &mut self.locked.lock().await.state;
        self.stage_inbox(state)?;
        let is_open = |own: &u64| state.working.open_attempts().iter().any(|it| it.0 == *own);
        Ok(state.fence().filter(is_open))
    }

    /// Queues a fact without waiting, so that neither a dropped future nor a failing store can lose
    /// it.
    pub(crate) fn record(&self, fact: Fact) {
        self.inbox.push(fact, self.ledger.clock.now());
    }

    /// Stages a tentative change, unless `view` is stale.
    pub(crate) async fn stage(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft),
    ) -> Result<(), Error> {
        self.stage_with_rows(view, transition, |_| Vec::new()).await
    }

    /// As [`stage`](Self::stage), with the `rows` that are computed from the changed run.
    pub(crate) async fn stage_with_rows(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft),
        rows: impl FnOnce(&Run) -> Vec<RowWrite>,
    ) -> Result<(), Error> {
        let state = &mut self.lock().await?.state;
        if state.is_current(view) {
            if let ((), Some(_)) = state.stage_tentative(self.ledger.clock.now(), transition)? {
                state.add_rows(rows(&state.working));
            }
            self.note_pending(state);
        }
        Ok(())
    }

    /// Makes a tentative change durable, with all that was staged before it.
    pub(crate) async fn commit<T>(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft) -> T,
    ) -> Result<Tried<T>, Error> {
        self.commit_with_rows(view, transition, |_| Ok(Vec::new()))
            .await
    }

    /// As [`commit`](Self::commit), and also writes the `rows` that are computed from the changed
    /// run.
    pub(crate) async fn commit_with_rows<T>(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft) -> T,
        rows: impl FnOnce(&Run) -> Result<Vec<RowWrite>, Error>,
    ) -> Result<Tried<T>, Error> {
        let locked = &mut *self.lock().await?;
        let state = &mut locked.state;
        if !state.is_current(view) {
            return Ok(Tried::Raced);
        }
        let (value, change) = state.stage_tentative(self.ledger.clock.now(), transition)?;
        let Some(change) = change else {
            return Ok(Tried::Done(value));
        };
        match rows(&state.working) {
            Ok(rows) => state.add_rows(rows),
            Err(error) => return self.rebase(state).and(Err(error)),
        }
        let refusing_row = self.flush(locked).await?;
        Ok(match refusing_row {
            _ if locked.state.has_landed(change) => Tried::Done(value),
            Some(key) => Tried::Refused(key),
            None => Tried::Raced,
        })
    }

    /// Writes everything that is staged, and returns true if `view` is still current.
    pub(crate) async fn barrier(&self, view: &View) -> Result<bool, Error> {
        let locked = &mut *self.lock().await?;
        self.flush(locked).await?;
        Ok(locked.state.is_current(view))
    }

    /// Makes all that is staged durable, and returns the run as it then stands.
    pub(crate) async fn sync(&self) -> Result<Run, Error> {
        let locked = &mut *self.lock().await?;
        self.flush(locked).await?;
        Ok(locked.state.durable.run.clone())
    }

    /// Whether an intent that was just committed may be acted on. A process that stalled between
    /// the two may have outlived its lease without any commit to tell it so.
    pub(crate) async fn may_act(&self) -> Result<bool, Error> {
        let state = &mut self.lock().await?.state;
        if state.may_have_lapsed(self.ledger.store.now()) {
            state.lose_lease();
            self.rebase(state)?;
        }
        Ok(state.holds(&state.working))
    }

    /// Takes in what others have written.
    pub(crate) async fn refresh(&self) -> Result<(), Error> {
        self.catch_up(&mut self.lock().await?.state).await
    }

    /// Gives up any turns that were asked for and not used. If this fails, the waiting holders
    /// continue by themselves a little later.
    pub(crate) async fn end_turns(&self) {
        let turns = std::mem::take(&mut self.locked.lock().await.turns);
        let rows = Vec::from_iter(turns.endings());
        if !rows.is_empty() {
            let _ = self.ledger.store.commit(Commit::of_rows(rows)).await;
        }
    }

    /// The session's background loop, which never returns. It writes changes that no barrier picks
    /// up, and checks for an operator's command while the run is idle. It ignores errors, because
    /// the session meets them at its next barrier.
    pub(crate) async fn run_background(&self) {
        let mut quiet = FIRST_LOOK;
        loop {
            if let Some(backlog) = self.inbox.backlog() {
                tokio::time::sleep(LINGER).await;
                if self.inbox.backlog() == Some(backlog) {
                    self.inbox.note_writing();
                    let _ = self.sync().await;
                }
            } else if (tokio::time::timeout(quiet, self.inbox.began.notified()).await).is_ok() {
                quiet = FIRST_LOOK;
            } else {
                let _ = self.refresh().await;
                quiet = (quiet * 2).min(LAST_LOOK);
            }
        }
    }

    async fn lock(&self) -> Result<MutexGuard<'_, Locked>, Error> {
        let mut locked = self.locked.lock().await;
        if locked.last_flush == LastFlush::CutShort {
            self.catch_up(&mut locked.state).await?;
            self.rebase(&mut locked.state)?;
            locked.last_flush = LastFlush::Finished;
        }
        self.stage_inbox(&mut locked.state)?;
        Ok(locked)
    }

    fn stage_inbox(&self, state: &mut State) -> Result<(), Error> {
        for (fact, at) in self.inbox.take() {
            state.stage_fact(fact, at)?;
            self.note_pending(state);
        }
        Ok(())
    }

    /// Rebases `state`, and stops the session if it turns out to hold the run no longer.
    fn rebase(&self, state: &mut State) -> Result<(), Error> {
        if state.fence().is_some() && !state.holds(&state.durable.run) {
            self.signal.interrupt().stop();
        }
        state.rebase()?;
        self.note_pending(state);
        Ok(())
    }

    fn note_pending(&self, state: &State) {
        if state.has_pending() {
            self.inbox.note_unwritten();
        }
    }
}
