//! Deciding and controlling runs through the API.

use crate::support::*;

#[tokio::test]
async fn the_record_names_the_credential_whoever_the_body_names() {
    let w = World::new().await;
    let (answer, api) = (w.waiting("r").await, w.caller("approver").await);
    api.decide("r", "approve", &with(&answer, "by", "treasurer"))
        .await
        .ok();
    assert_eq!(
        column(
            &api.get("runs/r/approvals/ap_0_0").await.ok()["votes"],
            "by"
        ),
        json!(["approver"])
    );
    assert!(!api.get("runs/r/events").await.text.contains("treasurer"));
}

#[tokio::test]
async fn changed_expired_decided_and_missing_each_have_a_status_of_their_own() {
    let w = World::new().await;
    let (first, second, api) = (
        w.waiting("a").await,
        w.waiting("b").await,
        w.caller("approver").await,
    );
    assert_eq!(
        api.decide("a", "approve", &second)
            .await
            .refused(412, "changed")["current_hash"],
        first["hash"]
    );
    api.decide("none", "approve", &first)
        .await
        .refused(404, "not_found");
    api.post("runs/a/approvals/ap_9_0/approve", &first)
        .await
        .refused(404, "not_found");
    api.decide("a", "approve", &first).await.ok();
    api.decide("a", "reject", &first)
        .await
        .refused(409, "already_decided");
    w.clock.advance(2 * HOUR);
    api.decide("b", "approve", &second)
        .await
        .refused(410, "expired");
}

#[tokio::test]
async fn a_decision_with_no_hash_or_a_stray_field_decides_nothing() {
    let w = World::new().await;
    let (answer, api) = (w.waiting("r").await, w.caller("approver").await);
    let before = w.events("r").await;
    for body in [
        json!({}),
        json!({"hash": "abc"}),
        json!([answer["hash"]]),
        with(&answer, "args", json!({"amount": 1})),
    ] {
        api.decide("r", "approve", &body)
            .await
            .refused(400, "invalid");
    }
    api.decide(
        "r",
        "edit",
        &with(&answer, "args", json!({"amount": "all"})),
    )
    .await
    .refused(422, "invalid_edit");
    api.decide("r", "resolve", &with(&answer, "happened", true))
        .await
        .refused(422, "wrong_answer");
    assert_eq!(w.events("r").await, before);
}

#[tokio::test]
async fn an_edit_of_what_was_shown_keeps_the_secret_that_was_masked() {
    let w = World::new().await;
    let (answer, api) = (w.waiting("r").await, w.caller("approver").await);
    let shown = api.get("runs/r/approvals/ap_0_0").await.ok()["args"].take();
    api.decide(
        "r",
        "edit",
        &with(&answer, "args", with(&shown, "amount", 25)),
    )
    .await
    .ok();
    w.resume("r", &paying()).await;
    assert_eq!(*w.paid.lock().unwrap(), [json!({"amount": 25, "cvc": CVC})]);
}

#[tokio::test]
async fn a_rejection_ends_the_run_unless_it_is_to_go_on() {
    let w = World::new().await;
    let api = w.caller("approver").await;
    assert_eq!(
        api.decide("a", "reject", &w.waiting("a").await).await.ok()["status"],
        "failed"
    );
    api.decide(
        "b",
        "reject",
        &with(&w.waiting("b").await, "continue", true),
    )
    .await
    .ok();
    assert_eq!(
        w.resume("b", &paying()).await.status(),
        RunStatus::Completed
    );
    assert!(w.paid.lock().unwrap().is_empty());
}

#[tokio::test]
async fn an_unknown_outcome_is_resolved_with_the_result_that_is_given() {
    let w = World::new().await;
    let (answer, api) = (
        answer_to(&w.start("r", &wiring()).await),
        w.caller("approver").await,
    );
    let answer = with(&answer, "result", json!({"receipt": 7}));
    api.decide("r", "resolve", &with(&answer, "happened", false))
        .await
        .refused(400, "invalid");
    api.decide("r", "resolve", &with(&answer, "happened", true))
        .await
        .ok();
    assert_eq!(
        api.get("runs/r/steps").await.ok()["steps"][0]["calls"][0]["result"],
        json!({"receipt": 7})
    );
}

