//! The one JSON value that is validated, judged, shown, hashed and handed to a tool.
//!
//! Reading and writing are done here and not by `serde_json`, which accepts repeated keys, rounds
//! long integers, and changes its output with features that any crate in a build may turn on.

mod error;
mod node;
mod parse;
mod write;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Digest;
pub use error::JsonError;
pub(crate) use node::{Items, Members, Node};
use parse::Source;

/// A JSON value in canonical form: RFC 8785, except that 64-bit integers keep every digit.
///
/// Two values are equal when their canonical texts are. A value that was read from text also remembers
/// the [order of its keys](Self::as_written), which no hash covers. Cloning is cheap.
///
/// ```
/// # use stepgate_core::Json;
/// let args = Json::parse(r#"{ "b": 10.0, "a": 9007199254740993 }"#)?;
/// assert_eq!(args.as_str(), r#"{"a":9007199254740993,"b":10}"#);
/// assert_eq!(args.as_written(), r#"{"b":10,"a":9007199254740993}"#);
/// assert!(Json::parse(r#"{"a": 1, "a": 2}"#).is_err());
/// # Ok::<(), stepgate_core::JsonError>(())
/// ```
#[derive(Clone)]
pub struct Json(Arc<Canonical>);

struct Canonical {
    text: Box<str>,
    /// The text with its keys in their written order, if that differs.
    written: Option<Box<str>>,
    value: OnceLock<Value>,
    members: OnceLock<Option<Box<[Member]>>>,
}

type Member = (String, Json);

impl Json {
    /// The deepest nesting that any value may have, whatever limit is configured.
    pub const MAX_DEPTH: usize = 256;

