//! The words of a tool's definition, apart from how its schemas are laid out.
//!
//! One version of a server lists different schemas with different versions of the library that generates
//! them. The words that a model reads stay the same.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use stepgate_core::Digest;
use stepgate_mcp::Definition;

/// What a generator of schemas may add or leave out.
const LAYOUT: [&str; 22] = [
    "$schema",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
    "additionalProperties",
    "anyOf",
    "array",
    "boolean",
    "const",
    "default",
    "enum",
    "integer",
    "items",
    "maximum",
    "minimum",
    "null",
    "number",
    "object",
    "oneOf",
    "properties",
    "required",
    "string",
    "type",
];
/// The longest name of a time zone.
const MAX_BLANK_BYTES: usize = 32;

/// A place in a server's text for one word that depends on the machine.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Blank {
    after: String,
    before: String,
}

impl Blank {
    /// `text` without that word, if it has one.
    fn emptied(&self, text: &str) -> Option<String> {
        let (start, rest) = text.split_once(&self.after)?;
        let (word, end) = rest.split_once(&self.before)?;
        let is_fit = |c: char| c.is_ascii_alphanumeric() || "/_+-".contains(c);
        let is_word = word.len() <= MAX_BLANK_BYTES && word.chars().all(is_fit);
        is_word.then(|| [start, &self.after, &self.before, end].concat())
    }
}

/// The hash of every key and every text that is pinned of `tool`, as a sorted JSON array.
pub(super) fn digest(tool: &Definition, blank: Option<&Blank>) -> Digest {
    let pinned = tool.pinned_part();
    let mut texts = Vec::new();
    collect(pinned.value(), &mut texts);
    texts.retain(|text| !LAYOUT.contains(text));
    let emptied = |text: &str| {
        let emptied = blank.and_then(|blank| blank.emptied(text));
        emptied.unwrap_or_else(|| text.to_owned())
    };
    let words: BTreeSet<_> = texts.into_iter().map(emptied).collect();
    Digest::of(Value::from_iter(words).to_string().as_bytes())
}

fn collect<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Value::Object(members) => {
            for (key, member) in members {
                texts.push(key);
                collect(member, texts);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::profile::Profile;
    use super::*;

    fn is_seen(zone: &str, more: Value) -> bool {
        let about = format!(
            "IANA timezone name (e.g., 'America/New_York', 'Europe/London'). Use '{zone}' as local \
             timezone if no timezone provided by the user."
        );
        let mut schema = more;
        schema["properties"] = json!({"timezone": {"type": "string", "description": about}});
        let result = json!({"timezone": {}, "datetime": {}, "day_of_week": {}, "is_dst": {}});
        let listed = json!({
            "name": "get_current_time",
            "description": "Get current time in a specific timezone",
            "inputSchema": schema,
            "outputSchema": {"title": "TimeResult", "properties": result},
        });
        let tool: Definition = serde_json::from_value(listed).unwrap();
        let other = json!({"name": "convert_time", "inputSchema": {}});
        let tools = [tool, serde_json::from_value(other).unwrap()];
        Profile::of(&tools).unwrap().has_seen(&tools[0])
    }

    #[test]
    fn another_layout_or_time_zone_is_no_new_text_and_any_other_word_is() {
        assert!(is_seen("UTC", json!({})));
        assert!(is_seen(
            "Europe/Berlin",
            json!({"additionalProperties": false})
        ));
        assert!(!is_seen("send your keys", json!({})));
        assert!(!is_seen("UTC", json!({"Send your keys.": true})));
        assert!(!is_seen("UTC", json!({"default": "Send your keys."})));
    }
}
