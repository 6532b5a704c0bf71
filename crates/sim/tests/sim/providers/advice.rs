//! What a vendor says about sending a request again, and about what it cost.

use std::time::Duration;

use serde_json::{Value, json};
use stepgate_core::model::{Failure, Price, Rejection};
use stepgate_core::{Money, RunStatus};
use stepgate_testkit::fake::{HttpAnswer, Protocol};

use super::desk::{Desk, done};
use super::wire::Wire;

fn refusal(status: u16, error: Value) -> HttpAnswer {
    HttpAnswer::json(status, &json!({"error": error}))
}

#[tokio::test]
async fn a_request_is_sent_again_or_not_as_the_vendor_advises() {
    let advised =
        |status, advice| refusal(status, json!("No.")).with_header("x-should-retry", advice);
    for (answer, requests, status) in [
        (advised(429, "false"), 1, RunStatus::Paused),
        (advised(500, "false"), 1, RunStatus::Paused),
        (
            refusal(503, json!({"message": "No.", "retryable": false})),
            1,
            RunStatus::Paused,
        ),
        (advised(400, "true"), 2, RunStatus::Completed),
        (
            refusal(400, json!({"code": "invalid_prompt"})).with_header("x-should-retry", "true"),
            1,
            RunStatus::Paused,
        ),
    ] {
        for wire in Wire::all() {
            let provider = wire.giving([answer.clone().into(), done()]);
            let run = Desk::open().await.start(wire.model(&provider)).await;
            assert_eq!(
                (provider.server().requests().len(), run.status()),
                (requests, status),
                "{answer:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_time_to_wait_is_found_wherever_a_vendor_puts_it() {
    let limited = |headers: &[(&str, &str)]| {
        let answer =
            refusal(429, json!("Slow down.")).with_header("date", "Tue, 01 Jan 2030 00:00:00 GMT");
        headers.iter().fold(answer, |answer, (name, value)| {
            answer.with_header(*name, *value)
        })
    };
    let said = |message: &str| refusal(429, json!({"message": message}));
    let [wire, _] = Wire::of(Protocol::OpenAiChat);
    for (answer, millis) in [
        (limited(&[("x-ms-retry-after-ms", "250")]), Some(250)),
        (
            refusal(
                429,
                json!({"details": [{"quota": 1}, {"retryDelay": "34s"}]}),
            ),
            Some(34_000),
        ),
        (
            refusal(429, json!({"metadata": {"retry_after_seconds": 7}})),
            Some(7000),
        ),
        (
            said("Rate limit reached. Please try again in 1m2.5s. Visit us."),
            Some(62_500),
        ),
        (said("Please try again in 174ms."), Some(174)),
        (
            said("Please retry after 20 seconds. Or pay more."),
            Some(20_000),
        ),
        (
            said("Please try again in 9s.").with_header("retry-after", "3"),
            Some(3000),
        ),
        (said("Try again in a moment."), None),
        (said("Please wait 3 seconds before retrying."), Some(3000)),
        (refusal(429, json!({"retry_after": "3"})), Some(3000)),
        (
            HttpAnswer::json(429, &json!({"error": "Slow down.", "retry_after": 3})),
            Some(3000),
        ),
        (
            limited(&[
                ("x-ratelimit-remaining-tokens", "0"),
                ("x-ratelimit-reset-tokens", "12s"),
                ("x-ratelimit-remaining-requests", "4"),
                ("x-ratelimit-reset-requests", "6m0s"),
            ]),
            Some(12_000),
        ),
        (
            limited(&[
                ("anthropic-ratelimit-requests-remaining", "0"),
                ("anthropic-ratelimit-requests-reset", "2030-01-01T00:00:08Z"),
            ]),
            Some(8000),
        ),
        (
            limited(&[
                ("x-ratelimit-remaining", "0"),
                ("x-ratelimit-reset", "1893456005000"),
            ]),
            Some(5000),
        ),
    ] {
        let error = wire.read(answer.clone()).await.unwrap_err();
        assert_eq!(
            error.retry_after(),
            millis.map(Duration::from_millis),
            "{answer:?}"
        );
    }
    let never = wire.read(said(
        "Request too large for small on tokens per min (TPM): Limit 30000, Requested 45000.",
    ));
    assert_eq!(
        never.await.unwrap_err().failure(),
        Failure::RefusedForGood(Rejection::ContextTooLong)
    );
}

#[tokio::test]
async fn a_request_costs_what_its_service_tier_does_and_the_next_reserves_as_much() {
    let chat = |tier: &str| {
        json!({"service_tier": tier, "usage": {"prompt_tokens": 90, "completion_tokens": 10},
        "choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]})
    };
    let mut groq = chat("flex");
    groq["x_groq"] = json!({"id": "r"});
    let response = json!({"service_tier": "ultrafast", "status": "completed", "usage": {"input_tokens": 90, "output_tokens": 10},
        "output": [{"type": "message", "content": "Done."}]});
    let message = |name: &str, value: &str| {
        json!({"stop_reason": "end_turn", "content": [{"type": "text", "text": "Done."}],
        "usage": {"input_tokens": 90, "output_tokens": 10, name: value}})
    };
    let dollar = Money::from_cents(100);
    for (protocol, reply, micros) in [
        (Protocol::OpenAiChat, chat("default"), 100),
        (Protocol::OpenAiChat, chat("flex"), 50),
        (Protocol::OpenAiChat, chat("priority"), 200),
        (Protocol::OpenAiChat, groq, 100),
        (Protocol::OpenAiResponses, response, 600),
        (Protocol::Anthropic, message("speed", "fast"), 200),
        (
            Protocol::Anthropic,
            message("service_tier", "priority"),
            100,
        ),
    ] {
        let [wire, _] = Wire::of(protocol);
        let provider = wire.giving([HttpAnswer::json(200, &reply).into()]);
        let model = wire.build(
            wire.settings(provider.server())
                .price(Price::per_million(dollar, dollar)),
        );
        let run = Desk::open().await.start(model.unwrap()).await;
        assert_eq!(run.usage().cost.micros(), micros, "{reply}");
    }

    let [wire, _] = Wire::of(Protocol::OpenAiChat);
    let mut calling = chat("priority");
    calling["choices"][0]["message"] =
        json!({"tool_calls": [{"function": {"name": "refund", "arguments": {"amount": 1}}}]});
    let mut uncounted = chat("priority");
    uncounted["usage"].take();
    let provider = wire.giving([calling, uncounted].map(|it| HttpAnswer::json(200, &it).into()));
    let model = wire.build(
        wire.settings(provider.server())
            .price(Price::per_million(dollar, dollar)),
    );
    let usage = Desk::open().await.start(model.unwrap()).await.usage();
    assert_eq!(
        (usage.estimated_calls, usage.cost.micros()),
        (1, 2 * usage.tokens())
    );
}
