//! `stepgate.toml`. Loading checks its shape; each part is checked in full when it is built, so a
//! command pays only for the files and variables that it needs.

mod checks;
mod command;
mod crew;
mod custody;
mod delegate;
mod gate;
mod group;
mod host_entry;
mod launch;
mod limits;
mod mcp;
mod model;
mod profiles;
mod proxy;
mod review;
mod scenario;
mod script;
mod server;
mod servers;
mod source;
mod team;
mod tools;
mod values;
mod variation;
mod wording;
mod worker;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use stepgate_core::model::RetryPolicy;
use stepgate_core::{
    AgentId, AuditKey, GateBuilder, Limits, NewRun, RunId, Secrets, ToolSet, ToolSpec,
};
use stepgate_policy::{PolicyTable, RulePolicy};
use stepgate_process::CommandTool;

use toml::Spanned;

use crate::database::Database;

use checks::{CheckTable, PlanTable, WorkspaceTable};
pub(crate) use crew::Crew;
pub(crate) use custody::reached_by;
use delegate::DelegateTable;
pub(crate) use host_entry::HostEntry;
use limits::LimitsTable;
use mcp::ServerTable;
pub(crate) use model::{ModelTable, Purpose, staged_settings};
use proxy::{NotifyTable, ProxyTable};
use review::ReviewTable;
pub(crate) use scenario::Scenario;
pub(crate) use server::ConsolePlan;
use server::ConsoleTable;
pub(crate) use servers::{governing_files, is_variable_name};
pub(crate) use source::ConfigError;
use source::Source;
use team::ContextTable;
use tools::ToolTable;
use values::Variable;
pub(crate) use values::{Dollars, Span, SpanOrZero};
use worker::WorkerTable;

