//! Coding-agent CLIs as tools, judged by what they changed and not by what they say.
//!
//! A [`Delegate`] is Claude Code, Codex or Gemini CLI with settings that leave its own safeguards
//! on. Its [tool](DelegateTool) runs it once for each call, in the Git repository of a
//! [`Verifier`](stepgate_plan::Verifier), whose checks give the [`Verdict`].
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Decision, Gate, Next, SqliteStore};
//! use stepgate_delegate::{Cli, Delegate};
//! use stepgate_plan::{Check, Verifier, Workspace};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let repository = folder.path();
//! # std::process::Command::new("git").arg("init").current_dir(repository).env_remove("GIT_DIR").output()?;
//! # std::fs::write(repository.join("boaster.sh"), r#"
//! # echo '{"type":"item.completed","item":{"type":"agent_message","text":"Written!"}}'
//! # echo '{"type":"turn.completed"}'"#)?;
//! let verifier = Verifier::builder(Workspace::new(repository).protecting(["tests"])?)
//!     .check(Check::command("written", ["test", "-s", "report.md"]))
//!     .build()?;
//! // In the place of Codex, a script that does nothing and says that it did.
//! let coder = Delegate::builder("coder", Cli::Codex).command("sh", ["boaster.sh"]).build()?;
//!
//! let gate = Gate::builder(SqliteStore::in_memory().await?).tools(coder.tool(verifier.clone()));
//! let gate = verifier.install(gate).build()?;
//! let mut session = gate.begin("Write the report").await?;
//! if let Next::Turn(turn) = session.step().await? {
//!     let call = Decision::call("coder", json!({"prompt": "Write report.md."}));
//!     turn.propose(call).await?.execute().await?;
//! }
//!
//! let run = session.close().await?;
//! let result = run.calls().find_map(|call| call.output()).ok_or("no result")?.to_json();
//! assert_eq!(result.value()["report"], "Written!");
//! assert_eq!(result.value()["verdict"], "no_change");
//! # Ok(())
//! # }
//! ```
//!
//! This is not a sandbox, and what a CLI spends is not metered.

mod assess;
mod builder;
mod cli;
#[cfg(feature = "conformance")]
mod conformance;
mod delegate;
mod detect;
mod error;
mod judge;
mod launch;
mod record;
mod repository;
mod request;
mod tool;

pub use builder::DelegateBuilder;
pub use cli::Cli;
pub use delegate::Delegate;
pub use error::SetupError;
pub use judge::Verdict;
pub use tool::DelegateTool;
