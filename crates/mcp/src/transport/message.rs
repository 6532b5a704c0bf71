//! Encoding messages to a server, and decoding its replies. When a reply arrives, the effect has already
//! happened. So a flawed reply is repaired, and one that cannot be repaired still ends its request.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, CustomResult, ErrorCode, GetExtensions, RequestId, ServerJsonRpcMessage,
    ServerRequest, ServerResult,
};
use serde_json::{Value, json};
use stepgate_core::Json;

use crate::secrets::ServerSecrets;
use crate::wire::{self, Object};
use crate::{Question, QuestionKind, ToolResult};

/// Under this key, which none of rmcp's types has, a result or a question passes through it as text.
const WHOLE: &str = "stepgate/whole";
const STOWED: &str = "stepgate/execution";
/// How many braces of a line are tried as the start of its message.
const MAX_STARTS: usize = 8;
/// The most values in any other message, which rmcp builds a tree of.
const MAX_VALUES: usize = 200_000;

/// In a call's extensions, what is sent as its arguments.
#[derive(Clone)]
pub(crate) struct Arguments(pub(crate) Json);

/// In a request's extensions, where its result is put if that comes in an event. rmcp takes an event
/// only as text, and would copy the result for each kind of result that it tries.
#[derive(Clone, Default)]
pub(crate) struct SetAside(Arc<Mutex<Option<String>>>);

impl SetAside {
    /// Takes the result out of `message`, which is from [`read`], if it answers the request `id`.
    pub(super) fn take_from(&self, message: &mut Value, id: &RequestId) {
        if message["id"] == json!(id)
            && message["result"][WHOLE].is_string()
            && let Value::String(text) = message["result"][WHOLE].take()
        {
            self.0.lock().get_or_insert(text);
        }
    }
}

pub(super) fn encode(message: &ClientJsonRpcMessage) -> serde_json::Result<String> {
    let text = serde_json::to_string(message)?;
    let ClientJsonRpcMessage::Request(sent) = message else {
        return Ok(text);
    };
    let Some(Arguments(written)) = sent.request.extensions().get() else {
        return Ok(text);
    };
    let place = || Object::parse(&text)?.object("params")?.get("arguments");
    let place = place()
        .ok_or_else(|| <serde_json::Error as serde::de::Error>::missing_field("arguments"))?;
    Ok(wire::replace(&text, place, written.as_written()))
}

/// The message that a line ends with, whatever was printed before it.
pub(super) fn find(line: &str) -> Option<ServerJsonRpcMessage> {
    let mut starts = line.match_indices('{').take(MAX_STARTS);
    starts.find_map(|(start, _)| decode(&line[start..]))
}

pub(super) fn decode(text: &str) -> Option<ServerJsonRpcMessage> {
    let mut message = read(text)?;
    // rmcp would copy the text for each kind of result that it tries.
    if message["result"][WHOLE].is_string() {
        let result = ServerResult::CustomResult(CustomResult(message["result"].take()));
        let id = serde_json::from_value(message["id"].take()).ok()?;
        return Some(ServerJsonRpcMessage::response(result, id));
    }
    let typed = |message| serde_json::from_value(message).ok();
    typed(message).or_else(|| typed(unreadable(&Object::parse(&wire::mended(text))?)?))
}

/// A message, with a question, or a result that is passed on, wrapped.
pub(super) fn read(text: &str) -> Option<Value> {
    let text = wire::mended(text);
    let envelope = Object::parse(&text)?;
    envelope.string("jsonrpc").filter(|it| it == "2.0")?;
    if let Some(id) = envelope.get("id")
        && (envelope.string("method")).is_some_and(|method| QuestionKind::of(&method).is_some())
    {
        let id: RequestId = serde_json::from_str(id).ok()?;
        return Some(json!({"jsonrpc": "2.0", "id": id, "method": WHOLE, "params": {WHOLE: text}}));
    }
    let has_error = envelope.get("error").is_some_and(|error| error != "null");
    let whole = (envelope.get("result")).filter(|result| !has_error && is_passed_on(result));
    let rest = whole.map_or(Cow::Borrowed(&*text), |result| {
        wire::replace(&text, result, "null").into()
    });
    let parsed = (wire::count_values(&rest) <= MAX_VALUES).then(|| serde_json::from_str(&rest));
    let Some(Ok(Value::Object(mut message))) = parsed else {
        return unreadable(&envelope);
    };
    message.remove(if has_error { "result" } else { "error" });
    message.extend(whole.map(|result| ("result".to_owned(), json!({WHOLE: result}))));
    let tools = message.get_mut("result").and_then(|it| it.get_mut("tools"));
    let tools = tools.and_then(Value::as_array_mut).into_iter().flatten();
    tools.for_each(stow_execution);
    Some(message.into())
}

