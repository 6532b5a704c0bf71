//! The one way that events reach a run's journal.
//!
//! Changes are staged, and share a commit until a barrier writes them. A change is either a *fact*,
//! which has already happened, or *tentative*: a verdict, an intent, a stop. When somebody else has
//! written first, facts are recorded again on top of the new state, and tentative changes are
//! dropped for their maker to work out anew.

mod flush;
mod tend;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, Notify};

use super::{Ledger, Loaded, Signal};
use crate::journal::{Entry, RunStarted};
use crate::store::RowWrite;
use crate::transition::Draft;
use crate::transition::fact::{self, Fact};
use crate::{Digest, Error, Run, RunId, Timestamp};

/// The identity under which a writer may hold its run. An operator has none.
pub(crate) struct Holder {
    pub(crate) name: Arc<str>,
    pub(crate) ttl: Duration,
}

pub(crate) struct Writer {
    pub(crate) ledger: Ledger,
    pub(crate) signal: Signal,
    holder: Option<Holder>,
    state: Mutex<State>,
    /// Facts that have not been staged yet. Whoever next takes the lock stages them.
    inbox: std::sync::Mutex<Vec<(Fact, Timestamp)>>,
    /// Tells one stretch of unwritten changes from the next. It is zero when there are none.
    unwritten: AtomicU64,
    stretches: AtomicU64,
    staged: Notify,
}

struct State {
    durable: Loaded,
    /// `durable` with `pending` folded in.
    working: Run,
    pending: Vec<Change>,
    serial: u64,
    /// The serial of the last change that is known to be durable.
    landed: u64,
    /// By the store's clock, that change landed, and so extended the lease, no earlier than this.
    landed_after: Timestamp,
    /// Rises whenever `working` is rebuilt, which makes earlier views stale.
    epoch: u64,
    unacknowledged: Vec<Sent>,
    /// A flush failed or was dropped, and what it did has not been read back.
    in_doubt: bool,
    /// The fence under which this writer has held the run.
    fence: Option<u64>,
    lease_lost: bool,
    /// Runs whose holders are being kept waiting for this writer.
    turns: Vec<RunId>,
}

/// A change that was sent and never acknowledged.
struct Sent {
    /// That of its last record.
    hash: Digest,
    serial: u64,
    /// By the store's clock.
    at: Timestamp,
}

struct Change {
    serial: u64,
    fact: Option<(Fact, Timestamp)>,
    entries: Vec<Entry>,
    children: Vec<(RunId, RunStarted)>,
    /// Rows that it needs beyond those that follow from its events.
    rows: Vec<RowWrite>,
}

/// The run as its writer sees it, staged changes included.
pub(crate) struct View {
    pub(crate) run: Run,
    pub(crate) held: bool,
    /// The lease went some other way than by a release or the run's end.
    pub(crate) lease_lost: bool,
    pub(crate) has_tentative: bool,
    epoch: u64,
}

pub(crate) enum Tried<T> {
    Done(T),
    /// The view was stale. Take another, and work the change out again.
    Raced,
    /// The keyed row with this key did not allow it.
    Refused(String),
}

impl Writer {
    pub(crate) fn new(ledger: Ledger, loaded: Loaded, holder: Option<Holder>) -> Self {
        let state = State {
            working: loaded.run.clone(),
            durable: loaded,
            pending: Vec::new(),
            serial: 0,
            landed: 0,
            landed_after: Timestamp::default(),
            epoch: 0,
            unacknowledged: Vec::new(),
            in_doubt: false,
            fence: None,
            lease_lost: false,
            turns: Vec::new(),
        };
        Self {
            ledger,
            signal: Signal::default(),
            holder,
            state: Mutex::new(state),
            inbox: Default::default(),
            unwritten: AtomicU64::new(0),
            stretches: AtomicU64::new(0),
            staged: Notify::new(),
        }
    }

    pub(crate) async fn view(&self) -> Result<View, Error> {
        let state = self.lock().await?;
        let superseded = state.fence.is_some_and(|own| own != state.working.fence());
        Ok(View {
            run: state.working.clone(),
            held: self.holds(&state, &state.working),
            lease_lost: state.lease_lost || superseded,
            has_tentative: state.pending.iter().any(|change| change.fact.is_none()),
            epoch: state.epoch,
        })
    }

    /// The run as far as it is known to be durable.
    pub(crate) async fn durable(&self) -> Run {
        self.state.lock().await.durable.run.clone()
    }

    /// This writer's fence, if a request that it reserved has not been settled.
    pub(crate) async fn fence_with_open_attempts(&self) -> Result<Option<u64>, Error> {
        let mut state = self.state.lock().await;
        self.stage_inbox(&mut state)?;
        let mut fences = state
            .working
            .open_attempts()
            .iter()
            .map(|(fence, _)| *fence);
        Ok(fences.find(|fence| Some(*fence) == state.fence))
    }

    /// Takes a fact at once, so that neither a dropped future nor a failing store can lose it.
    pub(crate) fn record(&self, fact: Fact) {
        let at = self.ledger.clock.now();
        self.inbox().push((fact, at));
        self.mark_unwritten();
    }

