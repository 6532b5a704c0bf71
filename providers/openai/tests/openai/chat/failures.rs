//! Attempts that fail under a successful status.

use serde_json::json;
use stepgate_core::model::{Failure, Tokens};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeServer, HttpAnswer};

use super::{DONE, model, read, refund, stream};
use crate::greeting;

#[tokio::test]
async fn a_stream_with_a_whole_call_fails_in_whatever_way_the_server_says_so() {
    for ending in [
        &[r#"{"error": {"message": "Overloaded."}}"#, DONE][..],
        &["\nevent: error\ndata: Overloaded.", DONE],
        &[
            r#"{"choices": [{"delta": {}, "finish_reason": "error"}]}"#,
            DONE,
        ],
        &[
            r#"{"choices": [{"error": {"message": "Overloaded."}}]}"#,
            DONE,
        ],
        &[r#"{"object": "error", "message": "Overloaded."}"#, DONE],
        &[r#"{"choices": [{"del"#, DONE],
        &[],
    ] {
        let broken = stream(&[refund(json!({"amount": 40}))], ending);
        let error = read(broken).await.unwrap_err();
        assert_eq!(
            (error.failure(), error.tokens()),
            (Failure::MaybeServed, None),
            "{ending:?}"
        );
    }
}

#[tokio::test]
async fn usage_that_comes_with_an_error_is_kept_and_a_running_count_is_not() {
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 3});
    let failed = json!({"error": {"message": "Lost."}, "usage": usage}).to_string();
    let error = read(stream(&[], &[&failed])).await.unwrap_err();
    assert_eq!(error.tokens(), Some(Tokens::new(7, 3)));

    let so_far = json!({"choices": [], "usage": usage}).to_string();
    let error = read(stream(&[], &[&so_far])).await.unwrap_err();
    assert_eq!(error.tokens(), None);
}

#[tokio::test]
async fn a_success_that_holds_no_reply_is_an_error() {
    for (media_type, body, expected) in [
        ("text/html", "<h1>Sign in</h1>", "<h1>Sign in</h1>"),
        ("application/json", "", "not a chat completion"),
        ("application/json", r#"{"choices": []}"#, "no message"),
        (
            "application/json",
            r#"{"error": "Lost."}"#,
            "failed while replying: Lost.",
        ),
        ("text/event-stream", "data: [DONE]\n\n", "no message"),
        ("text/event-stream", "", "before the reply was complete"),
    ] {
        let error = read(HttpAnswer::new(200, media_type, body))
            .await
            .unwrap_err();
        assert_eq!(error.failure(), Failure::MaybeServed);
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_key_that_the_server_repeats_within_a_success_is_taken_out() {
    const KEY: &str = "sk-planted-secret";
    for answer in [
        stream(&[], &[&json!({"error": KEY}).to_string()]),
        HttpAnswer::json(200, &json!({"choices": KEY})),
    ] {
        let server = FakeServer::giving([answer]).unwrap();
        let model = model(&server).api_key(KEY).build().unwrap();
        let asked = ask(model, greeting()).await.unwrap();
        let error = format!("{:?}", asked.outcome.unwrap_err());
        assert!(
            error.contains("[redacted]") && !error.contains(KEY),
            "{error}"
        );
    }
}
