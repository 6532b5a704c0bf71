//! Saying where two requests first differ.

use serde_json::Value;
use stepgate_core::Json;
use stepgate_core::model::ModelRequest;

/// How many characters are shown on each side of a difference.
const AROUND: usize = 60;

/// The first place where two requests to a model differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The place, as in `request.messages[2].user`.
    pub path: String,
    /// An excerpt of the JSON that the first request has there.
    pub left: String,
    /// The same of the second.
    pub right: String,
}

impl Difference {
    /// Where `left` and `right` first differ, if they do.
    pub fn between(left: &ModelRequest, right: &ModelRequest) -> Option<Self> {
        let (left, right) = (Json::encode(left).ok()?, Json::encode(right).ok()?);
        first("request", left.value(), right.value())
    }
}

fn first(path: &str, left: &Value, right: &Value) -> Option<Difference> {
    if left == right {
        return None;
    }
    match (left, right) {
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len()))
            .find_map(|index| first(&format!("{path}[{index}]"), &left[index], &right[index])),
        (Value::Object(old), Value::Object(new)) if old.len() > 1 || old.keys().eq(new.keys()) => {
            let mut keys = old.keys().chain(new.keys());
            keys.find_map(|key| first(&format!("{path}.{key}"), &left[key], &right[key]))
        }
        _ => {
            let (left, right) = (left.to_string(), right.to_string());
            let pairs = left.chars().zip(right.chars());
            let shared = pairs.take_while(|(a, b)| a == b).count();
            Some(Difference {
                path: path.to_owned(),
                left: excerpt(&left, shared),
                right: excerpt(&right, shared),
            })
        }
    }
}

fn excerpt(text: &str, at: usize) -> String {
    let skipped = at.saturating_sub(AROUND);
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(2 * AROUND).collect();
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!(
        "{}{shown}{}",
        mark(skipped > 0),
        mark(rest.next().is_some())
    )
}
