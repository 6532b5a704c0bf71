//! `[server]`: the console, the API and webhooks.

use std::collections::{BTreeMap, HashMap};
use std::num::{NonZeroU32, NonZeroUsize};

use serde::Deserialize;
use stepgate_calls::{CallerId, News};
use stepgate_core::{Approvers, Digest, Gate, NewRun};
use stepgate_server::webhook::{Endpoint, Secret, Topic};
use stepgate_server::{Identity, OpenId, Role, Server, ServerBuilder};
use toml::Spanned;

use crate::database::AnyStore;
use crate::openid::OpenIdTable;
use crate::values::{SpanOrZero, Variable};
use crate::{Config, ConfigError, GatePlan};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(crate) struct ConsoleTable {
    url: Option<Spanned<String>>,
    requests_per_minute: Option<NonZeroU32>,
    max_body_bytes: Option<NonZeroUsize>,
    operators: BTreeMap<Spanned<String>, OperatorTable>,
    oidc: Option<OpenIdTable>,
    webhooks: BTreeMap<Spanned<String>, WebhookTable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct OperatorTable {
    role: Role,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    token_sha256: Option<Spanned<TokenHash>>,
    webhook_secret_env: Option<Spanned<Variable>>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct TokenHash(Digest);

impl TryFrom<String> for TokenHash {
    type Error = &'static str;

    /// The error leaves the text out, since the usual mistake is to write the token itself.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let hash = text.trim().to_ascii_lowercase().parse().map(Self);
        hash.or(Err(
            "expected the token's SHA-256 in 64 hex digits, as `stepgate token` prints it",
        ))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct WebhookTable {
    url: Option<Spanned<String>>,
    url_env: Option<Spanned<Variable>>,
    #[serde(default)]
    format: Format,
    secret_env: Option<Spanned<Variable>>,
    remind_after: Option<SpanOrZero>,
    events: Option<Vec<Topic>>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Standard,
    Slack,
}

impl ConsoleTable {
    /// The groups of approvers whose members an identity provider names.
    pub(crate) fn open_groups(&self) -> Vec<String> {
        self.oidc
            .iter()
            .flat_map(|it| it.groups.keys().cloned())
            .collect()
    }

    pub(crate) fn has_operators(&self) -> bool {
        !self.operators.is_empty()
    }
}

impl OperatorTable {
    fn identity(&self, name: &str) -> Identity {
        let labels = self.labels.iter();
        labels.fold(Identity::new(name, self.role), |identity, (key, value)| {
            identity.confined_to(key, value)
        })
    }
}

/// The parts of a server, built before its store is opened. A bad config then never creates a database.
#[derive(Debug)]
pub struct ConsolePlan<'a> {
    config: &'a Config,
    audit_key: Option<stepgate_core::AuditKey>,
    signers: Vec<(Identity, Secret)>,
    endpoints: Vec<Endpoint>,
    openid: Option<OpenId>,
    /// The gate that answers callers, if the config has any.
    calls: Option<GatePlan<'a>>,
}

impl Config {
    /// Runs the checks of `[server]` that need no environment variable.
    pub(crate) fn check_console(&self) -> Result<(), ConfigError> {
        let (table, source) = (&self.file.server, &self.source);
        if let Some(url) = &table.url {
            Server::check_url(url.get_ref()).map_err(|error| source.error_at(url, error))?;
        }
        table.oidc.iter().try_for_each(|it| it.check(source))?;
        let check_labels = |labels: &BTreeMap<String, String>| {
            labels
                .iter()
                .fold(NewRun::new(""), |run, (key, value)| run.label(key, value))
                .check()
        };
        let mut owners = HashMap::new();
        for (name, operator) in &table.operators {
            let checked = Approvers::check_name(name.get_ref()).and(check_labels(&operator.labels));
            checked.map_err(|error| source.error_at(name, error))?;
            if let Some(hash) = &operator.token_sha256 {
                if let Some(other) = owners.insert(hash.get_ref().0, name.get_ref()) {
                    let cause = format!("{other} has this token too: give each their own");
                    return Err(source.error_at(hash, cause));
                }
            } else if operator.webhook_secret_env.is_none() {
                let cause = "an operator needs `token_sha256` or `webhook_secret_env`";
                return Err(source.error_at(name, cause));
            }
        }
        for (name, webhook) in &table.webhooks {
            check_labels(&webhook.labels).map_err(|error| source.error_at(name, error))?;
            match (webhook.format, &webhook.secret_env) {
                (Format::Standard, None) => {
                    return Err(source.error_at(
                        name,
                        "a webhook needs `secret_env`, unless its `format` is \"slack\"",
                    ));
                }
                (Format::Slack, Some(secret)) => {
                    return Err(source.error_at(
                        secret,
                        "Slack checks no signature, so leave `secret_env` out",
                    ));
                }
                _ => {}
            }
            if webhook.url.is_some() == webhook.url_env.is_some() {
                return Err(
                    source.error_at(name, "a webhook needs `url` or `url_env`, and not both")
                );
            }
        }
        Ok(())
    }

    pub(crate) fn console_needs(&self) -> impl Iterator<Item = ConfigError> {
        let signers = self.signers().filter_map(Result::err);
        signers
            .chain(self.endpoints().filter_map(Result::err))
            .chain(self.openid().err())
    }

    fn openid(&self) -> Result<Option<OpenId>, ConfigError> {
        let table = self.file.server.oidc.as_ref();
        table.map(|it| it.provider(&self.source)).transpose()
    }

    /// Its `[server]`, with every secret that it names read from the environment.
    pub fn console(&self) -> Result<ConsolePlan<'_>, ConfigError> {
        Ok(ConsolePlan {
            config: self,
            audit_key: self.audit_key()?,
            signers: self.signers().collect::<Result<_, _>>()?,
            endpoints: self.endpoints().collect::<Result<_, _>>()?,
            openid: self.openid()?,
            calls: (self.callers().next().map(|_| self.gate_for_callers())).transpose()?,
        })
    }

    /// Whether `[server.operators]` has this name.
    pub fn has_operator(&self, name: &str) -> bool {
        self.file
            .server
            .operators
            .keys()
            .any(|known| known.get_ref() == name)
    }

    /// Each operator whose role is `caller`, with the SHA-256 of its token.
    pub fn callers(&self) -> impl Iterator<Item = (CallerId, Digest)> {
        let operators = self.file.server.operators.iter();
        operators.filter_map(|(name, operator)| {
            let token = operator.token_sha256.as_ref()?.get_ref().0;
            Some((operator.identity(name.get_ref()).as_caller()?, token))
        })
    }

    fn signers(&self) -> impl Iterator<Item = Result<(Identity, Secret), ConfigError>> {
        let operators = self.file.server.operators.iter();
        operators.filter_map(|(name, operator)| {
            let secret = self.webhook_secret(operator.webhook_secret_env.as_ref()?);
            Some(secret.map(|secret| (operator.identity(name.get_ref()), secret)))
        })
    }

    fn endpoints(&self) -> impl Iterator<Item = Result<Endpoint, ConfigError>> {
        self.file.server.webhooks.iter().map(|(name, table)| {
            let url = match (&table.url, &table.url_env) {
                (_, Some(variable)) => self.source.variable(variable)?,
                (Some(url), None) => url.get_ref().clone(),
                (None, None) => String::new(),
            };
            let endpoint = match &table.secret_env {
                Some(variable) => {
                    Endpoint::new(name.get_ref(), &url, self.webhook_secret(variable)?)
                }
                None => Endpoint::slack(name.get_ref(), &url),
            };
            let mut endpoint = endpoint.map_err(|error| self.source.error_at(name, error))?;
            if let Some(SpanOrZero(wait)) = table.remind_after {
                endpoint = endpoint.reminding_after(Some(wait).filter(|wait| !wait.is_zero()));
            }
            if let Some(topics) = &table.events {
                endpoint = endpoint.only(topics.clone());
            }
            for (key, value) in &table.labels {
                endpoint = endpoint.confined_to(key, value);
            }
            Ok(endpoint)
        })
    }

    fn webhook_secret(&self, variable: &Spanned<Variable>) -> Result<Secret, ConfigError> {
        let secret = self.source.variable(variable)?.parse();
        secret.map_err(|error| self.source.error_at(variable, error))
    }
}

impl ConsolePlan<'_> {
    /// Whether the config gives any person a way to log in.
    pub fn has_logins(&self) -> bool {
        let mut operators = self.config.file.server.operators.values();
        operators.any(|operator| operator.token_sha256.is_some() && operator.role != Role::Caller)
            || self.openid.is_some()
    }

    /// A server on `store`. Its gate has no tools, so it needs none of their programs or credentials.
    /// `own_url` is used if the config has no `url`. `listener` hears of callers' calls that begin to wait.
    pub fn over(
        self,
        store: AnyStore,
        own_url: String,
        listener: impl Fn(News<'_>) + Send + Sync + 'static,
    ) -> Result<ServerBuilder, stepgate_core::Error> {
        let (config, table) = (self.config, &self.config.file.server);
        let mut gate = Gate::builder(store.clone()).scope_each_run(config.scopes_each_run());
        if let Some(key) = self.audit_key {
            gate = gate.audit_key(key);
        }
        let url = table.url.clone().map_or(own_url, Spanned::into_inner);
        let mut server = Server::builder(gate.build()?)
            .masking(config.secrets())
            .groups(config.groups())
            .url(url);
        if let Some(provider) = self.openid {
            server = server.openid(provider);
        }
        if let Some(plan) = self.calls {
            server = server.takes_calls(plan.calls_over(store).on_news(listener).build()?);
        }
        if let Some(requests) = table.requests_per_minute {
            server = server.requests_per_minute(requests);
        }
        if let Some(bytes) = table.max_body_bytes {
            server = server.max_body_bytes(bytes.get());
        }
        for endpoint in self.endpoints {
            server = server.webhook(endpoint);
        }
        for (identity, secret) in self.signers {
            server = server.signer(identity, secret);
        }
        for (name, operator) in &table.operators {
            if let Some(hash) = &operator.token_sha256 {
                server = server.operator(operator.identity(name.get_ref()), hash.get_ref().0);
            }
        }
        // A config with no model has no agent that a worker could drive.
        if config.model().is_some() {
            let config = config.clone();
            server = server.starts_runs(move |run, _| Ok(config.new_run(run)));
        }
        Ok(server)
    }
}
