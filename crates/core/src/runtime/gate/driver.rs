//! The ready-made agent loop. It uses only what a [`Session`] offers.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::machine::journal::Entry;
use crate::model::Delta;
use crate::store::StoreError;
use crate::{
    Agent, AgentId, Attach, Call, CallStatus, Decision, Error, Gate, Interrupt, NewRun, Next,
    Observer, Run, RunId, Session,
};

/// How many updates wait for a handle before further ones are dropped.
const BACKLOG: usize = 4096;
const RETRY: Duration = Duration::from_millis(250);

/// Runs an [`Agent`] through a [`Gate`]. Cloning is cheap.
///
/// Every method goes on until the run is waiting, paused or over, and returns it as a value.
#[derive(Clone)]
pub struct Driver {
    gate: Gate,
    agent: Arc<dyn Agent>,
    patience: Duration,
}

impl Driver {
    /// A driver of `agent`.
    pub fn new(gate: Gate, agent: impl Agent) -> Self {
        Self {
            gate,
            agent: Arc::new(agent),
            patience: Duration::ZERO,
        }
    }

    /// Keeps retrying for this long if the store fails while a call is running, because the session
    /// may hold the only copy of the tool's result. By default the error is returned at once.
    #[must_use]
    pub fn keeping_results_for(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Its gate.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Creates a run and drives it. Dropping the future has the same effect as a crash. If your
    /// code may drop it, use [`spawn`](Self::spawn).
    pub async fn start(&self, run: impl Into<NewRun>) -> Result<Run, Error> {
        self.drive(self.gate.begin(self.own(run)).await?).await
    }

    /// As [`start`](Self::start), with the first decision already made. The run's creation then
    /// shares a commit with that decision's first intent.
    pub async fn start_with(&self, run: impl Into<NewRun>, first: Decision) -> Result<Run, Error> {
        let run = self.own(run);
        // A check may have notes to write before any decision.
        if self.gate.0.options.checks.is_empty() {
            let staged = self.gate.begin_staged(run.clone(), first.clone()).await?;
            let ended = self.drive(staged).await?;
            if ended.revision() > 0 {
                return Ok(ended);
            }
        }
        let mut session = self.gate.begin(run).await?;
        if let Next::Turn(turn) = session.step().await? {
            turn.propose(first).await?.execute().await?;
        }
        self.drive(session).await
    }

    /// Creates a run of this agent's and leaves it queued.
    pub async fn enqueue(&self, run: impl Into<NewRun>) -> Result<Run, Error> {
        self.gate.enqueue(self.own(run)).await
    }

    /// Goes on with a stored run, lifting any pause.
    pub async fn resume(&self, run: &RunId) -> Result<Run, Error> {
        let run = Attach::to(run).unpause().agent(self.agent.id());
        self.drive(self.gate.attach(run).await?).await
    }

    /// Drives a session that the caller has taken.
    pub async fn drive(&self, mut session: Session) -> Result<Run, Error> {
        let mut failing_since = None;
        loop {
            match self.take_turn(&mut session).await {
                Ok(Some(stopped)) => return Ok(stopped),
                Ok(None) => failing_since = None,
                Err(error @ Error::Store(StoreError::Failed(_))) => {
                    let since = *failing_since.get_or_insert_with(Instant::now);
                    let run = session.committed().await;
                    let is_in_flight = |call: &Call| call.status() == CallStatus::Executing;
                    if since.elapsed() >= self.patience || !run.calls().any(is_in_flight) {
                        return Err(error);
                    }
                    sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Makes one decision and carries it out. Returns the run if it has stopped instead.
    pub(crate) async fn take_turn(&self, session: &mut Session) -> Result<Option<Run>, Error> {
        match session.step().await? {
            Next::Turn(turn) => match turn.consult(&*self.agent).await {
                Ok(decision) => turn.propose(decision).await?.execute().await?,
                Err(error) => turn.give_up(error).await?,
            },
            Next::Stopped(run) => return Ok(Some(run)),
        }
        Ok(None)
    }

    pub(crate) fn agent_id(&self) -> AgentId {
        self.agent.id()
    }

    /// As [`start`](Self::start), on a task of its own. The run outlives the handle.
    pub async fn spawn(&self, run: impl Into<NewRun>) -> Result<RunHandle, Error> {
        let (feed, updates) = Feed::channel();
        let session = self.gate.begin_observed(self.own(run), Some(feed)).await?;
        Ok(self.detach(session, updates))
    }

    /// As [`resume`](Self::resume), on a task of its own. The run outlives the handle.
    pub async fn spawn_resume(&self, run: &RunId) -> Result<RunHandle, Error> {
        self.spawn_attach(Attach::to(run).unpause()).await
    }

    /// As [`spawn_resume`](Self::spawn_resume), but lifts a pause only if `run` says to.
    pub async fn spawn_attach(&self, run: impl Into<Attach>) -> Result<RunHandle, Error> {
        let (feed, updates) = Feed::channel();
        let run = run.into().agent(self.agent.id());
        let session = self.gate.attach_observed(run, Some(feed)).await?;
        Ok(self.detach(session, updates))
    }

    fn detach(&self, session: Session, updates: mpsc::Receiver<Update>) -> RunHandle {
        let driver = self.clone();
        RunHandle {
            id: session.id().clone(),
            interrupt: session.interrupt(),
            updates,
            task: tokio::spawn(async move { driver.drive(session).await }),
        }
    }

    fn own(&self, run: impl Into<NewRun>) -> NewRun {
        let run = run.into().agent(self.agent.id());
        match self.agent.instructions() {
            "" => run,
            text => run.instructions(text),
        }
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("gate", &self.gate)
            .field("agent", &self.agent.id())
            .finish()
    }
}

/// A view of a spawned run. Dropping it changes nothing for the run.
#[derive(Debug)]
pub struct RunHandle {
    id: RunId,
    interrupt: Interrupt,
    updates: mpsc::Receiver<Update>,
    task: JoinHandle<Result<Run, Error>>,
}

/// Something that happened in a spawned run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Update {
    /// An event is durable.
    #[non_exhaustive]
    Event {
        /// The event.
        entry: Box<Entry>,
        /// The run after the commit that held it.
        run: Box<Run>,
    },
    /// A model has streamed a piece of its reply.
    Delta(Delta),
    /// This many updates were dropped because the handle fell behind. The journal has the events.
    Missed(u64),
}

impl RunHandle {
    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// A handle that makes the driver let go of the run.
    pub fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }

    /// The next update, or `None` once the driver has stopped. It is safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }

    /// Waits until the run is waiting, paused or over.
    pub async fn wait(self) -> Result<Run, Error> {
        drop(self.updates);
        let ended = self.task.await;
        ended.map_err(|error| Error::Internal(format!("the run's task failed: {error}")))?
    }
}

/// Passes a run's updates to its handle without ever blocking the run.
struct Feed {
    updates: mpsc::Sender<Update>,
    missed: AtomicU64,
}

impl Feed {
    fn channel() -> (Arc<dyn Observer>, mpsc::Receiver<Update>) {
        let (updates, receiver) = mpsc::channel(BACKLOG);
        let feed = Self {
            updates,
            missed: AtomicU64::new(0),
        };
        (Arc::new(feed), receiver)
    }

    /// The last free slot in the channel is kept for reporting missed updates.
    fn send(&self, update: impl FnOnce() -> Update) {
        if self.updates.is_closed() {
            return;
        }
        if self.updates.capacity() <= 2 {
            self.missed.fetch_add(1, Ordering::Relaxed);
            return;
        }
        self.report_missed();
        let _ = self.updates.try_send(update());
    }

    fn report_missed(&self) {
        let missed = self.missed.swap(0, Ordering::Relaxed);
        if missed > 0 {
            let _ = self.updates.try_send(Update::Missed(missed));
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.report_missed();
    }
}

impl Observer for Feed {
    fn event(&self, run: &Run, entry: &Entry) {
        self.send(|| Update::Event {
            entry: Box::new(entry.clone()),
            run: Box::new(run.clone()),
        });
    }

    fn delta(&self, _: &RunId, delta: &Delta) {
        self.send(|| Update::Delta(delta.clone()));
    }
}