    /// Reads JSON text, refusing repeated keys, lone surrogates, integers that would be rounded and
    /// nesting past [`MAX_DEPTH`](Self::MAX_DEPTH).
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Self::parse_within(text, Self::MAX_DEPTH)
    }

    fn new(canonical: impl Into<Box<str>>, written: Option<String>) -> Self {
        Self(Arc::new(Canonical {
            text: canonical.into(),
            written: written.map(Into::into),
            value: OnceLock::new(),
            members: OnceLock::new(),
        }))
    }

    fn read(text: &str, max_depth: usize, source: Source) -> Result<Self, JsonError> {
        let (canonical, written) = parse::parse(text, max_depth.min(Self::MAX_DEPTH), source)?;
        Ok(Self::new(canonical, written))
    }

    pub(crate) fn parse_within(text: &str, max_depth: usize) -> Result<Self, JsonError> {
        Self::read(text, max_depth, Source::Input)
    }

    /// Reads what a tool printed, if that loses nothing. A bare number must already be canonical,
    /// since `3.10` may well be a version.
    pub(crate) fn parse_result(text: &str, max_depth: usize) -> Option<Self> {
        let json = Self::read(text, max_depth, Source::Result).ok()?;
        (json.node().number().is_none() || json.as_str() == text.trim()).then_some(json)
    }

    /// Reads a result's text in order to look into it, as most programs would read it.
    pub(crate) fn parse_loosely(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        Self::read(text, Self::MAX_DEPTH, Source::Loose).ok()
    }

    /// The value that `text` begins with, read [loosely](Self::parse_loosely), and how far it was read.
    pub(crate) fn leading(text: &str) -> (Option<Self>, usize) {
        let (canonical, end) = parse::leading(text, Self::MAX_DEPTH);
        (canonical.map(|text| Self::new(text, None)), end)
    }

    /// Whether `text` starts like a JSON object or array, even if the rest cannot be parsed.
    pub fn is_begun_by(text: &str) -> bool {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let follows = |open, next: &[char]| {
            (text.strip_prefix(open)).is_some_and(|rest| rest.trim_start().starts_with(next))
        };
        follows('{', &['"']) || follows('[', &['{', '[', '"'])
    }

    pub(crate) fn check_depth(&self, max_depth: usize) -> Result<(), JsonError> {
        Self::read(self.as_str(), max_depth, Source::Written).map(drop)
    }

    /// The canonical form of anything serialisable.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, JsonError> {
        let text = serde_json::to_string(value).map_err(JsonError::from_serde)?;
        let (canonical, _) = parse::parse(&text, Self::MAX_DEPTH, Source::Written)?;
        Ok(Self::new(canonical, None))
    }

    /// Reads text that a serialiser wrote, where a long integer is the spelling of a double.
    pub(crate) fn parse_written(text: &str) -> Result<Self, JsonError> {
        Self::read(text, Self::MAX_DEPTH, Source::Written)
    }

    /// Reads the value as a `T`, which meets the keys in the order that they were written in.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        // serde_json's text reader stops at 128 levels, and its errors give positions in a text
        // that nobody wrote. So after an error, decode from the tree.
        serde_json::from_str(self.as_written())
            .or_else(|_| T::deserialize(self.value()))
            .map_err(JsonError::from_serde)
    }

    /// JSON's `null`.
    pub fn null() -> Self {
        static NULL: LazyLock<Json> = LazyLock::new(|| Json::from(Value::Null));
        NULL.clone()
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// The canonical text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The canonical text, but with each object's keys in the order that they were written in. That
    /// order can mean something, as in a sort or an index, so this is what a tool is sent.
    pub fn as_written(&self) -> &str {
        self.0.written.as_deref().unwrap_or(self.as_str())
    }

    /// The same value, with its keys in the order that `model` was written in. Other keys come last.
    #[must_use]
    pub fn ordered_like(&self, model: &Self) -> Self {
        if self.0.written.is_none() && model.0.written.is_none() {
            return self.clone();
        }
        let mut written = String::with_capacity(self.as_str().len());
        write::ordered_like(&mut written, self.node(), Some(Node(model.as_written())));
        Self::new(self.as_str(), Some(written))
    }

    /// This value, with each part for which `replace` gives a text replaced by that text. `replace` is
    /// asked about each part before those inside it, and is given the part's key if it has one. Keys
    /// are replaced by `rename`.
    pub(crate) fn replacing(
        &self,
        replace: &dyn Fn(Option<&str>, Node<'_>) -> Option<String>,
        rename: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let mut written = String::with_capacity(self.as_str().len());
        write::replacing(&mut written, None, Node(self.as_written()), replace, rename);
        if written == self.as_written() {
            self.clone()
        } else {
            Self::parse_written(&written).unwrap_or_default()
        }
    }

    /// `serde_json` will not write an object that begins with the key that it reserves.
    pub(crate) fn can_be_stored(&self) -> bool {
        !self.as_written().contains(r#"{"$serde_json::private::"#)
    }

    pub(crate) fn node(&self) -> Node<'_> {
        Node(self.as_str())
    }

    /// The canonical text, read back. `10.0` is therefore the integer `10`, in a live run and
    /// after a restart alike. The tree can take a hundred times the memory of the text.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| self.node().to_value())
    }

    /// An object's members, in canonical order. Where few of them are wanted, this costs much less than
    /// [`value`](Self::value), since none is read until it is asked for its own.
    pub fn members(&self) -> Option<&[(String, Self)]> {
        let own = |(key, value): (Cow<'_, str>, Node<'_>)| (key.into(), Self::new(value.0, None));
        let split = || Some(self.node().members()?.map(own).collect());
        self.0.members.get_or_init(split).as_deref()
    }

    /// An object's members one by one, in the order that they were written in.
    pub fn entries(&self) -> Option<impl Iterator<Item = (Cow<'_, str>, Self)>> {
        let members = Node(self.as_written()).members()?;
        Some(members.map(|(key, value)| (key, Self::of_part(value))))
    }

    /// An object's keys, in canonical order.
    pub fn keys(&self) -> Option<impl Iterator<Item = Cow<'_, str>>> {
        Some(self.node().members()?.map(|(key, _)| key))
    }

    /// An array's items one by one.
    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        Some(Node(self.as_written()).items()?.map(Self::of_part))
    }

    fn of_part(part: Node<'_>) -> Self {
        // Text that this module wrote always parses. A property test checks that.
        Self::parse_written(part.0).unwrap_or_default()
    }

    /// Its text, if it is a string.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        self.node().string()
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
        Self::new(text, None)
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

/// `{}` is the canonical text. `{:#}` is for people: indented, and in the order written.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write::indented(f, Node(self.as_written()), 0)
        } else {
            f.write_str(self.as_str())
        }
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl schemars::JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "Any JSON value."})
    }
}

/// Writes the canonical text unchanged. It needs a `serde_json` serialiser.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_text(self.as_str(), serializer)
    }
}

/// For a field whose order of keys is kept: `#[serde(serialize_with)]`.
pub(crate) fn as_written<S: Serializer>(json: &Json, serializer: S) -> Result<S::Ok, S::Error> {
    serialize_text(json.as_written(), serializer)
}

fn serialize_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let raw: &RawValue = serde_json::from_str(text).map_err(serde::ser::Error::custom)?;
    raw.serialize(serializer)
}

/// Needs a `serde_json` deserialiser, and so cannot stand inside an untagged or flattened type.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Self::parse_written(raw.get()).map_err(serde::de::Error::custom)
    }
}

/// Reads a field that is present as `Some`, even when it is `null`. Serde's own reading of an
/// `Option` would turn a stored `Some(null)` into `None`.
pub(crate) fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(field).map(Some)
}
