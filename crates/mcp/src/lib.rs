//! An MCP server's tools as Stepgate tools.
//!
//! The operator, and not the server, says what each tool is: only one that has an [`Entry`] and is
//! pinned in a [`Lock`] is offered, and only for as long as the server describes it as it was pinned.
//!
//! ```no_run
//! use stepgate_core::{Effect, Gate, SqliteStore};
//! use stepgate_mcp::{Bridge, Endpoint, Entry, Lock, Server};
//! use stepgate_process::Program;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let program = Program::new("mcp-server-filesystem").args(["sandbox"]);
//! let server = Server::new("fs", Endpoint::command(program))?;
//!
//! // Once, after reading them. Keep `lock.to_string()` in a file.
//! let mut lock = Lock::default();
//! lock.pin("fs", server.definitions().await?);
//!
//! let bridge = Bridge::new(server, [("write_file", Entry::new(Effect::LocalMutation))], &lock);
//! let gate = Gate::builder(SqliteStore::open("runs.db").await?).tools(bridge.tools()).build()?;
//! # Ok(())
//! # }
//! ```
//!
//! A call is sent once. Without an answer, a mutation's outcome is unknown.

mod bridge;
mod connection;
mod definition;
mod endpoint;
mod entry;
mod error;
mod lock;
pub mod result;
mod secrets;
mod server;
mod tool;
mod transport;
mod watch;

pub use bridge::{Bridge, Standing};
pub use definition::Definition;
pub use endpoint::Endpoint;
pub use entry::{Entry, Refusal};
pub use error::ServerError;
pub use lock::{Change, Lock};
pub use server::{Lookup, Server};
pub use tool::McpTool;
pub use watch::{Notice, Watch, Watchers};