#[tokio::test]
async fn a_reply_that_names_its_step_cannot_land_on_a_later_question() {
    let w = World::new().await;
    w.start("r", &asking()).await;
    let (api, first) = (
        w.caller("approver").await,
        json!({"text": "Yes", "step": 0}),
    );
    api.post("runs/r/reply", &first).await.ok();
    api.post("runs/r/reply", &first)
        .await
        .refused(409, "no_question");
    w.resume("r", &asking()).await;
    api.post("runs/r/reply", &first)
        .await
        .refused(412, "changed");
    api.post("runs/r/reply", &json!({"text": " "}))
        .await
        .refused(400, "invalid");
    api.post("runs/r/reply", &with(&first, "step", 1))
        .await
        .ok();
    assert_eq!(
        w.resume("r", &asking()).await.status(),
        RunStatus::Completed
    );
}

#[tokio::test]
async fn a_run_is_started_once_and_then_steered_paused_resumed_and_cancelled() {
    let w = World::new().await;
    let (api, start) = (w.caller("admin").await, json!({"goal": "hello", "id": "r"}));
    assert_eq!(api.post("runs", &start).await.status, 201);
    api.post("runs", &start)
        .await
        .refused(409, "already_exists");
    api.post("runs/r/steer", &json!({"text": "Be brief."}))
        .await
        .ok();
    let mistaken = api.post("runs/r/cancel", &json!({"dry_run": true})).await;
    mistaken.refused(400, "invalid");
    let mistaken = api.post("runs/r/cancel?dry_run=true", &json!({})).await;
    mistaken.refused(400, "invalid");
    for (verb, status) in [
        ("pause", "paused"),
        ("resume", "queued"),
        ("cancel", "cancelled"),
    ] {
        assert_eq!(
            api.send("POST", &format!("/api/v1/runs/r/{verb}"), ())
                .await
                .ok()["status"],
            status
        );
    }
    api.post("runs/r/pause", &json!({}))
        .await
        .refused(409, "ended");
    assert!(api.get("runs/r/events").await.text.contains("Be brief."));
}

#[tokio::test]
async fn a_refused_edit_does_not_quote_the_secret_that_was_left_masked() {
    let w = World::new().await;
    let edit = with(
        &w.waiting("r").await,
        "args",
        json!({"amount": 1, "cvc": "[secret]", "more": 1}),
    );
    let refused = w
        .caller("approver")
        .await
        .decide("r", "edit", &edit)
        .await
        .refused(422, "invalid_edit")
        .to_string();
    assert!(
        refused.contains("more than 2") && !refused.contains(CVC),
        "{refused}"
    );
}

#[tokio::test]
async fn an_approval_goes_on_showing_what_it_was_asked_about_after_an_edit() {
    let w = World::new().await;
    let (answer, api) = (w.waiting("r").await, w.caller("approver").await);
    api.decide("r", "edit", &with(&answer, "args", json!({"amount": 9000})))
        .await
        .ok();
    w.resume("r", &paying()).await;
    let asked = api.get("runs/r/steps").await.ok()["steps"][0]["approvals"].take();
    assert_eq!(column(&column(&asked, "args"), "amount"), json!([40, 9000]));
    let page = api.page("/runs/r/approvals/ap_0_0").await.text;
    let (now, then) = page.split_once("asked for before the edit").unwrap();
    let then = then.split_once("What led to it").unwrap().0;
    assert!(then.contains(">40<") && !then.contains(">9000<") && now.contains(">9000<"));
}

#[tokio::test]
async fn an_automatic_run_says_that_it_takes_no_steering() {
    let w = World::new().await;
    let run = NewRun::new("goal")
        .id(id("r"))
        .limits(Limits::default().with_refuses_steering(true));
    w.gate.enqueue(run).await.unwrap();
    let steered = w
        .caller("admin")
        .await
        .post("runs/r/steer", &json!({"text": "Hurry."}))
        .await;
    steered.refused(409, "no_steering");
}
