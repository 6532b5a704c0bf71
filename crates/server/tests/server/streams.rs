//! Following events as they happen.

use crate::support::*;

#[tokio::test]
async fn a_runs_stream_resumes_with_no_gap_or_repeat_and_ends_with_the_run() {
    let w = World::new().await;
    let (answer, api) = (w.waiting("r").await, w.caller("admin").await);
    let mut first = api.stream("/api/v1/runs/r/stream").await;
    let mut events = first.take(2).await;
    let mut second = api
        .with("last-event-id", &first.last_id)
        .stream("/api/v1/runs/r/stream?after=start")
        .await;
    let finishing = async {
        api.decide("r", "approve", &answer).await.ok();
        w.resume("r", &paying()).await
    };
    events.extend(tokio::join!(second.take(u64::MAX), finishing).0);

    assert_eq!(json!(events), api.get("runs/r/events").await.ok()["events"]);
    assert_eq!(
        api.with("last-event-id", &second.last_id)
            .get("runs/r/stream")
            .await
            .status,
        204
    );
}

#[tokio::test]
async fn the_stream_of_all_runs_begins_now_resumes_and_keeps_to_its_labels() {
    let w = World::new().await;
    w.waiting("acme-0").await;
    let (count, acme) = (w.events("acme-0").await, w.caller("acme").await);
    let mut stream = acme.stream("/api/v1/stream").await;
    for (other, own) in [("globex-1", "acme-1"), ("globex-2", "acme-2")] {
        w.waiting(other).await;
        w.waiting(own).await;
        assert_eq!(
            json!(stream.take(count).await),
            acme.get(&format!("runs/{own}/events")).await.ok()["events"]
        );
        stream = acme
            .with("last-event-id", &stream.last_id)
            .stream("/api/v1/stream")
            .await;
    }
    acme.get("stream?after=elsewhere")
        .await
        .refused(400, "invalid");
}

#[tokio::test]
async fn open_streams_are_counted_for_each_operator_and_end_when_the_server_stops() {
    let api = World::new().await.caller("viewer").await;
    let mut open = Vec::new();
    for _ in 0..32 {
        open.push(api.stream("/api/v1/stream").await);
    }
    api.get("stream").await.refused(429, "too_many_requests");
    api.named("admin").stream("/api/v1/stream").await;
    open.pop();
    let mut live = api.stream("/live").await;

    api.server.stop();
    assert!(open[0].take(1).await.is_empty());
    while live.frame().await.is_some() {}
}
