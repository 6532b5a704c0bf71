//! Tools made from functions.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;

use crate::{
    BoxError, Effect, Finding, IntoReply, Invocation, Json, Reconciler, Recovery, Reply, Tool,
    ToolError, ToolSpec, UnknownCall,
};

type Handler = dyn Fn(Invocation) -> BoxFuture<'static, Result<Reply, ToolError>> + Send + Sync;

/// A tool made by [`tool`], [`tool_with_invocation`] or [`dynamic_tool`].
pub struct FnTool {
    spec: ToolSpec,
    handler: Box<Handler>,
    check: fn(&Json) -> Result<(), String>,
    reconciler: Option<Box<dyn Reconciler>>,
}

/// A tool whose schema is derived from its argument type.
///
/// ```
/// use stepgate_core::{Effect, ToolError, tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Refund {
///     order_id: String,
///     cents: u32,
/// }
///
/// async fn refund(args: Refund) -> Result<String, ToolError> {
///     Ok(format!("refunded {} cents of {}", args.cents, args.order_id))
/// }
///
/// let refund = tool("refund", "Refund an order", Effect::RemoteMutation, refund);
/// ```
pub fn tool<A, R, F, Fut>(name: &str, description: &str, effect: Effect, handler: F) -> FnTool
where
    A: DeserializeOwned + JsonSchema,
    R: IntoReply,
    F: Fn(A) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
{
    tool_with_invocation(name, description, effect, move |args, _| handler(args))
}

/// As [`tool`], for a function that also takes the [`Invocation`]: the idempotency key, the run's
/// labels and context, and application state.
pub fn tool_with_invocation<A, R, F, Fut>(
    name: &str,
    description: &str,
    effect: Effect,
    handler: F,
) -> FnTool
where
    A: DeserializeOwned + JsonSchema,
    R: IntoReply,
    F: Fn(A, Invocation) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
{
    let spec = ToolSpec::new(name, description, effect, schema_of::<A>());
    let decoding = move |call: Invocation| {
        let work = call.args().decode().map(|args| handler(args, call));
        async { work.map_err(|e| ToolError::failed(e.to_string()))?.await }
    };
    FnTool {
        check: |args| args.decode::<A>().map(drop).map_err(|e| e.to_string()),
        ..dynamic_tool(spec, decoding)
    }
}

/// A tool whose spec is only known at run time. The handler reads [`Invocation::args`].
pub fn dynamic_tool<R, F, Fut>(spec: ToolSpec, handler: F) -> FnTool
where
    R: IntoReply,
    F: Fn(Invocation) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
{
    FnTool {
        spec,
        handler: Box::new(move |call| handler(call).map(|done| done.map(R::into_reply)).boxed()),
        check: |_| Ok(()),
        reconciler: None,
    }
}

/// Subschemas are inlined and the Rust type's name left out, which is what models read best.
fn schema_of<A: JsonSchema>() -> Json {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    schema.to_value().into()
}

impl FnTool {
    /// See [`ToolSpec::with_timeout`].
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.spec = self.spec.with_timeout(timeout);
        self
    }

    /// See [`ToolSpec::with_recovery`].
    #[must_use]
    pub fn with_recovery(mut self, recovery: Recovery) -> Self {
        self.spec = self.spec.with_recovery(recovery);
        self
    }

    /// See [`ToolSpec::terminal`].
    #[must_use]
    pub fn terminal(mut self) -> Self {
        self.spec = self.spec.terminal();
        self
    }

    /// See [`ToolSpec::with_flow`].
    #[must_use]
    pub fn with_flow(mut self, labels: crate::FlowLabels) -> Self {
        self.spec = self.spec.with_flow(labels);
        self
    }

    /// See [`ToolSpec::untrusted`].
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        self.spec = self.spec.untrusted();
        self
    }

    /// See [`ToolSpec::trusted`].
    #[must_use]
    pub fn trusted(mut self) -> Self {
        self.spec = self.spec.trusted();
        self
    }

    /// See [`ToolSpec::with_secret`].
    #[must_use]
    pub fn with_secret(mut self, field: impl Into<String>) -> Self {
        self.spec = self.spec.with_secret(field);
        self
    }

    /// Lets `reconciler` settle this tool's unknown outcomes.
    #[must_use]
    pub fn with_reconciler(mut self, reconciler: impl Reconciler) -> Self {
        self.reconciler = Some(Box::new(reconciler));
        self
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, call: Invocation) -> Result<Reply, ToolError> {
        (self.handler)(call).await
    }

    fn check(&self, args: &Json) -> Result<(), String> {
        (self.check)(args)
    }

    async fn reconcile(&self, call: &UnknownCall<'_>) -> Result<Finding, BoxError> {
        match &self.reconciler {
            Some(reconciler) => reconciler.reconcile(call).await,
            None => Ok(Finding::Unsure),
        }
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnTool").field(&self.spec).finish()
    }
}
