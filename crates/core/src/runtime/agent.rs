//! The agent trait, the input that an agent decides on, and its errors.

use std::fmt;

use async_trait::async_trait;
use stepgate_text::describe;

use crate::model::{Model, ModelError, ModelReply, ModelRequest};
use crate::runtime::gate::Hold;
use crate::{AgentId, BoxError, Decision, Error, Reason, Run, ToolSpec};

/// Decides what a run does next.
///
/// An agent keeps nothing between steps: after a wait or a crash another process asks it again,
/// with the same input.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait Agent: Send + Sync + 'static {
    /// Makes the next decision. The future is dropped if the run is cancelled meanwhile.
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError>;

    /// Its name and version.
    fn id(&self) -> AgentId {
        AgentId::default()
    }

    /// The part of its system prompt that its author wrote. It is recorded with each run, and a policy
    /// trusts the values in it.
    fn instructions(&self) -> &str {
        ""
    }
}

/// What an agent has for one step: the run so far, and the only way to reach a model.
pub struct AgentInput<'a> {
    pub(crate) run: &'a Run,
    pub(crate) hold: &'a Hold,
}

impl<'a> AgentInput<'a> {
    /// The run so far. Every call in it has its result.
    pub fn run(&self) -> &'a Run {
        self.run
    }

    /// The index of the step being decided.
    pub fn step(&self) -> usize {
        self.run.step_count()
    }

    /// The tools on offer.
    pub fn tools(&self) -> &'a [ToolSpec] {
        self.run.tools()
    }

    /// Asks `model`, within the run's limits.
    ///
    /// The cost of each attempt is reserved in the store before it is sent, and settled afterwards.
    /// Transient failures are retried. Several requests may run at once. A request that is dropped
    /// is charged what it reserved.
    pub async fn generate(
        &self,
        model: &dyn Model,
        request: ModelRequest,
    ) -> Result<ModelReply, AgentError> {
        self.hold.generate(self.run, model, request).await
    }
}

impl fmt::Debug for AgentInput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentInput")
            .field("run", self.run.id())
            .field("step", &self.step())
            .finish_non_exhaustive()
    }
}

/// Why an agent made no decision. Return it with `?`, and the gate pauses or fails the run.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// A request did not fit a limit and was not sent. The run fails or pauses, as its limits say.
    #[error("{detail}")]
    #[non_exhaustive]
    Limit {
        /// Which limit.
        reason: Reason,
        /// The amounts involved.
        detail: String,
        /// True if the scope's budget is spent, and false if the run reached a limit of its own.
        is_scope_budget: bool,
    },
    /// The model gave no reply. If it is [unavailable](ModelError::is_unavailable) the run pauses
    /// by default; otherwise it fails.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The run was cancelled, paused or taken over, or its executor is stopping.
    #[error("the run is stopping")]
    Stopping,
    /// An operator's message arrived before the step's first request was sent, so the request was
    /// held back. The step is offered again, with the message in its input.
    #[error("a message arrived that this step has not seen")]
    Outdated,
    /// The gate could not record the request. The run is left to be resumed.
    #[error(transparent)]
    Gate(#[from] Error),
    /// The agent's own failure. The run fails.
    #[error("{0}")]
    Other(String),
}

impl AgentError {
    /// The agent's own failure, from any error or message.
    pub fn other(error: impl Into<BoxError>) -> Self {
        Self::Other(describe(&*error.into()))
    }
}
