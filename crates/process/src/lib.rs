//! Supervised child processes, and commands as Stepgate tools.
//!
//! A [`Program`] says what to run, with no shell and a minimal environment. It starts as a
//! [`Child`], which leads a process group of its own and takes the whole group with it when it
//! ends or is dropped, or this process dies. A [`CommandTool`] offers a program to an agent:
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Effect, Gate, SqliteStore, ToolSpec};
//! use stepgate_process::{CommandTool, Program};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let schema = json!({"type": "object", "required": ["order_id"]});
//! let spec = ToolSpec::new("refund", "Refund an order.", Effect::RemoteMutation, schema);
//! let program = Program::new("python3").args(["refund.py"]).inherit_env("PAYMENTS_TOKEN");
//!
//! let gate = Gate::builder(SqliteStore::in_memory().await?)
//!     .tool(CommandTool::new(spec, program).with_failure_codes([2]))
//!     .build()?;
//! # Ok(())
//! # }
//! ```
//!
//! This is supervision and not a sandbox. A process can leave its group.

#[cfg(not(unix))]
compile_error!("stepgate-process needs Unix process groups; on Windows, use WSL");

mod bounds;
mod capture;
mod child;
mod credentials;
mod keys;
mod program;
mod tether;
mod tool;

pub use bounds::{Bounds, Cutoff};
pub use capture::{Excerpt, Finished};
pub use child::Child;
pub use credentials::{Credentials, is_secret_name};
pub use program::Program;
pub use tool::CommandTool;
