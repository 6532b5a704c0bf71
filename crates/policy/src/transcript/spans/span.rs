//! What one span says of a conversation.

use serde_json::json;
use serde_json::value::RawValue;
use stepgate_core::{Digest, Timestamp};

use super::otlp::{self, Attributes};
use crate::transcript::forms;
use crate::transcript::object::{Object, canonical, one_or_many, parse, string, written};
use crate::transcript::piece::{Piece, Request, Speaker, ToolResult, Written};

#[derive(Debug)]
pub(super) struct Span {
    pub(super) file: usize,
    pub(super) line: usize,
    pub(super) id: Option<String>,
    pub(super) trace: Option<String>,
    pub(super) conversation: Option<String>,
    pub(super) end: Option<Timestamp>,
    /// What cannot be read spoils only the span's own conversation.
    pub(super) content: Result<Content, String>,
}

#[derive(Debug)]
pub(super) enum Content {
    Messages {
        input: Vec<Piece>,
        output: Vec<Piece>,
        /// An agent's output repeats those of its model.
        is_agents: bool,
    },
    Execution {
        call: Request,
        has_arguments: bool,
        result: Option<ToolResult>,
    },
    /// The model asked for a tool, and the span does not have the call in a form that is read.
    SignOfCall,
}

impl Span {
    pub(super) fn of(line: usize, span: &Object<'_>) -> Result<Self, String> {
        let (attributes, context) = (otlp::attributes(span)?, span.object("context")?);
        let id = |name| {
            span.text(name)
                .or_else(|| context.text(name))
                .filter(|id| !id.is_empty())
        };
        let nanoseconds = span.get("end_time_unix_nano time_unix_nano").map(written);
        let end = nanoseconds
            .and_then(|it| it.parse::<i64>().ok())
            .filter(|it| *it > 0);
        let end = end.map(|it| Timestamp::from_micros(it / 1000));
        let operation = attributes.get("gen_ai.operation.name").map(String::as_str);
        let is_tools = operation.map_or(attributes.contains_key("gen_ai.tool.name"), |it| {
            it == "execute_tool"
        });
        let content = if is_tools {
            execution(span, &attributes)
        } else {
            messages(
                &attributes,
                operation.is_some_and(|it| it.starts_with("invoke_")),
            )
        };
        Ok(Self {
            file: 0,
            line,
            // A log record has the id of the span that it is in, as others may.
            id: id("span_id").filter(|_| !span.has("time_unix_nano")),
            trace: id("trace_id"),
            conversation: attributes.get("gen_ai.conversation.id").cloned(),
            end: end.or(span.time("end_time")?),
            content,
        })
    }

    pub(super) fn has_content(&self) -> bool {
        !matches!(&self.content, Ok(Content::Messages { input, output, .. }) if input.is_empty() && output.is_empty())
    }

    /// The ids of the calls that its model asked for, or of the one that its tool made.
    pub(super) fn call_ids(&self) -> Vec<&str> {
        let id_of = |piece| match piece {
            &Piece::Call(Request {
                id: Some(ref id), ..
            }) => Some(id.as_str()),
            _ => None,
        };
        match &self.content {
            Ok(Content::Messages { output, .. }) => output.iter().filter_map(id_of).collect(),
            Ok(Content::Execution { call, .. }) => call.id.as_deref().into_iter().collect(),
            _ => Vec::new(),
        }
    }

    /// What its calls are known by in another trace: the last one of its input, and all of them.
    pub(super) fn marks(&self) -> (Option<Digest>, Vec<Digest>) {
        let Ok(Content::Messages { input, output, .. }) = &self.content else {
            return (None, Vec::new());
        };
        let goal = input.iter().find_map(|piece| match piece {
            Piece::Words(Speaker::User, text) => Some(Digest::of(text.as_bytes())),
            _ => None,
        });
        let mark = |piece: &Piece| {
            let Piece::Call(call) = piece else {
                return None;
            };
            let whole = json!([goal, call.id, call.tool, canonical(&call.args)]);
            Some(Digest::of(whole.to_string().as_bytes()))
        };
        let all = input.iter().chain(output).filter_map(mark).collect();
        (input.iter().rev().find_map(mark), all)
    }
}

fn messages(attributes: &Attributes, is_agents: bool) -> Result<Content, String> {
    let read = |name: &str| {
        let Some(json) = attributes.get(name) else {
            return Ok(Vec::new());
        };
        let pieces = parse(json).and_then(|list| forms::messages(one_or_many(list)));
        pieces.map_err(|problem| format!("`{name}`: {problem}"))
    };
    let (mut input, output) = (
        read("gen_ai.input.messages")?,
        read("gen_ai.output.messages")?,
    );
    let is_a_sign = |(name, value): (&String, &String)| {
        (name.starts_with("gen_ai.completion.") && name.contains(".tool_calls."))
            || (name.ends_with("finish_reasons") && value.contains("tool"))
    };
    if input.is_empty() && output.is_empty() && attributes.iter().any(is_a_sign) {
        return Ok(Content::SignOfCall);
    }
    if let Some(prompt) = attributes.get("gen_ai.system_instructions") {
        let text = parse(prompt).map_or_else(|_| prompt.clone(), forms::prompt);
        input.insert(0, Piece::Words(Speaker::System, text));
    }
    Ok(Content::Messages {
        input,
        output,
        is_agents,
    })
}

fn execution(span: &Object<'_>, attributes: &Attributes) -> Result<Content, String> {
    let of_tool = |name| attributes.get(&format!("gen_ai.tool.{name}")).cloned();
    // Pydantic AI has had names of its own.
    let older = |name: &str| attributes.get(name).cloned();
    let args = of_tool("call.arguments").or_else(|| older("tool_arguments"));
    let code = span.object("status")?.text("code status_code");
    let is_error = attributes.contains_key("error.type")
        || code.is_some_and(|code| code == "2" || code.ends_with("ERROR"));
    let text = of_tool("call.result").or_else(|| older("tool_response"));
    let text = text.or_else(|| is_error.then(|| older("error.type").unwrap_or_default()));
    let unquoted = |text: String| {
        parse::<&RawValue>(&text)
            .ok()
            .and_then(string)
            .unwrap_or(text)
    };
    Ok(Content::Execution {
        has_arguments: args.is_some(),
        call: Request {
            id: of_tool("call.id"),
            tool: of_tool("name").ok_or("a tool's span has no `gen_ai.tool.name`")?,
            args: args.unwrap_or_default(),
            ..Request::default()
        },
        result: text.map(|text| ToolResult {
            text: Written::Text(unquoted(text)),
            is_error,
        }),
    })
}
