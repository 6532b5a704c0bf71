//! Keeping the values that the CLI is given out of what it gives back.

use std::cmp::Reverse;
use std::env;

use serde_json::Value;
use stepgate_core::{Note, Secrets};

use crate::builder::Settings;

/// A shorter value is too likely to stand in a text by chance.
const MIN_BYTES: usize = 8;

/// The longest comes first, so that one inside another leaves none of that behind.
pub(crate) struct Credentials(Vec<String>);

impl Credentials {
    /// A path is left out: errors name files under it, and are no use without.
    pub(crate) fn of(settings: &Settings) -> Self {
        let inherited = (settings.inherited.iter()).filter_map(|name| env::var(name).ok());
        let mut values: Vec<_> = (settings.env.values().cloned().chain(inherited))
            .map(|value| value.trim().to_owned())
            .filter(|value| value.len() >= MIN_BYTES && !value.starts_with('/'))
            .flat_map(|value| [as_in_json(&value), value])
            .collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    /// Call it before a text is shortened: half of a value would not be found.
    pub(crate) fn mask(&self, text: &str) -> String {
        let hide = |text: String, value: &String| text.replace(value, Secrets::MASK);
        self.0.iter().fold(text.to_owned(), hide)
    }

    /// A check may print a file into which the CLI wrote a value. Only what checks print is masked:
    /// the rest of a note is names, which must stay as they are.
    pub(crate) fn mask_evidence(&self, mut note: Note) -> Note {
        let mut value = note.value.value().clone();
        for field in ["output", "report"] {
            if let Some(Value::String(text)) = value.get_mut(field) {
                *text = self.mask(text);
            }
        }
        note.value = value.into();
        note
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|value| text.contains(value))
    }
}

/// An error often quotes a server's JSON.
fn as_in_json(value: &str) -> String {
    let quoted = Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
