//! Putting a hook together from the configs that apply to its session.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use stepgate_calls::News;
use stepgate_core::{BoxError, Gate, GateBuilder, Policy, SqliteStore, async_trait};
use stepgate_hook::{Gateway, Rules, Settings, Setup, stricter, vocabulary};
use stepgate_plan::Verifier;
use stepgate_policy::{PolicyTable, RulePolicy};

use super::ProjectConfigs;
use crate::agents::ModelSource;
use crate::{Config, ConfigError, Database, Purpose, custody, governing_files};

/// The configs of one session, and the gate and checks that follow from them.
#[derive(derive_more::Debug)]
pub struct HookSetup {
    /// The one that governs: the project's if that is trusted, and else the user's.
    config: Config,
    users: Config,
    of_project: ProjectConfigs,
    project: PathBuf,
    database: Option<Database>,
    #[debug(skip)]
    listener: Arc<dyn Fn(News<'_>) + Send + Sync>,
}

impl HookSetup {
    /// For a session in `project`, under the user's own config and the project's.
    pub fn new(users: Config, of_project: ProjectConfigs, project: &Path) -> Self {
        Self {
            config: of_project.trusted.clone().unwrap_or_else(|| users.clone()),
            users,
            of_project,
            project: project.to_owned(),
            database: None,
            listener: Arc::new(|_| {}),
        }
    }

    /// Uses `database`, and not that of the config.
    #[must_use]
    pub fn on(self, database: Database) -> Self {
        let database = Some(database);
        Self { database, ..self }
    }

    /// See [`CallsBuilder::on_news`](stepgate_calls::CallsBuilder::on_news).
    #[must_use]
    pub fn on_news(self, listener: impl Fn(News<'_>) + Send + Sync + 'static) -> Self {
        let listener = Arc::new(listener);
        Self { listener, ..self }
    }

    /// The config that governs.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The config that names a server to ask. Trusting a project does not take its calls from the user's.
    pub fn remote(&self) -> Option<&Config> {
        [&self.config, &self.users]
            .into_iter()
            .find(|it| it.hook_url().is_some())
    }

    /// The config that says where the calls are recorded. That is the user's for every project, so that one
    /// watcher sees them all and no record lies in a repository, unless a trusted config names a `db`.
    pub fn recorder(&self) -> &Config {
        if self.config.file.db.is_some() {
            &self.config
        } else {
            &self.users
        }
    }

    /// The hook's settings.
    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let mut settings = self.config.hook_settings()?;
        let hold = self
            .config
            .hold()
            .or(self.users.hold())
            .unwrap_or(settings.hold);
        settings.hold = self
            .of_project
            .untrusted
            .iter()
            .filter_map(Config::hold)
            .fold(hold, Duration::min);
        settings.notice = self.of_project.notice();
        let own_rules = |config: &Config| config.with_own_hook_rules(Rules::default());
        for other in self.tightening() {
            settings.rules = settings
                .rules
                .and(&own_rules(other)?, &other.path().to_string_lossy());
        }
        if self.remote().is_some() {
            for config in self.tightening().chain([&self.config]) {
                settings.local_rules = settings
                    .local_rules
                    .and(&own_rules(config)?, &config.path().to_string_lossy());
                if config.file.policy.names_a_tool(vocabulary::has_tool) {
                    let path = config.path().display();
                    let notice = format!(
                        "Stepgate: the [policy] of {path} does not apply, since a server judges the calls. Put it in the server's config."
                    );
                    settings.notice.get_or_insert(notice);
                }
            }
        }
        settings.guarded.extend(self.users.token_file()?);
        for (config, database) in [
            (&self.config, self.database()?),
            (&self.users, self.users.database()?),
        ] {
            settings
                .guarded
                .extend(governing_files(config.path(), database.file()));
            settings.guarded.extend(database.side_files());
        }
        Ok(settings)
    }