pub(crate) const DEFAULT_DATABASE: &str = "stepgate.db";
/// What `conformance` calls the model that needs no provider.
pub(crate) const MOCK_PROFILE: &str = "mock";
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    db: Option<PathBuf>,
    lease_ttl: Option<Spanned<Span>>,
    audit_key_env: Option<Spanned<Variable>>,
    scope_window: Option<NonZeroUsize>,
    #[serde(default)]
    agent: AgentTable,
    model: Option<ModelTable>,
    #[serde(default)]
    models: BTreeMap<Spanned<String>, ModelTable>,
    #[serde(default)]
    limits: LimitsTable,
    #[serde(default)]
    policy: PolicyTable,
    #[serde(default)]
    tools: BTreeMap<Spanned<String>, ToolTable>,
    #[serde(default)]
    mcp: BTreeMap<Spanned<String>, ServerTable>,
    #[serde(default)]
    proxy: ProxyTable,
    #[serde(default)]
    notify: NotifyTable,
    #[serde(default)]
    worker: WorkerTable,
    #[serde(default)]
    server: ConsoleTable,
    #[serde(default)]
    check: Vec<CheckTable>,
    #[serde(default)]
    workspace: WorkspaceTable,
    #[serde(default)]
    delegate: BTreeMap<Spanned<String>, DelegateTable>,
    plan: Option<PlanTable>,
    context: Option<ContextTable>,
    #[serde(default)]
    review: ReviewTable,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct AgentTable {
    name: Option<String>,
    version: Option<String>,
    scope: Option<Spanned<String>>,
    #[serde(default)]
    instructions: String,
    #[serde(default)]
    on_text: TextAction,
    subagents: Option<Spanned<PathBuf>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TextAction {
    #[default]
    Complete,
    Ask,
}

#[derive(Debug)]
pub(crate) struct Config {
    source: Source,
    file: File,
}

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(Source::open(path)?)
    }

    /// As if there were a file at `path` with nothing in it.
    pub(crate) fn empty(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(Source::empty(path))
    }

    fn parse(source: Source) -> Result<Self, ConfigError> {
        let file: File = source.parse_toml()?;
        if let Some(ttl) = file
            .lease_ttl
            .as_ref()
            .filter(|ttl| ttl.get_ref().0 < SHORTEST_LEASE)
        {
            return Err(source.error_at(ttl, "`lease_ttl` must be at least 1s"));
        }
        if let Some(model) = &file.model {
            file.limits
                .check_price(model.price(&source)?.is_some(), "[model]", &source)?;
            // A proxy and a worker would each take the other's runs.
            if file.agent.name.as_deref() == Some(stepgate_proxy::AGENT) {
                return Err(
                    source.error("the agent's name is that of a proxy's runs: give it another")
                );
            }
        }
        if let Some((name, _)) = file.models.get_key_value(MOCK_PROFILE) {
            let cause = format!("the name `{MOCK_PROFILE}` is taken: give this profile another");
            return Err(source.error_at(name, cause));
        }
        let mut profiles = file.models.iter();
        if let Some((name, key)) =
            profiles.find_map(|(name, it)| Some((name, it.key_of_the_gate()?)))
        {
            let cause = format!("`{key}` applies only to [model], and holds for every profile");
            return Err(source.error_at(name, cause));
        }
        let config = Self { source, file };
        config
            .check_servers()
            .and_then(|()| config.check_delegates())
            .and_then(|()| config.check_scopes())
            .and_then(|()| config.check_console())?;
        Ok(config)
    }

    pub(crate) fn database(&self) -> Result<Database, ConfigError> {
        let name = self
            .file
            .db
            .as_deref()
            .unwrap_or(Path::new(DEFAULT_DATABASE));
        Database::named(name, &self.source.folder()?).map_err(|error| self.source.error(error))
    }

    pub(crate) fn audit_key(&self) -> Result<Option<AuditKey>, ConfigError> {
        let key = |name| {
            let secret = self.source.variable(name)?;
            AuditKey::new(secret.as_bytes()).map_err(|error| self.source.error_at(name, error))
        };
        self.file.audit_key_env.as_ref().map(key).transpose()
    }

    pub(crate) fn limits(&self) -> &LimitsTable {
        &self.file.limits
    }

    /// The scope of the agent's runs, unless one is given its own.
    pub(crate) fn scope(&self) -> Option<&str> {
        self.file
            .agent
            .scope
            .as_ref()
            .map(|scope| &**scope.get_ref())
    }

    fn check_scopes(&self) -> Result<(), ConfigError> {
        for scope in self.file.agent.scope.iter().chain(&self.file.proxy.scope) {
            let checked = NewRun::new("").scope(scope.get_ref()).check();
            checked.map_err(|error| self.source.error_at(scope, error))?;
        }
        Ok(())
    }

    /// Its policy, checked against its tools.
    pub(crate) fn policy(&self) -> Result<RulePolicy, ConfigError> {
        let known = self.specs()?;
        let tools = [known.specs(), &self.stand_ins(known.specs())].concat();
        let folder = self.source.folder()?;
        let folders = (tools.iter()).map(|tool| (tool.name().to_owned(), folder.clone()));
        let folders = folders.chain(self.server_folders()?);
        let policy = (self.file.policy).compile_in(self.source.text(), &tools, folders.collect());
        policy.map_err(|error| self.source.policy_error(&error))
    }

    pub(crate) fn warnings_of(&self, policy: &RulePolicy) -> Vec<ConfigError> {
        policy
            .warnings()
            .iter()
            .map(|warning| self.source.policy_error(warning))
            .collect()
    }

    /// What its agent's tools are, those that are built in too. It needs no command and no server.
    pub(crate) fn specs(&self) -> Result<ToolSet, ConfigError> {
        let (own, built_in) = (self.own_specs()?, self.idle_crew()?.specs());
        let is_built_in = |own: &&ToolSpec| built_in.iter().any(|it| it.name() == own.name());
        if let Some(name) = own.iter().find(is_built_in).map(ToolSpec::name) {
            let place = self
                .file
                .tools
                .get_key_value(name)
                .map(|(key, _)| key.span());
            let cause = format!("`{name}` is the name of a built-in tool: give this one another");
            return Err(self.source.error_in(place, cause));
        }
        Ok(own.into_iter().chain(built_in).collect())
    }

    /// The tools that the file declares.
    fn own_specs(&self) -> Result<Vec<ToolSpec>, ConfigError> {
        let commands = self
            .file
            .tools
            .iter()
            .map(|(name, tool)| tool.spec(name, &self.source));
        let delegates = self.delegates()?;
        let others =
            (self.pinned_specs()?.into_iter()).chain(delegates.iter().filter_map(|it| it.spec()));
        commands.chain(others.map(Ok)).collect()
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let bridged = self.entries().flat_map(|(.., entry)| entry.secrets());
        self.file
            .tools
            .values()
            .flat_map(ToolTable::secrets)
            .chain(bridged)
            .collect()
    }

    pub(crate) fn tools(&self) -> Result<Vec<CommandTool>, ConfigError> {
        self.tools_in(&self.source.folder()?)
    }

    /// Its tools, with `folder` to run in.
    fn tools_in(&self, folder: &Path) -> Result<Vec<CommandTool>, ConfigError> {
        let tools = self.file.tools.iter();
        tools
            .map(|(name, tool)| tool.build(name, &self.source, folder))
            .collect()
    }

    pub(crate) fn agent_id(&self) -> AgentId {
        let (table, usual) = (&self.file.agent, AgentId::default());
        AgentId::new(
            table.name.clone().unwrap_or(usual.name),
            table.version.clone().unwrap_or(usual.version),
        )
    }

    /// The limits of a new run of the agent's.
    pub(crate) fn run_limits(&self) -> Limits {
        self.under_its_mode(self.limits().for_new_run())
    }

    fn under_its_mode(&self, limits: Limits) -> Limits {
        (self.file.plan.iter()).fold(limits, |limits, plan| plan.mode().limits(limits))
    }

    /// Whether a run with no scope is to have one of its own. A rule sees a sub-agent's calls only
    /// through a scope, and without one an agent could get past a rule over `history` by spawning.
    pub(crate) fn scopes_each_run(&self) -> bool {
        self.has_rules_over_subagents() && self.run_limits().scope_budget().is_none()
    }

    fn has_rules_over_subagents(&self) -> bool {
        let has_rules = || self.policy().is_ok_and(|policy| !policy.rules().is_empty());
        self.file.agent.subagents.is_some() && has_rules()
    }

    pub(crate) fn scope_window(&self) -> Option<usize> {
        self.file.scope_window.map(NonZeroUsize::get)
    }

    /// The settings of a gate that need no file or variable.
    fn configure(&self, gate: GateBuilder) -> GateBuilder {
        let mut gate = gate.limits(self.under_its_mode(self.limits().outside_a_scope()));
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

    /// What this machine lacks for the config to work, though the file itself is right.
    pub(crate) fn unmet_needs(&self) -> Vec<ConfigError> {
        let programs = self
            .file
            .tools
            .iter()
            .filter_map(|(name, tool)| tool.missing_program(name, &self.source));
        let models = self.model().into_iter().chain(self.file.models.values());
        let keys = models.filter_map(|model| model.api_key(&self.source).err());
        self.audit_key()
            .err()
            .into_iter()
            .chain(keys)
            .chain(programs)
            .chain(self.console_needs())
            .collect()
    }
}

/// A scope that only one run and its descendants are in.
pub(crate) fn own_scope() -> Result<String, stepgate_core::Error> {
    Ok(format!("run:{}", RunId::random()?))
}
