//! A delegate's settings, and their checking.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use stepgate_core::{Effect, ToolSpec};
use stepgate_process::Bounds;

use crate::{Cli, Delegate, SetupError};

/// Sets up a [`Delegate`]. Nothing is looked for or run until the delegate is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct DelegateBuilder(Settings);

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) cli: Cli,
    pub(crate) program: PathBuf,
    pub(crate) leading_args: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) args: Vec<String>,
    pub(crate) model: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) effect: Option<Effect>,
    pub(crate) is_read_only: bool,
    pub(crate) timeout: Duration,
    pub(crate) grace: Duration,
    pub(crate) max_output_bytes: usize,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) inherited: BTreeSet<String>,
}

impl DelegateBuilder {
    pub(crate) fn new(name: String, cli: Cli) -> Self {
        Self(Settings {
            name,
            cli,
            program: cli.as_str().into(),
            leading_args: Vec::new(),
            folder: ".".into(),
            args: Vec::new(),
            model: None,
            description: None,
            effect: None,
            is_read_only: false,
            timeout: Delegate::DEFAULT_TIMEOUT,
            grace: Bounds::DEFAULT_GRACE,
            max_output_bytes: Delegate::DEFAULT_MAX_OUTPUT_BYTES,
            env: BTreeMap::new(),
            inherited: BTreeSet::new(),
        })
    }

    /// Starts the CLI with this program and these first arguments, as in `npx @openai/codex`. None
    /// of them may be a flag, because it could not be told from a flag of the CLI's.
    pub fn command(
        mut self,
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.0.program = program.into();
        self.0.leading_args = args.into_iter().map(Into::into).collect();
        self
    }

    /// Says where the program's path starts from if it is relative, which is otherwise this
    /// process's folder. The CLI itself always runs in the workspace.
    pub fn relative_to(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.folder = folder.into();
        self
    }

    /// Adds flags. Only those that are known to leave the CLI's safeguards on are taken.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Names the model, which is otherwise the CLI's choice.
    pub fn model(mut self, model: impl Into<Option<String>>) -> Self {
        self.0.model = model.into();
        self
    }

    /// Replaces what the agent is told about the tool.
    pub fn description(mut self, description: impl Into<Option<String>>) -> Self {
        self.0.description = description.into();
        self
    }

    /// Sets the tool's class, which is otherwise `local_mutation`, or `read_only` in that mode.
    pub fn effect(mut self, effect: impl Into<Option<Effect>>) -> Self {
        self.0.effect = effect.into();
        self
    }

    /// Has the CLI only read and answer. A call fails if the CLI writes anyway.
    pub fn read_only(mut self, is_read_only: bool) -> Self {
        self.0.is_read_only = is_read_only;
        self
    }

    /// Sets how long the CLI may run. The checks have their own time after that.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.0.timeout = timeout.into().unwrap_or(Delegate::DEFAULT_TIMEOUT);
        self
    }

    /// Sets how long the CLI has between `SIGTERM` and `SIGKILL`, by default five seconds.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.0.grace = grace;
        self
    }

    /// Sets how much the CLI may print before it is stopped.
    pub fn max_output_bytes(mut self, bytes: impl Into<Option<usize>>) -> Self {
        self.0.max_output_bytes = bytes.into().unwrap_or(Delegate::DEFAULT_MAX_OUTPUT_BYTES);
        self
    }

    /// Sets a variable. Its value is treated as a credential.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.env.insert(name.into(), value.into());
        self
    }

    /// Passes on one of this process's variables besides the basics, such as `PATH`. Its value is
    /// treated as a credential.
    pub fn inherit_env(mut self, name: impl Into<String>) -> Self {
        self.0.inherited.insert(name.into());
        self
    }

    /// Checks the settings. The program need not be installed.
    pub fn build(self) -> Result<Delegate, SetupError> {
        let Self(mut settings) = self;
        settings.check()?;
        match settings.cli.headless() {
            Some(headless) => settings.args = headless.admit(&settings.args)?,
            None if settings.args.is_empty() => {}
            None => return Err(SetupError::NotHeadless(settings.cli)),
        }
        Ok(Delegate { settings })
    }
}

impl Settings {
    /// The names of the variables that the operator gives the CLI.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        self.env.keys().chain(&self.inherited).map(String::as_str)
    }

    fn check(&self) -> Result<(), SetupError> {
        ToolSpec::check_name(&self.name).map_err(SetupError::Name)?;
        if let Some(word) = self.leading_args.iter().find(|word| word.starts_with('-')) {
            return Err(SetupError::Flag {
                flag: word.split('=').next().unwrap_or(word).to_owned(),
                why: "`command` cannot have flags: put the CLI's flags in `args`, and a wrapper's flags in a script"
                    .to_owned(),
            });
        }
        let refused = (self.cli.headless()).map_or(&[][..], |headless| headless.refused_variables);
        if let Some(name) = self.variables().find(|name| refused.contains(name)) {
            return Err(SetupError::Variable(name.to_owned()));
        }
        match &self.model {
            Some(model) if model.is_empty() || model.starts_with('-') => {
                Err(SetupError::Model(model.clone()))
            }
            _ if self.effect == Some(Effect::ReadOnly) && !self.is_read_only => {
                Err(SetupError::Effect)
            }
            _ if self.timeout.is_zero() => Err(SetupError::Zero("timeout")),
            _ if self.max_output_bytes == 0 => Err(SetupError::Zero("max_output_bytes")),
            _ => Ok(()),
        }
    }
}

/// Leaves out the variables' values, which may be credentials.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("name", &self.name)
            .field("cli", &self.cli)
            .field("program", &self.program)
            .field("is_read_only", &self.is_read_only)
            .field("variables", &Vec::from_iter(self.variables()))
            .finish_non_exhaustive()
    }
}
