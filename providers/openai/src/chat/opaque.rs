//! Fields outside the protocol that a server wants back: reasoning and signatures.

use serde::Serialize;
use serde_json::map::Entry;
use serde_json::{Map, Value, json};
use stepgate_core::model::Opaque;
use stepgate_http::adapter::Fields;

/// The opaque fields of one message or one call.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Extras(Map<String, Value>);

impl Extras {
    /// Whether a field of this name must go back. Not every unknown field may: servers refuse, in
    /// a request, annotations that they put in their own replies.
    pub(crate) fn wants(name: &str) -> bool {
        const SIGNS: [&str; 6] = [
            "reasoning",
            "thinking",
            "thought",
            "signature",
            "extra_content",
            "provider_specific_fields",
        ];
        SIGNS.iter().any(|sign| name.contains(sign))
    }

    /// Takes in those of `fields` that must go back.
    pub(crate) fn add_from(&mut self, fields: &Fields<'_>) -> serde_json::Result<()> {
        for (name, piece) in fields.parsed(Self::wants)? {
            self.add(&name, piece);
        }
        Ok(())
    }

    /// Takes in a block of the thinking that Mistral puts in a message's content.
    pub(crate) fn add_thinking(&mut self, block: &Value) {
        self.add("content", json!([block]));
    }

    /// The blocks that go back before the message's text.
    pub(crate) fn take_thinking(&mut self) -> Vec<Value> {
        match self.0.remove("content") {
            Some(Value::Array(blocks)) => blocks,
            _ => Vec::new(),
        }
    }

    /// Gives a message that has no `reasoning_content` an empty one.
    pub(crate) fn fill_reasoning(&mut self) {
        self.0.entry("reasoning_content").or_insert("".into());
    }

    /// Takes in a field, or the next piece of one that is streamed.
    fn add(&mut self, name: &str, piece: Value) {
        match self.0.entry(name) {
            _ if piece.is_null() => {}
            Entry::Vacant(field) => drop(field.insert(piece)),
            Entry::Occupied(field) => match (field.into_mut(), piece) {
                (Value::String(text), Value::String(more)) => text.push_str(&more),
                (Value::Array(blocks), Value::Array(more)) => {
                    more.into_iter().for_each(|block| add_block(blocks, block));
                }
                (Value::Object(fields), Value::Object(more)) => fields.extend(more),
                (field, piece) => *field = piece,
            },
        }
    }

    /// The ids in blocks of reasoning. OpenRouter ties a signature to its call by the call's id.
    pub(crate) fn cited_ids(&self) -> impl Iterator<Item = &str> {
        let blocks = self.0.values().filter_map(Value::as_array).flatten();
        blocks.filter_map(|block| block["id"].as_str())
    }

    pub(crate) fn keep_call_id(&mut self, id: String) {
        self.0.insert("id".to_owned(), id.into());
    }

    pub(crate) fn take_call_id(&mut self) -> Option<String> {
        self.0.remove("id")?.as_str().map(str::to_owned)
    }

    pub(crate) fn seal(self, issuer: &str) -> Option<Opaque> {
        (!self.0.is_empty()).then(|| Opaque::new(issuer, Value::Object(self.0).to_string()))
    }

    /// What [`seal`](Self::seal) kept, or nothing.
    pub(crate) fn open(opaque: Option<&str>) -> Self {
        let fields = opaque.and_then(|data| serde_json::from_str(data).ok());
        Self(fields.unwrap_or_default())
    }
}

/// A signature covers a whole block of reasoning, so a block that was streamed in pieces is put
/// together again. Encrypted blocks come whole.
fn add_block(blocks: &mut Vec<Value>, block: Value) {
    let continues = |last: &Value| {
        let is_signed = last["signature"]
            .as_str()
            .is_some_and(|text| !text.is_empty());
        let is_prose = matches!(
            last["type"].as_str(),
            Some("reasoning.text" | "reasoning.summary" | "thinking" | "text")
        );
        is_prose && !is_signed && last["type"] == block["type"] && last["index"] == block["index"]
    };
    let open = blocks.last_mut().filter(|last| continues(last));
    match (open, block) {
        (Some(Value::Object(open)), Value::Object(piece)) => {
            for (name, value) in piece {
                let is_prose = matches!(name.as_str(), "text" | "summary" | "thinking");
                match (open.get_mut(&name), value) {
                    (Some(Value::String(text)), Value::String(more)) if is_prose => *text += &more,
                    (Some(Value::Array(parts)), Value::Array(more)) if is_prose => {
                        more.into_iter().for_each(|part| add_block(parts, part));
                    }
                    (Some(_), Value::Null) => {}
                    (_, value) => drop(open.insert(name, value)),
                }
            }
        }
        (_, block) => blocks.push(block),
    }
}
