//! What may be asked of a server beside its tools. None of it changes anything.

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::attendance::Attendee;
use crate::exchange::Exchange;
use crate::slot::{Freshness, STARTUP_TIMEOUT, timed_out, within};
use crate::{Server, ServerError, ToolResult};

/// One of a server's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum List {
    /// Its resources.
    Resources,
    /// Its resource templates.
    ResourceTemplates,
    /// Its prompts.
    Prompts,
}

impl Server {
    /// Every item of a list, in MCP's form. A server that has no such list has no items.
    pub async fn list(&self, list: List) -> Result<Vec<Value>, ServerError> {
        let (capability, method, key) = match list {
            List::Resources => ("resources", "resources/list", "resources"),
            List::ResourceTemplates => {
                ("resources", "resources/templates/list", "resourceTemplates")
            }
            List::Prompts => ("prompts", "prompts/list", "prompts"),
        };
        let (connection, listing) = self.ready(Freshness::NowOverHttp).await?;
        if !listing.offers(capability) {
            return Ok(Vec::new());
        }
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        match within(deadline, connection.list(method, key)).await {
            Err(error) if error.is_no_such_method() => Ok(Vec::new()),
            listed => listed.map_err(|error| self.masked(error)),
        }
    }

    /// The contents of a resource, as the server wrote them.
    pub async fn read_resource(&self, uri: &str) -> Result<ToolResult, ServerError> {
        self.fetch("resources/read", json!({"uri": uri})).await
    }

    /// A prompt for these arguments, as the server wrote it.
    pub async fn get_prompt(&self, name: &str, args: Value) -> Result<ToolResult, ServerError> {
        let params = json!({"name": name, "arguments": args});
        self.fetch("prompts/get", params).await
    }

    async fn fetch(&self, method: &str, params: Value) -> Result<ToolResult, ServerError> {
        let (connection, _) = self.ready(Freshness::NowOverHttp).await?;
        let exchange = Exchange {
            connection,
            attendee: Attendee::new(self.host()),
        };
        exchange.catch_up_on_roots(|_| true).await;
        let fetching = exchange.complete(method, params, None);
        let fetched = exchange
            .patiently(fetching, STARTUP_TIMEOUT, |_| true)
            .await;
        match fetched.ok_or_else(timed_out)? {
            Ok(result) => Ok(result.without(&self.secrets().tokens())),
            Err(setback) => Err(self.masked(setback.into())),
        }
    }
}
