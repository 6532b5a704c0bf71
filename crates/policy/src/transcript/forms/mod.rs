//! Messages, as vendors and frameworks write them.
//!
//! The forms differ in their names far more than in their shapes, so each step here lists the names
//! that it takes, and none asks which vendor a file is from.

mod calls;
mod messages;
mod parts;
mod reply;
mod results;

pub(super) use calls::request;
pub(super) use messages::{is_message, message, messages};
pub(super) use parts::{content, part};
pub(super) use results::{prompt, result};

use super::Conversation;
use super::object::{Object, is_list, one_or_many, parse, string};
use super::piece::{Piece, Speaker};

/// Whether `record` holds a whole conversation.
pub(super) fn is_conversation(record: &Object<'_>) -> bool {
    record.has("messages")
        || (record.has("contents input items values channel_values") && !is_message(record))
}

/// Reads a record that holds a whole conversation.
pub(super) fn conversation(line: usize, record: &Object<'_>) -> Result<Conversation, String> {
    let mut conversation = Conversation::at_line(line);
    conversation.id = record.text("id").filter(|id| !id.is_empty());
    let task_tools = record.get("task_tools").map(|it| parse(it.get()));
    conversation.task_tools =
        (task_tools.transpose()).map_err(|_| "`task_tools` is a list of tools' names")?;
    for name in [
        "system",
        "instructions",
        "system_prompt",
        "system_instruction",
    ] {
        let text = record.get(name).map(prompt);
        conversation.extend(text.map(|text| Piece::Words(Speaker::System, text)));
    }

    let mut listed = Vec::new();
    if let Some(list) = record.get("messages contents items") {
        listed.extend(
            is_list(list)
                .then(|| one_or_many(list))
                .into_iter()
                .flatten(),
        );
    } else if let Some(input) = record.get("input") {
        // A request to OpenAI's Responses API, and what came back.
        match string(input) {
            Some(text) => conversation.add(Piece::Words(Speaker::User, text)),
            None => listed = one_or_many(input),
        }
        listed.extend(record.get("output").into_iter().flat_map(one_or_many));
    } else {
        // A LangGraph snapshot or checkpoint.
        let state = record.object("values channel_values")?;
        listed.extend(state.get("messages").into_iter().flat_map(one_or_many));
    }
    if listed.is_empty() {
        return Err(NO_MESSAGES.to_owned());
    }
    let said = messages(listed)?;
    let reply = if record.has("messages contents items") {
        reply::beside(record, &said)?
    } else {
        Vec::new()
    };
    conversation.extend(said.into_iter().chain(reply));
    Ok(conversation)
}

pub(super) const NO_MESSAGES: &str = "a conversation needs `messages`, a list that is not empty";
