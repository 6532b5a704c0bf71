//! Masking secret fields, and their values wherever they are repeated.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};

use super::Secrets;
use super::find::{collect, number_in, value_after};
use crate::machine::cap::Tag;
use crate::machine::json::Node;
use crate::{CapUse, Digest, Json, Output, Part};

/// A shorter value is masked only where it stands alone, or it would be masked inside ordinary
/// words.
const DISTINCTIVE_BYTES: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Redactor {
    secrets: Secrets,
    /// Finds the secret values. An error means that there are too many to search for.
    values: Result<Option<AhoCorasick>, ()>,
}

impl Redactor {
    pub(crate) fn new<'a>(secrets: &Secrets, args: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut values = BTreeSet::new();
        if !secrets.is_empty() {
            for args in args {
                collect(secrets, args.node(), false, &mut values);
            }
        }
        Self::of_values(secrets, &values)
    }

    pub(super) fn of_values<'a>(
        secrets: &Secrets,
        values: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let mut values = values.into_iter().peekable();
        let search = values.peek().is_some().then(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(values)
        });
        Self {
            secrets: secrets.clone(),
            values: search.transpose().map_err(drop),
        }
    }

    pub(super) fn with_secrets(mut self, secrets: &Secrets) -> Self {
        self.secrets = secrets.clone();
        self
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Masks arguments as an agent wrote them. If they do not parse and name a secret field, they
    /// are masked whole, because it is unclear where the secret ends.
    pub(crate) fn args_text(&self, text: &str) -> String {
        if self.secrets.is_empty() {
            return text.to_owned();
        }
        match Json::parse(text) {
            Ok(args) => self.secrets.mask(&args).as_written().to_owned(),
            Err(_) if self.secrets.names().any(|name| text.contains(name)) => Secrets::MASK.into(),
            Err(_) => text.to_owned(),
        }
    }

    pub(crate) fn output(&self, output: &Output) -> Output {
        if self.secrets.is_empty() {
            return output.clone();
        }
        Output::new(output.parts().iter().map(|part| match part {
            Part::Json(json) => Part::Json(self.json(json)),
            Part::Text(text) => Part::Text(self.text(text)),
            Part::Other(_) if self.text(&part.to_text()) != part.to_text() => {
                Part::Text(self.text(&part.to_text()))
            }
            other => other.clone(),
        }))
    }

    /// Masks data, including keys that are secret values.
    pub(crate) fn json(&self, json: &Json) -> Json {
        self.masked(json, true)
    }

    /// Masks what an approver is shown. Keys are kept, because they give it its structure.
    pub(crate) fn terms(&self, json: &Json) -> Json {
        self.masked(json, false)
    }

    fn masked(&self, json: &Json, has_secret_keys: bool) -> Json {
        if self.secrets.is_empty() {
            return json.clone();
        }
        // It may repeat a secret field of its own.
        let masked = self.parts(json, has_secret_keys);
        match Self::new(&self.secrets, [json]) {
            Self {
                values: Ok(None), ..
            } => masked,
            own => own.parts(&masked, has_secret_keys),
        }
    }

    /// A note is read back by the program that wrote it, so its keys, numbers and hashes stay as they are.
    pub(crate) fn note(&self, note: &Json) -> Json {
        let replace = |part: Node<'_>| {
            let text = part.string().filter(|text| text.parse::<Digest>().is_err());
            text.map(|text| self.text(&text))
        };
        self.secrets.rewrite(note, &replace, &|_| None)
    }

    /// Masks the state of caps. Secret amounts are left out, and so are the hashes of keys, since a
    /// short key could be guessed from its hash.
    pub(crate) fn caps(&self, caps: &[CapUse]) -> Vec<CapUse> {
        let mut caps = caps.to_vec();
        if !self.secrets.is_empty() {
            let is_secret =
                |amount: &crate::Amount| self.scrub(&amount.to_string()) == Secrets::MASK;
            caps.retain(|cap| !is_secret(&cap.amount) && !is_secret(&cap.used));
            (caps.iter_mut()).for_each(|cap| cap.key = Tag::stored(Secrets::MASK));
        }
        caps
    }

    /// Text that is JSON is masked as JSON. In other text, everything after a secret field's quoted
    /// name and colon is masked.
    pub(crate) fn text(&self, text: &str) -> String {
        if self.secrets.is_empty() {
            return text.to_owned();
        }
        if text.trim_start().starts_with(['{', '['])
            && let Ok(json) = Json::parse(text)
        {
            let masked = self.json(&json);
            return if masked == json {
                self.scrub(text)
            } else {
                masked.to_string()
            };
        }
        match self
            .secrets
            .names()
            .filter_map(|name| value_after(name, text))
            .min()
        {
            Some(start) => format!("{} {}", self.scrub(&text[..start]), Secrets::MASK),
            None => self.scrub(text),
        }
    }

    fn parts(&self, json: &Json, has_secret_keys: bool) -> Json {
        let replace = |part: Node<'_>| match part.string() {
            Some(text) => Some(self.text(&text)),
            None => Some(self.scrub(&number_in(part)?)).filter(|text| text == Secrets::MASK),
        };
        let rename = |key: &str| {
            has_secret_keys
                .then(|| self.scrub(key))
                .filter(|it| it != key)
        };
        self.secrets.rewrite(json, &replace, &rename)
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        let values = match &self.values {
            Ok(Some(values)) => values,
            Ok(None) => return text.to_owned(),
            Err(()) => return Secrets::MASK.to_owned(),
        };
        let mut scrubbed = String::with_capacity(text.len());
        values.replace_all_with(text, &mut scrubbed, |found, value, scrubbed| {
            let is_embedded = text[..found.start()].ends_with(char::is_alphanumeric)
                || text[found.end()..].starts_with(char::is_alphanumeric);
            let is_chance = value.len() < DISTINCTIVE_BYTES && is_embedded;
            scrubbed.push_str(if is_chance { value } else { Secrets::MASK });
            true
        });
        scrubbed
    }
}
