//! `[mcp.NAME]`: servers, and which of their tools are offered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stepgate_core::{Destinations, Digest, Effect, ToolSpec};
use stepgate_mcp::{Endpoint, Entry, Lock, Server};
use toml::Spanned;

use crate::command::CommandLine;
use crate::custody;
use crate::launch::{Launch, Variables};
use crate::oauth::OAuthTable;
use crate::proxy::OnRepeat;
use crate::source::{ConfigError, Source};
use crate::values::{FieldName, JsonValue, Span, SpanOrZero, Variable, flow_labels};

/// At the start of a server's `cwd`, this stands for the folder that Stepgate was started in.
pub const STARTING_FOLDER: &str = "${PWD}";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct ServerTable {
    pub(crate) from: Option<Spanned<PathBuf>>,
    command: Option<Spanned<CommandLine>>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<Variable, String>,
    #[serde(default)]
    inherit_env: Vec<Variable>,
    #[serde(default)]
    pub(crate) may_reach_config: bool,
    url: Option<Spanned<String>>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    bearer_token_env: Option<Spanned<Variable>>,
    pub(crate) oauth: Option<OAuthTable>,
    timeout: Option<Span>,
    #[serde(default)]
    pub(crate) resources: bool,
    #[serde(default)]
    pub(crate) prompts: bool,
    /// Tools that are not offered, even if they have entries, and that get no suggestion.
    #[serde(default)]
    pub(crate) skip: Vec<String>,
    #[serde(default)]
    pub(crate) tools: BTreeMap<Spanned<String>, EntryTable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct EntryTable {
    pub(crate) effect: Effect,
    name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    deny: Vec<String>,
    #[serde(default)]
    fixed: BTreeMap<String, JsonValue>,
    timeout: Option<Span>,
    #[serde(default)]
    accept_mismatch: bool,
    on_error: Option<OnError>,
    #[serde(default)]
    unknown_if: Vec<String>,
    untrusted: Option<bool>,
    #[serde(default)]
    destinations: Destinations,
    #[serde(default)]
    trusted_fields: Vec<FieldName>,
    #[serde(default)]
    private_fields: Vec<FieldName>,
    #[serde(default)]
    secret: Vec<FieldName>,
    pub(crate) repeat_window: Option<SpanOrZero>,
    #[serde(default)]
    pub(crate) overwrites: bool,
    #[serde(default)]
    pub(crate) on_repeat: OnRepeat,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnError {
    Failed,
    Unknown,
}

impl ServerTable {
    /// The checks that need no variable or file.
    pub(crate) fn check(&self, name: &Spanned<String>, source: &Source) -> Result<(), ConfigError> {
        let is_for_command =
            self.cwd.is_some() || !self.env.is_empty() || !self.inherit_env.is_empty();
        let is_for_url = self.bearer_token_env.is_some() || !self.headers.is_empty();
        let problem = match (&self.command, &self.url) {
            (Some(_), _) | (_, Some(_)) if self.from.is_some() => {
                "a server with `from` cannot also have a `command` or a `url`"
            }
            (Some(_), Some(_)) | (None, None) if self.from.is_none() => {
                "a server has either a `command` or a `url`"
            }
            (Some(_), None) if is_for_url => {
                "`headers` and `bearer_token_env` apply only to a `url`"
            }
            (Some(_), None) if self.oauth.is_some() => "`oauth` applies only to a `url`",
            _ if self.oauth.is_some() && self.bearer_token_env.is_some() => {
                "a server has either `oauth` or a `bearer_token_env`"
            }
            (None, Some(_)) if is_for_command => {
                "`cwd`, `env` and `inherit_env` apply only to a `command`"
            }
            _ => {
                return Server::check_name(name.get_ref())
                    .map_err(|error| source.error_at(name, error));
            }
        };
        Err(source.error_at(name, problem))
    }

    /// `guarded` are the files that its arguments may not reach.
    pub(crate) fn build(
        &self,
        name: &Spanned<String>,
        source: &Source,
        guarded: &[PathBuf],
    ) -> Result<Server, ConfigError> {
        let folder = self.folder(source)?;
        let launch = self.launch(name, source, Variables::FilledIn)?;
        let endpoint =
            if let Some(command) = &launch.command {
                let reach = (command.args.iter())
                    .find_map(|arg| custody::reached_by(arg, &folder, guarded));
                let endpoint =
                    Endpoint::command(command.to_program(&folder, &launch.env, &self.inherit_env));
                match reach
                    .filter(|_| !self.may_reach_config)
                    .map(|file| reach_of(name, file))
                {
                    None => endpoint,
                    // The config is sound, and only the folder that the host has open is at fault.
                    Some(cause) if self.follows_the_host() => endpoint.barred(cause),
                    Some(cause) => {
                        let place = self.command.as_ref().map_or(name.span(), Spanned::span);
                        return Err(source.error_in(Some(place), cause));
                    }
                }
            } else {
                let headers = (launch.headers.iter()).map(|(header, value)| (&**header, &**value));
                let endpoint = Endpoint::url(&launch.url, headers);
                let oauth = self.oauth.clone().unwrap_or_default();
                (endpoint.map_err(|error| source.error_at(name, error))?)
                    .with_oauth(oauth.settings(name, launch.client_secret, source)?)
            };
        let endpoint = (launch.credentials.iter()).fold(endpoint, |to, it| to.with_credential(it));
        let endpoint = (launch.filled_in.iter()).fold(endpoint, |to, (name, value)| {
            to.with_variable(&name.0, value)
        });
        let endpoint = endpoint.known_as(self.identity(name, source)?);
        Server::new(name.get_ref(), endpoint).map_err(|error| source.error_at(name, error))
    }

    /// Whether its program runs in the folder that Stepgate was started in.
    pub(crate) fn follows_the_host(&self) -> bool {
        (self.cwd.as_ref()).is_some_and(|cwd| cwd.starts_with(STARTING_FOLDER))
    }

    /// Where its program runs.
    pub(crate) fn folder(&self, source: &Source) -> Result<PathBuf, ConfigError> {
        let cwd = self.cwd.as_deref().unwrap_or(Path::new(""));
        let Ok(rest) = cwd.strip_prefix(STARTING_FOLDER) else {
            return Ok(source.folder()?.join(cwd));
        };
        let here = std::env::current_dir();
        let here =
            here.map_err(|error| source.error(format!("cannot find this folder: {error}")))?;
        Ok(here.join(rest))
    }

    /// Where the server may start a relative path: in the folder that it runs in, in one that it is given,
    /// or in the one that the host has open.
    pub(crate) fn starts_of_paths(
        &self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Result<Vec<PathBuf>, ConfigError> {
        let folder = self.folder(source)?;
        let launch = self.launch(name, source, Variables::FilledIn).ok();
        let args = launch.and_then(|it| it.command).map(|it| it.args);
        let given = (args.iter().flatten()).map(|arg| custody::place(arg, &folder));
        let others = given.filter(|it| it.is_dir()).chain([".".into()]);
        Ok([folder.clone()].into_iter().chain(others).collect())
    }

    /// The server's identity, which approvals of its calls are bound to. Any variable may hold a secret,
    /// so only its name is hashed. The exception is the host of a URL, which is hashed after expansion.
    fn identity(&self, name: &Spanned<String>, source: &Source) -> Result<Digest, ConfigError> {
        let written = self.launch(name, source, Variables::AsWritten)?;
        let (identity, place) = if let Some(command) = &written.command {
            let program = command.to_program(Path::new(""), &written.env, &self.inherit_env);
            let mut cwd = self.cwd.clone().unwrap_or_default();
            if self.follows_the_host() {
                // An approval in one project must not run the call in another.
                cwd = self.folder(source)?;
            }
            (program.identity(), cwd.display().to_string())
        } else {
            let headers = (written.headers.iter()).map(|(name, value)| (&**name, &**value));
            let url = self.launch(name, source, Variables::FilledIn)?.url;
            let host = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
            let identity = Endpoint::identity_of_url(&written.url, headers);
            (identity, host.to_owned())
        };
        Ok(Digest::of(format!("{identity} {place}").as_bytes()))
    }

    /// How the server is reached. The table's `env` and `headers` override those of a host's entry.
    fn launch(
        &self,
        name: &Spanned<String>,
        source: &Source,
        variables: Variables,
    ) -> Result<Launch, ConfigError> {
        let mut launch = Launch::new(variables);
        if let Some(file) = &self.from {
            launch = launch.with_host_entry(name.get_ref(), file, &self.folder(source)?, source)?;
        }
        if let Some(CommandLine { program, args }) = self.command.as_ref().map(Spanned::get_ref) {
            let mut expand = |text: &String| launch.expand(text, name, source);
            let program = expand(program)?;
            let args = args.iter().map(expand).collect::<Result<_, _>>()?;
            launch.command = Some(CommandLine { program, args });
        }
        if let Some(url) = &self.url {
            launch.url = launch.expand(url.get_ref(), name, source)?;
        }
        for (variable, value) in &self.env {
            let value = launch.expand(value, name, source)?;
            launch.env.insert(variable.clone(), value);
        }
        let mut headers = Vec::new();
        for (header, value) in &self.headers {
            headers.push((header.as_str(), launch.expand(value, name, source)?));
        }
        if let Some(variable) = &self.bearer_token_env {
            let token = source.variable(variable)?;
            headers.push(("authorization", format!("Bearer {}", token.trim())));
        }
        for (header, value) in headers {
            (launch.headers).retain(|known, _| !known.eq_ignore_ascii_case(header));
            launch.headers.insert(header.to_owned(), value);
        }
        Ok(launch)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, Entry)> {
        let tools = self.tools.iter();
        let offered = tools.filter(|(name, _)| !self.skip.contains(name.get_ref()));
        offered.map(|(name, table)| {
            let entry = match self.timeout.filter(|_| table.timeout.is_none()) {
                Some(Span(timeout)) => table.entry().timeout(timeout),
                None => table.entry(),
            };
            (name.get_ref().as_str(), entry)
        })
    }

    /// The specs of its tools that have a usable pin.
    pub(crate) fn specs(
        &self,
        name: &Spanned<String>,
        lock: &Lock,
        source: &Source,
    ) -> Vec<ToolSpec> {
        // If a variable is missing there is no identity. The specs still serve for everything but
        // running.
        let (identity, name) = (self.identity(name, source).ok(), name.get_ref());
        (self.entries())
            .filter_map(|(tool, entry)| entry.spec(name, lock.get(name, tool)?).ok())
            .map(|spec| match identity {
                Some(identity) => spec.run_by(identity),
                None => spec,
            })
            .collect()
    }
}

fn reach_of(server: &Spanned<String>, file: &Path) -> String {
    format!(
        "an argument of `{server}` leads to {}, so an agent could change its own rules. Move that file, or give \
         the server another folder; if it cannot write there, set `may_reach_config = true`",
        file.display()
    )
}

impl EntryTable {
    pub(crate) fn entry(&self) -> Entry {
        let mut entry = self.deny.iter().fold(Entry::new(self.effect), Entry::deny);
        entry = self.secrets().fold(entry, Entry::secret);
        if let Some(name) = &self.name {
            entry = entry.named(name);
        }
        if let Some(description) = &self.description {
            entry = entry.described(description);
        }
        for (parameter, JsonValue(value)) in &self.fixed {
            entry = entry.fix(parameter, value);
        }
        if let Some(Span(timeout)) = self.timeout {
            entry = entry.timeout(timeout);
        }
        if self.accept_mismatch {
            entry = entry.accept_mismatch();
        }
        entry = match self.on_error {
            Some(OnError::Unknown) => entry.errors_are_unknown(),
            Some(OnError::Failed) => entry.errors_are_failures(),
            None => entry,
        };
        entry = self.unknown_if.iter().fold(entry, Entry::unknown_if);
        entry = entry.with_flow(flow_labels(
            &self.destinations,
            &self.trusted_fields,
            &self.private_fields,
        ));
        match self.untrusted {
            Some(true) => entry.untrusted(),
            Some(false) => entry.trusted(),
            None => entry,
        }
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secret.iter().map(|FieldName(name)| name.as_str())
    }
}
