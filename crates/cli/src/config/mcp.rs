//! `[mcp.NAME]`: servers, and which of their tools are offered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stepgate_core::{Effect, ToolSpec};
use stepgate_mcp::{Endpoint, Entry, Lock, Server};
use toml::Spanned;

use super::command::CommandLine;
use super::custody;
use super::source::{ConfigError, Source};
use super::values::{FieldName, JsonValue, Span, SpanOrZero, Variable};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct ServerTable {
    command: Option<Spanned<CommandLine>>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<Variable, String>,
    #[serde(default)]
    inherit_env: Vec<Variable>,
    #[serde(default)]
    may_reach_config: bool,
    url: Option<Spanned<String>>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    bearer_token_env: Option<Spanned<Variable>>,
    #[serde(default)]
    pub(super) resources: bool,
    #[serde(default)]
    pub(super) prompts: bool,
    #[serde(default)]
    pub(super) tools: BTreeMap<Spanned<String>, EntryTable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct EntryTable {
    pub(super) effect: Effect,
    name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    deny: Vec<String>,
    #[serde(default)]
    fixed: BTreeMap<String, JsonValue>,
    timeout: Option<Span>,
    #[serde(default)]
    accept_mismatch: bool,
    #[serde(default)]
    on_error: OnError,
    #[serde(default)]
    untrusted: bool,
    #[serde(default)]
    secret: Vec<FieldName>,
    pub(super) repeat_window: Option<SpanOrZero>,
    #[serde(default)]
    pub(super) overwrites: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnError {
    #[default]
    Failed,
    Unknown,
}

impl ServerTable {
    /// What can be said of it without any variable or file.
    pub(super) fn check(&self, name: &Spanned<String>, source: &Source) -> Result<(), ConfigError> {
        let is_for_command =
            self.cwd.is_some() || !self.env.is_empty() || !self.inherit_env.is_empty();
        let is_for_url = self.bearer_token_env.is_some() || !self.headers.is_empty();
        let problem = match (&self.command, &self.url) {
            (Some(_), Some(_)) | (None, None) => "a server has either a `command` or a `url`",
            (Some(_), None) if is_for_url => {
                "`headers` and `bearer_token_env` apply only to a `url`"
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
    pub(super) fn build(
        &self,
        name: &Spanned<String>,
        source: &Source,
        guarded: &[PathBuf],
    ) -> Result<Server, ConfigError> {
        let values = RefCell::new(Vec::new());
        let expand = |text: &String| expand(text, name, source, &mut values.borrow_mut());
        let endpoint = match (&self.command, &self.url) {
            (Some(written), _) => {
                let folder = source
                    .folder()?
                    .join(self.cwd.as_deref().unwrap_or(Path::new("")));
                let args = written
                    .get_ref()
                    .args
                    .iter()
                    .map(expand)
                    .collect::<Result<Vec<_>, _>>()?;
                let reach = args
                    .iter()
                    .find_map(|arg| custody::reached_by(arg, &folder, guarded));
                if let Some(file) = reach.filter(|_| !self.may_reach_config) {
                    let cause = format!(
                        "an argument of `{name}` leads to {}, so an agent could change its own rules. Move that file, or give \
                         the server another folder; if it cannot write there, set `may_reach_config = true`",
                        file.display()
                    );
                    return Err(source.error_at(written, cause));
                }
                let env = self
                    .env
                    .iter()
                    .map(|(variable, value)| Ok((variable.clone(), expand(value)?)));
                let command = CommandLine {
                    program: expand(&written.get_ref().program)?,
                    args,
                };
                Endpoint::command(command.to_program(
                    &folder,
                    &env.collect::<Result<_, ConfigError>>()?,
                    &self.inherit_env,
                ))
            }
            (None, url) => {
                let stated = self
                    .headers
                    .iter()
                    .map(|(header, value)| Ok((header.as_str(), expand(value)?)));
                let bearer = self.bearer_token_env.iter().map(|variable| {
                    Ok((
                        "authorization",
                        format!("Bearer {}", source.variable(variable)?.trim()),
                    ))
                });
                let headers: Vec<_> = stated.chain(bearer).collect::<Result<_, ConfigError>>()?;
                let url = url
                    .as_ref()
                    .map(|url| expand(url.get_ref()))
                    .transpose()?
                    .unwrap_or_default();
                let headers = headers
                    .iter()
                    .map(|(header, value)| (*header, value.as_str()));
                Endpoint::url(&url, headers).map_err(|error| source.error_at(name, error))?
            }
        };
        let endpoint = (values.take().iter()).fold(endpoint, |to, value| to.with_credential(value));
        Server::new(name.get_ref(), endpoint).map_err(|error| source.error_at(name, error))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, Entry)> {
        self.tools
            .iter()
            .map(|(name, table)| (name.get_ref().as_str(), table.entry()))
    }

    /// The specs of its tools that have a usable pin.
    pub(super) fn specs(&self, name: &str, lock: &Lock) -> impl Iterator<Item = ToolSpec> {
        self.entries()
            .filter_map(move |(tool, entry)| entry.spec(name, lock.get(name, tool)?).ok())
    }
}

type Switch = fn(Entry) -> Entry;

impl EntryTable {
    pub(super) fn entry(&self) -> Entry {
        let mut entry = self.name.iter().fold(Entry::new(self.effect), Entry::named);
        entry = self.description.iter().fold(entry, Entry::described);
        entry = self.deny.iter().fold(entry, Entry::deny);
        entry = self
            .fixed
            .iter()
            .fold(entry, |entry, (parameter, JsonValue(value))| {
                entry.fix(parameter, value)
            });
        entry = self
            .timeout
            .iter()
            .fold(entry, |entry, span| entry.timeout(span.0));
        entry = self.secrets().fold(entry, Entry::secret);
        let switches: [(bool, Switch); 3] = [
            (self.accept_mismatch, Entry::accept_mismatch),
            (self.on_error == OnError::Unknown, Entry::errors_are_unknown),
            (self.untrusted, Entry::untrusted),
        ];
        switches.into_iter().fold(
            entry,
            |entry, (is_on, switch)| if is_on { switch(entry) } else { entry },
        )
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secret.iter().map(|FieldName(name)| name.as_str())
    }
}

/// Puts each variable's value in place of its `${NAME}`, and adds it to `values`. `$${` is `${`.
fn expand(
    mut text: &str,
    at: &Spanned<String>,
    source: &Source,
    values: &mut Vec<String>,
) -> Result<String, ConfigError> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = rest;
            continue;
        }
        expanded.push_str(before);
        let named = rest
            .split_once('}')
            .and_then(|(name, after)| Some((Variable::try_from(name.to_owned()).ok()?, after)));
        let (value, after) = match named {
            Some((variable, after)) => {
                (source.variable(&Spanned::new(at.span(), variable))?, after)
            }
            None => ("${".to_owned(), rest),
        };
        expanded.push_str(&value);
        values.push(value);
        text = after;
    }
    Ok(expanded + text)
}
