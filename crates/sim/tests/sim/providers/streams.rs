//! Streams as servers really send them.

use serde_json::{Value, json};
use stepgate_core::model::Failure::{MaybeServed, RefusedForGood, RefusedForNow};
use stepgate_core::model::{ModelError, ModelReply, Rejection};
use stepgate_testkit::fake::{HttpAnswer, Protocol};

use super::wire::Wire;

const WITH_EVENTS: [Protocol; 3] = [
    Protocol::OpenAiChat,
    Protocol::OpenAiResponses,
    Protocol::Anthropic,
];

async fn read(
    protocol: Protocol,
    pieces: &[Value],
    limit: usize,
) -> Result<ModelReply, ModelError> {
    let [_, wire] = Wire::of(protocol);
    let (media_type, start) = match protocol {
        Protocol::Ollama => ("application/x-ndjson", ""),
        _ => ("text/event-stream", "data: "),
    };
    let body: String = pieces.iter().map(|it| format!("{start}{it}\n\n")).collect();
    let provider = wire.giving([HttpAnswer::new(200, media_type, body).into()]);
    wire.greet(wire.settings(provider.server()).max_reply_bytes(limit))
        .await
}

/// A stream with one call, whose arguments come in `pieces`.
fn calling(protocol: Protocol, pieces: &[&str]) -> Vec<Value> {
    let (first, piece, last): (_, fn(&&str) -> Value, _) = match protocol {
        Protocol::OpenAiChat => (
            json!({"choices": [{"delta": {"role": "assistant"}}]}),
            |it| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "refund", "arguments": it}}]}}]}),
            json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        ),
        Protocol::OpenAiResponses => (
            json!({"type": "response.created"}),
            |it| json!({"type": "response.function_call_arguments.delta", "item_id": "fc", "delta": it}),
            json!({"type": "response.completed", "response": {"status": "completed",
                "output": [{"type": "function_call", "id": "fc", "name": "refund", "arguments": ""}]}}),
        ),
        _ => (
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "refund", "input": {}}}),
            |it| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": it}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        ),
    };
    [first]
        .into_iter()
        .chain(pieces.iter().map(piece))
        .chain([last])
        .collect()
}

#[tokio::test]
async fn arguments_are_put_together_however_they_are_cut_and_never_guessed() {
    let five = r#"{"amount": 5}"#;
    for (pieces, expected) in [
        (&["{}", r#"{"amount""#, ": 5}"][..], five),
        (&[five, "{}"], five),
        (&[r#"{"amount""#, ": 5}", five], five),
        (&["{", r#"{"amount""#, five], five),
        (&["{}", "{}"], "{}"),
        (&["{ }", r#"{"amount""#, ": 5}"], five),
        (&["null", r#"{"amount""#, ": 5}"], five),
        (&["{}", r#"{"am"#, r#"{"amount""#, five], five),
        (&[five, r#"{"amount":5}"#], five),
        (&[r#"{"a": ""#, "{}", r#""}"#], r#"{"a": "{}"}"#),
        (&[r#"{"a":"#, r#"{"a":"#, "1}}"], r#"{"a":{"a":1}}"#),
        (&[five, r#"{"amount": 6}"#], r#"{"amount": 5}{"amount": 6}"#),
    ] {
        for protocol in WITH_EVENTS {
            let reply = read(protocol, &calling(protocol, pieces), 1 << 20)
                .await
                .unwrap();
            let args = Vec::from_iter(reply.calls.iter().map(|call| &*call.args));
            assert_eq!(args, [expected], "{protocol:?}");
        }
    }
}

#[tokio::test]
async fn a_refusal_before_any_output_is_as_it_would_be_by_status() {
    for (error, failure) in [
        (
            json!({"type": "overloaded_error", "message": "Overloaded"}),
            RefusedForNow,
        ),
        (
            json!({"code": "rate_limit_exceeded", "message": "Slow down."}),
            RefusedForNow,
        ),
        (
            json!({"code": 429, "message": "Provider returned error"}),
            RefusedForNow,
        ),
        (
            json!({"type": "authentication_error", "message": "No."}),
            RefusedForGood(Rejection::Credentials),
        ),
        (
            json!({"type": "api_error", "message": "Lost."}),
            MaybeServed,
        ),
    ] {
        let event = json!({"type": "error", "error": error});
        for protocol in WITH_EVENTS {
            let opening = match protocol {
                Protocol::Anthropic => {
                    json!({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 9}}})
                }
                _ => calling(protocol, &[]).remove(0),
            };
            let early = read(protocol, &[opening, event.clone()], 1 << 20)
                .await
                .unwrap_err();
            assert_eq!(
                (early.failure(), early.may_be_billed()),
                (failure, failure == MaybeServed),
                "{protocol:?}: {early}"
            );

            let mut begun = calling(protocol, &["{"]);
            begun[2] = event.clone();
            assert!(
                read(protocol, &begun, 1 << 20)
                    .await
                    .unwrap_err()
                    .may_be_billed()
            );
        }
    }
}

#[tokio::test]
async fn the_limit_on_a_reply_counts_its_content_and_not_its_framing() {
    let pieces = [&[r#"{"a": ""#], &["x"; 3000][..], &[r#""}"#]].concat();
    let mut lines =
        vec![json!({"model": "small", "message": {"role": "assistant", "content": "x"}}); 3000];
    lines.push(json!({"done": true}));
    let streams = WITH_EVENTS.map(|protocol| (protocol, calling(protocol, &pieces)));
    for (protocol, stream) in streams.into_iter().chain([(Protocol::Ollama, lines)]) {
        read(protocol, &stream, 4000).await.unwrap();
        let error = read(protocol, &stream, 2000).await.unwrap_err();
        assert!(error.to_string().contains("past the limit"), "{error}");

        let idling = vec![json!({"type": "still working"}); 3000];
        let error = read(protocol, &idling, 4000).await.unwrap_err();
        assert!(error.to_string().contains("past the limit"), "{error}");
    }
}

#[tokio::test]
async fn an_opening_that_holds_nothing_is_no_output() {
    let error = json!({"code": 429, "message": "Slow down."});
    let event = json!({"type": "error", "error": error});
    let in_choice =
        json!({"choices": [{"delta": {"content": ""}, "finish_reason": "error", "error": error}]});
    for (protocol, stream) in [
        (
            Protocol::Anthropic,
            [
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
                event.clone(),
            ],
        ),
        (
            Protocol::OpenAiChat,
            [
                json!({"choices": [{"delta": {"content": "", "reasoning_details": []}}]}),
                event.clone(),
            ],
        ),
        (Protocol::OpenAiChat, [json!({"choices": []}), in_choice]),
        (
            Protocol::OpenAiResponses,
            [
                json!({"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "content": []}}),
                event,
            ],
        ),
    ] {
        let error = read(protocol, &stream, 1 << 20).await.unwrap_err();
        assert_eq!(error.failure(), RefusedForNow, "{stream:?}");
        assert!(error.to_string().ends_with("Slow down."), "{error}");
    }
}

#[tokio::test]
async fn an_empty_opening_of_a_call_with_no_id_is_no_call_of_its_own() {
    let mut stream = calling(Protocol::OpenAiChat, &["{}", r#"{"amount": 5}"#]);
    for piece in &mut stream[1..3] {
        piece["choices"][0]["delta"]["tool_calls"][0]["id"].take();
    }
    let reply = read(Protocol::OpenAiChat, &stream, 1 << 20).await.unwrap();
    assert_eq!(reply.calls.len(), 1);
}
