//! Where a server is: from its table's own keys, or from a host's entry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::Spanned;

use crate::command::CommandLine;
use crate::env_file;
use crate::host_entry::{HostEntry, fault, filled_in};
use crate::source::{ConfigError, Source};
use crate::values::Variable;

/// What becomes of each `${NAME}`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Variables {
    #[default]
    FilledIn,
    AsWritten,
}

/// How a server is reached: by a `command` or by a `url`.
#[derive(Default)]
pub(crate) struct Launch {
    variables: Variables,
    pub(crate) command: Option<CommandLine>,
    pub(crate) env: BTreeMap<Variable, String>,
    pub(crate) url: String,
    pub(crate) headers: BTreeMap<String, String>,
    /// The secret of the OAuth client that a host's entry names.
    pub(crate) client_secret: Option<String>,
    /// Values to mask in the server's errors, in addition to its variables and headers.
    pub(crate) credentials: Vec<String>,
    /// The variables that were filled in.
    pub(crate) filled_in: Vec<(Variable, String)>,
}

impl Launch {
    pub(crate) fn new(variables: Variables) -> Self {
        Self {
            variables,
            ..Self::default()
        }
    }

    /// Takes the settings from the host's entry `name` in `file`. Errors never quote that file.
    pub(crate) fn with_host_entry(
        mut self,
        name: &str,
        file: &Spanned<PathBuf>,
        folder: &Path,
        source: &Source,
    ) -> Result<Self, ConfigError> {
        let fault = |why: &str| fault(file, source, why);
        let entry = HostEntry::read(name, file, source)?;
        let variables = self.variables;
        let fill = |text: &String| {
            if variables == Variables::AsWritten {
                return Ok(text.clone());
            }
            filled_in(text, folder, |name| std::env::var(name).ok()).map_err(|why| fault(&why))
        };

        let Some(program) = &entry.command else {
            self.url = entry.url.iter().map(fill).collect::<Result<_, _>>()?;
            self.credentials.push(self.url.clone());
            for (header, value) in entry.headers() {
                self.headers.insert(header, fill(&value)?);
            }
            self.client_secret = entry.client_secret().as_ref().map(fill).transpose()?;
            self.credentials.extend(self.client_secret.clone());
            return Ok(self);
        };
        // The file holds secrets, which are no part of what is written.
        if let Some(path) = &entry.env_file
            && variables == Variables::FilledIn
        {
            let named = Spanned::new(file.span(), folder.join(fill(path)?));
            for (name, value) in env_file::variables(source.read_unwatched(&named)?.text()) {
                let name = Variable::try_from(name.to_owned()).ok();
                self.env.extend(name.map(|name| (name, value)));
            }
        }
        for (name, value) in entry.env() {
            let name = Variable::try_from(name).map_err(|_| fault("has a bad name in an `env`"))?;
            self.env.insert(name, fill(&value)?);
        }
        let args: Vec<_> = entry.args().iter().map(fill).collect::<Result<_, _>>()?;
        // Any argument might be a password, so all of them are masked except flags.
        let values =
            (args.iter()).map(|arg| arg.split_once('=').map_or(&**arg, |(_, value)| value));
        let words = args.iter().map(String::as_str).chain(values);
        let possible_secrets = words.filter(|word| !word.starts_with("--"));
        self.credentials.extend(possible_secrets.map(str::to_owned));
        let program = fill(program)?;
        self.command = Some(CommandLine { program, args });
        Ok(self)
    }

    /// Replaces each `${NAME}` in a text from the config with the variable's value. `$${` is a literal
    /// `${`.
    pub(crate) fn expand(
        &mut self,
        mut text: &str,
        at: &Spanned<String>,
        source: &Source,
    ) -> Result<String, ConfigError> {
        if self.variables == Variables::AsWritten {
            return Ok(text.to_owned());
        }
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
            let Some((variable, after)) = named else {
                expanded.push_str("${");
                text = rest;
                continue;
            };
            let value = source.variable(&Spanned::new(at.span(), variable.clone()))?;
            expanded.push_str(&value);
            self.filled_in.push((variable, value));
            text = after;
        }
        Ok(expanded + text)
    }
}
