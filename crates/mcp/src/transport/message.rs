//! Reading what a server sends. By the time of an answer the effect has happened, so one that is
//! flawed is mended, and one past mending still ends its request.

use rmcp::model::{CustomResult, ErrorCode, RequestId, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// rmcp reads a tool's result into types that drop what they do not know. Under this key, which
/// none of them has, it passes as it is.
const WHOLE: &str = "stepgate/whole";
/// How many braces of a line are tried as the start of its message.
const MAX_STARTS: usize = 8;
/// What Python writes for numbers that JSON lacks.
const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The message that a line ends with, whatever was printed before it.
pub(super) fn find(line: &str) -> Option<ServerJsonRpcMessage> {
    let mut starts = line.match_indices('{').take(MAX_STARTS);
    starts.find_map(|(start, _)| decode(&line[start..]))
}

pub(super) fn decode(text: &str) -> Option<ServerJsonRpcMessage> {
    let typed = |message| serde_json::from_value(message).ok();
    typed(read(text)?).or_else(|| typed(unreadable(text)?))
}

/// A message, with a tool's result wrapped.
pub(super) fn read(text: &str) -> Option<Value> {
    let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&mended(text)));
    let Ok(mut message): Result<Value, _> = parsed else {
        return unreadable(text);
    };
    if message["jsonrpc"] != "2.0" {
        return None;
    }
    let absent = if message["error"].is_null() {
        "error"
    } else {
        "result"
    };
    message.as_object_mut()?.remove(absent);
    if let Some(result) = message.get_mut("result")
        && ["content", "structuredContent", "isError"]
            .iter()
            .any(|key| result.get(key).is_some())
    {
        *result = Value::Object([(WHOLE.to_owned(), result.take())].into_iter().collect());
    }
    Some(message)
}

/// Any result as JSON, unwrapped.
pub(crate) fn whole(result: ServerResult) -> Value {
    match result {
        ServerResult::CustomResult(CustomResult(mut value)) => {
            value.get_mut(WHOLE).map(Value::take).unwrap_or(value)
        }
        typed => serde_json::to_value(typed).unwrap_or_default(),
    }
}

/// An error in place of an answer of which only the id can be made out.
fn unreadable(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Envelope {
        jsonrpc: String,
        id: RequestId,
        method: Option<IgnoredAny>,
    }

    let Envelope {
        jsonrpc,
        id,
        method,
    } = serde_json::from_str(&mended(text)).ok()?;
    let error =
        json!({"code": ErrorCode::INTERNAL_ERROR, "message": "the server's answer cannot be read"});
    method
        .is_none()
        .then(|| json!({"jsonrpc": jsonrpc, "id": id, "error": error}))
}

/// With a replacement for each half of an emoji, which JavaScript writes where it cuts a string, and
/// `null` for each of [`NOT_NUMBERS`].
fn mended(text: &str) -> String {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest, mut is_quoted) = (String::with_capacity(text.len()), text, false);
    while let Some(start) = rest.find(['\\', '"', 'N', 'I', '-']) {
        let (before, from) = rest.split_at(start);
        let word = NOT_NUMBERS
            .iter()
            .find(|word| !is_quoted && from.starts_with(**word));
        let (kept, length) = match (word, unit(from), from.get(6..).and_then(unit)) {
            (Some(word), ..) => ("null", word.len()),
            (_, Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&from[..12], 12),
            (_, Some(0xd800..0xe000), _) => ("\\ufffd", 6),
            _ if from.starts_with("\\\\") || from.starts_with("\\\"") => (&from[..2], 2),
            _ => (&from[..1], 1),
        };
        is_quoted ^= kept == "\"";
        mended.extend([before, kept]);
        rest = &from[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(line: &str) -> Option<Result<Value, String>> {
        Some(match find(line)? {
            ServerJsonRpcMessage::Response(response) => Ok(whole(response.result)),
            ServerJsonRpcMessage::Error(stated) => Err(stated.error.message.into()),
            other => panic!("{other:?}"),
        })
    }

    #[test]
    fn a_flawed_answer_is_mended_or_ends_its_request() {
        let with = |rest: &str| {
            answer(&format!(
                r#"at {{ {{"a": {{"jsonrpc":"2.0","id":1,{rest}}}"#
            ))
        };
        assert_eq!(
            with(
                r#""error":null,"result":{"content":[NaN,-Infinity,-1,"\"NaN\\",Infinity,"\ud83d"]}"#
            ),
            Some(Ok(
                json!({"content": [null, null, -1, "\"NaN\\", null, "\u{fffd}"]})
            ))
        );
        assert_eq!(
            with(r#""result":null,"error":{"code":1,"message":"no"}"#),
            Some(Err("no".to_owned()))
        );
        let deep = format!(r#""result":{}{}"#, "[".repeat(200), "]".repeat(200));
        for rest in [&deep, r#""result":1e400"#, r#""error":"no""#] {
            assert_eq!(
                with(rest),
                Some(Err("the server's answer cannot be read".to_owned()))
            );
        }
    }

    #[test]
    fn a_log_line_is_no_answer() {
        for line in [
            "plain",
            r#"{"id":1,"result":{}}"#,
            r#"{"id":1,"took":NaN}"#,
            "{{{",
        ] {
            assert_eq!(answer(line), None, "{line}");
        }
    }
}
