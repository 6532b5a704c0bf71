//! Sessions, for callers that write their own agent loop.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use tokio::task::JoinHandle;

use super::Hold;
use super::engine::Reached;
use super::renewer::Renewal;
use crate::machine::journal::Decided;
use crate::machine::run::Work;
use crate::machine::transition::fact::Fact;
use crate::runtime::contain_async;
use crate::{
    Agent, AgentError, AgentInput, CallId, Decision, Error, Interrupt, Note, Run, RunId, Step,
};

/// Exclusive access to one run, under a lease.
///
/// Each stage borrows the one before, so a decision cannot be proposed out of turn, or twice:
///
/// ```
/// # use stepgate_core::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// # let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
/// let mut session = gate.begin("Say hello").await?;
/// let run = loop {
///     match session.step().await? {
///         Next::Turn(turn) => {
///             let goal = turn.input().await?.run().goal();
///             let decision = Decision::complete(format!("Asked to: {goal}"));
///             turn.propose(decision).await?.execute().await?;
///         }
///         Next::Stopped(run) => break run,
///     }
/// };
/// assert_eq!(run.status(), RunStatus::Completed);
/// # Ok(())
/// # }
/// ```
///
/// ```compile_fail,E0382
/// # use stepgate_core::*;
/// async fn twice(turn: Turn<'_>) {
///     let _ = turn.propose(Decision::complete("once")).await;
///     let _ = turn.propose(Decision::complete("twice")).await;
/// }
/// ```
///
/// Dropping a session leaves what a crash would, and no task behind: the lease runs out, and a
/// mutation in flight is unknown. [`close`](Self::close) lets go cleanly.
pub struct Session {
    hold: Hold,
    intercepted: HashSet<CallId>,
    has_begun: bool,
    /// The run as it stood when its call was handed over. The session does nothing after that.
    handed_over: Option<Run>,
    background: Option<Background>,
}

/// The background work of a session, which lasts as long as the session holds its run.
struct Background {
    task: JoinHandle<()>,
    _lease: Renewal,
}

impl Drop for Background {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What a session needs from its caller.
#[derive(Debug)]
#[must_use]
pub enum Next<'s> {
    /// A decision.
    Turn(Turn<'s>),
    /// Nothing: the run is waiting, paused, interrupted or over, and the lease is released. Or its call
    /// has been [handed over](crate::Gate::handing_over), with the lease.
    Stopped(Run),
}

impl Session {
    pub(super) async fn new(hold: Hold) -> Result<Self, Error> {
        let view = hold.writer.view().await?;
        let background = view.held.then(|| {
            let writer = hold.writer.clone();
            Background {
                task: tokio::spawn(async move { writer.run_background().await }),
                _lease: hold.gate.renewer.keep(hold.id.clone(), view.run.fence()),
            }
        });
        Ok(Self {
            hold,
            intercepted: HashSet::new(),
            has_begun: false,
            handed_over: None,
            background,
        })
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.hold.id
    }

    /// A handle with which another task can make this session stop.
    pub fn interrupt(&self) -> Interrupt {
        self.hold.writer.signal.interrupt()
    }

    /// Makes all that has happened durable, and returns the run as it then stands.
    pub async fn run(&self) -> Result<Run, Error> {
        self.hold.writer.sync().await
    }

    /// The run as far as it is known to be durable. This neither writes nor fails.
    pub async fn committed(&self) -> Run {
        self.hold.writer.durable().await
    }

    /// Finishes whatever an earlier step left to do, and says whether a decision is needed.
    pub async fn step(&mut self) -> Result<Next<'_>, Error> {
        Ok(match self.advance().await? {
            Reached::Turn(run) => Next::Turn(Turn {
                session: self,
                offered: run,
                read: OnceLock::new(),
            }),
            Reached::Stop(run) | Reached::HandedOver(run) => Next::Stopped(run),
        })
    }

    /// Writes a note in the run's journal.
    pub async fn note(&self, note: Note) -> Result<(), Error> {
        let writer = &self.hold.writer;
        writer.record(Fact::Noted(vec![note]));
        let run = writer.sync().await?;
        if run.has_ended() {
            return Err(crate::Refusal::Ended(run.status()).into());
        }
        let held = writer.view().await?.held;
        held.then_some(())
            .ok_or_else(|| Error::LeaseLost(self.hold.id.clone()))
    }

