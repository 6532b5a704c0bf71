//! Claude Code's log: Anthropic's messages, one to a line, among lines of other kinds.

use super::Log;
use crate::transcript::forms;
use crate::transcript::object::Object;
use crate::transcript::piece::Piece;

pub(super) fn read(log: &mut Log, line: &Object<'_>) -> Result<(), String> {
    log.move_to(line.text("cwd"));
    let is_message = matches!(line.text("type").as_deref(), Some("user" | "assistant"))
        || (line.has("uuid") && line.object("message").is_ok_and(|it| it.has("role")));
    if !(is_message && log.is_new("line", line.text("uuid"))) {
        return Ok(());
    }
    // A sub-agent's log is a file of its own, with the id of its parent's session.
    if log.conversation.id.is_none() || !line.is_set("is_sidechain") {
        let names = ["session_id", "agent_id"].map(|name| line.text(name));
        let id = Vec::from_iter(names.into_iter().flatten()).join("-");
        log.conversation.id = Some(id).filter(|id| !id.is_empty());
    }
    let mut pieces = forms::message(&line.object("message")?)?;
    if line.is_set("is_meta") || line.is_set("is_compact_summary") {
        pieces.retain(|piece| !matches!(piece, Piece::Words(..)));
    }
    // A reply that is logged as it grows has its calls again, before any result.
    pieces.retain(|piece| match piece {
        Piece::Call(call) => log.is_new("open call", call.id.clone()),
        Piece::Result(id, _) => {
            log.taken
                .remove(&("open call", id.clone().unwrap_or_default()));
            true
        }
        Piece::Words(..) => true,
    });
    log.add(pieces, line.time("timestamp")?);
    Ok(())
}
