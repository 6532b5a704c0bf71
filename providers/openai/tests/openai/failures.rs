//! Failed attempts: what is retried, what is charged, and that nothing in one runs.

use std::time::Duration;

use serde_json::json;
use stepgate_core::model::{Failure, Tokens};
use stepgate_core::{Effect, Reason, Run, RunStatus};

use crate::harness::{Desk, read};
use crate::server::{Answer, DONE, Server, refund};

#[track_caller]
fn assert_paused(run: &Run, message: &str) {
    assert_eq!(
        (run.status(), run.reason()),
        (RunStatus::Paused, Some(Reason::ModelUnavailable))
    );
    assert!(
        run.detail().unwrap().contains(message),
        "{:?}",
        run.detail()
    );
}

#[tokio::test]
async fn an_exhausted_quota_is_asked_once_and_points_to_billing() {
    let server = Server::giving([Answer::error(429, "insufficient_quota", "No more.")]).await;
    let run = Desk::open(Effect::LocalMutation)
        .await
        .start(server.model())
        .await;
    assert_paused(&run, "billing");
    assert_eq!((server.requests().len(), run.usage().tokens()), (1, 0));
}

#[tokio::test]
async fn a_rate_limit_is_retried_after_the_wait_that_it_names() {
    let mut busy = Answer::error(429, "rate_limit_exceeded", "Slow down.");
    busy.headers.push(("retry-after", "2"));
    let server = Server::giving([busy, Answer::text("Done.")]).await;
    let desk = Desk::open(Effect::LocalMutation).await;
    let run = desk.start(server.model()).await;
    assert_eq!(desk.waits(), [Duration::from_secs(2)]);
    assert_eq!(run.status(), RunStatus::Completed);
    assert_eq!((run.usage().model_calls, run.usage().tokens()), (2, 25));
}

#[tokio::test]
async fn an_overloaded_server_is_asked_a_bounded_number_of_times() {
    let server = Server::giving([Answer::error(529, "", "Overloaded.")]).await;
    let run = Desk::open(Effect::LocalMutation)
        .await
        .start(server.model())
        .await;
    assert_paused(&run, "Overloaded.");
    assert_eq!((server.requests().len(), run.usage().model_calls), (4, 4));
}

#[tokio::test]
async fn a_whole_call_in_a_stream_that_fails_never_runs_and_the_attempt_is_charged() {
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
        let broken = Answer::stream(&[refund(json!({"amount": 40}))], ending);
        let server = Server::giving([broken, Answer::text("Done.")]).await;
        let desk = Desk::open(Effect::LocalMutation).await;
        let run = desk.start(server.model()).await;
        assert_eq!(
            (run.status(), run.calls().count()),
            (RunStatus::Completed, 0),
            "{ending:?}"
        );
        let usage = run.usage();
        assert_eq!(
            (usage.model_calls, usage.estimated_calls),
            (2, 1),
            "{ending:?}"
        );
        assert!(usage.tokens() > 25);
    }
}

#[tokio::test]
async fn usage_that_comes_with_an_error_is_kept_and_a_running_count_is_not() {
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 3});
    let failed = json!({"error": {"message": "Lost."}, "usage": usage}).to_string();
    let error = read(Answer::stream(&[], &[&failed])).await.unwrap_err();
    assert_eq!(error.tokens(), Some(Tokens::new(7, 3)));

    let so_far = json!({"choices": [], "usage": usage}).to_string();
    let error = read(Answer::stream(&[], &[&so_far])).await.unwrap_err();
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
        ("text/event-stream", "", "before the reply was whole"),
    ] {
        let error = read(Answer::new(200, media_type, body)).await.unwrap_err();
        assert_eq!(error.failure(), Failure::MaybeServed);
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_key_that_the_server_repeats_reaches_neither_the_record_nor_debug_output() {
    const KEY: &str = "sk-planted-secret";
    for answer in [
        Answer::error(401, "", &format!("Wrong key {KEY}.")),
        Answer::stream(&[], &[&json!({"error": KEY}).to_string()]),
        Answer::new(200, "application/json", json!({"choices": KEY}).to_string()),
    ] {
        let server = Server::giving([answer]).await;
        let model = server.model().api_key(KEY);
        let run = Desk::open(Effect::LocalMutation)
            .await
            .start(model.clone())
            .await;
        assert_paused(&run, "[redacted]");
        let shown = format!(
            "{:?} {:?} {:?}",
            run.detail(),
            run.last_error(),
            (&model, model.clone().build())
        );
        assert!(!shown.contains(KEY), "{shown}");
    }
}
