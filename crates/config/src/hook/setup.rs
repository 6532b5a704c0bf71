//! Putting a hook together from the configs that apply to its session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepgate_calls::News;
use stepgate_core::{BoxError, Gate, GateBuilder, Policy, SqliteStore, async_trait};
use stepgate_hook::{Gateway, Rules, Settings, Setup, stricter};
use stepgate_plan::Verifier;
use stepgate_policy::{PolicyTable, RulePolicy};

use super::ProjectConfig;
use crate::agents::ModelSource;
use crate::{Config, ConfigError, Database, Purpose, governing_files};

/// The configs of one session, and the gate and checks that follow from them.
#[derive(derive_more::Debug)]
pub struct HookSetup {
    /// The one that governs: the project's if that is trusted, and else the user's.
    config: Config,
    users: Config,
    of_project: Option<ProjectConfig>,
    project: PathBuf,
    database: Option<Database>,
    #[debug(skip)]
    listener: Arc<dyn Fn(News<'_>) + Send + Sync>,
}

impl HookSetup {
    /// For a session in `project`, under the user's own config and the project's.
    pub fn new(users: Config, of_project: Option<ProjectConfig>, project: &Path) -> Self {
        let trusted = of_project.as_ref().and_then(|it| it.trusted.clone());
        Self {
            config: trusted.unwrap_or_else(|| users.clone()),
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

    /// The hook's settings.
    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let mut settings = self.config.hook_settings()?;
        let shorter = self.untrusted().and_then(Config::hold);
        settings.hold = settings.hold.min(shorter.unwrap_or(settings.hold));
        settings.notice = self.of_project.as_ref().and_then(ProjectConfig::notice);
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
            .map_or_else(|| self.config.database(), Ok)
    }

    fn untrusted(&self) -> Option<&Config> {
        let config = self.of_project.as_ref()?.untrusted.as_ref();
        config.filter(|config| config.is_about_coding_agents())
    }

    fn policy(&self, rules: Rules) -> Result<Arc<dyn Policy>, ConfigError> {
        let own = rules.around(
            self.config
                .policy_for_hooks(self.config.file.policy.clone())?,
        );
        let Some(other) = self.untrusted() else {
            return Ok(Arc::new(own));
        };
        let policy = other.policy_for_hooks(other.file.policy.clone().without_caps())?;
        let rules = other.with_own_hook_rules(Rules::default())?;
        Ok(Arc::new(stricter(own, rules.around(policy))))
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
        if let Some(gateway) = self
            .remote()
            .map(Config::remote_gateway)
            .transpose()?
            .flatten()
        {
            return Ok(gateway);
        }
        let (config, database) = (&self.config, self.database()?);
        // A trusted config is read from its copy, so who can write the original does not matter.
        if config.path() == self.users.path() {
            config.check_custody(&database)?;
        }
        let plan = config.plan_for_callers(config.callers_tools()?, self.policy(rules.clone())?)?;
        let listener = self.listener.clone();
        let calls = plan
            .calls_over(database.open().await?)
            .on_news(move |news| listener(news));
        Ok(Gateway::local(calls.build()?))
    }

    fn verifier(&self, to_run: bool) -> Result<Option<Verifier>, BoxError> {
        let config = &self.config;
        if !config.has_checks() {
            return Ok(None);
        }
        // The checks of a config that is in no project are for whichever project the agent is in.
        let own = config.source.folder()?;
        let is_placed = config.states_its_workspace() || own.starts_with(&self.project);
        let folder = if is_placed { &own } else { &self.project };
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
