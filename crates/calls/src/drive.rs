//! Driving a call's run as far as it goes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepgate_core::journal::{self, Event};
use stepgate_core::{
    Agent, AgentError, AgentId, AgentInput, Decision, Driver, Error, Note, Observer, Run, RunId,
    async_trait,
};

use crate::doubt::{self, Doubt};
use crate::key::KeyRow;
use crate::naming;
use crate::prepared::Prepared;
use crate::stage::Stage;
use crate::{CallOutcome, Caller, Calls, Handled, News};

/// How long to keep retrying to store a tool's result while the store fails.
const RESULT_PATIENCE: Duration = Duration::from_secs(300);

/// The run that a call is to go on in, with the row of the call's key if it has one.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    New(&'a RunId, Option<&'a KeyRow>),
    Stored(&'a Run, Option<&'a KeyRow>),
}

/// What came of trying to drive a run.
pub(crate) enum DriveOutcome {
    /// Another task or process has it.
    Taken,
    /// The run stopped. `has_started` says whether this process started its tool.
    Stopped { run: Run, has_started: bool },
    /// The call has its answer, whatever has become of the run.
    Answered(Handled),
}

/// The runs that this process is driving, and for each whether its tool has been started.
#[derive(Clone, Default)]
pub(crate) struct ActiveRuns(Arc<Mutex<HashMap<RunId, bool>>>);

/// A run's place in [`ActiveRuns`], which lasts until this is dropped.
struct Turn<'a>(&'a ActiveRuns, &'a RunId);

impl ActiveRuns {
    fn take<'a>(&'a self, run: &'a RunId) -> Option<Turn<'a>> {
        match self.0.lock().entry(run.clone()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(place) => place.insert(false),
        };
        Some(Turn(self, run))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(self.1);
    }
}

/// A tool starts once its intent is durable.
impl Observer for ActiveRuns {
    fn event(&self, run: &Run, entry: &journal::Entry) {
        if matches!(entry.event, Event::CallStarted(_))
            && let Some(has_started) = self.0.lock().get_mut(run.id())
        {
            *has_started = true;
        }
    }
}

impl Calls {
    /// Whether this process has committed the intent of `run`, and is not yet done with it.
    pub fn has_started(&self, run: &RunId) -> bool {
        self.0.active.0.lock().get(run) == Some(&true)
    }

    /// Creates a run or takes one up, and drives it until it stops. `doubts` are the calls of its tool
    /// whose outcomes are unknown.
    pub(crate) async fn drive(
        &self,
        call: &Prepared<'_>,
        target: Target<'_>,
        doubts: Vec<Doubt>,
        caller: &mut impl Caller,
    ) -> Result<DriveOutcome, Error> {
        let (id, stored) = match target {
            Target::New(id, _) => (id, None),
            Target::Stored(run, _) => (run.id(), Some(run)),
        };
        let Some(turn) = self.0.active.take(id) else {
            return Ok(DriveOutcome::Taken);
        };
        let driving = Box::pin(self.take_and_drive(call, target, doubt::note(stored, doubts)));
        let mut stopped = caller.attend(id, driving).await;
        // A caller's tool starts only once the caller has its ticket.
        let has_started = self.has_started(id) && call.holder.is_none();
        // The result of a call whose outcome is unknown may yet come.
        if let Ok(run) = &stopped
            && has_started
            && (caller.is_gone() || self.stage(run) == Stage::Unknown)
        {
            self.mark_unheard(run, call).await;
        }
        drop(turn);
        // A result that outlasted its lease has been recorded all the same.
        if has_started && matches!(stopped, Err(Error::LeaseLost(_))) {
            let recorded = self.0.reader.run(id).await.ok();
            let has_run = |run: &Run| self.stage(run) == Stage::Ran;
            stopped = recorded.filter(has_run).map_or(stopped, Ok);
        }
        match stopped {
            Ok(run)
                if self.stage(&run) == Stage::Pending
                    && !Box::pin(self.may_wait(id, call)).await? =>
            {
                Ok(DriveOutcome::Answered(self.too_many_pending()))
            }
            Ok(run) => {
                self.announce(&run);
                Ok(DriveOutcome::Stopped { run, has_started })
            }
            Err(error) if has_started => {
                self.tell(News::Store(&error));
                Ok(DriveOutcome::Answered(
                    CallOutcome::Unrecorded(error).into(),
                ))
            }
            Err(Error::AlreadyExists(_) | Error::Held { .. } | Error::LeaseLost(_)) => {
                Ok(DriveOutcome::Taken)
            }
            Err(error) => Err(error),
        }
    }

    async fn take_and_drive(
        &self,
        call: &Prepared<'_>,
        target: Target<'_>,
        doubts: Option<Note>,
    ) -> Result<Run, Error> {
        let (gate, decision) = (&call.gate, call.request.decision.clone());
        let mut driver = Driver::new(gate.clone(), OneCall(Some(decision.clone())));
        // A caller keeps its own result.
        if call.holder.is_none() {
            driver = driver.keeping_results_for(RESULT_PATIENCE);
        }
        let session = match target {
            Target::Stored(run, _) => gate.attach(naming::own_run(run.id())).await?,
            Target::New(id, key) => {
                let mut run = call.run.clone().id(id.clone());
                if let Some(key) = key.cloned() {
                    let args = call.request.args_hash;
                    run = run.with_row(move |run| key.bound_to(run, args, false));
                }
                if doubts.is_none() {
                    return driver.start_with(run, decision).await;
                }
                gate.begin(run).await?
            }
        };
        let taking_up = match target {
            // Read under the lease, since another key may have taken the run up meanwhile.
            Target::Stored(_, Some(key)) if call.request.may_start => {
                key.taking_up(&session.committed().await)
            }
            _ => None,
        };
        for note in doubts.into_iter().chain(taking_up) {
            match session.note(note).await {
                Err(Error::Refused(_)) => return session.close().await,
                noted => noted?,
            }
        }
        driver.drive(session).await
    }

    pub(crate) fn stage(&self, run: &Run) -> Stage {
        Stage::of(run, self.gate().now())
    }
}

/// An agent that makes one call, and ends its run as that call ended.
pub(crate) struct OneCall(pub(crate) Option<Decision>);

#[async_trait]
impl Agent for OneCall {
    fn id(&self) -> AgentId {
        naming::agent()
    }

    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(match input.run().calls().next() {
            None => self.0.clone().ok_or(AgentError::Stopping)?,
            Some(call) => Decision::after_only_call(call.status()),
        })
    }
}