    /// Lets go of the run without starting anything more. If it could go on, it is queued.
    pub async fn close(mut self) -> Result<Run, Error> {
        self.interrupt().stop();
        let (Reached::Stop(run) | Reached::Turn(run) | Reached::HandedOver(run)) =
            self.advance().await?;
        Ok(run)
    }

    async fn advance(&mut self) -> Result<Reached, Error> {
        if let Some(run) = &self.handed_over {
            return Ok(Reached::HandedOver(run.clone()));
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            Box::pin(self.hold.intercept_owed()).await?;
        }
        let reached = self.hold.advance(&mut self.intercepted).await;
        match &reached {
            Ok(Reached::HandedOver(run)) => {
                (self.handed_over, self.background) = (Some(run.clone()), None);
                let loaded = self.hold.writer.loaded().await;
                self.hold.gate.handed_over.keep(loaded);
            }
            Ok(Reached::Stop(_)) | Err(Error::LeaseLost(_)) => self.background = None,
            _ => {}
        }
        reached
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("run", self.id())
            .finish_non_exhaustive()
    }
}

/// The caller's turn to decide. If it is dropped, the next step offers it again.
#[derive(Debug)]
#[must_use]
pub struct Turn<'s> {
    session: &'s mut Session,
    offered: Run,
    /// The run as the caller first read it, which may be newer.
    read: OnceLock<Box<Run>>,
}

impl<'s> Turn<'s> {
    /// Exactly what an [`Agent`] would be given. It is brought up to date and made durable first,
    /// since the caller may act on it.
    pub async fn input(&self) -> Result<AgentInput<'_>, Error> {
        self.session.hold.writer.refresh().await?;
        let run = self.session.run().await?;
        self.read.get_or_init(|| Box::new(run));
        Ok(self.agent_input())
    }

    /// Asks `agent` for a decision, and turns a panic into an error. An agent acts only through the
    /// gate, so the last results need not be stored first. They share a commit with its next
    /// action.
    pub async fn consult(&self, agent: &dyn Agent) -> Result<Decision, AgentError> {
        let input = self.agent_input();
        let deciding = contain_async(async { agent.decide(&input).await });
        match input.hold.writer.signal.unless_raised(deciding).await {
            Some(Ok(decided)) => decided,
            Some(Err(panic)) => Err(AgentError::Other(format!("the agent {panic}"))),
            None => Err(AgentError::Stopping),
        }
    }

    /// Records `decision` verbatim, then validates and judges its calls. Nothing runs yet.
    pub async fn propose(self, decision: Decision) -> Result<Proposal<'s>, Error> {
        let hold = &self.session.hold;
        let step = self.run().step_count();
        hold.abandon_requests().await?;
        let decided = Decided {
            step,
            heard: self.run().messages().len(),
            decision: Arc::new(decision),
        };
        hold.writer.record(Fact::Decided(decided));
        let view = hold.writer.view().await?;
        if hold.may_go_on(&view) && view.run.work() == Work::Judge {
            hold.judge(&view).await?;
        }
        Ok(Proposal {
            session: self.session,
            step,
        })
    }

    /// Says that there is no decision. The run pauses or fails as the error calls for.
    pub async fn give_up(self, error: AgentError) -> Result<(), Error> {
        self.session.hold.give_up(error).await
    }

    fn run(&self) -> &Run {
        self.read.get().map_or(&self.offered, |read| read)
    }

    fn agent_input(&self) -> AgentInput<'_> {
        AgentInput {
            run: self.run(),
            hold: &self.session.hold,
        }
    }
}

/// A decision that is recorded and judged. It stands even if this is dropped: the next step, of
/// this session or a later one, carries it out.
#[derive(Debug)]
#[must_use]
pub struct Proposal<'s> {
    session: &'s mut Session,
    step: usize,
}

impl Proposal<'_> {
    /// The step with its verdicts, made durable. There is none if the run was cancelled or taken
    /// over while the caller was deciding.
    pub async fn step(&self) -> Result<Option<Step>, Error> {
        Ok(self.session.run().await?.step(self.step).cloned())
    }

    /// Carries the decision out as far as the gate allows. The results are in the next turn's
    /// input, or in [`Session::run`].
    pub async fn execute(self) -> Result<(), Error> {
        self.session.advance().await.map(drop)
    }
}
