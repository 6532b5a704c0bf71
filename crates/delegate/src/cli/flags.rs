//! The flags that an operator may add. Whatever is not listed is refused, so that neither a new
//! flag nor another spelling of an old one can switch off a safeguard.

use super::Headless;
use crate::SetupError;

#[derive(Debug)]
pub(super) struct Flag {
    name: &'static str,
    alias: Option<&'static str>,
    takes: Takes,
}

#[derive(Debug)]
enum Takes {
    Nothing,
    Text,
    /// `key=word`, for one of these keys.
    Setting(&'static [&'static str]),
}

impl Flag {
    pub(super) const fn switch(name: &'static str) -> Self {
        Self::new(name, Takes::Nothing)
    }

    pub(super) const fn text(name: &'static str) -> Self {
        Self::new(name, Takes::Text)
    }

    pub(super) const fn setting(name: &'static str, keys: &'static [&'static str]) -> Self {
        Self::new(name, Takes::Setting(keys))
    }

    pub(super) const fn or(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    const fn new(name: &'static str, takes: Takes) -> Self {
        Self {
            name,
            alias: None,
            takes,
        }
    }

    fn spell(&self, value: Option<&str>) -> Result<String, String> {
        match (&self.takes, value) {
            (Takes::Nothing, None) => Ok(self.name.to_owned()),
            (Takes::Nothing, Some(_)) => Err("it takes no value".to_owned()),
            (Takes::Setting(keys), Some(value)) if !is_setting(value, keys) => Err(format!(
                "it may set only {}, each to one word",
                keys.join(", ")
            )),
            (_, Some(value)) if is_plain(value) => Ok(format!("{}={value}", self.name)),
            _ => Err("it needs a value that does not begin with a dash".to_owned()),
        }
    }
}

impl Headless {
    /// Checks `args`, and spells each flag as one word with its value attached. The CLI's parser
    /// then cannot divide them otherwise than this one did.
    pub(crate) fn admit(&self, args: &[String]) -> Result<Vec<String>, SetupError> {
        let mut words = args.iter().map(String::as_str);
        let mut admitted = Vec::new();
        while let Some(word) = words.next() {
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (word, None),
            };
            // The value is left out of the error, since it may be a credential.
            let refuse = |why| SetupError::Flag {
                flag: name.to_owned(),
                why,
            };
            let flag = (self.flags.iter())
                .find(|flag| flag.name == name || flag.alias == Some(name))
                .ok_or_else(|| refuse(self.allowed()))?;
            let value = match flag.takes {
                Takes::Nothing => attached,
                _ => attached.or_else(|| words.next()),
            };
            admitted.push(flag.spell(value).map_err(refuse)?);
        }
        Ok(admitted)
    }

    fn allowed(&self) -> String {
        let names = Vec::from_iter(self.flags.iter().map(|flag| flag.name));
        format!(
            "only flags that leave the CLI's safeguards on may be added, which are {}",
            names.join(", ")
        )
    }
}

fn is_plain(value: &str) -> bool {
    !value.is_empty() && !value.starts_with('-')
}

/// The CLI reads the value as TOML, in which anything but a word could hold further settings.
fn is_setting(setting: &str, keys: &[&str]) -> bool {
    setting.split_once('=').is_some_and(|(key, value)| {
        let word = value.trim_matches('"');
        keys.contains(&key) && !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric())
    })
}