/// rmcp must read a list of tools, to know their headers, and has no field for a tool's `execution`. So
/// that passes through it in `_meta`.
fn stow_execution(tool: &mut Value) {
    if tool["execution"].is_object() && (tool["_meta"].is_object() || tool["_meta"].is_null()) {
        let had_meta = tool["_meta"].is_object();
        tool["_meta"][STOWED] = json!([tool["execution"].take(), had_meta]);
    }
}

/// Undoes [`stow_execution`].
pub(crate) fn unstowed(mut tool: Value) -> Value {
    let meta = tool.get_mut("_meta").and_then(Value::as_object_mut);
    if let Some(mut stowed) = meta.and_then(|meta| meta.remove(STOWED))
        && let Some([execution, had_meta]) = stowed.as_array_mut().map(Vec::as_mut_slice)
        && let Some(fields) = tool.as_object_mut()
    {
        fields.insert("execution".to_owned(), execution.take());
        fields.retain(|key, _| key != "_meta" || *had_meta == true);
    }
    tool
}

fn is_passed_on(result: &str) -> bool {
    let keys = [
        "content",
        "contents",
        "inputRequests",
        "isError",
        "messages",
        "requestState",
        "structuredContent",
        "task",
        WHOLE,
    ];
    Object::parse(result).is_some_and(|result| keys.iter().any(|key| result.get(key).is_some()))
}

/// What `request` asks of a host, unless it is no question.
pub(crate) fn question(request: &ServerRequest, secrets: &ServerSecrets) -> Option<Question> {
    let message = json!(request);
    match message["params"][WHOLE].as_str() {
        Some(text) => question_in(text, secrets),
        None => question_in(&message.to_string(), secrets),
    }
}

/// The same, for an object that has a request's `method` and `params`.
pub(crate) fn question_in(text: &str, secrets: &ServerSecrets) -> Option<Question> {
    let request = Object::parse(text)?;
    let kind = QuestionKind::of(&request.string("method")?)?;
    let params = request.get("params").filter(|params| *params != "null");
    let params = ToolResult::parse(params.unwrap_or("{}"))?.without(&secrets.tokens());
    let params = Json::parse(&params.to_string()).ok()?;
    let key = request.string("id");
    Some(Question { kind, params, key })
}

/// The answer to a request that is passed on, if it is an object.
pub(crate) fn tool_result(result: ServerResult, aside: &SetAside) -> Option<ToolResult> {
    match result {
        ServerResult::CustomResult(CustomResult(value)) if value.get(WHOLE).is_some() => {
            match value[WHOLE].as_str() {
                Some(text) => ToolResult::parse(text),
                None => ToolResult::parse(&aside.0.lock().take()?),
            }
        }
        typed => ToolResult::parse(&serde_json::to_string(&typed).ok()?),
    }
}

/// The answer to any other request.
pub(crate) fn other_result(result: ServerResult) -> Value {
    let value = serde_json::to_value(result).unwrap_or_default();
    match value[WHOLE].as_str() {
        Some(text) if wire::count_values(text) <= MAX_VALUES => text.parse().unwrap_or_default(),
        _ => value,
    }
}

/// An error response that replaces a response in which only the id is readable.
fn unreadable(envelope: &Object<'_>) -> Option<Value> {
    let id: RequestId = serde_json::from_str(envelope.get("id")?).ok()?;
    let error =
        json!({"code": ErrorCode::INTERNAL_ERROR, "message": "the server's answer cannot be read"});
    let is_answer = envelope.get("method").is_none();
    is_answer.then(|| json!({"jsonrpc": "2.0", "id": id, "error": error}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(line: &str) -> Option<Result<Value, String>> {
        Some(match find(line)? {
            ServerJsonRpcMessage::Response(response) => Ok(other_result(response.result)),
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
        let wide = format!(r#""result":{{"a":[{}0]}}"#, "0,".repeat(MAX_VALUES));
        for rest in [&deep, &wide, r#""result":1e400"#, r#""error":"no""#] {
            assert_eq!(
                with(rest),
                Some(Err("the server's answer cannot be read".to_owned()))
            );
        }
    }

    #[test]
    fn only_the_first_answer_to_its_own_request_is_set_aside() {
        let aside = SetAside::default();
        let through_rmcp = |(id, word)| {
            let text = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":"{word}"}}}}"#);
            let mut message = read(&text).unwrap();
            aside.take_from(&mut message, &RequestId::Number(1));
            assert_eq!(message.to_string().contains(word), id != 1);
            match serde_json::from_value(message).unwrap() {
                ServerJsonRpcMessage::Response(response) => response.result,
                other => panic!("{other:?}"),
            }
        };
        let [other, own, _] = [(2, "other"), (1, "own"), (1, "again")].map(through_rmcp);

        let content = |answer| tool_result(answer, &aside).unwrap().to_string();
        assert_eq!(content(other), r#"{"content":"other"}"#);
        assert_eq!(content(own), r#"{"content":"own"}"#);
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