    fn database(&self) -> Result<Database, ConfigError> {
        self.database
            .clone()
            .map_or_else(|| self.recorder().database(), Ok)
    }

    /// The user's config, if a project's governs in its place. Its own rules still hold.
    fn set_aside(&self) -> Option<&Config> {
        Some(&self.users)
            .filter(|it| self.of_project.trusted.is_some() && it.is_about_coding_agents())
    }

    /// The configs that can only make a verdict stricter.
    fn tightening(&self) -> impl Iterator<Item = &Config> {
        self.of_project.untrusted.iter().chain(self.set_aside())
    }

    fn policy(&self, rules: &Rules) -> Result<Arc<dyn Policy>, ConfigError> {
        let own = self
            .config
            .policy_for_hooks(self.config.file.policy.clone())?;
        let mut policy: Arc<dyn Policy> = Arc::new(rules.around(own));
        // The user's totals are not for a stranger's config to count.
        let untrusted = self
            .of_project
            .untrusted
            .iter()
            .map(|it| (it, it.file.policy.clone().without_caps()));
        let users = self.set_aside().map(|it| (it, it.file.policy.clone()));
        for (config, table) in untrusted.chain(users) {
            let source = Some(config.path().display().to_string());
            policy = Arc::new(stricter(policy, config.policy_for_hooks(table)?, source));
        }
        Ok(policy)
    }
}

impl Config {
    /// A hook starts for each call, so this reads no lock file and builds no agent.
    fn policy_for_hooks(&self, table: PolicyTable) -> Result<RulePolicy, ConfigError> {
        let policy = table
            .taking_callers()
            .compile(self.source.text(), &self.hook_specs(&[]));
        policy.map_err(|error| self.source.policy_error(&error))
    }
}

#[async_trait]
impl Setup for HookSetup {
    async fn gateway(&self, rules: &Rules) -> Result<Gateway, BoxError> {
        if let Some(fault) = &self.of_project.fault {
            return Err(fault.as_str().into());
        }
        if let Some(gateway) = self
            .remote()
            .map(Config::remote_gateway)
            .transpose()?
            .flatten()
        {
            return Ok(gateway);
        }
        // A trusted config is read from its copy, and the store checks its own files.
        if let Some(exposure) = custody::exposure_beyond_own_group(self.users.path()) {
            return Err(self.users.source.error(exposure).into());
        }
        let (config, database) = (&self.config, self.database()?);
        let plan = config.plan_for_callers(
            config.callers_tools()?,
            self.policy(rules)?,
            self.recorder().audit_key()?,
        );
        let listener = self.listener.clone();
        let calls = plan
            .calls_over(database.open().await?)
            .on_news(move |news| listener(news));
        Ok(Gateway::local(calls.build()?))
    }

    fn verifier(&self, top: &Path, to_run: bool) -> Result<Option<Verifier>, BoxError> {
        let config = &self.config;
        if !config.has_checks() {
            return Ok(None);
        }
        // The checks of a config that is in no project are for whichever project the agent is in.
        let own = config.source.folder()?;
        let is_at_home = std::env::home_dir()
            .and_then(|it| it.canonicalize().ok())
            .is_some_and(|it| it.starts_with(&self.project));
        let folder = &match own.strip_prefix(&self.project) {
            Ok(inside) if !is_at_home || self.of_project.trusted.is_some() => top.join(inside),
            _ if config.states_its_workspace() => own,
            _ => top.to_owned(),
        };
        let models = ModelSource::Real(if to_run {
            Purpose::Drive
        } else {
            Purpose::Inspect
        });
        let own_files = Vec::from_iter(self.database()?.file().map(Path::to_owned));
        Ok(Some(config.verifier(models, folder, &own_files)?))
    }

    async fn gate_for_checks(&self) -> Result<GateBuilder, BoxError> {
        Ok(self
            .config
            .configure(Gate::builder(SqliteStore::in_memory().await?)))
    }
}
