//! `[tools.NAME]`: commands that the agent may ask for, and tools that a caller runs.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use stepgate_core::{
    ArgumentCheck, Destinations, Effect, Json, Recovery, Secrets, ToolSet, ToolSpec,
};
use stepgate_process::CommandTool;
use toml::Spanned;

use crate::Config;
use crate::command::CommandLine;
use crate::proxy::OnRepeat;
use crate::source::{ConfigError, Source};
use crate::values::{FieldName, SchemaTable, Span, SpanOrZero, TextOr, Variable, flow_labels};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct ToolTable {
    command: Option<Spanned<CommandLine>>,
    #[serde(default)]
    description: String,
    pub(crate) effect: Effect,
    schema: Option<Spanned<TextOr<SchemaTable>>>,
    timeout: Option<Span>,
    #[serde(default)]
    failure_codes: Vec<NonZeroU8>,
    #[serde(default)]
    env: BTreeMap<Variable, String>,
    #[serde(default)]
    inherit_env: Vec<Variable>,
    idempotent_for: Option<Spanned<Span>>,
    #[serde(default)]
    terminal: bool,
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

impl ToolTable {
    pub(crate) fn build(
        &self,
        name: &Spanned<String>,
        source: &Source,
        folder: &Path,
    ) -> Result<CommandTool, ConfigError> {
        let command = self.command(name, source)?.get_ref();
        let program = command.to_program(folder, &self.env, &self.inherit_env);
        let codes = self.failure_codes.iter().map(|code| code.get().into());
        Ok(CommandTool::new(self.spec(name, source)?, program).with_failure_codes(codes))
    }

    /// An error if the program could not be started on this machine.
    pub(crate) fn missing_program(
        &self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Option<ConfigError> {
        match self.command(name, source) {
            _ if self.is_callers() => None,
            Ok(command) => CommandLine::missing(command, &source.folder().ok()?, &self.env, source),
            Err(missing) => Some(missing),
        }
    }

    fn command(
        &self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Result<&Spanned<CommandLine>, ConfigError> {
        self.command.as_ref().ok_or_else(|| {
            let cause = format!("`{name}` has settings for a command, and no `command`");
            source.error_at(name, cause)
        })
    }

    /// Whether a caller runs it: it has no command, and nothing that only a command could use.
    pub(crate) fn is_callers(&self) -> bool {
        self.command.is_none()
            && self.failure_codes.is_empty()
            && self.env.is_empty()
            && self.inherit_env.is_empty()
    }

    /// Whether a caller runs it, and declares its schema.
    pub(crate) fn is_open_to_callers(&self) -> bool {
        self.is_callers() && self.schema.is_none()
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secret.iter().map(|FieldName(name)| name.as_str())
    }

    pub(crate) fn spec(
        &self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Result<ToolSpec, ConfigError> {
        // The gate checks this too, but it knows no line number, and only once the database is open.
        ToolSpec::check_name(name.get_ref()).map_err(|error| source.error_at(name, error))?;
        let timeout = self
            .timeout
            .map_or(ToolSpec::DEFAULT_TIMEOUT, |span| span.0);
        let schema = self.schema(source)?;
        let mut spec = ToolSpec::new(name.get_ref(), &self.description, self.effect, schema)
            .with_timeout(timeout);
        if let Some(window) = &self.idempotent_for {
            if self.is_callers() {
                let cause = "`idempotent_for` needs a `command`: the gate cannot retry a tool that a caller runs";
                return Err(source.error_at(window, cause));
            }
            if window.get_ref().0 <= timeout {
                let cause = "`idempotent_for` must be longer than the tool's timeout";
                return Err(source.error_at(window, cause));
            }
            spec = spec.with_recovery(Recovery::Idempotent(window.get_ref().0));
        }
        if let Some(command) = &self.command {
            let program = command
                .get_ref()
                .to_program(Path::new(""), &self.env, &self.inherit_env);
            spec = spec.run_by(program.identity());
        }
        if self.terminal {
            spec = spec.terminal();
        }
        spec = match self.untrusted {
            Some(true) => spec.untrusted(),
            Some(false) => spec.trusted(),
            None => spec,
        };
        let spec = self.secrets().fold(spec, ToolSpec::with_secret);
        ArgumentCheck::new(&spec)
            .map_err(|error| source.error_in(self.schema.as_ref().map(Spanned::span), error))?;
        let spec = spec.with_flow(flow_labels(
            &self.destinations,
            &self.trusted_fields,
            &self.private_fields,
        ));
        spec.check_flow()
            .map_err(|error| source.error_at(name, error))?;
        Ok(spec)
    }

    fn schema(&self, source: &Source) -> Result<Json, ConfigError> {
        let Some(schema) = &self.schema else {
            if self.is_callers() {
                return Ok(json!({}).into());
            }
            return Ok(
                json!({"type": "object", "properties": {}, "additionalProperties": false}).into(),
            );
        };
        match schema.get_ref() {
            TextOr::Table(SchemaTable(inline)) => Ok(inline.clone()),
            TextOr::Text(file) => source
                .read_named(&Spanned::new(schema.span(), PathBuf::from(file)))?
                .parse_json(),
        }
    }
}

impl Config {
    /// The specs of all the agent's tools, including built-in ones. This needs no command and starts no
    /// server.
    pub fn specs(&self) -> Result<ToolSet, ConfigError> {
        let (own, built_in) = (self.own_specs()?, self.idle_agents()?.specs());
        let is_built_in = |own: &&ToolSpec| built_in.iter().any(|it| it.name() == own.name());
        if let Some(name) = own.iter().find(is_built_in).map(ToolSpec::name) {
            let table = self.file.tools.get_key_value(name);
            let place = table.map(|(key, _)| key.span());
            let cause = format!("`{name}` is the name of a built-in tool: give this one another");
            return Err(self.source.error_in(place, cause));
        }
        Ok(own.into_iter().chain(built_in).collect())
    }

    /// The tools that the file declares.
    pub(crate) fn own_specs(&self) -> Result<Vec<ToolSpec>, ConfigError> {
        let delegates = self.delegates()?;
        let pinned = self.pinned_specs()?;
        let mut specs = Vec::new();
        for (name, tool) in &self.file.tools {
            specs.push(tool.spec(name, &self.source)?);
        }
        specs.extend(pinned);
        specs.extend(delegates.iter().filter_map(|delegate| delegate.spec()));
        Ok(specs)
    }

    /// The fields that any of its tools marks as secret.
    pub fn secrets(&self) -> Secrets {
        let bridged = self.entries().flat_map(|(.., entry)| entry.secrets());
        let commands = self.file.tools.values().flat_map(ToolTable::secrets);
        commands.chain(bridged).collect()
    }

    /// The heading of the table that describes this tool, if the file has one.
    pub fn table_of(&self, name: &str) -> Option<String> {
        if self.file.tools.contains_key(name) {
            return Some(format!("[tools.{name}]"));
        }
        self.file.mcp.iter().find_map(|(server, table)| {
            let (tool, _) = (table.entries())
                .find(|(tool, entry)| entry.offered_name(server.get_ref(), tool) == name)?;
            let is_bare = ToolSpec::check_name(tool).is_ok();
            let key = if is_bare {
                tool.to_owned()
            } else {
                json!(tool).to_string()
            };
            Some(format!("[mcp.{server}.tools.{key}]"))
        })
    }

    /// Whether the file says that a caller runs this tool.
    pub fn is_callers_tool(&self, name: &str) -> bool {
        self.file.tools.get(name).is_some_and(ToolTable::is_callers)
    }

    /// The entries of the tools that a caller runs.
    pub(crate) fn callers_tools(&self) -> Result<Vec<ToolSpec>, ConfigError> {
        let tools = self.file.tools.iter().filter(|(_, tool)| tool.is_callers());
        tools
            .map(|(name, tool)| tool.spec(name, &self.source))
            .collect()
    }

    /// The tools that it runs as commands.
    pub fn tools(&self) -> Result<Vec<CommandTool>, ConfigError> {
        self.tools_in(&self.source.folder()?)
    }

    /// Its tools, with `folder` to run in.
    pub(crate) fn tools_in(&self, folder: &Path) -> Result<Vec<CommandTool>, ConfigError> {
        let tools = self.file.tools.iter();
        tools
            .filter(|(_, tool)| !tool.is_callers())
            .map(|(name, tool)| tool.build(name, &self.source, folder))
            .collect()
    }
}
