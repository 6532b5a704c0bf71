//! Asks for structured output.

use serde::Serialize;
use serde_json::{Map, Value};
use stepgate_core::Json;
use stepgate_http::adapter::schema::portable;

/// The keywords that strict mode takes, other than those that hold schemas.
const PLAIN: [&str; 16] = [
    "$ref",
    "additionalProperties",
    "const",
    "description",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxItems",
    "maximum",
    "minItems",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "title",
    "type",
];
const FORMATS: [&str; 9] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];

/// A schema for the reply. The server enforces it if it is within the subset of strict mode, and
/// otherwise takes it as guidance, where asking for more would have the request refused.
#[derive(Serialize)]
pub(crate) struct Format {
    name: &'static str,
    schema: Value,
    strict: bool,
}

impl Format {
    pub(crate) fn new(schema: &Json) -> Self {
        let root = portable(schema.value());
        Self {
            name: "reply",
            strict: root["type"] == "object" && root.get("anyOf").is_none() && is_strict(&root),
            schema: root,
        }
    }
}

fn is_strict(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else {
        return false;
    };
    let has = |name| keywords.contains_key(name);
    let is = |name: &str| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|kind| kind == name),
        kind => kind == name,
    };
    let has_shape = has("type") || has("anyOf") || (has("$ref") && keywords.len() == 1);
    let is_taken = |(name, value): (&String, &Value)| match name.as_str() {
        "properties" | "$defs" | "definitions" => {
            (value.as_object()).is_some_and(|named| named.values().all(is_strict))
        }
        "anyOf" => value
            .as_array()
            .is_some_and(|all| all.iter().all(is_strict)),
        "items" => is_strict(value),
        "format" => FORMATS.iter().any(|known| value == known),
        name => PLAIN.contains(&name),
    };
    has_shape
        && (!is("array") || has("items"))
        && (!is("object") || is_closed_and_required(schema))
        && keywords.iter().all(is_taken)
}

/// A valid schema repeats no name in `required`.
fn is_closed_and_required(object: &Value) -> bool {
    let required = object["required"].as_array().map_or(&[][..], Vec::as_slice);
    let are_required = |properties: &Map<String, Value>| {
        let is_property = |name: &Value| {
            name.as_str()
                .is_some_and(|name| properties.contains_key(name))
        };
        properties.len() == required.len() && required.iter().all(is_property)
    };
    object["additionalProperties"] == false
        && object["properties"].as_object().is_some_and(are_required)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn strict_mode_is_asked_for_only_where_it_would_not_be_refused() {
        let closed = |property: Value| json!({"type": "object", "properties": {"a": property}, "required": ["a"], "additionalProperties": false});
        let strict = |schema: Value| Format::new(&schema.into()).strict;
        let mut optional = closed(json!({"type": "string"}));
        optional["required"] = json!([]);

        assert!(strict(closed(
            json!({"type": "array", "items": closed(json!({"type": "integer", "minimum": 1}))})
        )));
        assert!(!strict(json!({"type": "string"})));
        for property in [
            optional,
            json!(true),
            json!({"type": "object", "properties": {}}),
            json!({"type": "array"}),
            json!({"type": "integer", "format": "uint32"}),
            json!({"type": "string", "not": {"const": ""}}),
            json!({"$ref": "#", "description": "Itself."}),
        ] {
            assert!(!strict(closed(property.clone())), "{property}");
        }
    }
}
