//! Builds a reply from what the server sends, streamed or not.

use std::collections::HashMap;

use serde_json::{Map, Value};
use stepgate_core::model::{Delta, ModelReply, Tier, Tokens};
use stepgate_http::adapter::{
    Arguments, Draft, Fault, Fields, Flow, Framing, Layout, proposed_call,
};

/// The reasons for stopping after which a reply is not what the model meant to say.
const CUT_OFF: [&str; 4] = [
    "max_tokens",
    "model_context_window_exceeded",
    "refusal",
    "schema_enforcement_failed",
];

#[derive(Default)]
pub(crate) struct Reply {
    has_message: bool,
    blocks: Vec<Block>,
    /// The place in `blocks` of the newest block under each of the server's indexes.
    places: HashMap<u64, usize>,
    stop_reason: Option<String>,
    usage: Map<String, Value>,
    content_bytes: usize,
}

enum Block {
    Text(String),
    Thinking(Map<String, Value>),
    Call {
        id: String,
        name: String,
        /// What the block began with, which in a stream is a stand-in for the pieces.
        input: String,
        pieces: Arguments,
    },
    /// The work of a tool that the vendor ran itself, or something newer than this adapter.
    Other,
}

impl Block {
    fn start(block: &Fields<'_>, emit: &dyn Fn(Delta)) -> serde_json::Result<Self> {
        Ok(match block.word("type").as_str() {
            "text" => {
                let text: String = block.or_default("text")?;
                emit(Delta::Text(text.clone()));
                Self::Text(text)
            }
            "thinking" | "redacted_thinking" => {
                emit(Delta::Reasoning(block.word("thinking")));
                Self::Thinking(block.parsed(|_| true)?)
            }
            "tool_use" => Self::Call {
                id: block.word("id"),
                name: block.or_default("name")?,
                input: block.arguments("input")?,
                pieces: Arguments::default(),
            },
            _ => Self::Other,
        })
    }

    fn extend(&mut self, delta: &Fields<'_>, emit: &dyn Fn(Delta)) -> serde_json::Result<()> {
        match (self, delta.word("type").as_str()) {
            (Self::Text(text), "text_delta") => {
                let more: String = delta.or_default("text")?;
                *text += &more;
                emit(Delta::Text(more));
            }
            (Self::Thinking(block), "thinking_delta") => {
                let more: String = delta.or_default("thinking")?;
                append(block, "thinking", &more);
                emit(Delta::Reasoning(more));
            }
            (Self::Thinking(block), "signature_delta") => {
                let more: String = delta.or_default("signature")?;
                append(block, "signature", &more);
            }
            (Self::Call { pieces, .. }, "input_json_delta") => {
                pieces.push(&delta.or_default::<String>("partial_json")?);
            }
            _ => {}
        }
        Ok(())
    }
}

fn append(block: &mut Map<String, Value>, field: &str, more: &str) {
    match block.entry(field).or_insert(Value::Null) {
        Value::String(text) => *text += more,
        unset => *unset = more.into(),
    }
}

impl Reply {
    fn add_message(&mut self, message: &Fields<'_>, emit: &dyn Fn(Delta)) -> Result<(), Fault> {
        self.has_message |= message.has("content") || message.has("stop_reason");
        for block in message.or_default::<Vec<Fields<'_>>>("content")? {
            self.blocks.push(Block::start(&block, emit)?);
        }
        self.add_usage(message);
        self.add_stop_reason(message)
    }

    fn add_stop_reason(&mut self, holder: &Fields<'_>) -> Result<(), Fault> {
        // A later stop reason does not undo a truncation.
        if let Some(reason) = holder.get("stop_reason")?.filter(|_| !self.is_cut()) {
            self.stop_reason = Some(reason);
        }
        Ok(())
    }

    /// Merges usage. Each count is a running total, and a count that is left out keeps its value.
    fn add_usage(&mut self, holder: &Fields<'_>) {
        let usage: Map<String, Value> = holder.or_default("usage").unwrap_or_default();
        (self.usage).extend(usage.into_iter().filter(|(_, count)| !count.is_null()));
    }

    fn is_cut(&self) -> bool {
        (self.stop_reason.as_deref()).is_some_and(|reason| CUT_OFF.contains(&reason))
    }

    /// The server counts cached input apart from the rest. Usage that cannot be read is missing.
    fn tokens(&self) -> Option<Tokens> {
        let count = |name| self.usage.get(name)?.as_u64();
        let cached = |name| self.usage.get(name).map_or(Some(0), Value::as_u64);
        let read = cached("cache_read_input_tokens")?;
        let written = cached("cache_creation_input_tokens")?;
        let input = (count("input_tokens")?.checked_add(read)?).checked_add(written)?;
        // The service tier "priority" is capacity that was bought ahead, and has no rate of its own.
        let is_fast = self.usage.get("speed").is_some_and(|speed| speed == "fast");
        let tier = if is_fast {
            Tier::Priority
        } else {
            Tier::Standard
        };
        Some(
            Tokens::new(input, count("output_tokens")?)
                .with_cache(read, written)
                .in_tier(tier),
        )
    }
}

