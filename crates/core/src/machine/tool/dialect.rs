//! Rewriting a schema so that our validator reads it as its author's does.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use super::pattern;

/// The keywords that hold data, and no schema.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
/// The keywords that hold schemas by name.
const BY_NAME: [&str; 6] = [
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
];
/// The keywords that draft 7 lets a validator check, and that few do.
const HINTS: [&str; 3] = ["contentEncoding", "contentMediaType", "format"];

type Keywords = Map<String, Value>;

/// `schema`, with each pattern that compiles only as loose JavaScript rewritten.
pub(super) fn as_in_javascript(schema: &Value) -> Value {
    let (draft, mut schema) = (Draft::default().detect(schema), schema.clone());
    visit(&mut schema, &|keywords| {
        if let Some(Value::String(loose)) = keywords.get_mut("pattern")
            && let Some(strict) = pattern::as_in_javascript(loose, draft)
        {
            *loose = strict;
        }
        rewrite_keys(keywords, |key| pattern::as_in_javascript(key, draft));
    });
    schema
}

/// The mildest reading of `schema` that validators in common use have. If its author will check the
/// arguments again, a pattern that cannot be read is left to them.
pub(super) fn lenient(schema: &Value, is_checked_again: bool) -> Value {
    let (draft, mut schema) = (Draft::default().detect(schema), schema.clone());
    visit(&mut schema, &|keywords| {
        keywords.retain(|keyword, _| !HINTS.contains(&keyword.as_str()));
        if let Some(Value::String(written)) = keywords.get_mut("pattern") {
            match pattern::as_in_python(written, draft) {
                Some(python) => *written = python,
                None if is_checked_again => written.clear(),
                None => {}
            }
        }
        rewrite_keys(keywords, |key| pattern::as_in_python(key, draft));
        if keywords.get("nullable") == Some(&Value::Bool(true))
            && let Some(kind) = keywords.get_mut("type")
            && kind.is_string()
            && kind != "null"
        {
            *kind = json!([kind, "null"]);
        }
    });
    schema
}

/// Passes `schema` and every schema inside it to `change`.
fn visit(schema: &mut Value, change: &impl Fn(&mut Keywords)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|it| visit(it, change)),
        Value::Object(keywords) => {
            change(keywords);
            for (keyword, value) in keywords {
                match value {
                    _ if DATA.contains(&keyword.as_str()) => {}
                    Value::Object(schemas) if BY_NAME.contains(&keyword.as_str()) => {
                        schemas.values_mut().for_each(|it| visit(it, change));
                    }
                    _ => visit(value, change),
                }
            }
        }
        _ => {}
    }
}

/// Rewrites the keys of `patternProperties`. One that would replace another is left alone.
fn rewrite_keys(keywords: &mut Keywords, rewrite: impl Fn(&str) -> Option<String>) {
    let Some(Value::Object(schemas)) = keywords.get_mut("patternProperties") else {
        return;
    };
    for written in Vec::from_iter(schemas.keys().cloned()) {
        if let Some(key) = rewrite(&written).filter(|key| !schemas.contains_key(key))
            && let Some(schema) = schemas.remove(&written)
        {
            schemas.insert(key, schema);
        }
    }
}
