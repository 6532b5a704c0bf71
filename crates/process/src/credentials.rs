//! Keeping the values that a program is given out of what is recorded of it.

use std::cmp::Reverse;
use std::fmt;

use stepgate_core::Secrets;

/// A shorter value is too likely to stand in a text by chance.
const MIN_BYTES: usize = 8;

/// The values of a [`Program`](crate::Program)'s variables that may be credentials: those of 8 bytes or
/// more that are not absolute paths. Errors name files under a path, and are no use without it.
pub struct Credentials(Vec<String>);

impl Credentials {
    /// The longest comes first, so that one inside another leaves none of that behind.
    pub(crate) fn among(values: impl Iterator<Item = String>) -> Self {
        let mut values: Vec<_> = (values.map(|value| value.trim().to_owned()))
            .filter(|value| value.len() >= MIN_BYTES && !value.starts_with('/'))
            // An error often quotes a server's JSON.
            .flat_map(|value| {
                [
                    value
                        .replace('\\', r"\\")
                        .replace('"', r#"\""#)
                        .replace('\n', r"\n"),
                    value,
                ]
            })
            .collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    /// `text` with each masked. Do this before a text is shortened: half of a value is not found.
    pub fn mask(&self, text: &str) -> String {
        let hide = |text: String, value: &String| text.replace(value, Secrets::MASK);
        self.0.iter().fold(text.to_owned(), hide)
    }

    /// Whether `text` holds one.
    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|value| text.contains(value))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
