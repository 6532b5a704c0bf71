//! The top of a tool's schema, which vendors take only as one object with properties.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{COMBINATORS, Keywords, cited, describe, listed, moved, portable};

/// References can multiply a schema's size at each level, so only this many schemas are merged.
const MAX_MERGED: usize = 128;
const REFUSED: [&str; 9] = [
    "anyOf", "oneOf", "allOf", "enum", "const", "not", "if", "then", "else",
];

/// A [`portable`] schema whose top is one object. That has the properties of all its alternatives and parts, and
/// requires those that every valid call has.
pub fn for_tool(schema: &Value) -> Value {
    let schema = portable(schema);
    let mut top = schema.as_object().cloned().unwrap_or_default();
    if COMBINATORS
        .iter()
        .chain(&["$ref"])
        .any(|name| top.contains_key(*name))
    {
        let mut merger = Merger {
            root: &schema,
            properties: BTreeMap::new(),
            merged: 0,
        };
        let required = merger.add(&schema);
        let either = |(name, forms): (&str, Vec<&Value>)| match forms[..] {
            [only] => (name.to_owned(), only.clone()),
            _ => (name.to_owned(), json!({"anyOf": forms})),
        };
        top.insert(
            "properties".to_owned(),
            merger.properties.into_iter().map(either).collect(),
        );
        top.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
        top.remove("$ref");
    }
    let refused: Keywords = REFUSED
        .iter()
        .filter_map(|name| top.remove_entry(*name))
        .collect();
    describe(&mut top, refused);
    top.insert("type".to_owned(), "object".into());
    top.entry("properties").or_insert(json!({}));
    moved::follow(&schema, top.into())
}

struct Merger<'a> {
    root: &'a Value,
    /// Each form that a property has in some part.
    properties: BTreeMap<&'a str, Vec<&'a Value>>,
    merged: usize,
}

impl<'a> Merger<'a> {
    /// Takes in the properties of `schema`, and gives the names that it always requires.
    fn add(&mut self, schema: &'a Value) -> BTreeSet<&'a str> {
        self.merged += 1;
        if self.merged > MAX_MERGED {
            return BTreeSet::new();
        }
        for (name, form) in schema["properties"].as_object().into_iter().flatten() {
            let forms = self.properties.entry(name).or_default();
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
        let mut required = BTreeSet::from_iter(
            listed(schema.get("required"))
                .iter()
                .filter_map(Value::as_str),
        );
        for part in listed(schema.get("allOf"))
            .iter()
            .chain(cited(self.root, &schema["$ref"]))
        {
            required.extend(self.add(part));
        }
        for choice in ["anyOf", "oneOf"] {
            let each = listed(schema.get(choice)).iter().map(|it| self.add(it));
            required.extend(
                each.reduce(|some, other| &some & &other)
                    .unwrap_or_default(),
            );
        }
        required
    }
}
