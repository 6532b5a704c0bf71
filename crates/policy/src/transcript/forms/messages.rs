//! Reading a message: who speaks, and all the places that its calls may be in.

use serde_json::value::RawValue;
use stepgate_text::is_among;

use super::calls::{Listed, request};
use super::parts::{self, Place, kind_of, part};
use super::results;
use crate::transcript::object::{Object, is_list, one_or_many, parse, string, text};
use crate::transcript::piece::{Piece, Speaker, ToolResult};

/// The items of OpenAI's Responses API that hold neither words nor calls.
const ASIDES: &str = "reasoning reasoning_deadline compaction compaction_trigger \
    current_time_reminder configuration_update additional_tools mcp_list_tools \
    mcp_approval_request mcp_approval_response remove";
/// The names of a message's content.
const CONTENT: &str = "content contents blocks";
/// The members of a message that have been looked into, and those that define tools.
const READ: &str = "content contents blocks parts tools functions";

/// Whether `record` is one message, or one item of OpenAI's Responses API.
pub(in crate::transcript) fn is_message(record: &Object<'_>) -> bool {
    record.has("role parts") || (record.has("type") && !record.has("contents items values"))
}

/// Reads the messages of a list.
pub(in crate::transcript) fn messages(list: Vec<&RawValue>) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    for (number, json) in (1..).zip(list) {
        let read = Object::of(json).and_then(|json| message(&json));
        pieces.extend(read.map_err(|problem| format!("message {number}: {problem}"))?);
    }
    Ok(pieces)
}

pub(in crate::transcript) fn message(outer: &Object<'_>) -> Result<Vec<Piece>, String> {
    let (role, message) = unwrapped(outer)?;
    let speaker = match role.as_deref() {
        Some("system" | "developer") => Speaker::System,
        Some("user" | "human" | "request") => Speaker::User,
        Some("assistant" | "ai" | "model" | "response") => Speaker::Agent,
        Some("tool" | "function") => return tool_said(&message),
        Some(other) => {
            return Err(format!(
                "the role {other:?} is none of user, assistant, tool and system"
            ));
        }
        None if message.has("parts") => Speaker::User,
        None => return item(&message),
    };
    let mut pieces = said(&message, speaker)?;
    // Of the forms, only Pydantic AI's has a time that it defines.
    if message.has("kind") && message.has("parts") {
        for piece in &mut pieces {
            if let Piece::Call(call) = piece {
                call.at = message.time("timestamp")?;
            }
        }
        let instructions = message.text("instructions");
        pieces.extend(instructions.map(|text| Piece::Words(Speaker::System, text)));
    }
    Ok(pieces)
}

/// The role and the message itself. LangChain wraps a message in two ways, and names its class.
fn unwrapped<'a>(outer: &Object<'a>) -> Result<(Option<String>, Object<'a>), String> {
    if let Some(role) = outer.text("role") {
        return Ok((Some(role), outer.clone()));
    }
    if outer.has("parts") {
        return Ok((outer.text("kind"), outer.clone()));
    }
    let (class, inner) = if outer.has("lc") {
        let path = outer.get("id").map(one_or_many).unwrap_or_default();
        (path.last().map(|name| text(name)), outer.object("kwargs")?)
    } else {
        let data = outer.get("data").and_then(|data| Object::of(data).ok());
        (outer.text("type"), data.unwrap_or_else(|| outer.clone()))
    };
    // A tool's definition has the type `function` too.
    let class = class.filter(|_| outer.has("lc") || inner.has("content tool_calls"));
    let class = class.unwrap_or_default().to_ascii_lowercase();
    Ok(
        match class.trim_end_matches("chunk").trim_end_matches("message") {
            role @ ("human" | "ai" | "system" | "tool" | "function") => {
                (Some(role.to_owned()), inner)
            }
            "chat" | "generic" => (inner.text("role"), inner),
            _ => (None, outer.clone()),
        },
    )
}

fn item(item: &Object<'_>) -> Result<Vec<Piece>, String> {
    let (pieces, kind) = (part(item)?, kind_of(item));
    match kind.as_str() {
        _ if !pieces.is_empty() || is_among(&kind, ASIDES) => Ok(pieces),
        "" => Err("it has no `role`".to_owned()),
        _ => Err(format!(
            "it has no `role`, and the type {kind:?} is not known"
        )),
    }
}

fn said(message: &Object<'_>, speaker: Speaker) -> Result<Vec<Piece>, String> {
    let (mut listed, extras) = (Listed::default(), message.object("additional_kwargs")?);
    // These are what was run. The content may have a call as it was before a person's edit.
    let mut stated = calls_in(message, "tool_calls")?;
    stated.extend(calls_in(message, "invalid_tool_calls")?);
    let stated = listed.only_new(stated);

    let mut pieces = listed.only_new(body(message, speaker)?);
    pieces.extend(stated);
    for (holder, names) in [
        (message, "function_call"),
        (
            message,
            "function_calls tool_call tool_use tool_uses tool_execution_requests",
        ),
        (&extras, "tool_calls"),
        (&extras, "function_call"),
    ] {
        pieces.extend(listed.only_new(calls_in(holder, names)?));
    }
    let mut others = Vec::new();
    for holder in [message, &message.object("content").unwrap_or_default()] {
        for shown in holder.objects("tool_invocations")? {
            others.extend(parts::shown(&shown)?);
        }
    }
    for made in extras
        .objects("tool_outputs")?
        .iter()
        .chain(&foreign_blocks(message))
    {
        others.extend(part(made)?);
    }
    pieces.extend(listed.only_new(others));
    if speaker == Speaker::Agent && !pieces.iter().any(|it| matches!(it, Piece::Call(_))) {
        pieces.extend(call_elsewhere(message)?);
    }
    Ok(pieces)
}

