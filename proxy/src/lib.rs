//! A gate as an MCP server, in front of any host.
//!
//! Each of a host's calls goes to [`stepgate_calls`], which makes it a run of its own, and recognises
//! a call that is sent again. This crate speaks MCP on both sides.
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Effect, Gate, SqliteStore, ToolError, tool};
//! use stepgate_proxy::Proxy;
//! use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex, split};
//!
//! async fn wipe(_: serde_json::Map<String, serde_json::Value>) -> Result<String, ToolError> {
//!     panic!("the default policy denies what is destructive")
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?)
//!     .tool(tool("wipe", "Wipe the disk", Effect::Destructive, wipe));
//! let proxy = Proxy::builder(gate).build()?; // `.bridge(…)` adds an MCP server's tools
//!
//! // A program that a host starts would call `serve_stdio`.
//! let (mut host, served) = duplex(4096);
//! let (input, output) = split(served);
//! tokio::spawn(async move { proxy.serve_streams(input, output).await });
//!
//! let own = json!({"name": "host", "version": "1"});
//! let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": own});
//! for message in [
//!     json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
//!     json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
//!     json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "wipe"}}),
//! ] {
//!     host.write_all(format!("{message}\n").as_bytes()).await?;
//! }
//! let mut answers = BufReader::new(host).lines();
//! answers.next_line().await?;
//! assert!(answers.next_line().await?.ok_or("no answer")?.contains("DENIED"));
//! # Ok(())
//! # }
//! ```
//!
//! It governs only the calls that go through it.

mod answer;
mod builder;
mod call;
mod caller;
mod changes;
mod definition;
mod listing;
mod lookups;
mod metrics;
mod record;
mod relay;
mod reload;
mod serve;
mod status;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use stepgate_calls::{CallerId, Calls};
use stepgate_core::{ApprovalView, Digest, Error, Gate};
use stepgate_mcp::{Bridge, McpTool, Offer, Refusal, Server, ServerError, Watchers};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use builder::ProxyBuilder;
pub use record::passage_specs;
pub use serve::{Access, answering_transport};
pub use stepgate_calls::{AGENT, Repeats, heeding_unknown_outcomes, permit_repeat};

/// The name of the proxy's own tool, which says what waits for a person.
pub const STATUS_TOOL: &str = "gate_status";

/// How often a held call looks for its approval.
const POLL: Duration = Duration::from_millis(50);

/// A gate that hosts reach over MCP. Cloning is cheap.
#[derive(Clone)]
pub struct Proxy {
    /// The setup that was in force when this handle was made. A request keeps to one.
    setup: Arc<Setup>,
    shared: Arc<Shared>,
}

/// What a proxy has to tell its operator, and never a model.
#[derive(Debug)]
#[non_exhaustive]
pub enum News<'a> {
    /// A call has begun to wait for a person.
    Waiting(&'a ApprovalView),
    /// The store failed, or a run in it is damaged.
    Store(&'a Error),
    /// A server did not answer.
    #[non_exhaustive]
    Server {
        /// The server.
        server: &'a Server,
        /// What went wrong.
        error: &'a ServerError,
    },
    /// When the proxy started, a tool of a server's had an entry and could not be offered.
    #[non_exhaustive]
    Refused {
        /// The server.
        server: &'a Server,
        /// The tool's name there.
        tool: &'a str,
        /// Why not.
        why: &'a Refusal,
    },
    /// A server's instructions are not as they were pinned. Hosts are given the pinned ones.
    OtherInstructions(&'a Server),
    /// One of a host's roots was [kept from a server](ProxyBuilder::withhold_roots).
    #[non_exhaustive]
    RootWithheld {
        /// The server's name.
        server: &'a str,
        /// The folder.
        root: &'a Path,
    },
    /// A server's question was not passed on.
    #[non_exhaustive]
    QuestionRefused {
        /// The server's name.
        server: &'a str,
        /// What the server was told.
        why: &'a str,
    },
}

/// All that a [reload](Proxy::reload) replaces.
struct Setup {
    calls: Calls,
    settings: Settings,
    /// The gate's tools that are a server's, by the name that they are offered under.
    bridged: BTreeMap<String, McpTool>,
    /// The tools whose names are too long for a host, by their short names.
    aliases: BTreeMap<String, String>,
    /// The names of its servers' [passages](passage_specs).
    passages: BTreeSet<String>,
    watchers: Watchers,
    /// The offers under which its servers have been started.
    offers: Mutex<BTreeSet<Offer>>,
    replaced: CancellationToken,
}

/// All that outlasts a reload.
struct Shared {
    current: watch::Sender<Arc<Setup>>,
    /// The host on stdio, once it has spoken.
    sole_host: Mutex<Option<Weak<dyn stepgate_mcp::Host>>>,
    resource_owners: Mutex<lookups::Owners>,
    metrics: metrics::Metrics,
    in_flight: TaskTracker,
    stopping: CancellationToken,
}

type Listener = Arc<dyn Fn(News<'_>) + Send + Sync>;
type RootFilter = Box<dyn Fn(&str, &Path) -> bool + Send + Sync>;

struct Settings {
    hold: Option<Duration>,
    /// By the SHA-256 of their tokens.
    callers: HashMap<Digest, CallerId>,
    stdio_token: Option<Digest>,
    bridges: Vec<Bridge>,
    with_resources: Vec<Server>,
    with_prompts: Vec<Server>,
    is_withheld: RootFilter,
    listener: Listener,
}

impl Settings {
    /// Each server, once.
    fn servers(&self) -> impl Iterator<Item = &Server> {
        let all = (self.bridges.iter().map(Bridge::server))
            .chain(&self.with_resources)
            .chain(&self.with_prompts);
        BTreeMap::from_iter(all.rev().map(|server| (server.name(), server))).into_values()
    }
}

impl Proxy {
    /// Starts building a proxy on `gate`, whose own tools it offers too.
    pub fn builder(gate: stepgate_core::GateBuilder) -> ProxyBuilder {
        stepgate_calls::Calls::builder(gate).into()
    }

    /// The gate that it was built with.
    pub fn gate(&self) -> &Gate {
        self.setup.calls.gate()
    }

    /// Makes it stop serving. Calls that have started are finished and recorded first.
    pub fn stop(&self) {
        self.shared.stopping.cancel();
    }

    /// This proxy under the setup that is in force now.
    fn current(&self) -> Self {
        Self {
            setup: self.shared.current.borrow().clone(),
            shared: self.shared.clone(),
        }
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.setup.settings.servers()
    }

    /// Runs `work` to its end, unless the proxy is stopped first.
    async fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.shared.stopping.run_until_cancelled(work).await
    }

    fn report(&self, news: News<'_>) {
        if let News::Server { server, .. } = news {
            self.shared.metrics.count_server_error(server.name());
        }
        (self.setup.settings.listener)(news);
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy")
            .field("calls", &self.setup.calls)
            .finish_non_exhaustive()
    }
}
