//! A proxy's settings.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use stepgate_core::journal::{Entry, Event};
use stepgate_core::{Error, GateBuilder, InvalidInput, NewRun, Observer, Run, RunId, Tool};
use stepgate_mcp::{Bridge, Server, Watchers};

use crate::request;
use crate::{Inner, News, Proxy, STATUS_TOOL, Settings, heeding_unknown_outcomes};

/// What becomes of a call that is identical to one that is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Repeats {
    pub(crate) window: Duration,
    pub(crate) overwrites: bool,
}

impl Repeats {
    /// For this long after a mutation ran, or a call was rejected, the same call gets that answer.
    pub fn within(window: Duration) -> Self {
        Self {
            window,
            overwrites: false,
        }
    }

    /// For a tool that sets something to a value, and so does no harm twice: the same call runs
    /// again if another mutation has run since.
    pub fn overwriting(mut self) -> Self {
        self.overwrites = true;
        self
    }

    /// How long an answer stands.
    pub fn window(self) -> Duration {
        self.window
    }
}

/// Ten minutes.
impl Default for Repeats {
    fn default() -> Self {
        Self::within(Duration::from_secs(600))
    }
}

/// Builds a [`Proxy`].
#[must_use]
pub struct ProxyBuilder {
    gate: GateBuilder,
    settings: Settings,
}

impl ProxyBuilder {
    pub(crate) fn new(gate: GateBuilder) -> Self {
        let settings = Settings {
            scope: "default".to_owned(),
            requester: None,
            hold: None,
            max_pending: 5,
            repeats: Repeats::default(),
            repeats_by_tool: BTreeMap::new(),
            bridges: Vec::new(),
            with_resources: Vec::new(),
            with_prompts: Vec::new(),
            listener: Box::new(|_| {}),
        };
        Self { gate, settings }
    }

    /// Offers a server's tools.
    pub fn bridge(mut self, bridge: Bridge) -> Self {
        self.settings.bridges.push(bridge);
        self
    }

    /// Passes a server's resources on. They meet no policy and leave no record.
    pub fn resources_of(mut self, server: Server) -> Self {
        self.settings.with_resources.push(server);
        self
    }

    /// Passes a server's prompts on, as `SERVER_NAME` if several servers have theirs passed on. They
    /// meet no policy and leave no record.
    pub fn prompts_of(mut self, server: Server) -> Self {
        self.settings.with_prompts.push(server);
        self
    }

    /// Says whose history and repeats these are. It is `default` otherwise.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.settings.scope = scope.into();
        self
    }

    /// Names the person whose agent the host is. See [`NewRun::requester`].
    pub fn requester(mut self, name: impl Into<String>) -> Self {
        self.settings.requester = Some(name.into());
        self
    }

    /// Sets how long a call waits for its approval before it is answered as pending. By default that is
    /// 15 seconds for a host that is known to wait longer, and 4 for any other.
    pub fn hold(mut self, hold: Duration) -> Self {
        self.settings.hold = Some(hold);
        self
    }

    /// Sets how many calls of the scope may wait for approval at once: 5 by default.
    pub fn max_pending(mut self, calls: usize) -> Self {
        self.settings.max_pending = calls;
        self
    }

    /// Sets what becomes of repeats.
    pub fn repeats(mut self, repeats: Repeats) -> Self {
        self.settings.repeats = repeats;
        self
    }

    /// Sets what becomes of one tool's repeats.
    pub fn repeats_of(mut self, tool: impl Into<String>, repeats: Repeats) -> Self {
        self.settings.repeats_by_tool.insert(tool.into(), repeats);
        self
    }

    /// Has `listener` told of what the operator should know. It must not block.
    pub fn on_news(mut self, listener: impl Fn(News<'_>) + Send + Sync + 'static) -> Self {
        self.settings.listener = Box::new(listener);
        self
    }

    /// Builds the gate and the proxy. This connects to no server.
    pub fn build(self) -> Result<Proxy, Error> {
        let Self { gate, settings } = self;
        let bridged: Vec<_> = settings.bridges.iter().flat_map(Bridge::tools).collect();
        let run = NewRun::new("").scope(&settings.scope);
        settings
            .requester
            .iter()
            .fold(run, NewRun::requester)
            .check()?;
        let (watchers, started) = (Watchers::default(), Arc::default());
        let gate = gate
            .tools(bridged.clone())
            .around_policy(heeding_unknown_outcomes)
            .state(watchers.clone())
            .observer(Starts(Arc::clone(&started)))
            .build()?;
        if gate.tools().iter().any(|tool| tool.name() == STATUS_TOOL) {
            return Err(InvalidInput::new(format!(
                "`{STATUS_TOOL}` is the name of the proxy's own tool"
            ))
            .into());
        }
        Ok(Proxy(Arc::new(Inner {
            reader: gate.reader(),
            driver: request::driver(gate, None),
            settings,
            bridged: bridged
                .into_iter()
                .map(|tool| (tool.spec().name().to_owned(), tool))
                .collect(),
            watchers,
            started,
            resource_owners: Mutex::default(),
            calls: Default::default(),
            stopping: Default::default(),
        })))
    }
}

impl fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyBuilder")
            .field("scope", &self.settings.scope)
            .finish_non_exhaustive()
    }
}

/// Notes each run whose intent has become durable, after which its tool starts.
struct Starts(Arc<Mutex<HashSet<RunId>>>);

impl Observer for Starts {
    fn event(&self, run: &Run, entry: &Entry) {
        if matches!(entry.event, Event::CallStarted(_)) {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(run.id().clone());
        }
    }
}
