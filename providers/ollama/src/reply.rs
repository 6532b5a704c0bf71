//! Builds a reply from what the server sends. A whole reply has the shape of a stream's last line.

use serde_json::Deserializer;
use stepgate_core::ProposedCall;
use stepgate_core::model::{Delta, ModelReply, Opaque, Tokens};
use stepgate_http::adapter::{Draft, Fault, Fields, Flow, Framing, proposed_call};

#[derive(Default)]
pub(crate) struct Reply {
    text: String,
    thinking: String,
    calls: Vec<ProposedCall>,
    is_done: bool,
    is_cut: bool,
    tokens: Option<Tokens>,
    call_bytes: usize,
}

impl Reply {
    fn add(&mut self, line: &Fields<'_>, emit: &dyn Fn(Delta)) -> Result<Flow, Fault> {
        if line.has("error") {
            return Err(Fault::reported(None));
        }
        let message: Fields<'_> = line.or_default("message")?;
        let thinking: String = message.or_default("thinking")?;
        self.thinking += &thinking;
        emit(Delta::Reasoning(thinking));
        let text: String = message.or_default("content")?;
        self.text += &text;
        emit(Delta::Text(text));
        // A call is never split across lines.
        for call in message.or_default::<Vec<Fields<'_>>>("tool_calls")? {
            let function: Fields<'_> = call.or_default("function")?;
            let name = function.or_default("name")?;
            let args = function.arguments("arguments")?;
            self.call_bytes += size_of::<ProposedCall>() + function.bytes(|_| true);
            self.calls.push(proposed_call(name, args));
        }

        if !line.or_default::<bool>("done")? {
            return Ok(Flow::More);
        }
        self.is_done = true;
        self.is_cut = line.word("done_reason") == "length";
        self.tokens = usage(line);
        Ok(Flow::End)
    }
}

/// Usage that cannot be read counts as missing. Ollama leaves out a count of zero.
fn usage(line: &Fields<'_>) -> Option<Tokens> {
    let input = line.get("prompt_eval_count").ok()??;
    let count = |name| line.or_default(name).ok();
    let tokens = Tokens::new(input, count("eval_count")?);
    Some(tokens.with_cache(count("prompt_eval_cached_count")?, 0))
}

impl Draft for Reply {
    const KIND: &str = "a reply of Ollama's";
    const FRAMING: Framing = Framing::Lines;

    /// Some proxies label a stream as plain JSON, so the body may hold many values.
    fn add_whole(&mut self, json: &[u8]) -> Result<(), Fault> {
        for line in Deserializer::from_slice(json).into_iter() {
            if self.add(&line?, &drop)? == Flow::End {
                break;
            }
        }
        Ok(())
    }

    fn add_piece(&mut self, json: &[u8], emit: &dyn Fn(Delta)) -> Result<Flow, Fault> {
        self.add(&serde_json::from_slice(json)?, emit)
    }

    fn content_bytes(&self) -> usize {
        self.text.len() + self.thinking.len() + self.call_bytes
    }

    fn may_be_refused(&self) -> bool {
        self.content_bytes() == 0
    }

    fn finish(self, issuer: &str) -> Option<ModelReply> {
        let thinking = (!self.thinking.is_empty()).then(|| Opaque::new(issuer, self.thinking));
        let reply = ModelReply::new(self.text, self.calls)
            .with_truncated(self.is_cut)
            .with_tokens(self.tokens)
            .with_opaque(thinking);
        self.is_done.then_some(reply)
    }
}
