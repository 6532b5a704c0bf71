//! The trait that an adapter for a model implements.

use std::fmt;

use async_trait::async_trait;

use crate::RunId;
use crate::model::{
    Declaration, Delta, Detection, ModelError, ModelInfo, ModelReply, ModelRequest,
};

/// A model behind some protocol.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait Model: Send + Sync + 'static {
    /// Which model this is and what it costs.
    fn info(&self) -> &ModelInfo;

    /// Sends the attempt's request exactly once. An adapter never retries, since every attempt
    /// is metered. The future is dropped if the run is cancelled.
    async fn send(&self, attempt: Attempt<'_>) -> Result<ModelReply, ModelError>;

    /// A cautious count of the request's input tokens, for its reservation.
    fn estimate_input_tokens(&self, request: &ModelRequest) -> u64 {
        request.estimate_input_tokens()
    }

    /// What the adapter can do. An adapter that declares nothing is experimental.
    fn declaration(&self) -> Declaration {
        Declaration::default()
    }

    /// Looks for the provider and the model. It is not metered, so it must change nothing and ask
    /// for no generation.
    async fn detect(&self) -> Detection {
        Detection::unavailable(
            "this adapter cannot test the connection to its provider",
            "implement `Model::detect`",
        )
    }
}

/// One request whose reservation is durable. Only the gate can make one, so no request goes
/// unmetered.
pub struct Attempt<'a> {
    pub(crate) request: &'a ModelRequest,
    pub(crate) run: &'a RunId,
    pub(crate) step: usize,
    pub(crate) deltas: &'a (dyn Fn(Delta) + Send + Sync),
}

impl<'a> Attempt<'a> {
    /// What to send.
    pub fn request(&self) -> &'a ModelRequest {
        self.request
    }

    /// The run that asks.
    pub fn run_id(&self) -> &'a RunId {
        self.run
    }

    /// How many steps the run had when it asked, which for an agent is the index of the step being
    /// decided.
    pub fn step(&self) -> usize {
        self.step
    }

    /// Passes a piece of a streamed reply to the run's observers. It is not recorded.
    pub fn emit(&self, delta: Delta) {
        (self.deltas)(delta);
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt").finish_non_exhaustive()
    }
}
