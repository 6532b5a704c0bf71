//! Tools: what they declare, how they are called, and what they return.

mod function;
mod instance;
mod invocation;
pub(crate) mod output;
mod pattern;
mod reconcile;
mod reply;
mod schema;
mod set;
mod spec;
mod toolbox;

use std::sync::Arc;

use async_trait::async_trait;

use crate::{BoxError, Json};
pub use function::{FnTool, dynamic_tool, tool, tool_with_invocation};
pub(crate) use invocation::AppState;
pub use invocation::Invocation;
pub use output::{Blob, Output, Part};
pub use reconcile::{Finding, Reconciler, UnknownCall};
pub(crate) use reply::{Answered, Trouble};
pub use reply::{ChildRun, IntoReply, Note, Reply, ToolError};
pub use schema::ArgumentCheck;
pub use set::ToolSet;
pub use spec::{Effect, Recovery, ToolSpec};
pub(crate) use toolbox::Toolbox;

/// Something that an agent may ask for. Most tools are made with [`tool`] or [`dynamic_tool`].
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// What the tool declares. The gate reads it once, when it is built.
    fn spec(&self) -> &ToolSpec;

    /// Does the work. Only the gate can make an [`Invocation`], and it does so after the intent is
    /// durable.
    ///
    /// The future is dropped at the tool's timeout, so clean up in `Drop`.
    async fn call(&self, call: Invocation) -> Result<Reply, ToolError>;

    /// Refuses arguments that fit the schema but not the tool, before the policy sees them. It
    /// may be asked more than once for a call, and must have no effects.
    fn check(&self, args: &Json) -> Result<(), String> {
        let _ = args;
        Ok(())
    }

    /// Looks for evidence of what became of a call that gave no answer. See [`Reconciler`].
    async fn reconcile(&self, call: &UnknownCall<'_>) -> Result<Finding, BoxError> {
        let _ = call;
        Ok(Finding::Unsure)
    }
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    async fn call(&self, call: Invocation) -> Result<Reply, ToolError> {
        (**self).call(call).await
    }

    fn check(&self, args: &Json) -> Result<(), String> {
        (**self).check(args)
    }

    async fn reconcile(&self, call: &UnknownCall<'_>) -> Result<Finding, BoxError> {
        (**self).reconcile(call).await
    }
}
