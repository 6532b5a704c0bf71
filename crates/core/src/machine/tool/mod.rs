//! What a tool declares, how its arguments are checked, and what it answers.

mod dialect;
mod flow;
mod instance;
pub(crate) mod output;
mod pattern;
mod reply;
mod schema;
mod set;
mod spec;

pub use flow::{Destinations, FlowLabels};
pub use output::{Blob, Output, Part};
pub(crate) use reply::{Answered, ErrorKind};
pub use reply::{ChildRun, IntoReply, Note, Reply, ToolError};
pub use schema::ArgumentCheck;
pub use set::ToolSet;
pub use spec::{Effect, Recovery, ToolSpec};
