//! What is sent.

use std::sync::Arc;

use serde_json::{Value, json};
use stepgate_core::model::{
    AssistantMessage, Failure, Message, ModelRequest, Rejection, RenderedCall, ToolResult,
};
use stepgate_core::{Blob, Effect, Json, Output, Part, ToolSpec};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeServer, HttpAnswer};

use super::{model, whole};
use crate::{bad_request, bodies, greeting};

fn hi() -> HttpAnswer {
    whole(json!({"content": "Hi."}), "stop")
}

#[tokio::test]
async fn what_the_user_did_not_set_is_not_sent() {
    let server = FakeServer::giving([hi()]).unwrap();
    let model = model(&server).stream(false).build().unwrap();
    ask(model, greeting()).await.unwrap();
    let messages = json!([{"role": "user", "content": "Hello."}]);
    assert_eq!(
        bodies(&server),
        [json!({"model": "small", "messages": messages, "stream": false})]
    );
}

#[tokio::test]
async fn a_conversation_is_sent_with_each_result_paired_to_its_call() {
    let ids = ["call_3_0", "call_3_1"].map(|id| id.parse().unwrap());
    let calls = ids.map(|id| RenderedCall::new(id, "look", json!({"at": "é"}).into(), None));
    let picture = Output::new([Part::Image(Blob::new("image/png", [0; 9]))]);
    let look = ToolSpec::new(
        "look",
        "Looks.",
        Effect::ReadOnly,
        json!({"type": "object"}),
    );
    let request = ModelRequest::new([
        Message::User("Look.".into()),
        Message::Assistant(AssistantMessage::new("", calls.into(), None)),
        Message::Result(ToolResult::new(ids[0], "look", picture, false)),
        Message::Result(ToolResult::new(
            ids[1],
            "look",
            Output::text("too dark"),
            true,
        )),
        Message::Assistant(AssistantMessage::new("Seen.", vec![], None)),
    ])
    .with_instructions("Be brief.")
    .with_tools(&[look])
    .with_max_output_tokens(64)
    .with_temperature(0.0);

    let server = FakeServer::giving([hi()]).unwrap();
    ask(model(&server).build().unwrap(), request).await.unwrap();

    let function = json!({"name": "look", "arguments": r#"{"at":"é"}"#});
    let call = |id| json!({"id": id, "type": "function", "function": function});
    let offer = json!({"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}});
    let expected = json!({
        "model": "small",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Look."},
            {"role": "assistant", "content": null, "tool_calls": [call("s0003c000"), call("s0003c001")]},
            {"role": "tool", "tool_call_id": "s0003c000", "content": "[image/png, 9 bytes]"},
            {"role": "tool", "tool_call_id": "s0003c001", "content": "too dark"},
            {"role": "assistant", "content": "Seen."},
        ],
        "tools": [{"type": "function", "function": offer}],
        "max_tokens": 64,
        "temperature": 0.0,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    assert_eq!(bodies(&server), [expected]);
}

/// Sends `request` twice to a server that meets it with `objection`. Returns how each attempt
/// failed, and the second body.
async fn objected_to(objection: &str, request: ModelRequest) -> (Vec<Failure>, Value) {
    let server = FakeServer::giving([bad_request(objection)]).unwrap();
    let model = Arc::new(model(&server).build().unwrap());
    let mut failures = Vec::new();
    for _ in 0..2 {
        let asked = ask(model.clone(), request.clone()).await.unwrap();
        failures.push(asked.outcome.unwrap_err().failure());
    }
    (failures, bodies(&server).remove(1))
}

const REFUSED: Failure = Failure::RefusedForGood(Rejection::Request);

#[tokio::test]
async fn what_a_server_objects_to_is_put_another_way_once() {
    let id = "call_0_0".parse().unwrap();
    let call = RenderedCall::new(id, "look", json!({}).into(), None);
    let request = ModelRequest::new([
        Message::Assistant(AssistantMessage::new("", vec![call], None)),
        Message::Result(ToolResult::new(id, "look", Output::text("Dark."), false)),
        Message::User("Go on.".into()),
    ])
    .with_output_schema(Json::from(json!({"type": "object"})));

    let (no_schema, guidance) = (
        "This response_format type is unavailable now",
        r#"Reply with JSON that fits this schema: {"type":"object"}"#,
    );
    for (objection, place, expected) in [
        (
            "stream_options: Extra inputs are not permitted",
            "/stream_options",
            None,
        ),
        (
            "Unexpected role 'user' after role 'tool'",
            "/messages/2/role",
            Some("assistant"),
        ),
        (no_schema, "/response_format/type", Some("json_object")),
        (no_schema, "/messages/0/content", Some(guidance)),
    ] {
        let (failures, body) = objected_to(objection, request.clone()).await;
        assert_eq!(failures, [Failure::RefusedForNow, REFUSED], "{objection}");
        assert_eq!(
            body.pointer(place),
            expected.map(Value::from).as_ref(),
            "{objection}"
        );
    }
}

#[tokio::test]
async fn an_objection_to_the_caps_size_does_not_change_its_name() {
    let request = greeting().with_max_output_tokens(64);
    let (failures, body) = objected_to("max_tokens is too large", request).await;
    assert_eq!(
        (failures, &body["max_tokens"]),
        (vec![REFUSED; 2], &json!(64))
    );
}
