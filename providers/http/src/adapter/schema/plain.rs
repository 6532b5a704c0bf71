//! A tool's schema in the few keywords that every server knows.

use serde_json::{Value, json};

use super::{Keywords, cited, describe, listed};

/// References can multiply a schema's size at each level, so only this many are followed.
const MAX_REFERENCES: usize = 128;
/// These say nothing of what a call should hold.
const DROPPED: [&str; 5] = ["$comment", "$defs", "$id", "definitions", "title"];

/// `schema` with only `type`, `description`, `enum`, `items`, `properties`, `required` and `anyOf`. Its references are
/// spelled out, and its other keywords are described.
pub fn plain(schema: &Value) -> Value {
    let mut rewriter = Rewriter {
        root: schema,
        within: vec![schema],
        followed: 0,
    };
    rewriter.rewrite(schema)
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The definitions that lead here. To follow one of them again would never end.
    within: Vec<&'a Value>,
    followed: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value) -> Value {
        let (mut kept, mut rest) = (Keywords::new(), Keywords::new());
        self.sort(schema, &mut kept, &mut rest);
        if let Some(Value::Array(mut names)) = kept.remove("required") {
            let properties = kept.get("properties").unwrap_or(&Value::Null);
            names.retain(|name| {
                name.as_str()
                    .and_then(|name| properties.get(name))
                    .is_some()
            });
            kept.extend((!names.is_empty()).then(|| ("required".to_owned(), names.into())));
        }
        describe(&mut kept, rest);
        kept.into()
    }

    /// Puts each keyword of `schema` in `kept` or in `rest`, after those that it inherits.
    fn sort(&mut self, schema: &'a Value, kept: &mut Keywords, rest: &mut Keywords) {
        if *schema == false {
            rest.insert("not".to_owned(), json!({}));
        }
        let is_new =
            |definition: &&Value| !self.within.iter().any(|it| std::ptr::eq(*it, *definition));
        let definition = cited(self.root, &schema["$ref"])
            .filter(is_new)
            .filter(|_| self.followed < MAX_REFERENCES);
        if let Some(definition) = definition {
            self.followed += 1;
            self.within.push(definition);
            self.sort(definition, kept, rest);
            self.within.pop();
        }
        if let [only] = listed(schema.get("allOf")) {
            self.sort(only, kept, rest);
        }
        for (name, value) in schema.as_object().into_iter().flatten() {
            let (name, value) = match (name.as_str(), value) {
                ("$ref", _) if definition.is_some() => continue,
                ("allOf", Value::Array(parts)) if parts.len() == 1 => continue,
                ("additionalProperties", Value::Bool(_)) => continue,
                (name, _) if DROPPED.contains(&name) => continue,
                ("anyOf" | "oneOf", Value::Array(each)) => {
                    ("anyOf", each.iter().map(|it| self.rewrite(it)).collect())
                }
                ("properties", Value::Object(each)) => (
                    "properties",
                    each.iter()
                        .map(|(name, it)| (name, self.rewrite(it)))
                        .collect(),
                ),
                // Gemini wants to be told a type for the items.
                ("items", Value::Object(any)) if any.is_empty() => {
                    let kinds = ["string", "number", "boolean", "object"];
                    (
                        "items",
                        json!({"anyOf": kinds.map(|kind| json!({"type": kind}))}),
                    )
                }
                ("items", _) => ("items", self.rewrite(value)),
                ("const", Value::String(only)) => ("enum", json!([only])),
                ("enum", Value::Array(all)) if all.iter().all(Value::is_string) => {
                    ("enum", value.clone())
                }
                ("type", Value::Array(kinds)) => {
                    rest.insert("type".to_owned(), value.clone());
                    let filled = Vec::from_iter(kinds.iter().filter(|kind| *kind != "null"));
                    let [only] = filled[..] else { continue };
                    ("type", only.clone())
                }
                (name @ ("type" | "description" | "required"), _) => (name, value.clone()),
                (name, _) => {
                    rest.insert(name.to_owned(), value.clone());
                    continue;
                }
            };
            kept.insert(name.to_owned(), value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(property: Value, definitions: Value) -> Value {
        let schema = json!({"type": "object", "properties": {"a": property}, "$defs": definitions});
        plain(&schema)["properties"]["a"].take()
    }

    #[test]
    fn what_a_server_would_drop_or_refuse_is_said_in_other_words() {
        let unit = json!({"$ref": "#/$defs/unit"});
        let definitions = json!({"unit": {"const": "cm", "description": "A unit."}});
        let spelled_out = json!({"enum": ["cm"], "description": "A unit."});
        for (written, expected) in [
            (json!(true), json!({})),
            (json!(false), json!({"description": r#"Also: {"not":{}}"#})),
            (unit.clone(), spelled_out.clone()),
            (
                json!({"items": {}}),
                json!({"items": {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}]}}),
            ),
            (json!({"items": unit}), json!({"items": spelled_out})),
            (
                json!({"oneOf": [unit, true]}),
                json!({"anyOf": [spelled_out, {}]}),
            ),
            (
                json!({"allOf": [unit], "description": "Of the height."}),
                json!({"enum": ["cm"], "description": "Of the height."}),
            ),
            (
                json!({"properties": {"const": {"minimum": 1}}}),
                json!({"properties": {"const": {"description": r#"Also: {"minimum":1}"#}}}),
            ),
            (
                json!({"type": ["integer", "null"], "enum": [1, null], "title": "A"}),
                json!({"type": "integer", "description": r#"Also: {"enum":[1,null],"type":["integer","null"]}"#}),
            ),
        ] {
            assert_eq!(shown(written, definitions.clone()), expected);
        }
    }

    #[test]
    fn a_definition_that_recurs_is_spelled_out_once() {
        let list = json!({"$ref": "#/$defs/list"});
        let definition = json!({"type": "array", "items": list});
        let once = json!({"type": "array", "items": {"description": format!("Also: {list}")}});
        assert_eq!(shown(list, json!({"list": definition})), once);
    }

    #[test]
    fn definitions_that_double_at_each_level_stay_small() {
        let cite = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
        let double = |level: usize| json!({"anyOf": [cite(level + 1), cite(level + 1)]});
        let definitions = (0..40).map(|level| (level.to_string(), double(level)));
        assert!(shown(cite(0), definitions.collect()).to_string().len() < 20_000);
    }
}
