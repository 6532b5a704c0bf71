//! Opens a session. It reaches real tools, models and stores only if that was asked for and is
//! allowed.

use std::sync::Arc;

use stepgate_core::journal::Journal;
use stepgate_core::{BoxError, Driver, Gate, GateBuilder, NewRun, RunId};
use stepgate_testkit::{MemoryStore, Pattern};

use super::params::{Mock, Start};
use super::router::Router;
use super::sessions::OpenSession;
use super::{Setup, Toolkit};
use crate::error::Result;
use crate::stops::require_match;
use crate::{Breakpoint, DebugError, Debugger, ErrorCode, Fork, Session};

/// What `model` is for the agent's own.
const OWN_MODEL: &str = "default";

impl Toolkit {
    pub(super) async fn open(
        &self,
        start: Start,
        breakpoints: Vec<Breakpoint>,
        is_stepping: bool,
    ) -> Result<(String, Arc<OpenSession>)> {
        let setup = self.setup(&start)?;
        let fork = match &start.fork {
            Some(from) => {
                let source = self.journal(from.session.as_deref(), from.run.as_ref());
                Some(Fork::at(source.await?, from.step))
            }
            None => None,
        };
        let (slot, debugger) = (self.sessions.slot()?, Debugger::new());
        if is_stepping {
            debugger.step();
        }
        let gate = |gate: GateBuilder| gate.interceptor(debugger.interceptor());
        let (driver, run) = match &start.attach {
            Some(run) => {
                let gate = gate(Gate::builder(self.stored().await?.store()));
                let driver = self.subject.driver(gate, &setup).await;
                (driver.map_err(setup_failed)?, run.clone())
            }
            None => {
                let gate = gate(Gate::builder(MemoryStore::new()));
                self.in_scratch(gate, &start, fork, &setup).await?
            }
        };
        let open = OpenSession {
            session: Session::start(driver, debugger, &run, breakpoints).await?,
            is_stored: setup.is_stored,
            mocks: start.mocks,
        };
        Ok(self.sessions.add(open, slot))
    }

    fn setup(&self, start: &Start) -> Result<Setup> {
        let invalid = |why| Err(ErrorCode::InvalidArguments.because(why));
        let not_allowed = |why| Err(ErrorCode::NotAllowed.because(why));
        let (is_fork, is_stored) = (start.fork.is_some(), start.attach.is_some());
        let setup = Setup {
            instructions: start.instructions.clone(),
            model: start.model.clone().filter(|name| name != OWN_MODEL),
            policy: start.policy.clone(),
            reaches_model: start.replies.is_empty() && (!is_fork || start.model.is_some()),
            reaches_tools: is_stored || start.mocks.iter().any(Mock::is_real),
            is_stored,
        };
        let is_varied = !(start.mocks.is_empty() && start.replies.is_empty())
            || setup.instructions.is_some()
            || setup.model.is_some();
        if u8::from(start.goal.is_some()) + u8::from(is_fork) + u8::from(is_stored) != 1 {
            invalid("give one of `goal`, `fork` and `attach`")
        } else if start.goal.is_none() && (start.context.is_some() || !start.labels.is_empty()) {
            invalid("`context` and `labels` go with `goal`")
        } else if start.model.is_some() && !start.replies.is_empty() {
            invalid("give `model` or `replies`, and not both")
        } else if setup.instructions.is_some() && !setup.reaches_model && start.replies.is_empty() {
            invalid(
                "no model would read the instructions: give `model` too, as `default` for the agent's own",
            )
        } else if setup.reaches_tools && !self.is_live {
            not_allowed(
                "this debugger is not live, so it runs no real tool and changes no stored run: use mocks, or a fork",
            )
        } else if setup.reaches_tools && setup.policy.is_some() {
            not_allowed("real tools run only under the real policy")
        } else if is_stored && is_varied {
            not_allowed("a stored run keeps its own settings: fork it to try others")
        } else {
            Ok(setup)
        }
    }

    async fn in_scratch(
        &self,
        gate: GateBuilder,
        start: &Start,
        fork: Option<Fork>,
        setup: &Setup,
    ) -> Result<(Driver, RunId)> {
        let mut gate = gate.relay(Router::new(start, fork.as_ref(), setup.reaches_model));
        // A real tool is judged at the real time.
        if let Some(fork) = fork.as_ref().filter(|_| !setup.reaches_tools) {
            gate = gate.clock(fork.clock());
        }
        let driver = self
            .subject
            .driver(gate, setup)
            .await
            .map_err(setup_failed)?;
        for mock in &start.mocks {
            require_match(&Pattern::new(&mock.tool), driver.gate().tools())
                .map_err(|why| ErrorCode::InvalidArguments.because(why))?;
        }
        let Some(fork) = fork else {
            let mut run = NewRun::new(start.goal.clone().unwrap_or_default())
                .context(start.context.clone().unwrap_or_default());
            for (key, value) in &start.labels {
                run = run.label(key, value);
            }
            let id = driver.enqueue(run).await?.id().clone();
            return Ok((driver, id));
        };
        let driver = if setup.reaches_model || !start.replies.is_empty() {
            driver
        } else {
            Driver::new(driver.gate().clone(), fork.agent())
        };
        let id = fork.create(&driver).await?.id().clone();
        Ok((driver, id))
    }

    /// The journal of a session's run, or of a stored one.
    pub(super) async fn journal(
        &self,
        session: Option<&str>,
        run: Option<&RunId>,
    ) -> Result<Journal> {
        match (session, run) {
            (Some(id), None) => self.sessions.get(id)?.journal().await,
            (None, Some(run)) => Ok(self.stored().await?.reader().journal(run).await?),
            _ => Err(ErrorCode::InvalidArguments.because("give `session` or `run`, and not both")),
        }
    }

    async fn stored(&self) -> Result<Gate> {
        let stored = self.subject.stored().await.map_err(setup_failed)?;
        stored.ok_or_else(|| ErrorCode::NoSuchRun.because("no run is stored yet"))
    }
}

impl OpenSession {
    pub(super) async fn journal(&self) -> Result<Journal> {
        let reader = self.session.gate().reader();
        Ok(reader.journal(self.session.id()).await?)
    }
}

fn setup_failed(error: BoxError) -> DebugError {
    ErrorCode::SetupFailed.because(error)
}
