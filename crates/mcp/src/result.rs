//! A tool's result in MCP's form, and the [`Output`] that is recorded of it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stepgate_core::{Blob, Json, Output, Part};
use stepgate_process::Credentials;

use crate::wire::{self, Object};

/// More blocks than this are recorded as one text, since each part of an output has its own cost.
const MAX_BLOCKS: usize = 10_000;
/// The media type under which a link to a resource is recorded whole. A model reads it as text.
const LINK: &str = "text/x-mcp-resource-link";

/// A result as its server wrote it: every field, in order, and every digit. As text it is one line
/// of JSON. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ToolResult(Vec<(String, Arc<str>)>);

impl ToolResult {
    /// Returns `None` unless `text` is a JSON object.
    pub fn parse(text: &str) -> Option<Self> {
        // A line break in JSON is never inside a string.
        let own = |(key, value): (_, &str)| {
            if value.contains(['\n', '\r']) {
                (key, value.replace(['\n', '\r'], "").into())
            } else {
                (key, value.into())
            }
        };
        Some(Self(Object::parse(text)?.0.into_iter().map(own).collect()))
    }

    /// A result from what was recorded.
    pub fn from_output(output: &Output) -> Self {
        let blocks = Value::from_iter(output.parts().iter().map(block));
        let result = Self::default().with("content", &blocks.to_string());
        match output.parts().last() {
            Some(Part::Json(data)) if data.as_str().starts_with('{') => {
                result.with("structuredContent", data.as_written())
            }
            Some(Part::Text(data)) if is_data_kept_as_text(data) => {
                result.with("structuredContent", &data.replace(['\n', '\r'], ""))
            }
            _ => result,
        }
    }

    /// Whether the server marked it as an error.
    pub fn is_error(&self) -> bool {
        self.get("isError") == Some("true")
    }

    /// Whether it has structured content.
    pub fn has_structure(&self) -> bool {
        self.get("structuredContent").is_some()
    }

    /// Marks it as an error, or as none.
    pub fn with_error(self, is_error: bool) -> Self {
        self.with("isError", &is_error.to_string())
    }

    /// Puts a block of text before its content.
    pub fn with_text_before(self, text: &str) -> Self {
        let content = list([&text_block(text).to_string(), self.blocks()]);
        self.with("content", &content)
    }

    /// Puts a block of text after its content.
    pub fn with_text_after(self, text: &str) -> Self {
        let content = list([self.blocks(), &text_block(text).to_string()]);
        self.with("content", &content)
    }

    /// Adds those members of `defaults` that it lacks. Only `defaults` says whether there is a
    /// `resultType`, since that depends on the host's revision of the protocol.
    pub fn completed_by(mut self, defaults: &Object<'_>) -> Self {
        self.0.retain(|(key, _)| key != "resultType");
        for (key, value) in &defaults.0 {
            if key != "_meta" && self.get(key).is_none() {
                self.0.push((key.clone(), (*value).into()));
            }
        }
        self
    }

    /// `complete` if it is a request's end, and otherwise what it is, such as `input_required`.
    pub(crate) fn kind(&self) -> String {
        match self.get("resultType") {
            Some(kind) => serde_json::from_str(kind).unwrap_or_default(),
            None => "complete".to_owned(),
        }
    }

    /// The URIs of the resources that its content links to.
    pub fn links(&self) -> Vec<String> {
        let content = self
            .get("content")
            .filter(|it| it.contains("resource_link"));
        let blocks = content.and_then(|content| wire::items(content, MAX_BLOCKS));
        let blocks = blocks.into_iter().flatten().filter_map(Object::parse);
        let links = blocks.filter(|it| it.string("type").is_some_and(|it| it == "resource_link"));
        links.filter_map(|link| link.string("uri")).collect()
    }

    /// The form for a model and for the journal. Structured data appears only once, and binary content
    /// is never turned into text. It also reads a resource's contents and a prompt's messages.
    pub fn to_output(&self) -> Output {
        let items = |key| wire::items(self.get(key)?, MAX_BLOCKS);
        if self.get("content").is_none() {
            if let Some(contents) = items("contents") {
                let part = |text| Object::parse(text).as_ref().and_then(resource);
                return Output::new(contents.into_iter().filter_map(part));
            }
            if let Some(messages) = items("messages") {
                let content = |text| Object::parse(text)?.get("content");
                return Output::new(messages.into_iter().filter_map(content).map(part));
            }
        }
        let data = self.get("structuredContent").filter(|data| *data != "null");
        let data = data.map(|data| Output::from_bytes(data.into()));
        let data = data.as_ref().and_then(|data| data.parts().first());
        let spells_data = |part: &Part| match (part, data) {
            (Part::Text(text), Some(Part::Json(data))) => {
                Output::from_bytes(text.as_str().into()) == Output::json(Json::clone(data))
            }
            _ => Some(part) == data,
        };
        let content = self.get("content").filter(|content| *content != "null");
        let content = content.unwrap_or("[]");
        let parts: Vec<_> = match wire::items(content, MAX_BLOCKS) {
            Some(blocks) => blocks.into_iter().map(part).collect(),
            None => vec![Part::Text(content.to_owned())],
        };
        let parts = parts.into_iter().filter(|part| !spells_data(part));
        Output::new(parts.chain(data.cloned()))
    }

