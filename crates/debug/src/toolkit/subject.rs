//! The agent that a toolkit is for.

use stepgate_core::{BoxError, Driver, Gate, GateBuilder, async_trait};

/// What one session needs of its gate and agent.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Setup {
    /// Instructions in place of the agent's own.
    pub instructions: Option<String>,
    /// The name of a model in place of the agent's own.
    pub model: Option<String>,
    /// A `[policy]` table in TOML, in place of the gate's own.
    pub policy: Option<String>,
    /// Whether requests will reach the model. If not, it needs no key.
    pub reaches_model: bool,
    /// Whether calls may reach tools. If not, their specs are enough.
    pub reaches_tools: bool,
    /// Whether the gate is over the [stored](Subject::stored) runs, and so needs their audit key.
    pub is_stored: bool,
}

/// Builds the gate and the agent, anew for each session. A closure with the arguments of
/// [`driver`](Self::driver) is one that has no stored runs.
#[async_trait]
pub trait Subject: Send + Sync + 'static {
    /// Adds tools, a policy and limits to `gate`, and leaves its clock, relay and interceptor as they are.
    /// A part of `setup` that it cannot honour must be an error.
    async fn driver(&self, gate: GateBuilder, setup: &Setup) -> Result<Driver, BoxError>;

    /// A gate over the store of its real runs, if there is one, with their audit key and secrets. It needs
    /// no real tools.
    async fn stored(&self) -> Result<Option<Gate>, BoxError> {
        Ok(None)
    }
}

#[async_trait]
impl<F> Subject for F
where
    F: Fn(GateBuilder, &Setup) -> Result<Driver, BoxError> + Send + Sync + 'static,
{
    async fn driver(&self, gate: GateBuilder, setup: &Setup) -> Result<Driver, BoxError> {
        self(gate, setup)
    }
}
