//! Tests for an agent under a gate, with no model or network.

mod clock;
mod script;

pub use clock::VirtualClock;
pub use script::ScriptedAgent;
pub use stepgate_agent::ScriptedModel;
