//! Reading the values of `OTEL_*` variables.

use percent_encoding::percent_decode_str;

/// A setting that cannot be used. It never quotes a value that may hold a credential.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct SettingsError {
    setting: String,
    problem: String,
}

impl SettingsError {
    pub(crate) fn new(setting: impl Into<String>, problem: impl ToString) -> Self {
        Self {
            setting: setting.into(),
            problem: problem.to_string(),
        }
    }
}

pub(super) struct Variables<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// One that is empty counts as not set.
    pub(super) fn get(&self, name: &str) -> Option<Variable> {
        let value = self.0(name)?.trim().to_owned();
        let name = name.to_owned();
        (!value.is_empty()).then_some(Variable { name, value })
    }

    /// What `read` makes of a variable, if it is set.
    pub(super) fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Variable) -> Result<T, SettingsError>,
    ) -> Result<Option<T>, SettingsError> {
        self.get(name).as_ref().map(read).transpose()
    }
}

pub(super) struct Variable {
    name: String,
    pub(super) value: String,
}

impl Variable {
    pub(super) fn error(&self, problem: impl ToString) -> SettingsError {
        SettingsError::new(&self.name, problem)
    }

    pub(super) fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, SettingsError> {
        let mut all = choices.iter();
        let chosen = all.find(|(word, _)| word.eq_ignore_ascii_case(&self.value));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let (value, words) = (&self.value, words.join(" or "));
            self.error(format!("{value:?} is not supported; use {words}"))
        })
    }

    pub(super) fn flag(&self) -> Result<bool, SettingsError> {
        self.one_of(&[("true", true), ("false", false)])
    }

    /// Reads `a=1,b=2`, with percent escapes in the values.
    pub(super) fn pairs(&self) -> Result<Vec<(String, String)>, SettingsError> {
        let pair = |item: &str| {
            let (key, value) = item.split_once('=')?;
            let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
            (!key.trim().is_empty()).then(|| (key.trim().to_owned(), value.into_owned()))
        };
        let items = self.value.split(',').filter(|item| !item.trim().is_empty());
        let pairs: Option<_> = items.map(pair).collect();
        pairs.ok_or_else(|| self.error("expected pairs such as name=value,other=two%20words"))
    }

    /// The contents of the file that it names.
    pub(super) fn file(&self) -> Result<Vec<u8>, SettingsError> {
        // The value is not quoted, since it may be a key that was given in place of its path.
        let unreadable = |error| self.error(format!("the file cannot be read: {error}"));
        std::fs::read(&self.value).map_err(unreadable)
    }
}
