//! The texts and numbers in a JSON value, each with the field that holds it.

use std::borrow::Cow;

use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Leaf<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) is_number: bool,
    /// It is the name of a field, which may be data too, as in a map from addresses to roles.
    pub(crate) is_key: bool,
    /// The innermost field that holds it.
    pub(crate) field: Option<&'a str>,
    /// Whether it is inside a field that was asked about, at any depth.
    pub(crate) is_marked: bool,
}

pub(crate) fn leaves<'a>(value: &'a Value, is_marked: impl Fn(&str) -> bool) -> Vec<Leaf<'a>> {
    let (mut found, mut waiting) = (Vec::new(), vec![(value, None, false)]);
    while let Some((value, field, is_inside)) = waiting.pop() {
        let leaf = |text, is_key| Leaf {
            text,
            is_number: value.is_number(),
            is_key,
            field,
            is_marked: is_inside,
        };
        match value {
            Value::String(text) => found.push(leaf(text.into(), false)),
            Value::Number(number) => found.push(leaf(number.to_string().into(), false)),
            Value::Array(items) => {
                waiting.extend(items.iter().rev().map(|it| (it, field, is_inside)))
            }
            Value::Object(fields) => {
                found.extend(fields.keys().map(|name| leaf(name.into(), true)));
                let inner = |(name, it): (&'a String, _)| {
                    (it, Some(name.as_str()), is_inside || is_marked(name))
                };
                waiting.extend(fields.iter().rev().map(inner));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}
