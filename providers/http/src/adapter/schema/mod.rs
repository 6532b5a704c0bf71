//! JSON Schemas in the forms that servers take.
//!
//! One tool whose schema a server refuses fails every request. So what it would refuse is spelled another way, or moved
//! into the description, where the model still reads it. The gate validates a call against the schema as it was written.

mod moved;
mod plain;
mod top;

use serde_json::{Map, Value, json};

pub use plain::plain;
pub use top::for_tool;

/// The keywords of one schema.
pub type Keywords = Map<String, Value>;

/// The keywords that hold a list of schemas, of which a value must fit some or all.
pub const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const WITH_NAMED_SCHEMAS: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];
const WITH_SCHEMAS: [&str; 12] = [
    "anyOf",
    "oneOf",
    "allOf",
    "items",
    "prefixItems",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];

/// `schema` in draft 2020-12, with `items` in every array, and with no pattern that OpenAI cannot compile.
pub fn portable(schema: &Value) -> Value {
    let mut respelled = schema.clone();
    respell(&mut respelled);
    moved::follow(schema, respelled)
}

/// Adds `keywords`, which a server is not sent as such, to the description of `schema`.
pub fn describe(schema: &mut Keywords, keywords: Keywords) {
    if keywords.is_empty() {
        return;
    }
    let said = schema.get("description").and_then(Value::as_str);
    let text = format!(
        "{}\nAlso: {}",
        said.unwrap_or_default(),
        Value::from(keywords)
    );
    schema.insert("description".to_owned(), text.trim_start().into());
}

fn respell(schema: &mut Value) {
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(respell),
        Value::Object(keywords) => keywords,
        _ => return,
    };
    keywords.remove("$schema");
    if let Some(tuple) = take_if(keywords, "items", Value::is_array) {
        keywords.insert("prefixItems".to_owned(), tuple);
        keywords.remove("additionalItems");
    }
    if has_type(keywords, "array") && !keywords.get("items").is_some_and(Value::is_object) {
        keywords.insert("items".to_owned(), json!({}));
    }
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if take_if(keywords, flag, Value::is_boolean) == Some(true.into())
            && let Some(limit) = keywords.remove(bound)
        {
            keywords.insert(flag.to_owned(), limit);
        }
    }
    let refused = ["pattern", "patternProperties"]
        .into_iter()
        .filter_map(|name| {
            let is_refused = |it: &Value| match it {
                Value::Object(by_pattern) => by_pattern.keys().any(|pattern| is_exotic(pattern)),
                pattern => pattern.as_str().is_some_and(is_exotic),
            };
            Some((name.to_owned(), take_if(keywords, name, is_refused)?))
        });
    let refused = refused.collect();
    describe(keywords, refused);

    for (name, value) in keywords {
        match value {
            Value::Object(named) if WITH_NAMED_SCHEMAS.contains(&name.as_str()) => {
                named.values_mut().for_each(respell)
            }
            _ if WITH_SCHEMAS.contains(&name.as_str()) => respell(value),
            _ => {}
        }
    }
}

/// Whether it looks around, names a group, refers to one, or has an escape that only some engines know.
fn is_exotic(pattern: &str) -> bool {
    let follows = |start, is_odd: fn(char) -> bool| {
        pattern
            .split(start)
            .skip(1)
            .any(|rest| rest.starts_with(is_odd))
    };
    follows("(?", |c| c != ':')
        || follows("\\", |c| {
            c.is_ascii_alphanumeric() && !"bBdDsSwWfnrtvxu".contains(c)
        })
        || pattern.contains("\\u{")
        || pattern.contains("[^]")
}

fn take_if(keywords: &mut Keywords, name: &str, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
    keywords
        .get(name)
        .is_some_and(wanted)
        .then(|| keywords.remove(name))?
}

fn has_type(keywords: &Keywords, name: &str) -> bool {
    keywords
        .get("type")
        .is_some_and(|kind| kind == name || listed(Some(kind)).contains(&name.into()))
}

fn listed(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The schema that `reference` names within `root`.
fn cited<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}
