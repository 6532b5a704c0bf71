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

mod agent;
mod difference;
mod recording;
mod render;
mod scripted;

pub use agent::{ModelAgent, OnText};
pub use difference::Difference;
pub use recording::{Recorder, RecordingError, Replay};
pub use render::render;
pub use scripted::ScriptedModel;
