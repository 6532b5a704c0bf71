//! A proxy's settings.

use std::sync::Arc;
use std::time::Duration;

use stepgate_calls::{CallerId, CallsBuilder};
use stepgate_core::{Error, InvalidInput, Tool};
use stepgate_mcp::{Bridge, McpTool, Server, Watchers};

use crate::{Inner, News, Proxy, Repeats, STATUS_TOOL, Settings};

/// Builds a [`Proxy`].
#[derive(derive_more::Debug)]
#[must_use]
pub struct ProxyBuilder {
    calls: CallsBuilder,
    #[debug(skip)]
    settings: Settings,
}

impl From<CallsBuilder> for ProxyBuilder {
    fn from(calls: CallsBuilder) -> Self {
        let settings = Settings {
            hold: None,
            stdio_caller: None,
            bridges: Vec::new(),
            with_resources: Vec::new(),
            with_prompts: Vec::new(),
            listener: Arc::new(|_| {}),
        };
        Self { calls, settings }
    }
}

impl ProxyBuilder {
    /// Offers a server's tools.
    pub fn bridge(mut self, bridge: Bridge) -> Self {
        self.settings.bridges.push(bridge);
        self
    }

    /// Passes a server's resources through, without a policy check or a record.
    pub fn resources_of(mut self, server: Server) -> Self {
        self.settings.with_resources.push(server);
        self
    }

    /// Passes a server's prompts through, without a policy check or a record. If several servers have
    /// prompts, each is named `SERVER_NAME`.
    pub fn prompts_of(mut self, server: Server) -> Self {
        self.settings.with_prompts.push(server);
        self
    }

    /// Sets the scope within which calls share history and count as repeats. The default is `default`.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.calls = self.calls.scope(scope);
        self
    }

    /// Names the person whose agent the host is. See [`NewRun::requester`](stepgate_core::NewRun::requester).
    pub fn requester(mut self, name: impl Into<String>) -> Self {
        self.calls = self.calls.requester(name);
        self
    }

    /// Takes the host on stdio for this caller, so that it may give each call a key, a user, a conversation
    /// and labels. Over HTTP, [`Access::with_caller`](crate::Access::with_caller) does that.
    pub fn stdio_caller(mut self, caller: CallerId) -> Self {
        self.settings.stdio_caller = Some(caller);
        self
    }

    /// Sets how long a call waits for its approval before it is answered as pending. By default that is
    /// 15 seconds for a host that is known to wait longer, and 4 for any other.
    pub fn hold(mut self, hold: Duration) -> Self {
        self.settings.hold = Some(hold);
        self
    }

    /// Sets how many calls of one conversation may wait for approval at once: 5 by default.
    pub fn max_pending(mut self, calls: usize) -> Self {
        self.calls = self.calls.max_pending(calls);
        self
    }

    /// Sets what becomes of repeats of remote and destructive calls.
    pub fn repeats(mut self, repeats: Repeats) -> Self {
        self.calls = self.calls.repeats(repeats);
        self
    }

    /// Sets what becomes of one tool's repeats, even if it is a local mutation.
    pub fn repeats_of(mut self, tool: impl Into<String>, repeats: Repeats) -> Self {
        self.calls = self.calls.repeats_of(tool, repeats);
        self
    }

    /// Calls `listener` with what the operator should know. It must not block.
    pub fn on_news(mut self, listener: impl Fn(News<'_>) + Send + Sync + 'static) -> Self {
        self.settings.listener = Arc::new(listener);
        self
    }

    /// Builds the gate and the proxy. This connects to no server.
    pub fn build(self) -> Result<Proxy, Error> {
        let Self { calls, settings } = self;
        let bridged: Vec<_> = settings.bridges.iter().flat_map(Bridge::tools).collect();
        let (watchers, listener) = (Watchers::default(), settings.listener.clone());
        let calls = calls
            .with_gate(|gate| gate.tools(bridged.clone()).state(watchers.clone()))
            .on_news(move |news| match news {
                stepgate_calls::News::Waiting(asked) => listener(News::Waiting(asked)),
                stepgate_calls::News::Store(error) => listener(News::Store(error)),
            })
            .build()?;
        if calls.spec_of(STATUS_TOOL).is_some() {
            let problem = format!("`{STATUS_TOOL}` is the name of the proxy's own tool");
            return Err(InvalidInput::new(problem).into());
        }
        let by_name = |tool: McpTool| (tool.spec().name().to_owned(), tool);
        Ok(Proxy(Arc::new(Inner {
            calls,
            settings,
            bridged: bridged.into_iter().map(by_name).collect(),
            watchers,
            resource_owners: Default::default(),
            in_flight: Default::default(),
            stopping: Default::default(),
        })))
    }
}
