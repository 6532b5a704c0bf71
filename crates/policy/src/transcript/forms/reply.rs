//! The reply to a request, which a log of requests keeps beside the request's messages.

use super::calls::Listed;
use super::{message, part};
use crate::transcript::object::{Object, one_or_many};
use crate::transcript::piece::{Piece, Speaker};

/// The members that lead to the reply, in each vendor's response.
const WRAPPERS: &str = "response reply completion choices candidates output message content";
const MAX_DEPTH: usize = 5;

/// The reply in `record`, if it has calls that the `messages` lack.
pub(super) fn beside(record: &Object<'_>, messages: &[Piece]) -> Result<Vec<Piece>, String> {
    let mut reply = inside(record, MAX_DEPTH).map_err(|problem| format!("the reply: {problem}"))?;
    // No request ends with the agent's own turn, so such messages may have the reply already.
    if let Some(Piece::Call(_) | Piece::Words(Speaker::Agent, _)) = messages.last() {
        let mut listed = Listed::default();
        listed.only_new(messages.to_vec());
        reply = listed.only_new(reply);
    }
    let has_calls = reply.iter().any(|piece| matches!(piece, Piece::Call(_)));
    Ok(if has_calls { reply } else { Vec::new() })
}

fn inside(holder: &Object<'_>, depth: usize) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    for name in WRAPPERS.split(' ').filter(|_| depth > 0) {
        let mut values = holder.get(name).map(one_or_many).unwrap_or_default();
        // A program acts on the first of several choices.
        if matches!(name, "choices" | "candidates") {
            values.truncate(1);
        }
        for value in values.into_iter().filter_map(|it| Object::of(it).ok()) {
            pieces.extend(if value.has("role parts tool_calls lc") {
                message(&value)?
            } else if value.has("type") {
                part(&value)?
            } else {
                inside(&value, depth - 1)?
            });
        }
        if pieces.iter().any(|piece| matches!(piece, Piece::Call(_))) {
            break;
        }
    }
    Ok(pieces)
}
