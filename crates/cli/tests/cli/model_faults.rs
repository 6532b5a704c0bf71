//! Answers of a provider's that must neither be retried nor taken for the end of the work.

use serde_json::{Value, json};
use stepgate_testkit::fake::{FakeReply, HttpAnswer};

use crate::providers::{PROVIDERS, done, played};

fn events(events: &[Value]) -> HttpAnswer {
    let body = String::from_iter(events.iter().map(|event| format!("data: {event}\n\n")));
    HttpAnswer::new(200, "text/event-stream", body)
}

#[test]
fn a_request_that_a_usage_policy_stopped_is_sent_again_only_by_a_person() {
    let error = |code| json!({"code": code, "message": "This image was blocked."});
    let status = |status, code| HttpAnswer::json(status, &json!({"error": error(code)}));
    let failed = |code| json!({"type": "response.failed", "response": {"error": error(code)}});
    let text = json!({"type": "response.output_text.delta", "output_index": 0, "delta": "I"});
    let chunk = json!({"choices": [{"delta": {"content": "I"}}]});
    let filtered = json!({"type": "invalid_request_error", "message": "Output blocked by content filtering policy"});

    for (provider, refusal, is_charged) in [
        (
            "openai",
            status(403, "misalignment_policy_violation"),
            false,
        ),
        ("openai", status(400, "content_filter"), false),
        (
            "openai",
            events(&[chunk, json!({"error": error("bio_policy")})]),
            true,
        ),
        ("openai-responses", status(400, "invalid_prompt"), false),
        ("openai-responses", events(&[failed("bio_policy")]), false),
        (
            "openai-responses",
            events(&[text, failed("misalignment_policy_violation")]),
            true,
        ),
        (
            "anthropic",
            events(&[json!({"type": "error", "error": filtered})]),
            true,
        ),
    ] {
        let (project, fake) = played(provider, "", vec![refusal.into(), done()]);
        let project = project.with("worker.probe_after = '1ms'");
        project.run("run --detach --id r1 goal").exits(0);
        project.run("worker --until-idle").exits(0);

        let run = project.show();
        assert_eq!(
            (&run["status"], &run["reason"], fake.asked().len()),
            (&json!("paused"), &json!("needs_person"), 1),
            "{provider}: {run}"
        );
        assert_eq!(run["usage"]["input_tokens"] != 0, is_charged, "{run}");
        project.run("resume r1").exits(0).prints("Done.");
    }
}

#[test]
fn a_call_that_is_written_as_text_is_sent_back_and_a_quotation_of_one_is_an_answer() {
    let call = r#"{"name": "refund", "arguments": {"amount": 40}}"#;
    let quotation = format!("I sent this:\n```json\n{call}\n```");
    let forms = [
        call.to_owned(),
        format!("```json\n{call}\n```"),
        format!("<tool_call>\n{call}\n</tool_call>"),
    ];
    for (provider, _) in PROVIDERS {
        for keys in ["stream = true", "stream = false"] {
            let real = FakeReply::call("refund", json!({"amount": 40}));
            let replies =
                (forms.iter().map(FakeReply::text)).chain([real, FakeReply::text(&quotation)]);
            let (project, fake) = played(provider, keys, replies.map(Into::into).collect());
            let project = project
                .with("policy.remote_mutation = 'allow'\nlimits.max_consecutive_failures = 4");

            let run = project.run("run --json goal").exits(0).json();
            assert_eq!(project.payments(), [40], "{provider}, {keys}");
            assert_eq!(run["result"], quotation);
            let told = format!("{:?}", fake.asked()[3].messages);
            assert_eq!(told.matches("a tool call written as text").count(), 3);
        }
    }
}
