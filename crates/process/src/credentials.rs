//! Keeping the values that a program is given out of what is recorded of it.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;

use stepgate_core::Secrets;

use crate::Finished;

/// A shorter value is too likely to stand in a text by chance.
const MIN_BYTES: usize = 8;
/// A shorter value may be a word that a result needs, as with `PROJECT_KEY=PLATFORM` or `PASSWORD=postgres`.
const MIN_KEY_BYTES: usize = 16;

/// Whether the name of a variable, a header or a flag says that it holds a secret, as `STRIPE_KEY`,
/// `Authorization` and `--api-token` do.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "auth",
        "authorization",
        "cookie",
        "credentials",
        "key",
        "passphrase",
        "password",
        "secret",
        "token",
    ];
    let name = name.to_ascii_lowercase();
    let last_word = name.rsplit(['_', '-']).next().unwrap_or_default();
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || matches!(last_word, "pass" | "pat")
}

fn is_url_with_password(value: &str) -> bool {
    let (_, rest) = value.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    (authority.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'))
}

/// Values to mask. An error hides all that [may be credentials](Self::add). A result is data, so it hides
/// only those that [surely are](Self::add_if_key).
#[derive(Clone, Default)]
pub struct Credentials(Vec<String>);

impl Credentials {
    /// Adds `value` unless it is an absolute path. Errors name files under a path, and are no use without it.
    pub fn add(&mut self, value: &str) {
        if !value.trim().starts_with('/') {
            self.add_token(value);
        }
    }

    /// Adds `value` if it has 16 bytes or more, and is a URL with a password or is [named](is_secret_name) as a
    /// secret. The path of a key's file is no key.
    pub fn add_if_key(&mut self, name: &str, value: &str) {
        let is_path = |text: &str| text.starts_with(['~', '.']) || Path::new(text).exists();
        // A header has a scheme before its key, as in `Bearer KEY`.
        for word in value.split_whitespace().chain([value.trim()]) {
            if word.len() >= MIN_KEY_BYTES
                && (is_url_with_password(word) || (is_secret_name(name) && !is_path(word)))
            {
                self.add_token(word);
            }
        }
    }

    /// Adds `value` even if it begins as a path does, which a token in base 64 may.
    pub fn add_token(&mut self, value: &str) {
        let value = value.trim();
        if value.len() < MIN_BYTES {
            return;
        }
        // An error often quotes a server's JSON.
        let quoted = (value.replace('\\', r"\\"))
            .replace('"', r#"\""#)
            .replace('\n', r"\n");
        self.keep([quoted, value.to_owned()]);
    }

    /// These and `others`.
    #[must_use]
    pub fn and(mut self, others: &Self) -> Self {
        self.keep(others.0.iter().cloned());
        self
    }

    /// Keeps the values longest first. Masking a value that is inside a longer one would leave the rest
    /// of that visible.
    fn keep(&mut self, values: impl IntoIterator<Item = String>) {
        self.0.extend(values);
        self.0.sort_by_key(|value| Reverse(value.len()));
    }

    /// What was kept of a program's standard output, masked, and without a value's start at the cut.
    pub fn mask_stdout(&self, finished: &Finished) -> String {
        let text = self.mask(&String::from_utf8_lossy(finished.stdout.bytes()));
        if finished.stdout.dropped() == 0 {
            return text;
        }
        let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let rests = self.halves().flat_map(|(head, _)| text.strip_suffix(head));
        let shortest = rests.min_by_key(|rest| rest.len());
        shortest.unwrap_or(text).to_owned()
    }

    /// What was kept of its standard error, masked, and without a value's end at the cut.
    pub fn mask_stderr(&self, finished: &Finished) -> String {
        let text = self.mask(&String::from_utf8_lossy(finished.stderr.bytes()));
        if finished.stderr.dropped() == 0 {
            return text;
        }
        let text = text.trim_start_matches(char::REPLACEMENT_CHARACTER);
        let rests = self.halves().filter_map(|(_, end)| text.strip_prefix(end));
        let shortest = rests.min_by_key(|rest| rest.len());
        shortest.unwrap_or(text).to_owned()
    }

    /// Every way to cut a value in two.
    fn halves(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.iter()).flat_map(|value| value.char_indices().map(|(at, _)| value.split_at(at)))
    }

    /// Masks every credential in `text`. Do this before shortening a text, because half of a value is
    /// not recognised.
    pub fn mask(&self, text: &str) -> String {
        let hide = |text: String, value: &String| text.replace(value, Secrets::MASK);
        self.0.iter().fold(text.to_owned(), hide)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `text` contains any of the credentials.
    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|value| text.contains(value))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
