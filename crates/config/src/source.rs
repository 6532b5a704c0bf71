//! A file that a person wrote, and errors that point into it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use stepgate_core::Json;
use stepgate_policy::PolicyError;
use toml::Spanned;

use crate::values::Variable;
use crate::wording;

const MAX_MIB: u64 = 1;

/// What is wrong with a file, and where.
///
/// It never quotes the line, which may hold a key that was pasted in by mistake.
#[derive(Debug)]
pub struct ConfigError {
    path: PathBuf,
    line: Option<usize>,
    column: Option<usize>,
    cause: String,
}

impl ConfigError {
    pub(crate) fn of_file(path: &Path, cause: impl Display) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
            column: None,
            cause: cause.to_string(),
        }
    }

    /// Gives it a line in `source`, if it has none of its own.
    pub(crate) fn or_at(self, source: &Source, span: Range<usize>) -> Self {
        self.or_on_line(source.path(), line_at(&source.text, span.start))
    }

    pub(crate) fn or_on_line(self, path: &Path, line: usize) -> Self {
        match self.line {
            Some(_) => self,
            None => Self {
                path: path.to_owned(),
                line: Some(line),
                ..self
            },
        }
    }
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = self.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for ConfigError {}

/// A file's text, with `\n` for every line ending.
#[derive(derive_more::Debug)]
pub(crate) struct Source {
    path: PathBuf,
    /// It may hold passwords.
    #[debug(skip)]
    text: String,
    /// The files that it names, as far as they have been asked for.
    named: Mutex<BTreeSet<PathBuf>>,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self, ConfigError> {
        Self::read(path).map_err(|error| ConfigError::of_file(path, error))
    }

    pub(crate) fn empty(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            text: String::new(),
            named: Mutex::default(),
        }
    }

    fn read(path: &Path) -> io::Result<Self> {
        let text = stepgate_text::file::read(path, MAX_MIB)?;
        Ok(Self {
            path: path.to_owned(),
            text: text.replace("\r\n", "\n"),
            named: Mutex::default(),
        })
    }

    /// Reads a file that this one names.
    pub(crate) fn read_named(&self, name: &Spanned<PathBuf>) -> Result<Self, ConfigError> {
        self.named.lock().insert(self.beside(name.get_ref()));
        self.read_unwatched(name)
    }

    /// The same for a file that an agent may be able to write, so that a change to it reloads nothing.
    pub(crate) fn read_unwatched(&self, name: &Spanned<PathBuf>) -> Result<Self, ConfigError> {
        let path = self.beside(name.get_ref());
        Self::read(&path).map_err(|error| {
            self.error_at(name, format!("cannot read {}: {error}", path.display()))
        })
    }

    pub(crate) fn named_files(&self) -> BTreeSet<PathBuf> {
        self.named.lock().clone()
    }

    /// Where a path that is written in this file leads.
    pub(crate) fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// The folder that the file is in, as an absolute path with no symbolic links.
    pub(crate) fn folder(&self) -> Result<PathBuf, ConfigError> {
        let folder = self.beside(Path::new(".")).canonicalize();
        folder.map_err(|error| self.error(format!("cannot find its folder: {error}")))
    }

    /// The value of an environment variable that this file names.
    pub(crate) fn variable(&self, name: &Spanned<Variable>) -> Result<String, ConfigError> {
        let Variable(text) = name.get_ref();
        let value = std::env::var(text).ok().filter(|value| !value.is_empty());
        // The user may have pasted a key in place of a name. Keys are never all capitals, so only such
        // names are shown.
        let shown = if text.contains(char::is_lowercase) {
            "that is named here"
        } else {
            text
        };
        value.ok_or_else(|| {
            self.error_at(name, format!("the environment variable {shown} is not set"))
        })
    }

    pub(crate) fn parse_json(&self) -> Result<Json, ConfigError> {
        Json::parse(&self.text).map_err(|error| {
            let place = error.offset().map(|at| at..at);
            self.syntax_error(place, &format!("not valid JSON: {}", error.problem()))
        })
    }

    pub(crate) fn parse_toml<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        let document = toml::Deserializer::parse(&self.text)
            .map_err(|error| self.syntax_error(error.span(), error.message()))?;
        T::deserialize(document).map_err(|error| {
            let before = error.span().and_then(|span| self.text.get(..span.start));
            let hint = before.and_then(|before| wording::split_name(error.message(), before));
            let cause = wording::reword_error(error.message()) + hint.unwrap_or_default();
            self.error_in(error.span(), cause)
        })
    }

    fn syntax_error(&self, span: Option<Range<usize>>, cause: &str) -> ConfigError {
        let mut error = self.error_in(span, cause);
        let line = error.line.and_then(|line| self.text.lines().nth(line - 1));
        if let Some(lookalike) = line.and_then(wording::lookalike) {
            error.cause = format!("{cause} (the line holds {lookalike})");
        }
        error
    }

    pub(crate) fn line_of<T>(&self, value: &Spanned<T>) -> usize {
        line_at(&self.text, value.span().start)
    }

    pub(crate) fn error(&self, cause: impl Display) -> ConfigError {
        self.error_in(None, cause)
    }

    pub(crate) fn error_at<T>(&self, value: &Spanned<T>, cause: impl Display) -> ConfigError {
        self.error_in(Some(value.span()), cause)
    }

    pub(crate) fn error_in(&self, span: Option<Range<usize>>, cause: impl Display) -> ConfigError {
        ConfigError {
            line: span.map(|span| line_at(&self.text, span.start)),
            ..ConfigError::of_file(&self.path, cause)
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The same text, as if it had been read from `path`.
    pub(crate) fn with_path(self, path: &Path) -> Self {
        let path = path.to_owned();
        Self { path, ..self }
    }

    pub(crate) fn followed_by(&self, more: &str) -> Self {
        Self {
            path: self.path.clone(),
            text: format!("{}\n\n{more}", self.text.trim_end()),
            named: Mutex::default(),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn policy_error(&self, error: &PolicyError) -> ConfigError {
        ConfigError {
            line: Some(error.line()),
            column: Some(error.column()),
            ..self.error(error.message())
        }
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}
