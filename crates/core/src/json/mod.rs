//! The one JSON value that is validated, judged, shown, hashed and handed to a tool.
//!
//! Reading and writing are done here and not by `serde_json`, which accepts repeated keys, rounds
//! long integers, and changes its output with features that any crate in a build may turn on.

mod parse;
mod scan;
mod write;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Digest;
pub use parse::JsonError;
use parse::Source;

/// A JSON value in canonical form: RFC 8785, except that 64-bit integers keep every digit.
///
/// Two values are equal when their canonical texts are. Cloning is cheap.
///
/// ```
/// # use stepgate_core::Json;
/// let args = Json::parse(r#"{ "b": 10.0, "a": 9007199254740993 }"#)?;
/// assert_eq!(args.as_str(), r#"{"a":9007199254740993,"b":10}"#);
/// assert!(Json::parse(r#"{"a": 1, "a": 2}"#).is_err());
/// # Ok::<(), stepgate_core::JsonError>(())
/// ```
#[derive(Clone)]
pub struct Json(Arc<Canonical>);

struct Canonical {
    text: Box<str>,
    value: OnceLock<Value>,
    members: OnceLock<Option<Box<[Member]>>>,
}

type Member = (String, Json);

impl Json {
    /// The deepest nesting that any value may have, whatever limit is configured.
    pub const MAX_DEPTH: usize = 256;

    /// Reads JSON text, refusing repeated keys, lone surrogates, integers past 64 bits and nesting
    /// past [`MAX_DEPTH`](Self::MAX_DEPTH).
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Self::parse_within(text, Self::MAX_DEPTH)
    }

    fn of_canonical(text: impl Into<Box<str>>) -> Self {
        Self(Arc::new(Canonical {
            text: text.into(),
            value: OnceLock::new(),
            members: OnceLock::new(),
        }))
    }

    pub(crate) fn parse_within(text: &str, max_depth: usize) -> Result<Self, JsonError> {
        let value = parse::parse(text, max_depth.min(Self::MAX_DEPTH), Source::Input)?;
        Ok(Self::from(&value))
    }

    /// Reads what a tool printed, if that loses nothing. A bare number must already be canonical,
    /// since `3.10` may well be a version.
    pub(crate) fn parse_result(text: &str, max_depth: usize) -> Option<Self> {
        let value = parse::parse(text, max_depth, Source::Result).ok()?;
        Some(Self::from(&value)).filter(|json| !value.is_number() || json.as_str() == text.trim())
    }

    pub(crate) fn check_depth(&self, max_depth: usize) -> Result<(), JsonError> {
        parse::parse(self.as_str(), max_depth, Source::Written).map(drop)
    }

    /// The canonical form of anything serialisable.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, JsonError> {
        let text = serde_json::to_string(value).map_err(JsonError::from_serde)?;
        Self::parse_written(&text)
    }

    /// Reads text that a serialiser wrote, where a long integer is the spelling of a double.
    fn parse_written(text: &str) -> Result<Self, JsonError> {
        let value = parse::parse(text, Self::MAX_DEPTH, Source::Written)?;
        Ok(Self::from(&value))
    }

    /// Reads the value as a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        T::deserialize(self.value()).map_err(JsonError::from_serde)
    }

    /// JSON's `null`.
    pub fn null() -> Self {
        Self::from(Value::Null)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// The canonical text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The canonical text, read back. `10.0` is therefore the integer `10`, in a live run and
    /// after a restart alike.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| {
            // Canonical text always reads back; a property test holds the writer to that.
            parse::parse(self.as_str(), Self::MAX_DEPTH, Source::Written).unwrap_or_default()
        })
    }

    /// An object's members, in order. Where few of them are wanted, this costs much less than
    /// [`value`](Self::value), since none is read until it is asked for its own.
    pub fn members(&self) -> Option<&[(String, Self)]> {
        let split = || {
            let members = scan::members(self.as_str(), Self::MAX_DEPTH)?.into_iter();
            let own = members.map(|(key, text)| (key.into_owned(), Self::of_canonical(text)));
            Some(own.collect())
        };
        self.0.members.get_or_init(split).as_deref()
    }

    /// The SHA-256 of the canonical text.
    pub fn digest(&self) -> Digest {
        Digest::of(self.as_str().as_bytes())
    }
}

/// A value nested past [`Json::MAX_DEPTH`] becomes a string that holds its text.
impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        let text = write::canonical(value, Self::MAX_DEPTH)
            .unwrap_or_else(|| write::string(&value.to_string()));
        Self::of_canonical(text)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::null()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl schemars::JsonSchema for Json {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "Any JSON value."})
    }
}

/// Writes the canonical text unchanged. It needs a `serde_json` serialiser.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue =
            serde_json::from_str(self.as_str()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// Needs a `serde_json` deserialiser, and so cannot stand inside an untagged or flattened type.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        if scan::is_canonical(raw.get(), Self::MAX_DEPTH) {
            return Ok(Self::of_canonical(raw));
        }
        Self::parse_written(raw.get()).map_err(serde::de::Error::custom)
    }
}

/// Reads a field that is present as `Some`, even when it is `null`. Serde's own reading of an
/// `Option` would turn a stored `Some(null)` into `None`.
pub(crate) fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(field).map(Some)
}
