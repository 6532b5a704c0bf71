//! A proxy's settings.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stepgate_calls::{CallerId, CallsBuilder};
use stepgate_core::{Digest, Error, InvalidInput, Tool, ToolSpec};
use stepgate_mcp::{Bridge, McpTool, Server, Watchers};
use tokio::sync::watch;

use crate::listing::short_name;
use crate::{News, Proxy, Repeats, STATUS_TOOL, Settings, Setup, Shared, passage_specs};

/// Builds a [`Proxy`].
#[derive(derive_more::Debug)]
#[must_use]
pub struct ProxyBuilder {
    calls: CallsBuilder,
    #[debug(skip)]
    pub(crate) settings: Settings,
}

impl From<CallsBuilder> for ProxyBuilder {
    fn from(calls: CallsBuilder) -> Self {
        let settings = Settings {
            hold: None,
            callers: HashMap::new(),
            stdio_token: None,
            bridges: Vec::new(),
            with_resources: Vec::new(),
            with_prompts: Vec::new(),
            is_withheld: Box::new(|_, _| false),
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

    /// Passes a server's resources through. Reading one is [a call](crate::passage_specs) that meets the
    /// policy.
    pub fn resources_of(mut self, server: Server) -> Self {
        self.settings.with_resources.push(server);
        self
    }

    /// Passes a server's prompts through, in the same way. If several servers have prompts, each is named
    /// `SERVER_NAME`.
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

    /// Takes a host that has the token with this SHA-256 for `caller`. Such a host may give each call a
    /// key, a user, a conversation and labels. Over HTTP it sends the token as its bearer token.
    pub fn caller(mut self, caller: CallerId, token: Digest) -> Self {
        self.settings.callers.insert(token, caller);
        self
    }

    /// Gives the SHA-256 of the [caller's token](Self::caller) that the host on stdio has.
    pub fn stdio_token(mut self, token: Digest) -> Self {
        self.settings.stdio_token = Some(token);
        self
    }

    /// Keeps a host's root from a server if `is_withheld(server, folder)`. A server may take a root as
    /// leave to write there, so no root should hold the files that govern the agent.
    pub fn withhold_roots(
        mut self,
        is_withheld: impl Fn(&str, &Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.settings.is_withheld = Box::new(is_withheld);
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
        let setup = Arc::new(self.into_setup()?);
        let shared = Arc::new(Shared {
            current: watch::Sender::new(setup.clone()),
            sole_host: Default::default(),
            resource_owners: Default::default(),
            metrics: Default::default(),
            in_flight: Default::default(),
            stopping: Default::default(),
        });
        Ok(Proxy { setup, shared })
    }

    pub(crate) fn into_setup(self) -> Result<Setup, Error> {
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
        let passages = settings.servers().flat_map(|it| passage_specs(it.name()));
        let passages = BTreeSet::from_iter(passages.map(|spec| spec.name().to_owned()));
        let is_own = |name: &&str| *name == STATUS_TOOL || passages.contains(*name);
        if let Some(name) = calls.gate().tools().iter().map(ToolSpec::name).find(is_own) {
            let problem = format!("`{name}` is the name of the proxy's own tool");
            return Err(InvalidInput::new(problem).into());
        }
        let by_name = |tool: McpTool| (tool.spec().name().to_owned(), tool);
        let names = calls.gate().tools().iter().map(|spec| spec.name());
        let aliases = names.filter_map(|name| Some((short_name(name)?, name.to_owned())));
        Ok(Setup {
            aliases: aliases.collect(),
            calls,
            settings,
            bridged: bridged.into_iter().map(by_name).collect(),
            passages,
            watchers,
            offers: Default::default(),
            replaced: Default::default(),
        })
    }
}
