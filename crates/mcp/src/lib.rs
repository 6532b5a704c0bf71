//! An MCP server's tools as Stepgate tools.
//!
//! The operator, and not the server, says what each tool is: only one that has an [`Entry`] and is
//! pinned in a [`Lock`] is offered, and only for as long as the server describes it as it was pinned.
//!
//! ```
//! use stepgate_core::{Effect, Gate, SqliteStore};
//! use stepgate_mcp::{Bridge, Endpoint, Entry, Lock, Server};
//! use stepgate_process::Program;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let script = r#"while read -r request; do
//! #     case $request in
//! #     *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"fs","version":"1"}}' ;;
//! #     *'"tools/list"'*) result='{"tools":[{"name":"write","inputSchema":{"type":"object"}},{"name":"erase","inputSchema":{"type":"object"}}]}' ;;
//! #     *) continue ;;
//! #     esac
//! #     id=${request#*'"id":'}
//! #     printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%,*}" "$result"
//! # done"#;
//! // A server with the tools `write` and `erase`.
//! let server = Server::new("fs", Endpoint::command(Program::new("sh").args(["-c", script])))?;
//!
//! // Once, after reading them. Keep `lock.to_string()` in a file.
//! let mut lock = Lock::default();
//! lock.pin("fs", server.definitions().await?);
//!
//! let bridge = Bridge::new(server, [("write", Entry::new(Effect::LocalMutation))], &lock);
//! let gate = Gate::builder(SqliteStore::in_memory().await?).tools(bridge.tools()).build()?;
//! let offered: Vec<_> = gate.tools().iter().map(|tool| tool.name()).collect();
//! assert_eq!(offered, ["fs_write"]);
//! # Ok(())
//! # }
//! ```
//!
//! A call is sent once. Without an answer, a mutation's outcome is unknown.

mod attendance;
mod bridge;
mod connection;
mod definition;
mod endpoint;
mod entry;
mod error;
mod exchange;
mod failure;
mod host;
mod listing;
mod lock;
mod lookup;
mod oauth;
mod result;
mod secrets;
mod server;
mod slot;
mod tool;
mod transport;
mod watch;
pub mod wire;

pub use bridge::{Bridge, Standing};
pub use definition::Definition;
pub use endpoint::Endpoint;
pub use entry::{Entry, Refusal};
pub use error::ServerError;
pub use host::{Host, Notice, Offer, Party, Question, QuestionKind, Response};
pub use lock::{Change, Lock};
pub use lookup::List;
pub use oauth::{OAuth, SignIn, SignedOut};
pub use result::ToolResult;
pub use server::Server;
pub use tool::McpTool;
pub use watch::{Halt, Watch, Watchers};
