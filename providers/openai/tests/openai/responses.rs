//! The Responses API.

use std::sync::Arc;

use serde_json::{Value, json};
use stepgate_core::model::{
    AssistantMessage, Failure, Message, ModelError, ModelReply, ModelRequest, Rejection,
    RenderedCall, Tokens, ToolResult,
};
use stepgate_core::{Effect, Output, ToolSpec};
use stepgate_openai::OpenAiResponsesBuilder;
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeServer, HttpAnswer};

use crate::{bad_request, bodies, events, greeting, settings};

fn model(server: &FakeServer) -> OpenAiResponsesBuilder {
    settings(server).into()
}

async fn read(answer: HttpAnswer) -> Result<ModelReply, ModelError> {
    let server = FakeServer::giving([answer]).unwrap();
    let model = model(&server).build().unwrap();
    ask(model, greeting()).await.unwrap().outcome
}

fn completed(output: &[Value]) -> HttpAnswer {
    HttpAnswer::json(200, &json!({"status": "completed", "output": output}))
}

fn call() -> Value {
    json!({"type": "function_call", "call_id": "s0003c000", "name": "look", "arguments": r#"{"at":"é"}"#})
}

fn item_done(item: &Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

#[tokio::test]
async fn a_request_is_stateless_and_leaves_optional_arguments_optional() {
    let id = "call_3_0".parse().unwrap();
    let looked = RenderedCall::new(id, "look", json!({"at": "é"}).into(), None);
    let look = ToolSpec::new(
        "look",
        "Looks.",
        Effect::ReadOnly,
        json!({"type": "object"}),
    );
    let request = ModelRequest::new([
        Message::User("Look.".into()),
        Message::Assistant(AssistantMessage::new("Looking.", vec![looked], None)),
        Message::Result(ToolResult::new(id, "look", Output::text("Dark."), true)),
    ])
    .with_instructions("Be brief.")
    .with_tools(&[look])
    .with_max_output_tokens(64);

    let server = FakeServer::giving([completed(&[])]).unwrap();
    let model = model(&server).effort("low").build().unwrap();
    ask(model, request).await.unwrap().outcome.unwrap();

    let expected = json!({
        "model": "small",
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": "Look."},
            {"type": "message", "role": "assistant", "content": "Looking."},
            call(),
            {"type": "function_call_output", "call_id": "s0003c000", "output": "Dark."},
        ],
        "tools": [
            {"type": "function", "name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}, "strict": false},
        ],
        "max_output_tokens": 64,
        "reasoning": {"effort": "low"},
        "include": ["reasoning.encrypted_content"],
        "store": false,
        "stream": true,
    });
    assert_eq!(bodies(&server), [expected]);
}

#[tokio::test]
async fn a_server_that_has_no_encrypted_reasoning_is_asked_for_it_once() {
    let refusal = bad_request("Encrypted content is not supported with this model.");
    let server = FakeServer::giving([refusal]).unwrap();
    let model = Arc::new(model(&server).build().unwrap());
    for failure in [
        Failure::RefusedForNow,
        Failure::RefusedForGood(Rejection::Request),
    ] {
        let asked = ask(model.clone(), greeting()).await.unwrap();
        assert_eq!(asked.outcome.unwrap_err().failure(), failure);
    }
    let asks = bodies(&server)
        .into_iter()
        .map(|body| body["include"].is_array());
    assert_eq!(Vec::from_iter(asks), [true, false]);
}

#[tokio::test]
async fn each_item_is_read_once_and_unknown_ones_and_the_vendors_own_tools_are_passed_over() {
    let parts = json!([
        {"type": "output_text", "text": "Grüß "},
        {"type": "hologram", "text": "Not text."},
        {"type": "refusal", "refusal": "dich nicht."},
    ]);
    let output = [
        json!({"type": "web_search_call", "status": "incomplete"}),
        json!({"type": "mcp_call", "name": "look", "arguments": "{}"}),
        json!({"type": "message", "content": parts}),
        call(),
    ];
    let streamed = |repeated: &[Value]| {
        let last = json!({"type": "response.completed", "response": {"output": repeated}});
        let novel = json!({"type": "response.weather_report", "delta": 7});
        events(output.iter().map(item_done).chain([novel, last])).in_random_chunks(1)
    };
    for answer in [completed(&output), streamed(&output), streamed(&[])] {
        let reply = read(answer).await.unwrap();
        assert_eq!((&*reply.text, reply.truncated), ("Grüß dich nicht.", false));
        let calls = Vec::from_iter(reply.calls.iter().map(|call| (&*call.tool, &*call.args)));
        assert_eq!(calls, [("look", r#"{"at":"é"}"#)]);
    }
}

#[tokio::test]
async fn a_call_that_is_incomplete_cuts_off_a_response_that_says_it_is_whole() {
    let mut call = call();
    call["status"] = json!("incomplete");
    assert!(read(completed(&[call])).await.unwrap().truncated);
}

#[tokio::test]
async fn an_error_in_a_stream_is_a_refusal_only_before_any_output() {
    let created = json!({"type": "response.created", "response": {"status": "in_progress"}});
    for (code, before_output) in [
        (
            "insufficient_quota",
            Failure::RefusedForGood(Rejection::Quota),
        ),
        (
            "context_length_exceeded",
            Failure::RefusedForGood(Rejection::ContextTooLong),
        ),
        ("server_error", Failure::MaybeServed),
    ] {
        let error = json!({"type": "error", "error": {"code": code, "message": "No."}});
        let early = read(events([&created, &error])).await.unwrap_err();
        assert_eq!(early.failure(), before_output, "{code}");
        let late = read(events([&item_done(&call()), &error]))
            .await
            .unwrap_err();
        assert_eq!(late.failure(), Failure::MaybeServed, "{code}");
    }
}

#[tokio::test]
async fn a_response_that_did_not_finish_gives_no_calls_and_keeps_its_usage() {
    let usage = json!({"input_tokens": 7, "output_tokens": 3});
    for status in ["failed", "cancelled", "in_progress"] {
        let response = json!({"status": status, "output": [call()], "usage": usage});
        let error = read(HttpAnswer::json(200, &response)).await.unwrap_err();
        assert_eq!(
            (error.failure(), error.tokens()),
            (Failure::MaybeServed, Some(Tokens::new(7, 3)))
        );
    }
}