    /// Stages a tentative change, unless `view` is stale.
    pub(crate) async fn stage(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft),
    ) -> Result<(), Error> {
        let mut state = self.lock().await?;
        self.stage_tentative(&mut state, view, transition).map(drop)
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

    /// The same, with the `rows` that the run needs as the change leaves it.
    pub(crate) async fn commit_with_rows<T>(
        &self,
        view: &View,
        transition: impl FnOnce(&mut Draft) -> T,
        rows: impl FnOnce(&Run) -> Result<Vec<RowWrite>, Error>,
    ) -> Result<Tried<T>, Error> {
        let mut state = self.lock().await?;
        let Some(value) = self.stage_tentative(&mut state, view, transition)? else {
            return Ok(Tried::Raced);
        };
        let (
            serial,
            State {
                pending, working, ..
            },
        ) = (state.serial, &mut *state);
        let Some(change) = pending.last_mut().filter(|last| last.serial == serial) else {
            return Ok(Tried::Done(value));
        };
        match rows(working) {
            Ok(rows) => change.rows = rows,
            Err(error) => return self.rebase(&mut state).and(Err(error)),
        }
        let refused = self.flush(&mut state).await?;
        Ok(match refused {
            _ if state.landed == serial => Tried::Done(value),
            Some(key) => Tried::Refused(key),
            None => Tried::Raced,
        })
    }

    /// Makes all that is staged durable, and says whether `view` survived it.
    pub(crate) async fn barrier(&self, view: &View) -> Result<bool, Error> {
        let mut state = self.lock().await?;
        self.flush(&mut state).await?;
        Ok(state.epoch == view.epoch)
    }

    /// Makes all that is staged durable, and returns the run as it then stands.
    pub(crate) async fn sync(&self) -> Result<Run, Error> {
        let mut state = self.lock().await?;
        self.flush(&mut state).await?;
        Ok(state.durable.run.clone())
    }

    /// Whether an intent that was just committed may be acted on. A process that stalled between
    /// the two may have outlived its lease without any commit to tell it so.
    pub(crate) async fn may_act(&self) -> Result<bool, Error> {
        let mut state = self.lock().await?;
        let ttl = self.holder.as_ref().map_or(Duration::ZERO, |own| own.ttl);
        let may_have_lapsed = self.ledger.store.now() >= state.landed_after.plus(ttl);
        if may_have_lapsed && !state.lease_lost {
            state.lease_lost = true;
            self.rebase(&mut state)?;
        }
        Ok(self.holds(&state, &state.working))
    }

    /// Takes in what others have written.
    pub(crate) async fn refresh(&self) -> Result<(), Error> {
        let mut state = self.lock().await?;
        self.catch_up(&mut state).await
    }

    async fn lock(&self) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = self.state.lock().await;
        if state.in_doubt {
            self.catch_up(&mut state).await?;
            self.rebase(&mut state)?;
            state.in_doubt = false;
        }
        self.stage_inbox(&mut state)?;
        Ok(state)
    }

    fn inbox(&self) -> std::sync::MutexGuard<'_, Vec<(Fact, Timestamp)>> {
        self.inbox
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn stage_inbox(&self, state: &mut State) -> Result<(), Error> {
        let facts = std::mem::take(&mut *self.inbox());
        for (fact, at) in facts {
            state.serial += 1;
            self.stage_fact(state, state.serial, fact, at)?;
        }
        Ok(())
    }

    fn holds(&self, state: &State, run: &Run) -> bool {
        let own = self.holder.as_ref().map(|holder| &holder.name);
        own.is_some() && own == run.holder() && !state.lease_lost
    }

    fn stage_tentative<T>(
        &self,
        state: &mut State,
        view: &View,
        transition: impl FnOnce(&mut Draft) -> T,
    ) -> Result<Option<T>, Error> {
        if state.epoch != view.epoch {
            return Ok(None);
        }
        let mut draft = Draft::new(state.working.clone(), self.ledger.clock.now());
        let value = transition(&mut draft);
        state.serial += 1;
        self.push(state, state.serial, None, draft)?;
        Ok(Some(value))
    }

    fn stage_fact(
        &self,
        state: &mut State,
        serial: u64,
        fact: Fact,
        at: Timestamp,
    ) -> Result<(), Error> {
        let mut draft = Draft::new(state.working.clone(), at);
        fact::record(&mut draft, fact.clone(), self.holds(state, &state.working));
        self.push(state, serial, Some((fact, at)), draft)
    }

    fn push(
        &self,
        state: &mut State,
        serial: u64,
        fact: Option<(Fact, Timestamp)>,
        draft: Draft,
    ) -> Result<(), Error> {
        let drafted = draft.finish()?;
        if drafted.entries.is_empty() {
            return Ok(());
        }
        self.mark_unwritten();
        state.working = drafted.run;
        state.pending.push(Change {
            serial,
            fact,
            entries: drafted.entries,
            children: drafted.children,
            rows: Vec::new(),
        });
        Ok(())
    }

    /// Rebuilds the working state from the durable one and the facts.
    fn rebase(&self, state: &mut State) -> Result<(), Error> {
        state.epoch += 1;
        state.working = state.durable.run.clone();
        if state.fence.is_some() && !self.holds(state, &state.working) {
            self.signal.interrupt().stop();
        }
        for change in std::mem::take(&mut state.pending) {
            if let Some((fact, at)) = change.fact {
                self.stage_fact(state, change.serial, fact, at)?;
            }
        }
        Ok(())
    }
}
