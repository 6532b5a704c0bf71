//! What is sent.

use serde_json::{Value, json};
use stepgate_anthropic::{Anthropic, AnthropicBuilder, Thinking};
use stepgate_core::model::{AssistantMessage, Message, ModelRequest, RenderedCall, ToolResult};
use stepgate_core::{Effect, Output, ToolSpec};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeProvider, FakeReply, Protocol};

use crate::{greeting, model};

/// The body that `request` is sent as, which the fake provider must accept.
async fn sent(tune: fn(AnthropicBuilder) -> AnthropicBuilder, request: ModelRequest) -> Value {
    let provider = FakeProvider::builder(Protocol::Anthropic);
    let provider = provider.giving([FakeReply::text("Hi.").into()]).unwrap();
    let model = tune(model(provider.server())).build().unwrap();
    ask(model, request).await.unwrap().outcome.unwrap();
    provider.server().requests()[0].json().clone()
}

fn tool(name: &str, schema: Value) -> ToolSpec {
    ToolSpec::new(name, "Looks.", Effect::ReadOnly, schema)
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn marked(mut part: Value) -> Value {
    part["cache_control"] = json!({"type": "ephemeral"});
    part
}

#[tokio::test]
async fn of_what_the_user_did_not_set_only_the_cap_is_sent() {
    let expected = json!({
        "model": FakeProvider::MODEL,
        "max_tokens": Anthropic::DEFAULT_MAX_OUTPUT_TOKENS,
        "messages": [{"role": "user", "content": [text("Hello.")]}],
        "stream": true,
    });
    assert_eq!(sent(|to| to.cache(false), greeting()).await, expected);
}

#[tokio::test]
async fn a_steps_results_are_one_turn_and_the_prompt_is_cached_up_to_the_last_two() {
    let ids = ["call_1_0", "call_1_1"].map(|id| id.parse().unwrap());
    let calls = ids.map(|id| RenderedCall::new(id, "look", json!({"at": "é"}).into(), None));
    let request = ModelRequest::new([
        Message::User(" ".into()),
        Message::Assistant(AssistantMessage::new("Yes?", vec![], None)),
        Message::User("Look.".into()),
        Message::Assistant(AssistantMessage::new("\n", calls.into(), None)),
        Message::Result(ToolResult::new(ids[0], "look", Output::text(""), false)),
        Message::Result(ToolResult::new(ids[1], "look", Output::text("Dark."), true)),
        Message::User("Hurry.".into()),
    ])
    .with_instructions("Be brief.")
    .with_tools(&[tool("look", json!({"type": "object"}))])
    .with_max_output_tokens(64)
    .with_temperature(0.0);

    let call = |id| json!({"type": "tool_use", "id": id, "name": "look", "input": {"at": "é"}});
    let expected = json!({
        "model": FakeProvider::MODEL,
        "max_tokens": 64,
        "system": [marked(text("Be brief."))],
        "messages": [
            {"role": "user", "content": [text("(empty)")]},
            {"role": "assistant", "content": [text("Yes?")]},
            {"role": "user", "content": [marked(text("Look."))]},
            {"role": "assistant", "content": [call("s0001c000"), call("s0001c001")]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "s0001c000"},
                {"type": "tool_result", "tool_use_id": "s0001c001", "content": [text("Dark.")], "is_error": true},
                marked(text("Hurry.")),
            ]},
        ],
        "tools": [{"name": "look", "description": "Looks.", "input_schema": {"type": "object", "properties": {}}}],
        "temperature": 0.0,
        "stream": true,
    });
    assert_eq!(sent(|to| to, request).await, expected);
}

#[tokio::test]
async fn with_no_instructions_the_cached_prefix_ends_at_the_last_tool() {
    let tools = ["a", "b"].map(|name| tool(name, json!({"type": "object"})));
    let body = sent(|to| to, greeting().with_tools(&tools)).await;
    let is_marked = [0, 1].map(|at| body["tools"][at]["cache_control"].is_object());
    assert_eq!(is_marked, [false, true]);
}

#[tokio::test]
async fn a_budget_for_thinking_leaves_the_usual_room_for_the_reply() {
    let body = sent(|to| to.thinking(Thinking::Budget(10_000)), greeting()).await;
    assert_eq!(
        body["thinking"],
        json!({"type": "enabled", "budget_tokens": 10_000})
    );
    assert_eq!(
        body["max_tokens"],
        10_000 + Anthropic::DEFAULT_MAX_OUTPUT_TOKENS
    );

    let body = sent(
        |to| to.thinking(Thinking::Adaptive).effort("low"),
        greeting(),
    )
    .await;
    assert_eq!(body["thinking"], json!({"type": "adaptive"}));
    assert_eq!(body["output_config"], json!({"effort": "low"}));
}

#[tokio::test]
async fn a_tool_is_strict_only_on_request_and_only_if_the_subset_can_hold_it() {
    let named = json!({"type": "object", "properties": {"a": {"type": "string"}}});
    let open =
        json!({"type": "object", "properties": {}, "additionalProperties": {"type": "string"}});
    let request =
        greeting().with_tools(&[tool("named", named.clone()), tool("open", open.clone())]);
    let offers = |body: Value| {
        [0, 1].map(|at| {
            (
                body["tools"][at]["strict"] == true,
                body["tools"][at]["input_schema"].clone(),
            )
        })
    };

    let lax = offers(sent(|to| to, request.clone()).await);
    assert_eq!(lax, [(false, named.clone()), (false, open.clone())]);
    let mut closed = named;
    closed["additionalProperties"] = json!(false);
    let strict = offers(sent(|to| to.strict(true), request).await);
    assert_eq!(strict, [(true, closed), (false, open)]);
}