impl Draft for Reply {
    const KIND: &str = "a message";
    const FRAMING: Framing = Framing::Events;

    fn add_whole(&mut self, json: &[u8]) -> Result<(), Fault> {
        let message: Fields<'_> = serde_json::from_slice(json)?;
        if message.has("error") {
            return Err(Fault::reported(None));
        }
        self.add_message(&message, &drop)
    }

    fn add_piece(&mut self, json: &[u8], emit: &dyn Fn(Delta)) -> Result<Flow, Fault> {
        let event: Fields<'_> = serde_json::from_slice(json)?;
        match event.word("type").as_str() {
            _ if event.has("error") => return Err(Fault::reported(None)),
            "message_start" => {
                self.content_bytes += json.len();
                self.add_message(&event.or_default("message")?, emit)?;
                // This early count says nothing about the final cost.
                self.usage.remove("output_tokens");
            }
            "content_block_start" => {
                self.has_message = true;
                self.content_bytes += json.len();
                self.places
                    .insert(event.or_default("index")?, self.blocks.len());
                let block = Block::start(&event.or_default("content_block")?, emit)?;
                self.blocks.push(block);
            }
            "content_block_delta" => {
                // Passing it over would leave a hole in the text or in a call's arguments.
                let stray = || serde::de::Error::custom("a piece of a block that never began");
                let place = self.places.get(&event.or_default("index")?);
                let place = *place.ok_or_else(|| Fault::Malformed(stray()))?;
                let delta: Fields<'_> = event.or_default("delta")?;
                self.content_bytes += delta.bytes(|name| name != "type");
                self.blocks[place].extend(&delta, emit)?;
            }
            "message_delta" => {
                self.content_bytes += json.len();
                self.add_usage(&event);
                self.add_stop_reason(&event.or_default("delta")?)?;
            }
            "message_stop" => return Ok(Flow::End),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn may_stop(&self) -> bool {
        self.stop_reason.is_some()
    }

    fn content_bytes(&self) -> usize {
        self.content_bytes
    }

    fn may_be_refused(&self) -> bool {
        let is_empty = |block: &Block| matches!(block, Block::Text(text) if text.is_empty());
        self.blocks.iter().all(is_empty)
    }

    fn finish(self, issuer: &str) -> Option<ModelReply> {
        if !self.has_message && self.stop_reason.is_none() {
            return None;
        }
        let is_cut = self.is_cut();
        let mut reply = (ModelReply::default().with_truncated(is_cut)).with_tokens(self.tokens());
        let mut layout = Layout::default();
        for block in self.blocks {
            match block {
                Block::Text(text) => {
                    layout.add_text(&text, Map::new());
                    reply.text += &text;
                }
                // Thinking that was cut off before its signature would be refused.
                Block::Thinking(block) if is_cut && !is_sealed(&block) => {}
                Block::Thinking(block) => layout.add_reasoning(block),
                Block::Call {
                    id,
                    name,
                    input,
                    pieces,
                } => {
                    layout.add_call(Map::from_iter([("id".to_owned(), id.into())]));
                    let args = if pieces.joined().is_empty() {
                        input
                    } else {
                        pieces.finish()
                    };
                    reply.calls.push(proposed_call(name, args));
                }
                Block::Other => {}
            }
        }
        let opaque = layout.has_reasoning().then(|| layout.seal(issuer));
        Some(reply.with_opaque(opaque.flatten()))
    }
}

fn is_sealed(thinking: &Map<String, Value>) -> bool {
    let seal = thinking.get("signature").or(thinking.get("data"));
    seal.and_then(Value::as_str)
        .is_some_and(|seal| !seal.is_empty())
}
