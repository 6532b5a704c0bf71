//! Editing a call's arguments in a field for each.
//!
//! The fields follow from the approval and its tool's schema, neither of which changes. So a form sends only their
//! values, in order.

use maud::{Markup, html};
use serde_json::Value;
use stepgate_core::Json;
use stepgate_view::Field;
use stepgate_visible::is_hidden;

use super::text::{editable, line, name, typed};
use crate::problem::{Code, Result};

/// The form that the fields belong to.
pub(super) const FORM: &str = "decide";
const MAX_FIELDS: usize = 100;

#[derive(Debug, PartialEq)]
enum Kind {
    Line,
    Lines,
    Number,
    Choice(Vec<Value>),
    /// A list of short texts, one on each line.
    List,
    Json,
}

#[derive(Debug)]
struct Input {
    /// There is none if this is all of the arguments.
    name: Option<String>,
    kind: Kind,
    /// There is none if the call leaves the argument out.
    value: Option<Json>,
    /// The schema lists it, and does not require it.
    is_optional: bool,
    description: Option<String>,
}

pub(super) struct Editor(Vec<Input>);

impl Editor {
    pub(super) fn of(args: &Json, schema: &Json) -> Self {
        let names = Field::names(args, schema);
        let Some(entries) = args
            .entries()
            .filter(|_| (1..=MAX_FIELDS).contains(&names.len()))
        else {
            return Self(vec![Input {
                name: None,
                kind: Kind::Json,
                value: Some(args.clone()),
                is_optional: false,
                description: None,
            }]);
        };
        let entries = Vec::from_iter(entries);
        let input = |name: String| {
            let own = resolved(&schema.value()["properties"][&name], schema.value());
            let value = entries
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.clone());
            Input {
                kind: Kind::of(value.as_ref().map(Json::value), own),
                is_optional: !own.is_null()
                    && !schema.value()["required"]
                        .as_array()
                        .is_some_and(|all| all.contains(&name.as_str().into())),
                description: own["description"].as_str().map(str::to_owned),
                name: Some(name),
                value,
            }
        };
        let mut inputs = Vec::from_iter(names.into_iter().map(input));
        inputs.sort_by_key(|input| input.kind == Kind::Lines);
        Self(inputs)
    }

    /// `sent` are the values of a form that was refused.
    pub(super) fn fields(&self, sent: &[String]) -> Markup {
        html! { @for (index, input) in self.0.iter().enumerate() {
            (input.field(index, &sent.get(index).map_or_else(|| input.text(), |text| typed(text))))
        } }
    }

    /// The arguments as JSON text, or none if no field was changed.
    pub(super) fn read(&self, sent: &[String]) -> Result<Option<String>> {
        if sent.len() != self.0.len() {
            return Err(Code::Invalid.because("the form does not have a field for each argument"));
        }
        let sent = Vec::from_iter(self.0.iter().zip(sent.iter().map(|text| typed(text))));
        if sent.iter().all(|(input, text)| input.text() == *text) {
            return Ok(None);
        }
        let mut members = Vec::new();
        for (input, text) in sent {
            let Some(name) = &input.name else {
                return Ok(Some(text));
            };
            let value = input.read(&text).map_err(|wanted| {
                Code::InvalidEdit.because(format!(
                    "`{name}` must be {wanted}. The approval is still pending"
                ))
            })?;
            members.extend(
                value.map(|value| format!("{}:{}", Value::from(name.as_str()), value.as_written())),
            );
        }
        Ok(Some(format!("{{{}}}", members.join(","))))
    }
}

/// Follows a reference, and sees through the `anyOf` that only makes a value optional.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    let schema = match Vec::from_iter(choices.filter(|it| it["type"] != "null"))[..] {
        [only] => only,
        _ => schema,
    };
    let target = schema["$ref"]
        .as_str()
        .and_then(|it| root.pointer(it.strip_prefix('#')?));
    target.unwrap_or(schema)
}

