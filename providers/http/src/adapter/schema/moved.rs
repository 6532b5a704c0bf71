//! References into a part of a schema that has been moved or described.

use serde_json::Value;

use super::{cited, respell};

/// Each definition is a copy of a part of the schema, so only this many are made.
const MAX_COPIES: usize = 128;

/// `changed`, with a definition for each of its references that leads somewhere only in `before`.
pub(super) fn follow(before: &Value, mut changed: Value) -> Value {
    for _ in 0..MAX_COPIES {
        let is_lost = |it: &&Value| cited(&changed, it).is_none() && cited(before, it).is_some();
        let Some(lost) = references(&changed).into_iter().find(is_lost).cloned() else {
            break;
        };
        let mut copy = cited(before, &lost).cloned().unwrap_or_default();
        respell(&mut copy);
        let taken = changed["$defs"].as_object().map_or(0, |it| it.len());
        let name = format!("moved_{taken}");
        if !changed["$defs"].is_object() {
            changed["$defs"] = Value::Null;
        }
        changed["$defs"][&name] = copy;
        redirect(&mut changed, &lost, &format!("#/$defs/{name}"));
    }
    changed
}

fn references(schema: &Value) -> Vec<&Value> {
    match schema {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(members) => (members.values().flat_map(references))
            .chain(members.get("$ref"))
            .collect(),
        _ => Vec::new(),
    }
}

fn redirect(schema: &mut Value, from: &Value, to: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|it| redirect(it, from, to)),
        Value::Object(members) => {
            for (name, value) in members {
                if name == "$ref" && value == from {
                    *value = to.into();
                }
                redirect(value, from, to);
            }
        }
        _ => {}
    }
}
