//! Passing JSON through rmcp unchanged. It travels as text in the `_meta` of a placeholder, the carrier.
//! It replaces the carrier just before the message goes to the host.

use std::fmt::Write;

use rmcp::model::{JsonObject, MetaObject};
use serde_json::json;
use stepgate_mcp::ToolResult;
use stepgate_mcp::wire::{self, Object};

const WHOLE: &str = "stepgate/whole";

/// The `_meta` that makes a result, or a request's parameters, the carrier of the object `whole`. The
/// carrier's other members are kept where `whole` has none of that name.
pub(super) fn carrying(whole: impl ToString) -> MetaObject {
    MetaObject(JsonObject::from_iter([(
        WHOLE.to_owned(),
        whole.to_string().into(),
    )]))
}

/// A carrier as the result of a task.
pub(super) fn task_carrier(result: &ToolResult) -> JsonObject {
    let members = [("content", json!([])), ("_meta", carrying(result).0.into())];
    members
        .map(|(key, value)| (key.to_owned(), value))
        .into_iter()
        .collect()
}

/// `text`, which is a message or an event that holds one, with its carrier unwrapped if it has one.
pub(super) fn unwrapped(text: &str) -> Option<String> {
    let (start, end) = (text.find('{')?, text.rfind('}')?);
    let message = Object::parse(text.get(start..=end)?)?;
    // A notification is a server's, and must not pass for a carrier.
    message.get("id")?;
    let place = match message.get("result") {
        Some(answer) => Object::parse(answer)?.get("result").unwrap_or(answer),
        None => message.get("params")?,
    };
    let carrier = Object::parse(place)?;
    let whole = ToolResult::parse(&carrier.object("_meta")?.string(WHOLE)?)?;
    let (before, after) = wire::around(text, place);
    // The carrier is longer than what it carries, so a large message is never moved to make room.
    let mut unwrapped = String::with_capacity(text.len());
    write!(unwrapped, "{before}{}{after}", whole.completed_by(&carrier)).ok()?;
    Some(unwrapped)
}
