//! From `stepgate.toml` to a ready gate.
//!
//! ```
//! use stepgate_calls::CallOutcome;
//! use stepgate_config::Config;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("stepgate.toml");
//! let text = r#"
//!     [tools.wipe]
//!     description = "Wipe the disk"
//!     effect = "destructive"
//!     command = ["./wipe.sh"]
//! "#;
//! # stepgate_text::file::replace(&path, 0o600, |file| file.write_all(text.as_bytes()))?;
//! // The file at `path` holds that text.
//! let config = Config::load(&path)?;
//! let calls = config.open_calls().await?.build()?;
//!
//! // The default policy denies what is destructive.
//! let outcome = calls.call("wipe", serde_json::json!({})).await?;
//! assert!(matches!(outcome, CallOutcome::Denied(_)));
//! # Ok(())
//! # }
//! ```
//!
//! [`Config::open_calls`] is for single calls, [`Config::open_driver`] runs the file's own agent, and
//! [`Config::open`] gives only the gate's builder. The rest of this crate gives their parts one by one, as the
//! `stepgate` command needs them.
//!
//! Loading checks the file's shape. Each part is checked in full when it is built, so a program pays only
//! for the files and variables that it needs.

mod agents;
mod checks;
mod command;
mod custody;
mod database;
mod delegate;
mod env_file;
mod gate;
mod group;
mod hook;
mod host_entry;
mod launch;
mod limits;
mod listing;
mod mcp;
mod members;
mod model;
mod oauth;
mod open_runs;
mod openid;
mod own_files;
mod profiles;
mod proxy;
mod review;
mod scenario;
mod script;
mod server;
mod servers;
mod source;
mod stamps;
mod suggesting;
mod team;
mod tools;
mod values;
mod variation;
mod wording;
mod worker;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use stepgate_core::{AgentId, AuditKey, Groups, Limits, NewRun};
use stepgate_policy::{PolicyTable, RulePolicy};

use toml::Spanned;

pub use agents::Agents;
use checks::{CheckTable, PlanTable, WorkspaceTable};
pub use custody::reached_by;
pub use database::{AnyStore, Database, may_hold_a_password};
use delegate::DelegateTable;
pub use gate::{GatePlan, OpenError};
use hook::HookTable;
pub use hook::{HookSetup, ProjectConfigs, TrustedConfigs};
pub use host_entry::{HostEntry, filled_in_here};
pub use limits::LimitsTable;
pub use listing::files_at;
pub use mcp::STARTING_FOLDER;
use mcp::ServerTable;
pub use model::{ModelTable, Purpose, staged_settings};
pub use open_runs::{Harm, OpenRuns};
use proxy::{NotifyTable, ProxyTable};
use review::ReviewTable;
pub use scenario::Scenario;
pub use server::ConsolePlan;
use server::ConsoleTable;
pub use servers::{governing_files, is_variable_name, lock_path};
pub use source::ConfigError;
use source::Source;
pub use stamps::Stamps;
use team::ContextTable;
pub use team::Profiles;
use tools::ToolTable;
use values::Variable;
pub use values::{Dollars, Span, SpanOrZero};
pub use worker::WorkerTable;

/// The database of a config that names none, beside that config.
pub const DEFAULT_DATABASE: &str = "stepgate.db";
/// What `conformance` calls the model that needs no provider.
pub const MOCK_PROFILE: &str = "mock";
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    db: Option<PathBuf>,
    lease_ttl: Option<Spanned<Span>>,
    audit_key_env: Option<Spanned<Variable>>,
    scope_window: Option<NonZeroUsize>,
    agent: AgentTable,
    model: Option<ModelTable>,
    models: BTreeMap<Spanned<String>, ModelTable>,
    limits: LimitsTable,
    policy: PolicyTable,
    tools: BTreeMap<Spanned<String>, ToolTable>,
    mcp: BTreeMap<Spanned<String>, ServerTable>,
    proxy: ProxyTable,
    hook: Option<HookTable>,
    notify: NotifyTable,
    worker: WorkerTable,
    server: ConsoleTable,
    check: Vec<CheckTable>,
    workspace: WorkspaceTable,
    delegate: BTreeMap<Spanned<String>, DelegateTable>,
    plan: Option<PlanTable>,
    context: Option<ContextTable>,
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

