//! The record as people read it. The console and the command line both draw what this gives them.
//!
//! A [`Log`] lists and searches calls and conversations. A [`Brief`] has what an approver needs to know, and
//! [`Field::all_of`] lays out a call's arguments.
//!
//! ```
//! use stepgate_calls::Calls;
//! use stepgate_core::{Effect, Gate, SqliteStore, ToolError, tool};
//! use stepgate_view::{Ending, Filter, Log};
//!
//! async fn wipe(_: serde_json::Map<String, serde_json::Value>) -> Result<String, ToolError> {
//!     Ok("Wiped.".to_owned())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?);
//! let calls = Calls::builder(gate.tool(tool("wipe", "Wipe a disk", Effect::Destructive, wipe))).build()?;
//! calls.call("wipe", serde_json::json!({"disk": "Backups"})).await?;
//!
//! let mut filter = Filter::default();
//! filter.text = Some("backup".to_owned());
//! let found = Log::new(calls.gate().reader()).calls(&filter, None, 50).await?;
//! assert_eq!(found.calls[0].outcome, Ending::Denied);
//! # Ok(())
//! # }
//! ```

mod brief;
mod filter;
mod index;
mod layout;
mod line;
mod log;

pub use brief::Brief;
pub use filter::Filter;
pub use layout::{Change, Field, Shown};
pub use line::{CallLine, Ending, Source};
pub use log::{CallPage, ConversationLine, Log, Place};
