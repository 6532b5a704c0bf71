//! Values that a server is given, and may well repeat when it complains.

use serde_json::Value;

/// A shorter value is too likely to stand in a message by chance.
const MIN_BYTES: usize = 8;

/// The longest comes first, so that one inside another leaves none of that behind.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// A path is left out: errors name files under it, and are no use without.
    pub(crate) fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() >= MIN_BYTES && !value.starts_with('/') {
            let place = self.0.partition_point(|known| known.len() > value.len());
            self.0.insert(place, value.to_owned());
        }
    }

    pub(crate) fn scrub(&self, text: &mut String) {
        for secret in &self.0 {
            *text = text.replace(secret, "[secret]");
        }
    }

    pub(crate) fn scrub_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_json(field)),
            _ => {}
        }
    }
}
