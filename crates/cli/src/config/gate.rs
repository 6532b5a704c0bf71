//! A gate but for its store, so that a fault in the config is found before a database is made.

use std::sync::Arc;

use stepgate_core::{AuditKey, Gate, GateBuilder};
use stepgate_mcp::{Bridge, McpTool};
use stepgate_policy::RulePolicy;
use stepgate_process::CommandTool;
use stepgate_proxy::ProxyBuilder;

use super::{Config, ConfigError, Crew};
use crate::database::{AnyStore, Database};

#[derive(Debug)]
pub(crate) struct GatePlan<'a> {
    config: &'a Config,
    tools: Vec<CommandTool>,
    pub(crate) bridges: Vec<Bridge>,
    policy: Arc<RulePolicy>,
    audit_key: Option<AuditKey>,
}

impl Config {
    pub(crate) fn gate(&self, database: &Database) -> Result<GatePlan<'_>, ConfigError> {
        Ok(GatePlan {
            config: self,
            tools: self.tools()?,
            bridges: self.bridges(database)?,
            policy: Arc::new(self.policy()?),
            audit_key: self.audit_key()?,
        })
    }
}

impl GatePlan<'_> {
    pub(crate) fn over(self, store: AnyStore, crew: &Crew) -> GateBuilder {
        self.onto(Gate::builder(store), crew)
    }

    /// A server's tool that is known by now to be refused is left out.
    pub(crate) fn onto(mut self, gate: GateBuilder, crew: &Crew) -> GateBuilder {
        let bridges = std::mem::take(&mut self.bridges);
        let offered = bridges
            .iter()
            .flat_map(Bridge::tools)
            .filter(|tool| McpTool::refusal(tool).is_none());
        crew.install(self.builder(gate).tools(offered))
    }

    pub(crate) fn proxy_over(mut self, store: AnyStore) -> ProxyBuilder {
        let (config, bridges) = (self.config, std::mem::take(&mut self.bridges));
        let mut proxy = config.proxy(self.builder(Gate::builder(store)));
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
        let gate = self
            .config
            .configure(gate)
            .policy(self.policy)
            .tools(self.tools);
        self.audit_key
            .into_iter()
            .fold(gate, GateBuilder::audit_key)
    }
}
