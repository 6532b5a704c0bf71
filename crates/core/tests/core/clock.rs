//! The clock contract: one reading for each recorded change, in the journal's order.

use std::sync::Arc;

use stepgate_core::model::{Failure, ModelError};

use crate::support::*;

/// One item for each reading: the events that carry it, or `-` if none does.
async fn readings(w: &World) -> String {
    let entries = w.entries().await;
    assert!(entries.is_sorted_by_key(|entry| entry.at));
    let readings = w.clock.readings();
    assert!(entries.iter().all(|entry| readings.contains(&entry.at)));
    let changes = readings.into_iter().map(|at| {
        let stamped = entries.iter().filter(|entry| entry.at == at);
        let kinds: Vec<_> = stamped.map(|entry| entry.event.kind()).collect();
        if kinds.is_empty() {
            "-".to_owned()
        } else {
            kinds.join("+")
        }
    });
    changes.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn on_allowed_refused_and_flawed_steps() {
    let w = World::new().await;
    let script = [
        call("write", json!({})),
        batch([("wipe", json!({})), ("nope", json!({}))]),
        batch([]),
        Decision::fail("no"),
    ];
    w.driver(script).start(goal()).await.unwrap();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken decided call_judged call_started call_finished \
         decided call_judged+call_invalid decided decision_refused decided run_ended"
    );
}

/// A verdict that asks a person is first given without the remembered approvals, and dropped.
#[tokio::test]
async fn through_an_approval_and_an_edit() {
    let w = World::new().await;
    let driver = w.driver([pay(40)]);
    driver.start(goal()).await.unwrap();
    driver.resume(&id()).await.unwrap();
    w.operator()
        .edit(&id(), &w.answer("lead").await, "{}")
        .await
        .unwrap();
    driver.resume(&id()).await.unwrap();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken decided - call_judged+approval_requested lease_released \
         call_edited lease_taken - call_judged+approval_requested+approval_voted \
         call_judged+call_started call_finished decided run_ended"
    );
}

#[tokio::test]
async fn up_to_a_deadline_and_past_it() {
    let w = World::new().await;
    let driver = drive(
        w.gate().limits(Limits::default().with_approval_ttl(HOUR)),
        [pay(40)],
    );
    driver.start(goal()).await.unwrap();
    driver.resume(&id()).await.unwrap();
    w.clock.advance(HOUR);
    driver.resume(&id()).await.unwrap();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken decided - call_judged+approval_requested lease_released \
         - approval_expired+run_ended"
    );
}

#[tokio::test]
async fn through_a_crash_and_its_resolution() {
    let w = World::new().await;
    let driver = w.driver([call("write", json!({"first": "hold"}))]);
    w.crash(driver.start(goal())).await;
    driver.resume(&id()).await.unwrap();
    w.operator()
        .resolve(&id(), &w.answer("lead").await, Resolution::Happened)
        .await
        .unwrap();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken decided call_judged call_started \
         lease_taken+call_interrupted approval_requested lease_released call_resolved"
    );
}

#[tokio::test]
async fn through_model_retries() {
    let w = World::new().await;
    let model = Arc::new(FakeModel::new([Err(ModelError::new(Failure::NotSent, ""))]));
    Asker::driver(w.gate(), &model).start(goal()).await.unwrap();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken attempt_reserved attempt_settled \
         attempt_reserved attempt_settled decided run_ended"
    );
}

#[tokio::test]
async fn through_operators_commands_and_a_limit() {
    let w = World::new().await;
    let limits = Limits::default()
        .with_max_steps(1)
        .with_on_limit(OnStop::Pause);
    let driver = drive(w.gate().limits(limits), [Decision::ask("Which?")]);
    let operator = w.operator();
    driver.start(goal()).await.unwrap();
    operator.steer(&id(), "be brief", "lead").await.unwrap();
    operator.pause(&id(), "lead").await.unwrap();
    operator
        .reply(&id(), "That one.", "customer")
        .await
        .unwrap();
    driver.resume(&id()).await.unwrap();
    operator.cancel(&id(), "lead").await.unwrap();
    operator.cancel(&id(), "lead").await.unwrap_err();

    assert_eq!(
        readings(&w).await,
        "run_started+lease_taken decided lease_released steered paused replied \
         resumed+lease_taken paused lease_released run_ended -"
    );
}
