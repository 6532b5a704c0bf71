//! Codex's log: the items of OpenAI's Responses API, and events that say what was run.

use serde_json::json;
use stepgate_text::is_among;
use url::Url;

use super::Log;
use crate::transcript::forms;
use crate::transcript::object::{Object, written};
use crate::transcript::piece::{Piece, Request};

/// The tool that runs a script, which may call any other tool.
const SCRIPT: &str = "exec";
/// The id of a call that a script has made begins with this.
const INNER_CALL: &str = "exec-";

pub(super) fn read(log: &mut Log, line: &Object<'_>) -> Result<(), String> {
    let (payload, at) = (line.object("payload")?, line.time("timestamp")?);
    let kind = line.text("type").unwrap_or_default();
    let is_call = payload.has("call_id") && kind != "event_msg";
    match kind.as_str() {
        // A fork may go on with the header of the session that it came from.
        "session_meta" if log.conversation.id.is_none() => {
            log.conversation.id = payload.text("id");
            log.conversation.has_new_times = payload.has("forked_from_id");
            log.lists_inner_calls = payload.text("history_mode").as_deref() == Some("paginated");
            log.move_to(payload.text("cwd"));
        }
        "turn_context" => log.move_to(payload.text("cwd")),
        _ if kind == "response_item" || is_call => {
            let pieces = item(log, &payload)?;
            let is_script = |it: &Piece| matches!(it, Piece::Call(call) if call.tool == SCRIPT);
            let hides_calls = !log.lists_inner_calls && pieces.iter().any(is_script);
            log.add(pieces, at);
            if hides_calls {
                return Err(
                    "this is a script, and the log does not list the calls that it made".to_owned(),
                );
            }
        }
        "event_msg" if payload.text("type").as_deref() == Some("item_completed") => {
            let pieces = inner_call(log, &payload.object("item")?)?;
            log.add(pieces, at);
        }
        _ => {}
    }
    Ok(())
}

fn item(log: &mut Log, item: &Object<'_>) -> Result<Vec<Piece>, String> {
    let mut pieces = if item.has("role") {
        forms::message(item)?
    } else {
        forms::part(item)?
    };
    for piece in &mut pieces {
        let Piece::Call(call) = piece else { continue };
        log.is_new("call", call.id.clone());
        if let Some(server) = item.text("namespace").filter(|it| it.starts_with("mcp__")) {
            call.tool = format!("{}__{}", server.trim_end_matches('_'), call.tool);
        }
    }
    Ok(pieces)
}

/// The call that a script has made, and its result. The model's own calls are items too, and are passed over.
fn inner_call(log: &mut Log, item: &Object<'_>) -> Result<Vec<Piece>, String> {
    let (id, kind) = (item.text("id"), item.text("type").unwrap_or_default());
    let is_call = is_among(&kind, "CommandExecution FileChange McpToolCall")
        || id.as_ref().is_some_and(|id| id.starts_with(INNER_CALL));
    let is_the_users = item.text("source").as_deref() == Some("user_shell");
    if !is_call || is_the_users || !log.is_new("call", id.clone()) {
        return Ok(Vec::new());
    }
    let own_arguments = || {
        item.get("arguments action")
            .map(written)
            .unwrap_or_default()
    };
    let (tool, args) = match kind.as_str() {
        "CommandExecution" => {
            let folder = item.text("cwd").map(path_in);
            let args = json!({"command": item.get("command"), "workdir": folder});
            ("shell".to_owned(), args.to_string())
        }
        "FileChange" => {
            let args = json!({"input": patch(&item.object("changes")?)?});
            ("apply_patch".to_owned(), args.to_string())
        }
        "McpToolCall" => {
            let [server, tool] = ["server", "tool"].map(|it| item.text(it).unwrap_or_default());
            (format!("mcp__{server}__{tool}"), own_arguments())
        }
        _ => (item.text("tool kind").unwrap_or(kind), own_arguments()),
    };
    let call = Request {
        id: id.clone(),
        tool,
        args,
        ..Request::default()
    };
    Ok(vec![
        Piece::Call(call),
        Piece::Result(id, forms::result(item)),
    ])
}

/// The path in a `file:` URL, or else `text` itself.
fn path_in(text: String) -> String {
    let path = Url::parse(&text)
        .ok()
        .and_then(|url| url.to_file_path().ok());
    path.map_or(text, |path| path.display().to_string())
}

/// The patch that makes `changes`, as the model would have written it.
fn patch(changes: &Object<'_>) -> Result<String, String> {
    let mut lines = vec!["*** Begin Patch".to_owned()];
    for (path, change) in changes.members() {
        let change = Object::of(change)?;
        match change.text("type").as_deref() {
            Some("add") => {
                lines.push(format!("*** Add File: {path}"));
                let content = change.text("content").unwrap_or_default();
                lines.extend(content.lines().map(|line| format!("+{line}")));
            }
            Some("delete") => lines.push(format!("*** Delete File: {path}")),
            _ => {
                lines.push(format!("*** Update File: {path}"));
                lines.extend(
                    change
                        .text("move_path")
                        .map(|to| format!("*** Move to: {to}")),
                );
                let diff = change.text("unified_diff").unwrap_or_default();
                lines.extend(diff.lines().map(str::to_owned));
            }
        }
    }
    Ok(lines.join("\n") + "\n*** End Patch\n")
}