    /// Masks `credentials` in the result's strings. Other strings keep their exact spelling.
    pub(crate) fn without(self, credentials: &Credentials) -> Self {
        if credentials.is_empty() {
            return self;
        }
        let piece = |piece| match serde_json::from_str::<String>(piece) {
            Ok(text) if credentials.are_in(&text) => {
                Cow::Owned(Value::from(credentials.mask(&text)).to_string())
            }
            _ => Cow::Borrowed(piece),
        };
        let members = self.0.iter().map(|(key, value)| {
            let masked: String = wire::pieces(value).map(piece).collect();
            (key.clone(), masked.into())
        });
        Self(members.collect())
    }

    /// Sets one member of its `_meta`, or with `None` removes that. The rest stays as it was written.
    pub fn with_meta(self, key: &str, value: Option<&Value>) -> Self {
        let meta = self.get("_meta").and_then(Object::parse);
        let Object(mut members) = meta.unwrap_or(Object(Vec::new()));
        let before = members.len();
        members.retain(|(name, _)| name != key);
        if value.is_none() && members.len() == before {
            return self;
        }
        let value = value.map(Value::to_string);
        members.extend(value.as_deref().map(|value| (key.to_owned(), value)));
        let meta = Self(Vec::from_iter(
            members.into_iter().map(|(key, value)| (key, value.into())),
        ));
        self.with("_meta", &meta.to_string())
    }

    /// One of its members, as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        let member = self.0.iter().rfind(|(name, _)| name == key);
        member.map(|(_, value)| &**value)
    }

    fn with(mut self, key: &str, value: &str) -> Self {
        match self.0.iter_mut().rfind(|(name, _)| name == key) {
            Some((_, known)) => *known = value.into(),
            None => self.0.push((key.to_owned(), value.into())),
        }
        self
    }

    /// What stands between the brackets of its content.
    fn blocks(&self) -> &str {
        let inner = || self.get("content")?.strip_prefix('[')?.strip_suffix(']');
        inner().unwrap_or_default().trim()
    }
}

impl fmt::Display for ToolResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.0.iter().enumerate() {
            let comma = if index > 0 { "," } else { "" };
            write!(f, "{comma}{}:{value}", Value::from(key.as_str()))?;
        }
        f.write_str("}")
    }
}

fn list([first, second]: [&str; 2]) -> String {
    let needs_comma = !first.is_empty() && !second.is_empty();
    ["[", first, if needs_comma { "," } else { "" }, second, "]"].concat()
}

/// Whether `text` is an object that a record holds as text, since reading it would round a number.
fn is_data_kept_as_text(text: &str) -> bool {
    Object::parse(text).is_some()
        && matches!(Output::from_bytes(text.into()).parts(), [Part::Text(_)])
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn block(part: &Part) -> Value {
    match part {
        Part::Image(blob) => {
            json!({"type": "image", "mimeType": blob.media_type(), "data": blob.to_base64()})
        }
        Part::Other(blob)
            if blob.media_type() == LINK
                && let Ok(link) = serde_json::from_slice::<Value>(blob.bytes())
                && link["type"] == "resource_link" =>
        {
            link
        }
        Part::Other(blob) if blob.media_type().starts_with("audio/") => {
            json!({"type": "audio", "mimeType": blob.media_type(), "data": blob.to_base64()})
        }
        Part::Other(blob) if !blob.media_type().starts_with("text/") => {
            let resource = json!({"uri": "recorded:result", "mimeType": blob.media_type(), "blob": blob.to_base64()});
            json!({"type": "resource", "resource": resource})
        }
        other => text_block(&other.to_text()),
    }
}

fn part(text: &str) -> Part {
    let block = Object::parse(text).unwrap_or_default();
    let field = |name| block.string(name).unwrap_or_default();
    let read = match &*field("type") {
        "text" => Some(Part::Text(field("text"))),
        "image" | "audio" => blob(&block, "data"),
        "resource" => block.object("resource").as_ref().and_then(resource),
        "resource_link" => Some(Part::Other(Blob::new(LINK, text.as_bytes()))),
        _ => None,
    };
    read.unwrap_or_else(|| Part::Other(Blob::new("application/json", text.as_bytes())))
}

fn resource(resource: &Object<'_>) -> Option<Part> {
    (resource.string("text").map(Part::Text)).or_else(|| blob(resource, "blob"))
}

fn blob(holder: &Object<'_>, key: &str) -> Option<Part> {
    let mut encoded = holder.string(key)?;
    encoded.retain(|character| !character.is_ascii_whitespace());
    let media_type = holder.string("mimeType");
    let media_type = media_type.as_deref().unwrap_or("application/octet-stream");
    let blob = Blob::new(media_type, BASE64_STANDARD.decode(encoded).ok()?);
    Some(if media_type.starts_with("image/") {
        Part::Image(blob)
    } else {
        Part::Other(blob)
    })
}
