//! Builds a reply from what the server sends, streamed or not.

mod calls;

use serde_json::Value;
use stepgate_core::model::{Delta, ModelReply, Tier, Tokens};
use stepgate_http::adapter::{Draft, Fault, Fields, Flow, Framing};

use super::opaque::Extras;
use crate::usage;
use calls::Calls;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Whole,
    Cut,
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Reply {
    has_message: bool,
    text: String,
    calls: Calls,
    extras: Extras,
    ending: Option<Ending>,
    tokens: Option<Tokens>,
    tier: Tier,
    /// Groq's tiers all cost the same.
    is_groq: bool,
    reasoning_bytes: usize,
    /// Whether a choice has had anything but a role, even what is not read.
    has_other_output: bool,
}

impl Reply {
    /// Notes what surrounds the message: the usage, an error, the reason for finishing. Returns the
    /// choice's field `part`.
    fn open<'a>(&mut self, json: &'a [u8], part: &str) -> Result<Option<Fields<'a>>, Fault> {
        let chunk: Fields<'_> = serde_json::from_slice(json)?;
        let groq: Value = chunk.or_default("x_groq")?;
        let usage = chunk.get::<Value>("usage")?;
        let usage = usage.as_ref().unwrap_or(&groq["usage"]);
        self.is_groq |= !groq.is_null();
        let tier = usage::tier(&chunk.word("service_tier")).filter(|_| !self.is_groq);
        self.tier = tier.unwrap_or(self.tier);
        let tokens = usage::read(usage, "prompt_tokens", "completion_tokens")
            .map(|it| it.in_tier(self.tier));
        if chunk.has("error") || chunk.word("object") == "error" {
            return Err(Fault::reported(tokens));
        }
        self.tokens = tokens.or(self.tokens);

        // Only one choice is ever asked for.
        let choices: Vec<Fields<'_>> = chunk.or_default("choices")?;
        let Some(choice) = choices.first() else {
            return Ok(None);
        };
        // An error within a choice may stand beside output that has not been counted.
        let beside = choice.or_default::<Fields<'_>>(part).unwrap_or_default();
        self.has_other_output |= beside.bytes(|name| name != "role") > 0;
        let ending = match choice.get::<String>("finish_reason")?.as_deref() {
            _ if choice.has("error") => return Err(Fault::reported(tokens)),
            Some("error" | "abort" | "insufficient_system_resource") => {
                return Err(Fault::reported(tokens));
            }
            Some("length" | "model_length" | "max_tokens" | "content_filter") => Some(Ending::Cut),
            Some("") | None => None,
            Some(_) => Some(Ending::Whole),
        };
        // A later "stop" does not undo a truncation.
        self.ending = self.ending.max(ending);
        Ok(choice.get(part)?)
    }

    fn add_message(
        &mut self,
        message: &Fields<'_>,
        add_call: fn(&mut Calls, &Fields<'_>) -> serde_json::Result<()>,
        emit: &dyn Fn(Delta),
    ) -> Result<(), Fault> {
        self.has_message = true;
        // Servers that send both send the same text in each.
        let reasonings = ["reasoning_content", "reasoning"].map(|name| message.word(name));
        if let Some(reasoning) = reasonings.into_iter().find(|text| !text.is_empty()) {
            emit(Delta::Reasoning(reasoning));
        }
        for name in ["content", "refusal"] {
            match message.get(name)? {
                Some(Value::String(text)) => self.add_text(&text, emit),
                Some(Value::Array(blocks)) => blocks.iter().for_each(|b| self.add_block(b, emit)),
                Some(block) => self.add_block(&block, emit),
                None => {}
            }
        }
        for call in message.or_default::<Vec<Fields<'_>>>("tool_calls")? {
            add_call(&mut self.calls, &call)?;
        }
        self.reasoning_bytes += message.bytes(Extras::wants);
        Ok(self.extras.add_from(message)?)
    }

    fn add_block(&mut self, block: &Value, emit: &dyn Fn(Delta)) {
        match (block["type"].as_str(), block["text"].as_str()) {
            (Some("text"), Some(text)) => self.add_text(text, emit),
            (Some("thinking"), _) => {
                let parts = block["thinking"].as_array().into_iter().flatten();
                for text in parts.filter_map(|part| part["text"].as_str()) {
                    emit(Delta::Reasoning(text.to_owned()));
                }
                self.reasoning_bytes += block["thinking"].to_string().len();
                self.extras.add_thinking(block);
            }
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, emit: &dyn Fn(Delta)) {
        self.text.push_str(text);
        emit(Delta::Text(text.to_owned()));
    }
}

impl Draft for Reply {
    const KIND: &str = "a chat completion";
    const FRAMING: Framing = Framing::Events;

    fn add_whole(&mut self, json: &[u8]) -> Result<(), Fault> {
        match self.open(json, "message")? {
            Some(message) => self.add_message(&message, Calls::add_whole, &drop),
            None => Ok(()),
        }
    }

    /// Some servers send the whole message beside its pieces, or after them; reading that too
    /// would double every call.
    fn add_piece(&mut self, json: &[u8], emit: &dyn Fn(Delta)) -> Result<Flow, Fault> {
        if json == b"[DONE]" {
            return Ok(Flow::End);
        }
        if let Some(delta) = self.open(json, "delta")? {
            self.add_message(&delta, Calls::add_piece, emit)?;
        }
        Ok(Flow::More)
    }

    fn may_stop(&self) -> bool {
        self.ending.is_some()
    }

    fn content_bytes(&self) -> usize {
        self.text.len() + self.reasoning_bytes + self.calls.bytes
    }

    fn may_be_refused(&self) -> bool {
        !self.has_other_output && self.ending.is_none()
    }

    fn finish(self, issuer: &str) -> Option<ModelReply> {
        if !self.has_message && self.ending.is_none() {
            return None;
        }
        let reply = ModelReply::new(self.text, self.calls.finish(&self.extras, issuer))
            .with_truncated(self.ending == Some(Ending::Cut))
            .with_tokens(self.tokens.map(|it| it.in_tier(self.tier)))
            .with_opaque(self.extras.seal(issuer));
        Some(reply)
    }
}
