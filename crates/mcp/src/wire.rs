//! Messages as text. rmcp reads a message into a tree, which sorts keys, rounds long numbers and can take
//! a hundred times the text's memory. So arguments and results are cut out of a message before rmcp
//! reads it, and put back after it has written one.
//!
//! rmcp also drops fields that it does not know, and sends a request again after a lost session. So the bridge
//! posts each call itself.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use stepgate_core::Json;

/// How long a message may be, in either direction.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// No object that the protocol defines comes near this.
const MAX_MEMBERS: usize = 1000;
/// What Python writes for numbers that JSON lacks.
const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The keys of one of the protocol's objects, each with its value's text.
#[derive(Debug, Default)]
pub struct Object<'a>(pub(crate) Vec<(String, &'a str)>);

impl<'a> Object<'a> {
    /// Returns `None` unless `text` is a JSON object of at most 1,000 members.
    pub fn parse(text: &'a str) -> Option<Self> {
        let members = list(text, ['{', '}'], MAX_MEMBERS, |text| {
            let (key, rest) = first_value(text)?;
            let (value, rest) = first_value(rest.strip_prefix(':')?)?;
            Some(((serde_json::from_str(key).ok()?, value), rest))
        });
        members.map(Self)
    }

    /// A member's text, as a slice of the object's text. If a key repeats, the last one counts.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        let member = self.0.iter().rfind(|(name, _)| name == key);
        member.map(|(_, value)| *value)
    }

    /// A member that is an object.
    pub fn object(&self, key: &str) -> Option<Self> {
        Self::parse(self.get(key)?)
    }

    /// A member that is a string.
    pub fn string(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key)?).ok()
    }
}

/// The texts of an array's items, unless there are more than `most`.
pub(crate) fn items(text: &str, most: usize) -> Option<Vec<&str>> {
    list(text, ['[', ']'], most, first_value)
}

/// Parses the items between a pair of brackets. `read` returns one item and the text after it.
fn list<'a, T>(
    text: &'a str,
    [open, close]: [char; 2],
    most: usize,
    read: impl Fn(&'a str) -> Option<(T, &'a str)>,
) -> Option<Vec<T>> {
    let inner = text.trim_ascii().strip_prefix(open)?.strip_suffix(close)?;
    let (mut items, mut rest) = (Vec::new(), inner.trim_ascii());
    while !rest.is_empty() {
        if !items.is_empty() {
            rest = rest.strip_prefix(',').filter(|_| items.len() < most)?;
        }
        let (item, after) = read(rest)?;
        items.push(item);
        rest = after;
    }
    Some(items)
}

/// The value that `text` begins with, and the rest. A `RawValue` would refuse some keys inside it.
fn first_value(text: &str) -> Option<(&str, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = text.split_at(values.byte_offset());
    Some((value.trim_ascii_start(), rest.trim_ascii_start()))
}

/// `text` with `other` in place of `part`, which must be a slice of it.
pub fn replace(text: &str, part: &str, other: &str) -> String {
    let (before, after) = around(text, part);
    [before, other, after].concat()
}

/// What `text` has before and after `part`, which must be a slice of it.
pub fn around<'a>(text: &'a str, part: &str) -> (&'a str, &'a str) {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    (&text[..start], &text[start + part.len()..])
}

/// Splits JSON text into alternating pieces: text outside strings, and strings with their quotes.
pub(crate) fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = if text.starts_with('"') {
            let mut is_escaped = true;
            let closes = |byte: u8| {
                let closes = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                closes
            };
            text.bytes().position(closes).map(|at| at + 1)
        } else {
            text.find('"')
        };
        let piece;
        (piece, text) = text.split_at(length.unwrap_or(text.len()));
        (!piece.is_empty()).then_some(piece)
    })
}

/// About how many values a tree of `text` would have.
pub fn count_values(text: &str) -> usize {
    let outside = pieces(text).filter(|piece| !piece.starts_with('"'));
    let marks = outside.flat_map(str::bytes);
    marks.filter(|byte| b"[{,".contains(byte)).count()
}

/// Repairs almost-JSON. A lone surrogate, which JavaScript writes when it cuts a string, becomes U+FFFD.
/// `NaN` and `Infinity`, which Python writes, become `null`.
pub fn mended(text: &str) -> Cow<'_, str> {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut copied, mut at, mut is_quoted) = (String::new(), 0, 0, false);
    while let Some(plain) = text[at..].find(['\\', '"', 'N', 'I', '-']) {
        at += plain;
        let from = &text[at..];
        let word = NOT_NUMBERS
            .iter()
            .find(|word| !is_quoted && from.starts_with(**word));
        let (other, length) = match (word, unit(from), from.get(6..).and_then(unit)) {
            (Some(word), ..) => (Some("null"), word.len()),
            (_, Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (None, 12),
            (_, Some(0xd800..0xe000), _) => (Some("\\ufffd"), 6),
            _ if from.starts_with("\\\\") || from.starts_with("\\\"") => (None, 2),
            _ => (None, 1),
        };
        is_quoted ^= from.starts_with('"');
        if let Some(other) = other {
            mended.extend([&text[copied..at], other]);
            copied = at + length;
        }
        at += length;
    }
    match copied {
        0 => text.into(),
        _ => (mended + &text[copied..]).into(),
    }
}

/// The arguments that `schema` marks for HTTP headers. rmcp needs no others.
pub fn header_args(schema: &Value, args: &Json) -> Map<String, Value> {
    let properties = &schema["properties"];
    if !has_header(schema) {
        return Map::new();
    }
    let entries = args.entries().into_iter().flatten();
    let marked = entries.filter_map(|(name, arg)| {
        let property = properties.get(&*name)?;
        let value = match arg.as_str().as_bytes().first()? {
            b'{' => header_args(property, &arg).into(),
            b'[' => return None,
            _ => arg.value().clone(),
        };
        Some((name.into_owned(), value))
    });
    marked.collect()
}

fn has_header(schema: &Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    properties.any(|(_, inner)| inner.get("x-mcp-header").is_some() || has_header(inner))
}
