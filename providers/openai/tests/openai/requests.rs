//! What is sent.

use serde_json::{Value, json};
use stepgate_core::model::{AssistantMessage, Message, ModelRequest, RenderedCall, ToolResult};
use stepgate_core::{Blob, Effect, Output, Part, Reason, RunStatus, ToolSpec};
use stepgate_openai::CapField;

use crate::harness::{Desk, ask, greeting};
use crate::server::{Answer, Server};

#[tokio::test]
async fn what_the_user_did_not_set_is_not_sent() {
    let server = Server::giving([Answer::text("Hi.")]).await;
    ask(server.model().stream(false), greeting()).await.unwrap();
    let messages = json!([{"role": "user", "content": "Hello."}]);
    assert_eq!(
        server.requests(),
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

    let server = Server::giving([Answer::text("Hi.")]).await;
    ask(server.model(), request).await.unwrap();

    let function = json!({"name": "look", "arguments": r#"{"at":"é"}"#});
    let call = |id| json!({"id": id, "type": "function", "function": function});
    let offer = json!({"name": "look", "description": "Looks.", "parameters": {"type": "object"}});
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
    assert_eq!(server.requests(), [expected]);
}

/// A server that refuses a temperature and the other name for the cap.
async fn accepting_only(accepted: CapField) -> Server {
    Server::deciding(move |_, request| {
        let mut refusable = ["temperature", "max_tokens", "max_completion_tokens"].into_iter();
        match refusable.find(|&name| name != accepted.as_str() && request.get(name).is_some()) {
            Some(name) => Answer::error(400, "", &format!("Unsupported parameter: '{name}'")),
            None => Answer::text("Done."),
        }
    })
    .await
}

fn cap_names(server: &Server) -> Vec<String> {
    let fields = |request: Value| request.as_object().unwrap().clone();
    let names = server
        .requests()
        .into_iter()
        .flat_map(fields)
        .map(|(name, _)| name);
    names.filter(|name| name.starts_with("max_")).collect()
}

#[tokio::test]
async fn the_cap_goes_under_the_name_that_was_chosen() {
    for field in [CapField::MaxTokens, CapField::MaxCompletionTokens] {
        let server = accepting_only(field).await;
        let run = Desk::open(Effect::LocalMutation)
            .await
            .start(server.model().cap_field(field))
            .await;
        assert_eq!(run.status(), RunStatus::Completed);
        assert_eq!(cap_names(&server), [field.as_str()]);
    }
}

#[tokio::test]
async fn a_refused_guess_at_the_name_is_corrected_by_a_metered_retry() {
    let server = accepting_only(CapField::MaxCompletionTokens).await;
    let run = Desk::open(Effect::LocalMutation)
        .await
        .start(server.model())
        .await;
    assert_eq!(
        (run.status(), run.usage().model_calls),
        (RunStatus::Completed, 2)
    );
    assert_eq!(cap_names(&server), ["max_tokens", "max_completion_tokens"]);
}

#[tokio::test]
async fn a_chosen_name_is_never_overruled() {
    let server = accepting_only(CapField::MaxCompletionTokens).await;
    let model = server.model().cap_field(CapField::MaxTokens);
    let run = Desk::open(Effect::LocalMutation).await.start(model).await;
    assert_eq!(run.reason(), Some(Reason::AgentError));
    assert_eq!(cap_names(&server), ["max_tokens"]);
}

#[tokio::test]
async fn an_objection_to_the_caps_size_does_not_change_its_name() {
    let server = Server::giving([Answer::error(400, "", "max_tokens is too large")]).await;
    Desk::open(Effect::LocalMutation)
        .await
        .start(server.model())
        .await;
    assert_eq!(cap_names(&server), ["max_tokens"]);
}
