//! `[hook]`: the settings and rules for coding agents.

mod setup;
mod trust;

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use stepgate_core::ToolSpec;
use stepgate_hook::{Gateway, Rule, Rules, Settings, vocabulary};
use toml::Spanned;

use crate::values::{SpanOrZero, Variable};
use crate::{Config, ConfigError, custody};
pub use setup::HookSetup;
pub use trust::{ProjectConfigs, TrustedConfigs};

/// An installed hook may run for a day, which leaves room for this.
const LONGEST_HOLD: Duration = Duration::from_secs(12 * 3600);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct HookTable {
    hold: Option<Spanned<SpanOrZero>>,
    off: Vec<Spanned<String>>,
    rule: Vec<Spanned<Rule>>,
    folders: Vec<Spanned<String>>,
    disposable: Vec<Spanned<String>>,
    url: Option<Spanned<String>>,
    token_env: Option<Spanned<Variable>>,
    token_file: Option<Spanned<String>>,
}

impl Config {
    pub(crate) fn check_hook(&self) -> Result<(), ConfigError> {
        let (Some(table), source) = (&self.file.hook, &self.source) else {
            return Ok(());
        };
        if let Some(hold) = table
            .hold
            .as_ref()
            .filter(|it| it.get_ref().0 > LONGEST_HOLD)
        {
            return Err(source.error_at(hold, "`hold` may be 12h at most"));
        }
        if let Some(empty) = table
            .folders
            .iter()
            .find(|it| it.get_ref().trim().is_empty())
        {
            return Err(source.error_at(empty, "this names no folder"));
        }
        let is_a_name = |name: &str| !name.contains('/') && globset::Glob::new(name).is_ok();
        if let Some(bad) = table.disposable.iter().find(|it| !is_a_name(it.get_ref())) {
            return Err(source.error_at(
                bad,
                "expected a name such as `artifacts` or `*.snap`, with no `/`",
            ));
        }
        match (&table.url, &table.token_env, &table.token_file) {
            (Some(_), Some(_), None) | (Some(_), None, Some(_)) | (None, None, None) => {}
            (Some(url), ..) => {
                return Err(source.error_at(
                    url,
                    "a `url` needs `token_env` or `token_file`, and not both",
                ));
            }
            (None, ..) => {
                return Err(source.error("[hook] has a token, and no `url` to send it to"));
            }
        }
        if !(table.off.is_empty() && table.rule.is_empty()) {
            self.hook_rules()?;
        }
        Ok(())
    }

    /// The built-in coding rules that it leaves on, and its own.
    pub fn hook_rules(&self) -> Result<Rules, ConfigError> {
        let mut rules = Rules::built_in().map_err(|error| self.source.error(error))?;
        for name in self.file.hook.iter().flat_map(|table| &table.off) {
            rules = (rules.without(name.get_ref()))
                .map_err(|error| self.source.error_at(name, error))?;
        }
        self.with_own_hook_rules(rules)
    }

    fn with_own_hook_rules(&self, mut rules: Rules) -> Result<Rules, ConfigError> {
        for rule in self.file.hook.iter().flat_map(|table| &table.rule) {
            let with_it = rules.with(rule.get_ref().clone());
            rules = with_it.map_err(|error| self.source.error_at(rule, error))?;
        }
        Ok(rules)
    }

    /// The coding agents' tools, if it has a `[hook]` table and no `known` tool has the name.
    pub(crate) fn hook_specs(&self, known: &[ToolSpec]) -> Vec<ToolSpec> {
        let mut specs = self
            .file
            .hook
            .as_ref()
            .map(|_| vocabulary::specs())
            .unwrap_or_default();
        specs.retain(|spec| known.iter().all(|other| other.name() != spec.name()));
        specs
    }

    fn hold(&self) -> Option<Duration> {
        Some(self.file.hook.as_ref()?.hold.as_ref()?.get_ref().0)
    }

