//! One of a server's tools, under the gate.

use std::sync::Arc;

use rmcp::ServiceError;
use serde_json::{Value, json};
use stepgate_core::{Digest, Invocation, Json, Reply, Tool, ToolError, ToolSpec, async_trait};
use stepgate_process::Credentials;

use crate::error::of_request;
use crate::secrets::mask_json;
use crate::server::Freshness;
use crate::{Definition, Entry, Refusal, Server, ServerError, Watchers, result};

/// How the official SDKs say that a tool has run, and its result does not fit its schema.
const BAD_OUTPUT: &str = "Output validation error";

/// A pinned and classified tool. Its spec comes from its pin, so it needs no connection until it is
/// called. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct McpTool(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    server: Server,
    entry: Entry,
    pinned: Definition,
    pin: Digest,
    spec: ToolSpec,
}

impl McpTool {
    pub(crate) fn new(server: Server, entry: Entry, pinned: Definition) -> Result<Self, Refusal> {
        let (spec, pin) = (entry.spec(server.name(), &pinned)?, pinned.digest());
        Ok(Self(Arc::new(Inner {
            server,
            entry,
            pinned,
            pin,
            spec,
        })))
    }

    /// Its server.
    pub fn server(&self) -> &Server {
        &self.0.server
    }

    /// What its server said of it when it was pinned.
    pub fn pinned(&self) -> &Definition {
        &self.0.pinned
    }

    /// Why it may not be used, going by its server's latest list. Before the first there is no reason.
    pub fn refusal(&self) -> Option<Refusal> {
        let catalog = self.0.server.catalog()?;
        self.0
            .entry
            .admits(self.0.pin, catalog.get(self.0.pinned.name()))
            .err()
    }

    fn freshness(&self, call: &Invocation) -> Freshness {
        let step = call.run().step(call.id().step());
        let has_waited = step.is_some_and(|step| !step.approvals().is_empty());
        match (has_waited, self.0.entry.effect.is_mutation()) {
            (true, _) => Freshness::Now,
            (false, true) => Freshness::NowOverHttp,
            (false, false) => Freshness::Recent,
        }
    }

    /// The server's result. All that can fail before the call has left is a known failure.
    async fn send(&self, call: &Invocation) -> Result<Value, ToolError> {
        let Inner {
            server,
            entry,
            pinned,
            ..
        } = &*self.0;
        let not_sent = |why: &dyn std::fmt::Display| {
            ToolError::failed(format!("The call was not sent: {why}."))
        };
        let mut args = call.args().value().as_object().cloned().unwrap_or_default();
        args.extend(
            entry
                .fixed
                .iter()
                .map(|(name, value)| (name.clone(), value.value().clone())),
        );
        let notices = call
            .state::<Watchers>()
            .and_then(|watchers| watchers.notices_of(call.run().id()));

        let connection = server
            .ready(self.freshness(call))
            .await
            .map_err(|error| not_sent(&error))?;
        if let Some(refusal) = self.refusal() {
            return Err(not_sent(&refused(&refusal)));
        }
        let params = json!({"name": pinned.name(), "arguments": args});
        let sending = connection.send("tools/call", params, notices.as_ref());
        let Ok(answer) = tokio::time::timeout(entry.timeout, sending).await else {
            if entry.effect.is_mutation() {
                connection.give_up();
            }
            let limit = humantime::format_duration(entry.timeout);
            return Err(ToolError::unknown(format!(
                "the tool timed out after {limit}"
            )));
        };
        answer.map_err(|error| match error {
            // A line that was not written to its end is no message.
            ServiceError::TransportSend(_) if connection.is_stdio() => {
                not_sent(&"the server had ended")
            }
            error => match of_request(error).without(&self.secrets()) {
                error if self.was_turned_away(&error) => {
                    ToolError::failed(format!("The call was turned away with {error}"))
                }
                error => {
                    connection.doubt();
                    ToolError::unknown(error.to_string())
                }
            },
        })
    }

    /// A server also blames the parameters when the result does not fit the tool's own schema.
    fn was_turned_away(&self, error: &ServerError) -> bool {
        let may_have_run = self.0.entry.errors_are_unknown || self.0.pinned.promises_structure();
        error.is_refusal() && !(may_have_run && error.blames_the_parameters())
    }

    fn secrets(&self) -> Credentials {
        let mut secrets = self.0.server.secrets().clone();
        let fixed = self.0.entry.fixed.values();
        fixed
            .filter_map(|value| value.value().as_str())
            .for_each(|value| secrets.add(value));
        secrets
    }
}

fn refused(refusal: &Refusal) -> String {
    format!("this tool is refused until a person has reviewed it, because {refusal}")
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    fn check(&self, args: &Json) -> Result<(), String> {
        if let Some(refusal) = self.refusal() {
            return Err(refused(&refusal));
        }
        let args = args
            .value()
            .as_object()
            .ok_or("the arguments must be an object")?;
        match self.0.entry.hidden().find(|name| args.contains_key(*name)) {
            Some(name) => Err(format!("`{name}` may not be given")),
            None => Ok(()),
        }
    }

    async fn call(&self, call: Invocation) -> Result<Reply, ToolError> {
        let mut result = self.send(&call).await?;
        if !result.is_object()
            || result
                .get("resultType")
                .is_some_and(|kind| kind != "complete")
        {
            return Err(ToolError::unknown(
                "the server answered with something other than a result",
            ));
        }
        let is_error = result["isError"] == true;
        if is_error {
            mask_json(&self.secrets(), &mut result);
        }
        let output = result::to_output(&result);
        if let Some(watchers) = call.state::<Watchers>() {
            watchers.keep_result(call.run().id(), result);
        }
        match is_error {
            false => Ok(output.into()),
            true if self.0.entry.errors_are_unknown || output.to_text().contains(BAD_OUTPUT) => {
                Err(ToolError::unknown(output.to_text()))
            }
            true => Err(ToolError::failed_with(output)),
        }
    }
}
