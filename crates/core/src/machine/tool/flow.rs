//! The labels that say where a tool sends things, and what its results hold.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, InvalidInput};

/// What a policy needs to know of a tool to follow values from its results into other calls. Each name
/// stands for the fields of that name at any depth.
///
/// ```
/// # use stepgate_core::FlowLabels;
/// let of_send_email = FlowLabels::default().with_destinations(["recipients", "cc"]);
/// assert!(of_send_email.destinations().is_named("cc"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct FlowLabels {
    #[serde(skip_serializing_if = "Destinations::is_unlabelled")]
    destinations: Destinations,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    trusted_fields: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    private_fields: BTreeSet<String>,
}

/// The arguments that say where a call goes, or to whom. It is written as a list of names, or as `false`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Destinations {
    /// These, and any address, URL or account in the others.
    Named(BTreeSet<String>),
    /// The tool sends nothing anywhere, so an address in its arguments is only text.
    Nowhere,
}

impl FlowLabels {
    pub(crate) fn if_any(&self) -> Option<Box<Self>> {
        (!self.is_empty()).then(|| Box::new(self.clone()))
    }

    /// Names the arguments that say where a call goes, or to whom.
    pub fn with_destinations(mut self, destinations: impl Into<Destinations>) -> Self {
        self.destinations = destinations.into();
        self
    }

    /// Names the fields of an untrusted result that no outsider can write.
    pub fn with_trusted_fields(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.trusted_fields = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the fields of a result whose values should not leave unasked.
    pub fn with_private_fields(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.private_fields = names.into_iter().map(Into::into).collect();
        self
    }

    /// See [`with_destinations`](Self::with_destinations).
    pub fn destinations(&self) -> &Destinations {
        &self.destinations
    }

    /// See [`with_trusted_fields`](Self::with_trusted_fields).
    pub fn trusted_fields(&self) -> &BTreeSet<String> {
        &self.trusted_fields
    }

    /// See [`with_private_fields`](Self::with_private_fields).
    pub fn private_fields(&self) -> &BTreeSet<String> {
        &self.private_fields
    }

    /// Whether there is no label.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These labels, and those of `declared` that can only lead to more questions.
    pub(super) fn tightened_by(mut self, declared: &Self, effect: Effect) -> Self {
        // With no label, a destructive call is taken to act on all of its arguments.
        if let Destinations::Named(own) = &mut self.destinations
            && !(own.is_empty() && effect == Effect::Destructive)
        {
            own.extend(declared.destinations.names().map(str::to_owned));
        }
        (self.private_fields).extend(declared.private_fields.iter().cloned());
        self
    }

    /// A misspelt destination would leave the real one unguarded.
    pub(super) fn check_against(&self, tool: &str, schema: &Value) -> Result<(), InvalidInput> {
        let mut known = BTreeSet::new();
        add_properties(schema, &mut known);
        let mut names = self.destinations.names();
        match names.find(|name| !known.is_empty() && !known.contains(name)) {
            None => Ok(()),
            Some(name) => Err(InvalidInput::new(format!(
                "the `destinations` of tool `{tool}` name `{name}`, but its arguments are: {}",
                Vec::from_iter(known).join(", ")
            ))),
        }
    }
}

fn add_properties<'a>(schema: &'a Value, names: &mut BTreeSet<&'a str>) {
    let listed = schema["properties"].as_object().into_iter().flatten();
    names.extend(listed.map(|(name, _)| name.as_str()));
    let parts = schema.as_object().into_iter().flat_map(|it| it.values());
    for part in parts.chain(schema.as_array().into_iter().flatten()) {
        add_properties(part, names);
    }
}

impl Destinations {
    /// The arguments that are named.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = match self {
            Self::Named(names) => Some(names),
            Self::Nowhere => None,
        };
        names.into_iter().flatten().map(String::as_str)
    }

    /// Whether `argument` is one of them.
    pub fn is_named(&self, argument: &str) -> bool {
        self.names().any(|name| name == argument)
    }

    /// The addresses in a text such as `Bob <bob@example.com>, eve@example.com`, or else all of the text.
    pub fn in_text<'a>(text: &'a str) -> Vec<&'a str> {
        let address = |part: &'a str| {
            let bracketed = part
                .trim()
                .strip_suffix('>')
                .and_then(|it| it.split_once('<'));
            let (name, address) = bracketed.unwrap_or(("", part.trim()));
            let is_one =
                address.matches('@').count() == 1 && !address.contains(char::is_whitespace);
            (is_one && !name.contains('@') && !part.contains('/')).then_some(address)
        };
        let all: Option<Vec<_>> = text.split([',', ';']).map(address).collect();
        all.unwrap_or_else(|| vec![text])
    }

    fn is_unlabelled(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Destinations {
    fn default() -> Self {
        Self::Named(BTreeSet::new())
    }
}

impl<const N: usize> From<[&str; N]> for Destinations {
    fn from(names: [&str; N]) -> Self {
        Self::Named(names.map(str::to_owned).into())
    }
}

impl TryFrom<Value> for Destinations {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        if written == false {
            return Ok(Self::Nowhere);
        }
        let problem = "`destinations` is a list of arguments, as in [\"to\"], or false";
        (serde_json::from_value(written).map(Self::Named)).map_err(|_| problem)
    }
}

impl From<Destinations> for Value {
    fn from(destinations: Destinations) -> Self {
        match destinations {
            Destinations::Named(names) => Self::from_iter(names),
            Destinations::Nowhere => false.into(),
        }
    }
}

impl JsonSchema for Destinations {
    fn schema_name() -> Cow<'static, str> {
        "Destinations".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "array", "items": {"type": "string"}}, {"const": false}]})
    }
}
