//! Remembering an approval, listing it and revoking it.

use serde_json::json;
use stepgate_core::RunStatus;

use crate::support::*;

#[tokio::test]
async fn a_confined_approver_allows_and_sees_only_calls_of_their_own_tenant() {
    let w = World::new().await;
    let (acme, approver) = (w.caller("acme").await, w.caller("approver").await);
    let answer = with(&w.waiting("acme-1").await, "remember", "args.amount");
    acme.decide("acme-1", "approve", &with(&answer, "remember_seconds", 600))
        .await
        .ok();
    assert_eq!(
        w.start("acme-2", &paying()).await.status(),
        RunStatus::Completed
    );

    let answer = with(&w.waiting("globex-1").await, "remember", "tool");
    approver.decide("globex-1", "approve", &answer).await.ok();
    let runs =
        async |caller: &Caller| column(&caller.get("remembered").await.ok()["remembered"], "run");
    assert_eq!(runs(&approver).await, json!(["acme-1", "globex-1"]));
    assert_eq!(runs(&acme).await, json!(["acme-1"]));

    acme.decide("acme-1", "revoke", &json!({})).await.ok();
    acme.decide("acme-1", "revoke", &json!({}))
        .await
        .refused(409, "refused");
    assert_eq!(
        w.start("acme-3", &paying()).await.status(),
        RunStatus::Waiting
    );
}

#[tokio::test]
async fn what_cannot_be_remembered_is_not_approved_and_no_secret_is_offered() {
    let w = World::new().await;
    let (approver, answer) = (w.caller("approver").await, w.waiting("r1").await);
    let offers = approver.get("runs/r1/approvals/ap_0_0").await.ok()["may_remember"].take();
    assert_eq!(
        column(&offers, "remember"),
        json!(["command", "args.amount", "tool"])
    );
    assert!(!offers.to_string().contains(CVC));

    let before = w.events("r1").await;
    let tool = with(&answer, "remember", "tool");
    for (body, status, code) in [
        (with(&answer, "remember", "args.cvc"), 422, "wrong_answer"),
        (with(&answer, "remember", "args.none"), 422, "wrong_answer"),
        (with(&answer, "remember", "everything"), 400, "invalid"),
        (with(&answer, "remember_seconds", 60), 400, "invalid"),
        (with(&tool, "remember_seconds", 0), 400, "invalid"),
        (
            with(&tool, "remember_seconds", 400 * 86_400),
            400,
            "invalid",
        ),
    ] {
        approver
            .decide("r1", "approve", &body)
            .await
            .refused(status, code);
    }
    assert_eq!(w.events("r1").await, before);
}
