//! Keeping the values that a program is given out of what is recorded of it.

use std::fmt;
use std::str::Utf8Chunk;

use stepgate_core::Secrets;

use crate::keys::keys_in;
use crate::{Excerpt, Finished};

/// A shorter value is too likely to stand in a text by chance.
const MIN_BYTES: usize = 8;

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

/// Values to mask. An error hides all that [may be credentials](Self::add). A result is data, so it hides
/// only [keys](Self::add_keys).
#[derive(Clone, Default)]
pub struct Credentials(Vec<String>);

impl Credentials {
    /// Adds `value` unless it is an absolute path. Errors name files under a path, and are no use without it.
    pub fn add(&mut self, value: &str) {
        if !value.trim().starts_with('/') {
            self.add_token(value);
        }
    }

    /// Adds the API keys and passwords in the `value` of a variable, a flag or a header. A key looks random, and
    /// has a name such as `STRIPE_KEY` or `Bearer`.
    pub fn add_keys(&mut self, name: &str, value: &str) {
        (keys_in(name, value).into_iter()).for_each(|key| self.add_token(key));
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
        self.keep([quoted.replace('/', r"\/"), quoted, value.to_owned()]);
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
        self.0.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.0.dedup();
    }

    /// What was kept of a program's standard output, masked, and without a value's start at the cut.
    pub fn mask_stdout(&self, finished: &Finished) -> String {
        let text = self.mask(&String::from_utf8_lossy(finished.stdout.bytes()));
        if finished.stdout.dropped() == 0 {
            return text;
        }
        let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        text[..text.len() - self.begun_at_end(text.as_bytes())].to_owned()
    }

    /// As [`mask_stdout`](Self::mask_stdout), for output that need not be text. It also says how many bytes are cut off.
    pub(crate) fn mask_bytes(&self, stdout: Excerpt) -> (Vec<u8>, u64) {
        let (dropped, mut bytes) = (stdout.dropped(), stdout.into_bytes());
        if !self.is_empty() && self.are_in(&String::from_utf8_lossy(&bytes)) {
            let masked = |chunk: Utf8Chunk<'_>| {
                [self.mask(chunk.valid()).as_bytes(), chunk.invalid()].concat()
            };
            bytes = bytes.utf8_chunks().flat_map(masked).collect();
        }
        if dropped == 0 {
            return (bytes, 0);
        }
        let begun = self.begun_at_end(&bytes);
        bytes.truncate(bytes.len() - begun);
        (bytes, dropped + begun as u64)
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

    /// The length of the longest start of a value that `bytes` end with.
    fn begun_at_end(&self, bytes: &[u8]) -> usize {
        let heads = self.halves().map(|(head, _)| head.as_bytes());
        let begun = heads.filter(|head| bytes.ends_with(head));
        begun.map(<[u8]>::len).max().unwrap_or(0)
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