/// A message with no call in the usual places may be one itself. One in any other member is an error.
fn call_elsewhere(message: &Object<'_>) -> Result<Option<Piece>, String> {
    if message.has("tool_name") && parts::is_whole_call(message) {
        return request(message).map(|call| Some(Piece::Call(call)));
    }
    let has_a_call = |value| {
        let mut items = one_or_many(value).into_iter();
        items.any(|it| Object::of(it).is_ok_and(|it| parts::is_whole_call(&it)))
    };
    let mut others = message.members().filter(|(name, _)| !is_among(name, READ));
    match others.find(|(_, value)| has_a_call(*value)) {
        Some((name, _)) => Err(parts::unknown(name)),
        None => Ok(None),
    }
}

/// What is in `content` and in `parts`. A message that has both has its words in each.
fn body(message: &Object<'_>, speaker: Speaker) -> Result<Vec<Piece>, String> {
    let stored = stored_parts(message).filter(|_| speaker != Speaker::User);
    let mut pieces = match stored.as_deref().or(message.get(CONTENT)) {
        None => Vec::new(),
        Some(list) if is_list(list) => parts::content(list, speaker)?,
        Some(other) => {
            let inner = Object::of(other).unwrap_or_default();
            let is_a_part = inner.has("type tool_use tool_result function_call function_response");
            match inner.get("parts") {
                Some(list) => parts::list(list, speaker, Place::Parts)?,
                None if is_a_part && !part(&inner)?.is_empty() => part(&inner)?,
                None => vec![Piece::Words(speaker, text(other))],
            }
        }
    };
    if let Some(list) = message.get("parts") {
        let is_words = |piece: &Piece| matches!(piece, Piece::Words(_, text) if !text.is_empty());
        let has_words = pieces.iter().any(is_words);
        let mut listed = Listed::default();
        pieces = listed.only_new(pieces);
        let more = listed.only_new(parts::list(list, speaker, Place::Parts)?);
        pieces.extend(more.into_iter().filter(|it| !(has_words && is_words(it))));
    }
    Ok(pieces)
}

/// Content whose parts have been stored as text, as in a database's column. Only a call or a result
/// with an id shows that: a model may write any other JSON itself.
fn stored_parts(message: &Object<'_>) -> Option<Box<RawValue>> {
    let text = string(message.get(CONTENT)?)?;
    let list: Box<RawValue> = text.starts_with('[').then(|| parse(&text).ok())??;
    let has_id = |part: Object<'_>| {
        kind_of(&part).starts_with("tool_") && part.has("tool_call_id tool_use_id id")
    };
    let has_calls = (one_or_many(&list).into_iter()).any(|it| Object::of(it).is_ok_and(has_id));
    has_calls.then_some(list)
}

/// The vendor's own blocks, which LangChain keeps beside its standard ones.
fn foreign_blocks<'a>(message: &Object<'a>) -> Vec<Object<'a>> {
    let blocks = message.get("content").into_iter().flat_map(one_or_many);
    let blocks = blocks.filter_map(|block| Object::of(block).ok());
    let foreign = blocks.filter(|block| kind_of(block) == "non_standard");
    foreign
        .filter_map(|block| block.object("value").ok())
        .collect()
}

fn calls_in(holder: &Object<'_>, names: &str) -> Result<Vec<Piece>, String> {
    let calls = holder.get(names).into_iter().flat_map(one_or_many);
    calls
        .map(|call| request(&Object::of(call)?).map(Piece::Call))
        .collect()
}

/// A tool's message is one result, or has results as its parts.
fn tool_said(message: &Object<'_>) -> Result<Vec<Piece>, String> {
    let id = message.text("tool_call_id tool_use_id call_id");
    let is_result = |part: &Object<'_>| {
        kind_of(part).starts_with("tool_") || part.has("tool_result function_response")
    };
    let has_results = || {
        let listed = message.objects(CONTENT);
        listed.is_ok_and(|it| it.iter().any(is_result)) || stored_parts(message).is_some()
    };
    if message.has("parts") || (id.is_none() && has_results()) {
        let mut pieces = body(message, Speaker::System)?;
        pieces.retain(|piece| !matches!(piece, Piece::Words(..)));
        return Ok(pieces);
    }
    let status_in_langchain = message.text("status").filter(|_| !message.has("role"));
    let result = ToolResult {
        text: results::plain(message.get("content contents blocks output")),
        is_error: message.is_set("is_error") || status_in_langchain.as_deref() == Some("error"),
    };
    Ok(vec![Piece::Result(id, result)])
}
