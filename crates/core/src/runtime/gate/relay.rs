//! The hook between the gate and a tool or model.
//!
//! | Seam | Stands | What it changes is recorded as |
//! |---|---|---|
//! | `Interceptor` | around a call or a request, outside retries and timeouts | injected |
//! | `Relay` | around each attempt, inside them | the tool's or the model's own answer |
//!
//! Neither sees a call that the gate has not let through. Mocks and the crash harness are relays, so the gate and
//! the agent under test are the ones that go to production.

use async_trait::async_trait;

use crate::model::{Attempt, Model, ModelError, ModelReply};
use crate::{BoxError, Finding, Invocation, Reply, Tool, ToolError, UnknownCall};

/// Carries every attempt to its tool or model, and may answer in their place.
///
/// A relay runs inside retries and timeouts, after the intent or reservation is stored. Its answer
/// is recorded as if the tool or model had given it. That suits mocks, fault injection and rate
/// limits. For a change that the record should show, use an [`Interceptor`](crate::Interceptor).
#[async_trait]
pub trait Relay: Send + Sync + 'static {
    /// Runs one attempt at a call.
    async fn call(&self, tool: &dyn Tool, call: Invocation) -> Result<Reply, ToolError> {
        tool.call(call).await
    }

    /// Asks a tool for evidence about an unknown outcome.
    async fn reconcile(
        &self,
        tool: &dyn Tool,
        call: &UnknownCall<'_>,
    ) -> Result<Finding, BoxError> {
        tool.reconcile(call).await
    }

    /// Sends one request to a model.
    async fn send(
        &self,
        model: &dyn Model,
        attempt: Attempt<'_>,
    ) -> Result<ModelReply, ModelError> {
        model.send(attempt).await
    }
}

/// Passes everything on.
pub(super) struct Direct;

impl Relay for Direct {}
