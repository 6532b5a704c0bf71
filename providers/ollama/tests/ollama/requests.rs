//! What is sent.

use serde_json::{Value, json};
use stepgate_core::model::{AssistantMessage, Message, ModelRequest, RenderedCall, ToolResult};
use stepgate_core::{Effect, Output, ToolSpec};
use stepgate_ollama::{Ollama, OllamaBuilder, Thinking};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeProvider, FakeReply, Protocol};

use crate::{greeting, model};

/// The body that `request` is sent as, which the fake provider must accept.
async fn sent(tune: impl FnOnce(OllamaBuilder) -> OllamaBuilder, request: ModelRequest) -> Value {
    let provider = FakeProvider::builder(Protocol::Ollama);
    let provider = provider.giving([FakeReply::text("Hi.").into()]).unwrap();
    let model = tune(model(provider.server())).build().unwrap();
    ask(model, request).await.unwrap().outcome.unwrap();
    provider.server().requests()[0].json().clone()
}

#[tokio::test]
async fn every_request_sets_the_context_and_turns_truncation_off() {
    let expected = json!({
        "model": FakeProvider::MODEL,
        "messages": [{"role": "user", "content": "Hello."}],
        "options": {"num_ctx": Ollama::DEFAULT_NUM_CTX},
        "truncate": false,
        "shift": false,
        "stream": true,
    });
    assert_eq!(sent(|to| to, greeting()).await, expected);
}

#[tokio::test]
async fn a_conversation_is_sent_with_each_result_named_for_its_call() {
    let id = "call_3_0".parse().unwrap();
    let call = RenderedCall::new(id, "look", json!({"at": "é"}).into(), None);
    let request = ModelRequest::new([
        Message::User("Look.".into()),
        Message::Assistant(AssistantMessage::new("", vec![call], None)),
        Message::Result(ToolResult::new(id, "look", Output::text("Dark."), true)),
    ])
    .with_instructions("Be brief.")
    .with_max_output_tokens(64)
    .with_temperature(0.0);

    let body = sent(|to| to.num_ctx(2048), request).await;
    let function = json!({"index": 0, "name": "look", "arguments": {"at": "é"}});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "s0003c000", "function": function}]},
        {"role": "tool", "tool_call_id": "s0003c000", "tool_name": "look", "content": "Dark."},
    ]);
    assert_eq!(body["messages"], messages);
    assert_eq!(
        body["options"],
        json!({"num_ctx": 2048, "num_predict": 64, "temperature": 0.0})
    );
}

#[tokio::test]
async fn thinking_is_a_switch_or_a_level() {
    for (think, expected) in [
        (Thinking::Off, json!(false)),
        (Thinking::On, json!(true)),
        (Thinking::Level("low".into()), json!("low")),
    ] {
        assert_eq!(
            sent(|to| to.thinking(think), greeting()).await["think"],
            expected
        );
    }
}

#[tokio::test]
async fn a_property_that_is_only_a_reference_reaches_the_model_spelled_out() {
    let unit = json!({"type": "string", "enum": ["cm", "in"]});
    let properties = json!({"unit": {"$ref": "#/$defs/unit"}, "note": true});
    let schema = json!({"type": "object", "properties": properties, "$defs": {"unit": unit}});
    let measure = ToolSpec::new("measure", "Measures.", Effect::ReadOnly, schema);
    let body = sent(|to| to, greeting().with_tools(&[measure])).await;
    let shown = &body["tools"][0]["function"]["parameters"]["properties"];
    assert_eq!(shown, &json!({"unit": unit, "note": {}}));
}
