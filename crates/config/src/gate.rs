//! The parts of a gate, built before its store is opened. A bad config then never creates a database.

use std::sync::Arc;

use stepgate_calls::CallsBuilder;
use stepgate_core::model::RetryPolicy;
use stepgate_core::{AuditKey, Driver, Error, Gate, GateBuilder, Policy, ToolSpec};
use stepgate_mcp::{Bridge, McpTool};
use stepgate_process::CommandTool;
use stepgate_proxy::ProxyBuilder;

use crate::database::{AnyStore, Database};
use crate::own_files::RootGuard;
use crate::{Agents, Config, ConfigError, Purpose};

/// Everything that a gate needs except its store.
#[derive(derive_more::Debug)]
pub struct GatePlan<'a> {
    config: &'a Config,
    tools: Vec<CommandTool>,
    callers_tools: Vec<ToolSpec>,
    /// Its MCP servers, which are not connected yet.
    pub bridges: Vec<Bridge>,
    roots: RootGuard,
    #[debug(skip)]
    policy: Arc<dyn Policy>,
    audit_key: Option<AuditKey>,
}

/// Why a config did not become a gate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The file is at fault, or something that it names is missing.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The database could not be opened, or the gate could not be built.
    #[error(transparent)]
    Gate(#[from] Error),
}

impl Config {
    /// Opens its database, creating that if need be, and gives a gate with its tools, policy and limits.
    /// A program can add tools of its own before it builds the gate. For single calls, use
    /// [`open_calls`](Self::open_calls).
    ///
    /// It refuses a config, a lock file or a database that another user could change.
    pub async fn open(&self) -> Result<GateBuilder, OpenError> {
        let (mut plan, store) = self.plan_and_store().await?;
        let bridges = std::mem::take(&mut plan.bridges);
        let gate = plan.builder(Gate::builder(store));
        Ok(gate.tools(bridges.iter().flat_map(Bridge::tools)))
    }

    /// As [`open`](Self::open), for single calls. They get the scope, the repeat windows and `max_pending`
    /// that the file gives a proxy, so the two share their history and their duplicates.
    pub async fn open_calls(&self) -> Result<CallsBuilder, OpenError> {
        Ok(self.calls(self.open().await?))
    }

    /// As [`open`](Self::open), with the file's agent, sub-agents and checks. Start its runs from
    /// [`new_run`](Self::new_run).
    pub async fn open_driver(&self) -> Result<Driver, OpenError> {
        let agents = self.agents(Purpose::Drive, &self.database()?)?;
        let (plan, store) = self.plan_and_store().await?;
        Ok(Driver::new(plan.over(store, &agents).build()?, agents.team))
    }

    async fn plan_and_store(&self) -> Result<(GatePlan<'_>, AnyStore), OpenError> {
        let database = self.database()?;
        self.check_custody(&database)?;
        let plan = self.gate(&database)?;
        Ok((plan, database.open().await.map_err(Error::from)?))
    }

    /// The settings of a gate that need no file or variable.
    pub(crate) fn configure(&self, gate: GateBuilder) -> GateBuilder {
        let mut gate = gate.limits(self.with_plan_mode(self.limits().without_scope_budget()));
        if let Some(ttl) = &self.file.lease_ttl {
            gate = gate.lease_ttl(ttl.get_ref().0);
        }
        if let Some(budget) = self.run_limits().scope_budget() {
            gate = gate.stored_runs_budget(budget);
        }
        if let Some(calls) = self.scope_window() {
            gate = gate.scope_window(calls);
        }
        if let Some(retries) = self.model().and_then(|model| model.max_retries) {
            gate = gate.retry(RetryPolicy::default().with_max_retries(retries));
        }
        if let Some(action) = self.model().and_then(|model| model.on_unavailable) {
            gate = gate.on_unavailable(action);
        }
        gate
    }

    /// The parts of a gate that only answers callers. It runs no tool, and so needs no program or
    /// credential. If a caller names any tool of the file, the file's entry wins.
    pub fn gate_for_callers(&self) -> Result<GatePlan<'_>, ConfigError> {
        let mut callers_tools = self.own_specs()?;
        callers_tools.extend(self.placeholder_specs(&callers_tools));
        let policy = self.hook_rules()?.around(self.policy_for_callers()?);
        Ok(self.plan_for_callers(callers_tools, Arc::new(policy), self.audit_key()?))
    }

    pub(crate) fn plan_for_callers(
        &self,
        callers_tools: Vec<ToolSpec>,
        policy: Arc<dyn Policy>,
        audit_key: Option<AuditKey>,
    ) -> GatePlan<'_> {
        GatePlan {
            config: self,
            tools: Vec::new(),
            callers_tools,
            bridges: Vec::new(),
            roots: RootGuard::default(),
            policy,
            audit_key,
        }
    }

    /// Builds its tools and its policy, and opens nothing. No server may be able to reach `database`.
    pub fn gate(&self, database: &Database) -> Result<GatePlan<'_>, ConfigError> {
        Ok(GatePlan {
            config: self,
            tools: self.tools()?,
            callers_tools: self.callers_tools()?,
            bridges: self.bridges(database)?,
            roots: self.root_guard(database),
            policy: Arc::new(self.policy()?),
            audit_key: self.audit_key()?,
        })
    }
}

impl GatePlan<'_> {
    /// The gate on `store`, with the tools and checks of `agents`.
    pub fn over(self, store: AnyStore, agents: &Agents) -> GateBuilder {
        self.onto(Gate::builder(store), agents)
    }

    /// Adds the plan to `gate`, with the tools and checks of `agents`. MCP tools that are already known
    /// to be refused are left out.
    pub fn onto(mut self, gate: GateBuilder, agents: &Agents) -> GateBuilder {
        let bridges = std::mem::take(&mut self.bridges);
        let offered = bridges
            .iter()
            .flat_map(Bridge::tools)
            .filter(|tool| McpTool::refusal(tool).is_none());
        let scopes_each_run = self.config.scopes_each_run();
        agents
            .install(self.builder(gate).tools(offered))
            .scope_each_run(scopes_each_run)
    }

    /// Single calls on `store`, with the file's repeat windows and `max_pending`.
    pub fn calls_over(self, store: AnyStore) -> CallsBuilder {
        self.config.calls(self.builder(Gate::builder(store)))
    }

    /// A proxy on `store`, with the settings of `[proxy]`.
    pub fn proxy_over(mut self, store: AnyStore) -> ProxyBuilder {
        let (config, bridges) = (self.config, std::mem::take(&mut self.bridges));
        let roots = std::mem::take(&mut self.roots);
        let mut proxy = (config.proxy(self.builder(Gate::builder(store))))
            .withhold_roots(move |server, root| roots.withholds(server, root));
        for (bridge, table) in bridges.into_iter().zip(config.file.mcp.values()) {
            if table.resources {
                proxy = proxy.resources_of(bridge.server().clone());
            }
            if table.prompts {
                proxy = proxy.prompts_of(bridge.server().clone());
            }
            proxy = proxy.bridge(bridge);
        }
        proxy
    }

    fn builder(self, gate: GateBuilder) -> GateBuilder {
        let mut gate = self.config.configure(gate).policy(self.policy);
        if let Some(key) = self.audit_key {
            gate = gate.audit_key(key);
        }
        let gate = (self.callers_tools.into_iter()).fold(gate, GateBuilder::callers_tool);
        gate.tools(self.tools)
    }
}
