//! `/readyz` and `/metrics`.

use crate::support::*;

#[tokio::test]
async fn metrics_count_what_waits_and_need_a_token_on_a_published_server() {
    let w = World::new().await;
    w.waiting("a").await;
    w.start("b", &wiring()).await;
    w.clock.advance(HOUR / 2);
    let local = Caller::of(w.builder()).await;
    assert_eq!(local.page("/readyz").await.status, 200);
    let text = local.page("/metrics").await.text;
    for line in [
        "approvals_waiting 1",
        "outcomes_unknown 1",
        "questions_waiting 0",
        "longest_wait_seconds 1800",
        "responses_total{status=\"200\"} 1",
    ] {
        assert!(
            text.contains(&format!("\nstepgate_server_{line}")),
            "{line}: {text}"
        );
    }
    let published = Caller::of(w.builder().url("https://ops.example")).await;
    for (visitor, status) in [
        (published.named("nobody"), 401),
        (published.named("acme"), 403),
        (published.named("viewer"), 200),
    ] {
        assert_eq!(visitor.page("/metrics").await.status, status);
    }
    assert_eq!(published.page("/readyz").await.status, 200);
}
