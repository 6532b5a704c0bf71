//! Saying where two requests first differ.

use serde_json::Value;

/// How many characters are shown on each side of a difference.
const AROUND: usize = 60;

/// The path of the first difference, and what each side has there.
pub(crate) fn first(path: &str, recorded: &Value, sent: &Value) -> Option<String> {
    if recorded == sent {
        return None;
    }
    match (recorded, sent) {
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len()))
            .find_map(|index| first(&format!("{path}[{index}]"), &recorded[index], &sent[index])),
        (Value::Object(old), Value::Object(new)) if old.len() > 1 || old.keys().eq(new.keys()) => {
            let mut keys = old.keys().chain(new.keys());
            keys.find_map(|key| first(&format!("{path}.{key}"), &recorded[key], &sent[key]))
        }
        _ => {
            let (recorded, sent) = (recorded.to_string(), sent.to_string());
            let pairs = recorded.chars().zip(sent.chars());
            let shared = pairs.take_while(|(a, b)| a == b).count();
            let (recorded, sent) = (excerpt(&recorded, shared), excerpt(&sent, shared));
            Some(format!("{path}: recorded {recorded}, sent {sent}"))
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
