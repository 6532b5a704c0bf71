//! A pinned tool in a form that every host takes. The official clients check each definition, and refuse
//! the whole list over one that they find fault with. So a field that is at fault is left out.

use rmcp::model::{Icon, ToolAnnotations};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use stepgate_core::{ArgumentCheck, Effect, ToolSpec};
use stepgate_mcp::Definition;

/// The fields of `tool` beside its name, its description and its arguments.
pub(crate) fn extras(tool: &Definition) -> Value {
    let fields = tool.json().as_object().into_iter().flatten();
    let sound = fields.filter_map(|(key, value)| {
        let value = match key.as_str() {
            "title" => well_formed::<String>(value),
            "annotations" => well_formed::<ToolAnnotations>(value),
            "icons" => well_formed::<Vec<Icon>>(value),
            "_meta" => well_formed::<Map<String, Value>>(value),
            "execution" => execution(value),
            "outputSchema" => output_schema(tool),
            _ => Some(value.clone()),
        };
        Some((key.clone(), value?))
    });
    Map::from_iter(sound).into()
}

fn well_formed<T: DeserializeOwned + Serialize>(value: &Value) -> Option<Value> {
    serde_json::to_value(T::deserialize(value).ok()?).ok()
}

/// If the server wants a task, the proxy runs that, so a host need not know of tasks.
fn execution(stated: &Value) -> Option<Value> {
    match stated["taskSupport"].as_str()? {
        "required" | "optional" => Some(json!({"taskSupport": "optional"})),
        "forbidden" => Some(json!({"taskSupport": "forbidden"})),
        _ => None,
    }
}

/// `schema`, saying that it is of an object, and with an object for each property.
pub(crate) fn object_schema(schema: &Value) -> Value {
    let mut schema = Value::from(schema.as_object().cloned().unwrap_or_default());
    schema["type"] = "object".into();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut) {
        match property {
            Value::Bool(true) => *property = json!({}),
            Value::Bool(false) => *property = json!({"not": {}}),
            _ => {}
        }
    }
    schema
}

/// The schema of its results, if every host can compile that.
pub(crate) fn output_schema(tool: &Definition) -> Option<Value> {
    let schema = &tool.json()["outputSchema"];
    let compiles = || ArgumentCheck::new(&ToolSpec::new("result", "", Effect::ReadOnly, schema));
    (schema["type"] == "object" && is_portable(schema, true) && compiles().is_ok())
        .then(|| object_schema(schema))
}

/// Whether `schema` avoids what we can compile and the TypeScript client's validator cannot.
fn is_portable(schema: &Value, is_root: bool) -> bool {
    let keywords = match schema {
        Value::Array(items) => return items.iter().all(|item| is_portable(item, false)),
        Value::Object(keywords) => keywords,
        _ => return true,
    };
    keywords.iter().all(|(keyword, value)| {
        let is_sound = match (keyword.as_str(), value) {
            ("pattern", Value::String(pattern)) => is_javascript(pattern),
            ("patternProperties", Value::Object(all)) => all.keys().all(|it| is_javascript(it)),
            ("$ref", Value::String(target)) => target.starts_with('#'),
            ("$schema", Value::String(draft)) => {
                is_root && (draft.contains("/draft-07/") || draft.contains("/2020-12/"))
            }
            // Two tools may give one id to different schemas.
            ("id" | "$id", Value::String(_)) | ("$async", Value::Bool(_)) => false,
            ("nullable", Value::Bool(_)) => keywords.get("type").is_some_and(Value::is_string),
            ("enum", Value::Array(values)) => !values.is_empty(),
            _ => true,
        };
        is_sound && is_portable(value, false)
    })
}

fn is_javascript(pattern: &str) -> bool {
    regress::Regex::with_flags(pattern, "u").is_ok()
}
