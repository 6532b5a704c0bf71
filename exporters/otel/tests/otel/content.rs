//! What users, models and tools wrote stays out unless it is asked for.

use crate::support::*;

#[tokio::test]
async fn by_default_no_content_is_in_any_span_or_metric() {
    let (w, backend) = (stories::all().await, Backend::start());
    w.export(backend.settings(&[])).await;
    let sent = format!("{:?} {:?}", backend.spans(), backend.metrics());
    assert!(sent.contains("execute_tool pay") && sent.contains("stepgate.model.cost"));
    assert!(!sent.contains(PRIVATE));
}

#[tokio::test]
async fn content_that_is_asked_for_has_its_secrets_masked_and_names_nothing() {
    let spans = stories::all().await.spans(true).await;
    let pay = &spans.named("execute_tool pay").attributes;
    let masked = r#"{"cvc":"[secret]","memo":"PRIVATE"}"#;
    assert_eq!(attribute(pay, "gen_ai.tool.call.arguments"), masked);
    assert_eq!(attribute(pay, "gen_ai.tool.call.result"), masked);
    let made_up = &spans.named("execute_tool").attributes;
    let proposed = attribute(made_up, "stepgate.call.proposed_tool");
    assert_eq!(proposed, "PRIVATE_tool");
    assert!(!format!("{spans:?}").contains("cvc-4815"));
    assert!(!spans.outline().contains(PRIVATE));
}

#[tokio::test]
async fn long_texts_are_cut_and_no_request_outgrows_a_grpc_server() {
    let (w, backend, run) = (World::new().await, Backend::start(), id("r1"));
    w.driver(&[]).enqueue(goal("r1")).await.unwrap();
    for _ in 0..140 {
        let text = "€".repeat(11_000);
        w.operator().steer(&run, &text, "lead").await.unwrap();
    }
    w.operator().cancel(&run, "lead").await.unwrap();
    let settings = backend.settings(&[("PROTOCOL", "grpc")]);
    w.export(settings.with_content(true)).await;

    let spans = backend.spans();
    let text = attribute(&spans.named("stepgate.steered").attributes, "stepgate.text");
    assert_eq!(text, "€".repeat(10_922) + "…");
    assert!(backend.log().traces.len() > 3);
}
