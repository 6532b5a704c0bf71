//! Gemini CLI's log: a header, and each message again whenever it changes. An older log is one object.
//!
//! What a later line rewinds or rewrites has still been run, so only messages are read.

use super::Log;
use crate::transcript::forms;
use crate::transcript::object::{Object, canonical};
use crate::transcript::piece::{Piece, Speaker};

/// The log names its folder only in what it tells the model, on the line after this.
const FOLDERS: &str = "**Workspace Directories:**\n";

pub(super) fn read(log: &mut Log, line: &Object<'_>) -> Result<(), String> {
    if log.conversation.id.is_none() {
        log.conversation.id = line.text("session_id");
    }
    let listed = [
        line.objects("messages")?,
        line.object("$set")?.objects("messages")?,
    ];
    let mut messages = listed.iter().flatten().chain([line]);
    messages.try_for_each(|it| message(log, it))
}

fn message(log: &mut Log, message: &Object<'_>) -> Result<(), String> {
    let speaker = match message.text("type").as_deref() {
        Some("user") => Speaker::User,
        Some("gemini") => Speaker::Agent,
        _ if message.has("tool_calls") => Speaker::Agent,
        _ => return Ok(()),
    };
    let content = message.get("content").map(|it| forms::content(it, speaker));
    let mut pieces = content.transpose()?.unwrap_or_default();
    let calls = message.objects("tool_calls")?;
    if !calls.is_empty() {
        pieces.retain(|piece| !matches!(piece, Piece::Call(_)));
    }
    let mut results = Vec::new();
    for call in &calls {
        let mut request = forms::request(call)?;
        request.tool = mcp_name(call).unwrap_or(request.tool);
        pieces.push(Piece::Call(request));
        if let Some(result) = call.get("result") {
            let parts = forms::content(result, speaker)?.into_iter();
            results.extend(parts.filter(|piece| matches!(piece, Piece::Result(..))));
        }
    }
    pieces.extend(results);

    pieces.retain(|piece| match piece {
        Piece::Words(_, text) => {
            if log.folder.is_none() && text.starts_with("<session_context>") {
                log.move_to(folder_in(text));
            }
            !text.is_empty() && log.is_new("words", message.text("id"))
        }
        Piece::Call(call) => {
            // Some servers give every call the same id.
            let whole = |id| format!("{id} {}", canonical(&call.args));
            let is_new = log.is_new("call", call.id.as_ref().map(whole));
            if let Some(id) = call.id.clone().filter(|_| is_new) {
                log.taken.remove(&("result", id));
            }
            is_new
        }
        Piece::Result(id, _) => log.is_new("result", id.clone()),
    });
    log.add(pieces, message.time("timestamp")?);
    Ok(())
}

/// An MCP tool's name, as the other hosts write it. Gemini CLI's own does not show where the server's name ends.
fn mcp_name(call: &Object<'_>) -> Option<String> {
    let shown = call.text("display_name")?;
    let (tool, server) = shown.strip_suffix(" MCP Server)")?.split_once(" (")?;
    Some(format!("mcp__{server}__{tool}"))
}

fn folder_in(context: &str) -> Option<String> {
    let line = context.split_once(FOLDERS)?.1.lines().next()?;
    Some(line.trim().strip_prefix("- ")?.to_owned())
}
