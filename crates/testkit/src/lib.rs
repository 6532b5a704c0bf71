//! Tests for an agent under a gate, with no model or network.

mod clock;
mod script;
mod store;

pub use clock::VirtualClock;
pub use script::ScriptedAgent;
pub use stepgate_agent::ScriptedModel;
pub use store::{MemoryStore, StoreFault, StoreFaults, check_store};
