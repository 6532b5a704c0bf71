//! Done means verified: checks that the runtime runs, a plan that moves along legal edges only, and a
//! review of the record afterwards.
//!
//! A [`Verifier`] holds the operator's [`Check`]s on a [`Workspace`], and perhaps the rules of
//! [`Planning`]. All that it knows of a run is in that run's journal, where [`Plan::of`] and a
//! [`Reviewer`] read it.
//!
//! ```
//! use stepgate_agent::{ModelAgent, ScriptedModel};
//! use stepgate_core::model::ModelReply;
//! use stepgate_core::{Driver, Gate, RunStatus, SqliteStore};
//! use stepgate_plan::{Check, Verifier, Workspace};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! let verifier = Verifier::builder(Workspace::new(folder.path()))
//!     .check(Check::command("written", ["test", "-s", "report.md"]))
//!     .max_replans(0)
//!     .build()?;
//! let gate = Gate::builder(SqliteStore::in_memory().await?);
//! let gate = verifier.install(gate).build()?;
//!
//! let boaster = ScriptedModel::new([ModelReply::new("I wrote the report.", [])]);
//! let agent = ModelAgent::new(boaster).with_instructions(verifier.instructions());
//! let run = Driver::new(gate, agent).start("Write report.md").await?;
//! assert_eq!(run.status(), RunStatus::Paused);
//! # Ok(())
//! # }
//! ```

mod assignment;
mod check;
mod checklist;
mod checkpoint;
mod claim;
mod completion;
mod outline;
mod plan;
mod prompts;
mod record;
mod refused;
mod review;
mod text;
mod tools;
mod verifier;
mod workspace;

pub use assignment::{Assignment, Checked};
pub use check::{Check, Evidence, Judge};
pub use checkpoint::{Checkpoint, Mode};
pub use plan::{CheckStatus, Plan, Restored, Slice, Stage, Tampering, Task, TaskState};
pub use record::Unreadable;
pub use refused::Refused;
pub use review::{Bundle, Dimension, Finding, Opinion, Report, Reviewer, Severity};
pub use verifier::{Planning, Verifier, VerifierBuilder};
pub use workspace::{Snapshot, Workspace};
