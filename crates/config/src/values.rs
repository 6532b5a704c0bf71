//! Values that a config spells in a way of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use stepgate_core::{Destinations, FlowLabels, InvalidInput, Json, Money};
use toml::Spanned;

/// A length of time above zero, such as `"30s"`.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(Duration::ZERO) => Err("a duration must be more than zero".to_owned()),
            Ok(span) => Ok(Self(span)),
            Err(_) => Err(format!(
                r#"{text:?} is not a duration: give it a unit, as in "30s", "10m" or "24h""#
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer)
    }
}

/// An amount such as `"$0.50"` or `0.5`.
#[derive(Clone, Copy, Debug)]
pub struct Dollars(pub Money);

impl FromStr for Dollars {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        text.parse().map(Self)
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer)
    }
}

fn parse_scalar<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map_err(Error::custom)
}

/// A length of time that may be zero.
#[derive(Clone, Copy, Debug)]
pub struct SpanOrZero(pub Duration);

impl FromStr for SpanOrZero {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text)
            .or_else(|_| text.parse().map(|Span(span)| span))
            .map(Self)
    }
}

impl<'de> Deserialize<'de> for SpanOrZero {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer)
    }
}

/// The name of an environment variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Variable(pub(crate) String);

impl TryFrom<String> for Variable {
    type Error = &'static str;

    /// The error leaves the text out, since the usual mistake is to write the secret itself.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name
            .then_some(Self(name))
            .ok_or("expected the name of an environment variable, not its value")
    }
}

/// The name of a secret field.
///
/// A path such as `card.cvc` is refused, because it would match no field and so mask nothing.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct FieldName(pub(crate) String);

impl TryFrom<String> for FieldName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.is_empty() || name.contains(['.', '/', '*', '[']) {
            return Err(r#"give a field by its own name, as in "cvc": it is found at any depth"#);
        }
        Ok(Self(name))
    }
}

/// A tool's `destinations`, `trusted_fields` and `private_fields`.
pub(crate) fn flow_labels(
    destinations: &Destinations,
    trusted: &[FieldName],
    private: &[FieldName],
) -> FlowLabels {
    (FlowLabels::default().with_destinations(destinations.clone()))
        .with_trusted_fields(trusted.iter().map(|FieldName(name)| name))
        .with_private_fields(private.iter().map(|FieldName(name)| name))
}

/// A value that is a string or a table. Unlike an untagged enum, it keeps the errors from inside the
/// table.
#[derive(Debug)]
pub(crate) enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a table")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(TextOr::Table)
            }
        }

        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}

/// A TOML table read as a JSON object. A date becomes its text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct JsonTable(pub(crate) Value);

impl TryFrom<toml::Table> for JsonTable {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        to_json(table.into()).map(Self)
    }
}

/// A JSON Schema that is written as a TOML table. Its properties keep their order, in which people are shown them.
#[derive(Debug)]
pub(crate) struct SchemaTable(pub(crate) Json);

impl<'de> Deserialize<'de> for SchemaTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Table;

        impl<'de> Visitor<'de> for Table {
            type Value = SchemaTable;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<SchemaTable, A::Error> {
                let (mut whole, mut order) = (serde_json::Map::new(), Vec::new());
                while let Some(key) = table.next_key::<String>()? {
                    let value = if key == "properties" {
                        let listed = table.next_value::<BTreeMap<Spanned<String>, JsonValue>>()?;
                        order.extend(listed.keys().map(|name| {
                            (
                                name.span().start,
                                format!("{}:0", Value::from(name.as_ref().as_str())),
                            )
                        }));
                        listed
                            .into_iter()
                            .map(|(name, JsonValue(it))| (name.into_inner(), it))
                            .collect()
                    } else {
                        table.next_value::<JsonValue>()?.0
                    };
                    whole.insert(key, value);
                }
                order.sort();
                let order = Vec::from_iter(order.into_iter().map(|(_, member)| member)).join(",");
                let model = Json::parse(&format!(r#"{{"properties":{{{order}}}}}"#))
                    .map_err(Error::custom)?;
                Ok(SchemaTable(
                    Json::from(Value::from(whole)).ordered_like(&model),
                ))
            }
        }

        deserializer.deserialize_map(Table)
    }
}

/// Any TOML value read as JSON.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct JsonValue(pub(crate) Value);

impl TryFrom<toml::Value> for JsonValue {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        to_json(value).map(Self)
    }
}

fn to_json(value: toml::Value) -> Result<Value, String> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => return Err(format!("JSON has no number {number}")),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect::<Result<_, _>>()?,
        toml::Value::Table(table) => {
            let members = table
                .into_iter()
                .map(|(key, value)| Ok((key, to_json(value)?)));
            Value::Object(members.collect::<Result<_, String>>()?)
        }
    })
}
