//! An agent that asks a model what to do.
//!
//! ```
//! use stepgate_agent::{ModelAgent, ScriptedModel};
//! use stepgate_core::model::ModelReply;
//! use stepgate_core::{Driver, Gate, SqliteStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let model = ScriptedModel::new([ModelReply::new("Hello.", [])]);
//! let agent = ModelAgent::new(model).with_instructions("Be brief.");
//! let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
//!
//! let run = Driver::new(gate, agent).start("Greet me").await?;
//! assert_eq!(run.result().unwrap().value(), "Hello.");
//! # Ok(())
//! # }
//! ```
//!
//! A [`ContextBudget`] keeps a long run inside its model's window. A [`Team`] lets an agent hand work
//! to sub-agents, each described by a [`Profile`].

mod agent;
mod call_in_text;
mod context;
mod difference;
mod prompts;
mod recording;
mod render;
mod scripted;
mod team;

pub use agent::{ModelAgent, OnText};
pub use context::{ContextBudget, Zone};
pub use difference::Difference;
pub use recording::{Recorder, RecordingError, Replay};
pub use render::render;
pub use scripted::ScriptedModel;
pub use team::{Profile, ProfileError, Roster, Team};
