//! Builds a reply from a response's output items. The pieces of a stream are mostly for observers,
//! since every item comes again whole. Only some servers leave a call's arguments out of that.

use std::collections::HashMap;

use serde_json::{Map, Value};
use stepgate_core::model::{Delta, ModelReply, Tokens};
use stepgate_http::adapter::{
    Arguments, Draft, Fault, Fields, Flow, Framing, Layout, proposed_call,
};

use crate::usage;

#[derive(Default)]
pub(super) struct Reply {
    has_begun: bool,
    is_finished: bool,
    output: Output,
    /// The arguments that came in pieces, by their item's id.
    streamed: HashMap<String, Arguments>,
    piece_bytes: usize,
    /// The size of the whole items, which repeat the pieces.
    item_bytes: usize,
}

#[derive(Default)]
struct Output {
    reply: ModelReply,
    layout: Layout,
    has_phase: bool,
}

impl Output {
    fn add(
        &mut self,
        item: &Fields<'_>,
        streamed: &HashMap<String, Arguments>,
    ) -> serde_json::Result<()> {
        match item.word("type").as_str() {
            "message" => {
                let text = text_of(&item.or_default("content")?);
                self.has_phase |= item.has("phase");
                let extras =
                    item.parsed(|name| matches!(name, "id" | "phase") && item.has(name))?;
                self.layout.add_text(&text, extras);
                self.reply.text += &text;
            }
            "function_call" => {
                self.reply.truncated |= item.word("status") == "incomplete";
                let extras =
                    item.parsed(|name| matches!(name, "id" | "call_id") && item.has(name))?;
                self.layout.add_call(extras);
                let (name, whole) = (item.or_default("name")?, item.arguments("arguments")?);
                let args = match streamed.get(&item.word("id")) {
                    Some(pieces) if matches!(whole.as_str(), "" | "{}") => pieces.clone().finish(),
                    _ => whole,
                };
                self.reply.calls.push(proposed_call(name, args));
            }
            "reasoning" => {
                let item = item.parsed(|_| true)?;
                if stands_alone(&item) {
                    self.layout.add_reasoning(item);
                }
            }
            // The work of a tool that the vendor ran itself, or something newer than this adapter.
            _ => {}
        }
        Ok(())
    }
}

fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten();
    let texts = parts.filter_map(|part| match part["type"].as_str()? {
        "output_text" | "text" => part["text"].as_str(),
        "refusal" => part["refusal"].as_str(),
        _ => None,
    });
    content.as_str().into_iter().chain(texts).collect()
}

/// An item with only an id and a summary refers to reasoning that the server has not stored.
fn stands_alone(reasoning: &Map<String, Value>) -> bool {
    ["encrypted_content", "content"]
        .iter()
        .any(|name| match reasoning.get(*name) {
            Some(Value::String(text)) => !text.is_empty(),
            Some(Value::Array(parts)) => !parts.is_empty(),
            _ => false,
        })
}

fn tokens(response: &Fields<'_>) -> Option<Tokens> {
    let usage = response.get("usage").ok()??;
    let tier = usage::tier(&response.word("service_tier")).unwrap_or_default();
    Some(usage::read(&usage, "input_tokens", "output_tokens")?.in_tier(tier))
}

impl Reply {
    fn add_response(&mut self, response: &Fields<'_>) -> Result<(), Fault> {
        let status = response.word("status");
        if response.has("error") || !matches!(status.as_str(), "completed" | "incomplete" | "") {
            return Err(Fault::reported(tokens(response)));
        }
        self.is_finished = !status.is_empty() || response.has("output");
        // Some servers end a stream without repeating its items.
        let items: Vec<Fields<'_>> = response.or_default("output")?;
        if !items.is_empty() {
            self.output = Output::default();
        }
        items
            .iter()
            .try_for_each(|item| self.output.add(item, &self.streamed))?;
        self.output.reply.truncated |= status == "incomplete";
        self.output.reply.tokens = tokens(response);
        Ok(())
    }
}

impl Draft for Reply {
    const KIND: &str = "a response";
    const FRAMING: Framing = Framing::Events;

    fn add_whole(&mut self, json: &[u8]) -> Result<(), Fault> {
        let response: Fields<'_> = serde_json::from_slice(json)?;
        self.has_begun = !response.or_default::<Vec<Fields<'_>>>("output")?.is_empty();
        self.add_response(&response)
    }

    fn add_piece(&mut self, json: &[u8], emit: &dyn Fn(Delta)) -> Result<Flow, Fault> {
        let event: Fields<'_> = serde_json::from_slice(json)?;
        let kind = event.word("type");
        // The opening of a message is no output yet. That of reasoning is, since reasoning may be hidden.
        let item = event.or_default::<Fields<'_>>("item").unwrap_or_default();
        let opens_message = kind.ends_with("content_part.added")
            || (kind.ends_with("output_item.added") && item.word("type") == "message");
        self.has_begun |= !opens_message
            && (event.has("output_index") || event.has("item") || event.has("delta"));
        self.piece_bytes += event.bytes(|name| name == "delta");
        match kind.strip_prefix("response.").unwrap_or(&kind) {
            _ if event.has("error") => return Err(Fault::reported(None)),
            "error" | "failed" => {
                return Err(Fault::reported(tokens(&event.or_default("response")?)));
            }
            "output_text.delta" | "refusal.delta" => emit(Delta::Text(event.word("delta"))),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                emit(Delta::Reasoning(event.word("delta")));
            }
            "function_call_arguments.delta" if event.has("item_id") => {
                let pieces = self.streamed.entry(event.word("item_id")).or_default();
                if pieces.joined().is_empty() {
                    self.piece_bytes += json.len();
                }
                pieces.push(&event.word("delta"));
            }
            "output_item.done" => {
                self.item_bytes += json.len();
                self.output
                    .add(&event.or_default("item")?, &self.streamed)?;
            }
            ending @ ("completed" | "incomplete" | "done") => {
                self.add_response(&event.or_default("response")?)?;
                self.output.reply.truncated |= ending == "incomplete";
                self.is_finished = true;
                return Ok(Flow::End);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn content_bytes(&self) -> usize {
        self.piece_bytes.max(self.item_bytes)
    }

    /// A spent quota and a prompt that is too long are both reported inside a stream.
    fn may_be_refused(&self) -> bool {
        !self.has_begun
    }

    fn finish(self, issuer: &str) -> Option<ModelReply> {
        let Output {
            reply,
            layout,
            has_phase,
        } = self.output;
        let opaque = (layout.has_reasoning() || has_phase).then(|| layout.seal(issuer));
        self.is_finished
            .then(|| reply.with_opaque(opaque.flatten()))
    }
}
