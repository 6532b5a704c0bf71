//! What the strictest provider demands of a conversation.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

/// Why a provider would refuse a conversation. Each variant holds the call's id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HistoryError {
    /// A call's id is blank, or an earlier call has it.
    #[error("the call id {0:?} is blank or repeated")]
    BadId(String),
    /// Something else stands where a call's result belongs.
    #[error("call {0:?} is not followed by its result")]
    Unanswered(String),
    /// A result answers no open call.
    #[error("nothing asked for the result of {0:?}")]
    Unasked(String),
}

/// Checks chat-completions `messages`: each call has an id of its own, and its one result follows
/// at once, in the order of the calls.
///
/// ```
/// use serde_json::json;
/// use stepgate_sim::{HistoryError, check_history};
///
/// let call = json!({"role": "assistant", "tool_calls": [{"id": "a"}]});
/// let result = json!({"role": "tool", "tool_call_id": "a"});
/// assert_eq!(check_history(&[call.clone(), result]), Ok(()));
/// assert_eq!(check_history(&[call]), Err(HistoryError::Unanswered("a".into())));
/// ```
pub fn check_history(messages: &[Value]) -> Result<(), HistoryError> {
    let mut seen = HashSet::new();
    let mut open = VecDeque::<&str>::new();
    for message in messages {
        let answers = (message["role"] == "tool").then(|| text(&message["tool_call_id"]));
        match (open.pop_front(), answers) {
            (Some(due), _) if answers != Some(due) => {
                return Err(HistoryError::Unanswered(due.to_owned()));
            }
            (None, Some(id)) => return Err(HistoryError::Unasked(id.to_owned())),
            _ => {}
        }
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let id = text(&call["id"]);
            if id.is_empty() || !seen.insert(id) {
                return Err(HistoryError::BadId(id.to_owned()));
            }
            open.push_back(id);
        }
    }
    match open.pop_front() {
        Some(due) => Err(HistoryError::Unanswered(due.to_owned())),
        None => Ok(()),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::HistoryError::{BadId, Unanswered, Unasked};
    use super::*;

    fn calls(ids: &[&str]) -> Value {
        let calls: Value = ids.iter().map(|id| json!({"id": id})).collect();
        json!({"role": "assistant", "tool_calls": calls})
    }

    fn result(id: &str) -> Value {
        json!({"role": "tool", "tool_call_id": id})
    }

    #[test]
    fn only_one_adjacent_result_for_each_distinct_call_is_accepted() {
        let user = json!({"role": "user"});
        for (messages, expected) in [
            (
                vec![calls(&["a", "b"]), result("a"), result("b"), user.clone()],
                Ok(()),
            ),
            (
                vec![calls(&["a", "b"]), result("b"), result("a")],
                Err(Unanswered("a".into())),
            ),
            (
                vec![calls(&["a"]), user, result("a")],
                Err(Unanswered("a".into())),
            ),
            (
                vec![calls(&["a"]), result("a"), result("a")],
                Err(Unasked("a".into())),
            ),
            (
                vec![calls(&["a"]), result("a"), calls(&["a"])],
                Err(BadId("a".into())),
            ),
            (vec![calls(&[""]), result("")], Err(BadId(String::new()))),
        ] {
            assert_eq!(check_history(&messages), expected, "{messages:?}");
        }
    }
}
