//! Finding spans and their attributes, in OTLP's JSON or as an SDK prints them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use stepgate_text::is_among;

use crate::transcript::object::{Object, is_list, parse, written};

const MAX_DEPTH: usize = 64;

/// The attributes that are GenAI's, each as its text or its JSON.
pub(super) type Attributes = BTreeMap<String, String>;

pub(super) fn is_export(record: &Object<'_>) -> bool {
    record.has("resource_spans resource_logs")
}

pub(super) fn is_span(record: &Object<'_>) -> bool {
    let is_traced = record.has("attributes") && record.has("trace_id context");
    let has_messages = |it: &Object<'_>| it.has("gen_ai.input.messages gen_ai.output.messages");
    let has_inside = record
        .object("attributes")
        .is_ok_and(|it| has_messages(&it));
    !record.has("messages role") && (is_traced || has_inside || has_messages(record))
}

/// The spans in `record`. A log record is read as a span is.
pub(super) fn spans_in<'a>(record: &Object<'a>) -> Result<Vec<Object<'a>>, String> {
    if !is_export(record) {
        return Ok(vec![record.clone()]);
    }
    let mut spans = Vec::new();
    for resource in record.objects("resource_spans resource_logs")? {
        for scope in resource.objects("scope_spans scope_logs")? {
            spans.extend(scope.objects("spans log_records")?);
        }
    }
    Ok(spans)
}

/// The attributes of `span` and of its events.
pub(super) fn attributes(span: &Object<'_>) -> Result<Attributes, String> {
    let is_wanted = |name: &str| {
        name.starts_with("gen_ai.") || is_among(name, "error.type tool_arguments tool_response")
    };
    let mut found = Attributes::new();
    for holder in span.objects("events")?.iter().chain([span]) {
        let plain = match holder.get("attributes") {
            Some(list) if is_list(list) => {
                for pair in holder.objects("attributes")? {
                    if let Some(name) = pair.text("key").filter(|name| is_wanted(name)) {
                        found.insert(name, written(&json_of(&pair.object("value")?, 0)?));
                    }
                }
                continue;
            }
            Some(plain) => Object::of(plain)?,
            None => holder.clone(),
        };
        let wanted = plain.members().filter(|(name, _)| is_wanted(name));
        found.extend(wanted.map(|(name, value)| (name.to_owned(), written(value))));
    }
    Ok(found)
}

/// One of OTLP's typed values as plain JSON. Its integers are strings there, and keep their digits.
fn json_of(value: &Object<'_>, depth: usize) -> Result<Box<RawValue>, String> {
    if depth == MAX_DEPTH {
        return Err(format!("an attribute is nested over {MAX_DEPTH} deep"));
    }
    let json = if let Some(number) = value.get("int_value") {
        written(number)
    } else if value.has("array_value") {
        let mut items = Vec::new();
        for item in value.object("array_value")?.objects("values")? {
            items.push(json_of(&item, depth + 1)?.to_string());
        }
        format!("[{}]", items.join(","))
    } else if value.has("kvlist_value") {
        let mut members = Vec::new();
        for pair in value.object("kvlist_value")?.objects("values")? {
            let name = pair.get("key").map_or("\"\"", RawValue::get);
            members.push(format!(
                "{name}:{}",
                json_of(&pair.object("value")?, depth + 1)?
            ));
        }
        format!("{{{}}}", members.join(","))
    } else {
        let plain = value.get("string_value bool_value double_value bytes_value");
        plain.map_or("null", RawValue::get).to_owned()
    };
    parse(&json)
}