impl Kind {
    /// A value gets a plain field only if that can show all of it.
    fn of(value: Option<&Value>, schema: &Value) -> Self {
        let is_line = |value: &Value| value.as_str().is_some_and(|text| !text.contains(is_hidden));
        let is_item = |value: &Value| {
            is_line(value)
                && value
                    .as_str()
                    .is_some_and(|it| !it.is_empty() && it == it.trim())
        };
        let listed = schema["enum"]
            .as_array()
            .filter(|all| all.iter().all(|it| is_item(it) || it.is_number()));
        let is =
            |kind: &str| value.is_none() && (schema["type"] == kind || schema["type"][0] == kind);
        match value {
            _ if let Some(all) = listed.filter(|all| value.is_none_or(|it| all.contains(it))) => {
                Self::Choice(all.clone())
            }
            _ if is("boolean") || value.is_some_and(Value::is_boolean) => {
                Self::Choice(vec![true.into(), false.into()])
            }
            _ if is("number") || is("integer") || value.is_some_and(Value::is_number) => {
                Self::Number
            }
            _ if is("string") => Self::Line,
            _ if (is("array") || value.and_then(Value::as_array).is_some_and(Vec::is_empty))
                && schema["items"]["type"] == "string" =>
            {
                Self::List
            }
            Some(text @ Value::String(short)) if is_line(text) && short.len() <= 80 => Self::Line,
            Some(Value::String(text))
                if !text.contains(|c| is_hidden(c) && !matches!(c, '\n' | '\t')) =>
            {
                Self::Lines
            }
            Some(Value::Array(items)) if !items.is_empty() && items.iter().all(is_item) => {
                Self::List
            }
            _ => Self::Json,
        }
    }
}

fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Input {
    /// What its field holds at first.
    fn text(&self) -> String {
        match (&self.kind, &self.value) {
            (_, None) => String::new(),
            (Kind::Json, Some(json)) => editable(json),
            (Kind::List, Some(json)) => {
                Vec::from_iter(json.value().as_array().into_iter().flatten().map(plain)).join("\n")
            }
            (_, Some(json)) => plain(json.value()),
        }
    }

    /// Its new value, which is none if it is left out. An error says what was expected.
    fn read(&self, text: &str) -> Result<Option<Json>, &'static str> {
        let value = match &self.kind {
            _ if text == self.text() => return Ok(self.value.clone()),
            _ if text.is_empty() && self.is_optional => return Ok(None),
            Kind::Line | Kind::Lines => Value::from(text).into(),
            Kind::List => {
                Value::from_iter(text.lines().map(str::trim).filter(|it| !it.is_empty())).into()
            }
            _ if text.trim().is_empty() => return Ok(None),
            Kind::Choice(all) => all
                .iter()
                .find(|it| plain(it) == text)
                .ok_or("one of its choices")?
                .into(),
            Kind::Number => Json::parse(text)
                .ok()
                .filter(|it| it.value().is_number())
                .ok_or("a number, such as 12.5")?,
            Kind::Json => Json::parse(text).map_err(|_| "JSON")?,
        };
        Ok(Some(value))
    }

    fn field(&self, index: usize, text: &str) -> Markup {
        let (id, rows) = (
            format!("arg-{index}"),
            text.lines().count().max(text.len() / 60).clamp(2, 20),
        );
        let how = match self.kind {
            Kind::List => Some("One on each line."),
            Kind::Json => Some("As JSON."),
            Kind::Line | Kind::Lines if self.is_optional && self.value.is_some() => {
                Some("Empty it to leave it out.")
            }
            _ => None,
        };
        html! { div.field {
            label for=(id) { @if let Some(own) = &self.name { (name(own)) } @else { "Arguments" } }
            @match &self.kind {
                Kind::Line | Kind::Number => { input id=(id) form=(FORM) name="arg" value=(text) autocomplete="off" inputmode=[(self.kind == Kind::Number).then_some("decimal")]; }
                Kind::Choice(all) => select id=(id) form=(FORM) name="arg" {
                    @if self.value.is_none() || self.is_optional { option value="" { "(left out)" } }
                    @for choice in all.iter().map(plain) { option value=(choice) selected[choice == text] { (choice) } }
                },
                _ => textarea.code id=(id) form=(FORM) name="arg" spellcheck="false" rows=(rows) { "\n" (text) },
            }
            @if how.is_some() || self.description.is_some() {
                p.faint { @if let Some(words) = &self.description { (line(words)) " " } (how.unwrap_or_default()) }
            }
        } }
    }
}