    /// The settings that it gives a hook, if no other config applies.
    pub fn hook_settings(&self) -> Result<Settings, ConfigError> {
        let mut settings = Settings::new(self.hook_rules()?);
        settings.hold = self.hold().unwrap_or(settings.hold);
        settings.max_returns = self.limits().max_replans.unwrap_or(settings.max_returns);
        if let Some(table) = &self.file.hook {
            let here = self.source.folder()?;
            settings.folders = table
                .folders
                .iter()
                .map(|it| custody::place(it.get_ref(), &here))
                .collect();
            settings.disposable = table
                .disposable
                .iter()
                .map(|it| it.get_ref().clone())
                .collect();
            settings.guarded.extend(self.token_file()?);
        }
        Ok(settings)
    }

    /// The server that its hooks ask, if they do not use a database of their own.
    pub fn hook_url(&self) -> Option<&str> {
        Some(self.file.hook.as_ref()?.url.as_ref()?.get_ref())
    }

    fn token_file(&self) -> Result<Option<PathBuf>, ConfigError> {
        let Some(name) = self
            .file
            .hook
            .as_ref()
            .and_then(|it| it.token_file.as_ref())
        else {
            return Ok(None);
        };
        Ok(Some(custody::place(name.get_ref(), &self.source.folder()?)))
    }

    fn remote_gateway(&self) -> Result<Option<Gateway>, ConfigError> {
        let Some((table, url)) = self
            .file
            .hook
            .as_ref()
            .and_then(|it| Some((it, it.url.as_ref()?)))
        else {
            return Ok(None);
        };
        let token = match (&table.token_env, self.token_file()?) {
            (Some(variable), _) => self.source.variable(variable)?,
            (None, file) => {
                let file = file.unwrap_or_default();
                let unread = |error| {
                    self.source
                        .error_at(url, format!("cannot read {}: {error}", file.display()))
                };
                stepgate_text::file::read(&file, 1).map_err(unread)?
            }
        };
        let gateway = Gateway::remote(url.get_ref(), &token);
        gateway
            .map(Some)
            .map_err(|error| self.source.error_at(url, error))
    }

    /// What it lets a hook do beyond the defaults, in words, other than its checks and the rules that are off.
    pub fn hook_allowances(&self) -> Result<Vec<(&'static str, String)>, ConfigError> {
        let settings = self.hook_settings()?;
        let folders = settings
            .folders
            .iter()
            .map(|it| ("allows folder", it.display().to_string()));
        let names = settings
            .disposable
            .iter()
            .map(|it| ("lets go of", it.clone()));
        let notifier = self
            .notify_command()?
            .map(|it| ("notifies by", it.path().display().to_string()));
        let server = self.hook_url().map(|it| ("sends calls to", it.to_owned()));
        let token = self
            .token_file()?
            .map(|it| ("with the token", it.display().to_string()));
        let database = self
            .file
            .db
            .is_some()
            .then(|| self.database())
            .transpose()?;
        let database = database.map(|it| ("records in", it.to_string()));
        Ok(folders
            .chain(names)
            .chain(notifier)
            .chain(server)
            .chain(token)
            .chain(database)
            .collect())
    }

    /// Whether all that it does is to govern hooks, whose calls are recorded in the user's database.
    pub fn is_only_for_hooks(&self) -> bool {
        let has_own_gate =
            self.file.db.is_some() || self.has_own_agent() || self.file.server.has_operators();
        !has_own_gate && self.is_about_coding_agents()
    }

    fn has_own_agent(&self) -> bool {
        self.file.model.is_some() || !self.file.mcp.is_empty() || !self.file.tools.is_empty()
    }

    /// Whether it says anything about coding agents. A project's config may be for an agent of its own.
    fn is_about_coding_agents(&self) -> bool {
        let file = &self.file;
        file.hook.is_some()
            || file.policy.names_a_tool(vocabulary::has_tool)
            || (!self.has_own_agent() && !file.check.is_empty())
    }
}