/// A `stepgate.toml` that has been read. Cloning is cheap.
#[derive(Clone, derive_more::Debug)]
pub struct Config {
    source: Arc<Source>,
    #[debug(skip)]
    file: Arc<File>,
}

impl Config {
    /// Reads the file at `path`, and checks its shape. Relative paths in it start at its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::parse(Source::open(path.as_ref())?)
    }

    /// A config that behaves like an empty file at `path`.
    pub fn empty(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(Source::empty(path))
    }

    /// The file that it was read from.
    pub fn path(&self) -> &Path {
        self.source.path()
    }

    fn parse(source: Source) -> Result<Self, ConfigError> {
        let mut file: File = source.parse_toml()?;
        file.policy = file.policy.with_open_groups(file.server.open_groups());
        if let Some(ttl) = &file.lease_ttl
            && ttl.get_ref().0 < SHORTEST_LEASE
        {
            return Err(source.error_at(ttl, "`lease_ttl` must be at least 1s"));
        }
        if let Some(model) = &file.model {
            file.limits
                .check_price(model.price(&source)?.is_some(), "[model]", &source)?;
            // With this name, a proxy and a worker would take each other's runs.
            if file.agent.name.as_deref() == Some(stepgate_calls::AGENT) {
                return Err(source
                    .error("this agent name is reserved for the proxy's runs: choose another"));
            }
        }
        if let Some((name, _)) = file.models.get_key_value(MOCK_PROFILE) {
            let cause = format!("the name `{MOCK_PROFILE}` is taken: give this profile another");
            return Err(source.error_at(name, cause));
        }
        for (name, profile) in &file.models {
            if let Some(key) = profile.gate_only_key() {
                let cause = format!("`{key}` applies only to [model], and holds for every profile");
                return Err(source.error_at(name, cause));
            }
        }
        let config = Self {
            source: source.into(),
            file: file.into(),
        };
        config.check_servers()?;
        config.check_delegates()?;
        config.check_scopes()?;
        config.check_console()?;
        config.check_hook()?;
        Ok(config)
    }

    /// The database that it names.
    pub fn database(&self) -> Result<Database, ConfigError> {
        let name = self.file.db.as_deref();
        let name = name.unwrap_or(Path::new(DEFAULT_DATABASE));
        Database::named(name, &self.source.folder()?).map_err(|error| self.source.error(error))
    }

    /// The key in the variable that `audit_key_env` names.
    pub fn audit_key(&self) -> Result<Option<AuditKey>, ConfigError> {
        let key = |name| {
            let secret = self.source.variable(name)?;
            AuditKey::new(secret.as_bytes()).map_err(|error| self.source.error_at(name, error))
        };
        self.file.audit_key_env.as_ref().map(key).transpose()
    }

    /// Whether it names the same variable for its audit key as `other`.
    pub fn has_audit_key_of(&self, other: &Self) -> bool {
        let name = |config: &Self| config.file.audit_key_env.clone().map(Spanned::into_inner);
        name(self) == name(other)
    }

    /// Its `[limits]`.
    pub fn limits(&self) -> &LimitsTable {
        &self.file.limits
    }

    /// The scope of the agent's runs, unless one is given its own.
    pub fn scope(&self) -> Option<&str> {
        Some(self.file.agent.scope.as_ref()?.get_ref())
    }

    fn check_scopes(&self) -> Result<(), ConfigError> {
        for scope in self.file.agent.scope.iter().chain(&self.file.proxy.scope) {
            let checked = NewRun::new("").scope(scope.get_ref()).check();
            checked.map_err(|error| self.source.error_at(scope, error))?;
        }
        Ok(())
    }

    /// Its policy, checked against its tools. If the file is plainly meant for callers, this is
    /// [`policy_for_callers`](Self::policy_for_callers).
    pub fn policy(&self) -> Result<RulePolicy, ConfigError> {
        let file = &self.file;
        let runs_nothing = file.model.is_none()
            && file.mcp.is_empty()
            && file.delegate.is_empty()
            && file.tools.values().all(ToolTable::is_open_to_callers);
        if runs_nothing || file.hook.is_some() || self.callers().next().is_some() {
            self.policy_for_callers()
        } else {
            self.compile(&file.policy)
        }
    }

    /// Its policy, which may also name tools that only a caller declares.
    pub fn policy_for_callers(&self) -> Result<RulePolicy, ConfigError> {
        self.compile(&self.file.policy.clone().taking_callers())
    }

    fn compile(&self, table: &PolicyTable) -> Result<RulePolicy, ConfigError> {
        let known = self.specs()?;
        let mut tools = [known.specs(), &self.placeholder_specs(known.specs())].concat();
        tools.extend(self.passage_specs());
        tools.extend(self.hook_specs(&tools));
        let folder = self.source.folder()?;
        let folders = (tools.iter()).map(|tool| (tool.name().to_owned(), vec![folder.clone()]));
        let folders = folders.chain(self.server_folders()?);
        let policy = table.compile_in(self.source.text(), &tools, folders.collect());
        let members = members::Members::of(self);
        Ok((policy.map_err(|error| self.source.policy_error(&error))?)
            .with_members(move || members.now()))
    }

    /// Its `[policy.groups]`.
    pub fn groups(&self) -> Groups {
        self.file.policy.groups()
    }

    /// Likely mistakes in a valid `policy`, each with its place in the file.
    pub fn warnings_of(&self, policy: &RulePolicy) -> Vec<ConfigError> {
        let locate = |warning| self.source.policy_error(warning);
        policy.warnings().iter().map(locate).collect()
    }

    /// Its agent's name and version.
    pub fn agent_id(&self) -> AgentId {
        let (table, usual) = (&self.file.agent, AgentId::default());
        AgentId::new(
            table.name.clone().unwrap_or(usual.name),
            table.version.clone().unwrap_or(usual.version),
        )
    }

    /// The limits of a new run of the agent's.
    pub fn run_limits(&self) -> Limits {
        self.with_plan_mode(self.limits().for_new_run())
    }

    fn with_plan_mode(&self, limits: Limits) -> Limits {
        match &self.file.plan {
            Some(plan) => plan.mode().limits(limits),
            None => limits,
        }
    }

    /// A new run of its agent, with its limits and its scope.
    pub fn new_run(&self, run: NewRun) -> NewRun {
        let run = run.agent(self.agent_id()).limits(self.run_limits());
        match self.scope() {
            Some(scope) => run.scope(scope),
            None => run,
        }
    }

    /// Whether a run that names no scope [gets one of its own](stepgate_core::GateBuilder::scope_each_run).
    pub fn scopes_each_run(&self) -> bool {
        let has_rules = || self.policy().is_ok_and(|policy| !policy.rules().is_empty());
        self.file.agent.subagents.is_some() && has_rules()
    }

    pub(crate) fn scope_window(&self) -> Option<usize> {
        self.file.scope_window.map(NonZeroUsize::get)
    }

    /// What this machine lacks for the config to work, though the file itself is right.
    pub fn unmet_needs(&self) -> Vec<ConfigError> {
        let mut needs = Vec::from_iter(self.audit_key().err());
        for model in self.model().into_iter().chain(self.file.models.values()) {
            needs.extend(model.missing_variables(&self.source));
        }
        for (name, tool) in &self.file.tools {
            needs.extend(tool.missing_program(name, &self.source));
        }
        needs.extend(self.console_needs());
        needs
    }
}
