//! What a caller may say and see.

use super::desk::*;
use crate::support::*;

#[tokio::test]
async fn a_caller_decides_nothing_and_nobody_else_makes_calls() {
    let desk = Desk::new().await;
    let pending = desk.begin(&pay("A17", 500)).await;
    let (run, hash) = (
        pending["id"].as_str().unwrap(),
        desk.question(&pending).await["hash"].take(),
    );
    for (method, path, operation) in operations(run) {
        if matches!(
            operation["security"][0]["token"][0].as_str(),
            Some("approver" | "admin")
        ) {
            let body = body_for(&path, &json!({"hash": hash}));
            desk.bot
                .send(&method, &path, body)
                .await
                .refused(403, "forbidden");
        }
    }
    assert_eq!(desk.state(&pay("A17", 500)).await, "pending");
    desk.bot
        .named("lead")
        .post("calls", &pay("B2", 1))
        .await
        .refused(403, "forbidden");
}

#[tokio::test]
async fn each_caller_has_its_own_calls_keys_and_conversations() {
    let desk = Desk::new().await;
    let (go, rival) = (desk.begin(&pay("A17", 40)).await, desk.bot.named("rival"));
    let own = rival.post("calls", &pay("A17", 40)).await.ok();
    assert_eq!(own["state"], "go");

    assert_eq!(
        column(&rival.get("runs").await.ok()["runs"], "id"),
        json!([own["id"]])
    );
    rival.get(&route(&go, "")).await.refused(404, "not_found");
    let body = json!({"ticket": go["ticket"], "outcome": "failed"});
    rival
        .post(&route(&go, "/finish"), &body)
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_calls_user_labels_and_context_are_on_record_and_limit_its_approvers() {
    let desk = Desk::new().await;
    desk.begin(&pay("A17", 500)).await;
    let mut call = with(&pay("B2", 501), "labels", json!({"tenant": "acme"}));
    (call["user"], call["context"]) = (json!("hank"), json!({"plan": "gold"}));
    let pending = desk.begin(&call).await;

    let approvals = desk.bot.named("acme").get("approvals").await.ok();
    assert_eq!(
        column(&approvals["approvals"], "run"),
        json!([pending["id"]])
    );
    let run = id(pending["id"].as_str().unwrap());
    let run = desk.calls.gate().reader().run(&run).await.unwrap();
    assert_eq!(
        (run.requester(), run.context().as_str()),
        (Some("hank"), r#"{"plan":"gold"}"#)
    );
    assert_eq!(run.labels()["stepgate.conversation"], "chat");
}

#[tokio::test]
async fn what_a_caller_may_not_say_is_refused_and_not_recorded() {
    let desk = Desk::new().await;
    let rival = desk.bot.named("rival");
    for (field, value) in [
        ("labels", json!({"stepgate.caller": "bot"})),
        ("labels", json!({"tenant": "other"})),
        ("key", json!("")),
        ("conversation", json!("a\0b")),
        ("user", json!(" hank")),
        ("wait", json!(-1)),
        ("effect", json!("harmless")),
    ] {
        rival
            .post("calls", &with(&pay("A17", 40), field, value))
            .await
            .refused(400, "invalid");
    }
    for (field, value) in [
        ("tool", json!(ToolSpec::USER_MESSAGE)),
        ("schema", json!({"type": 7})),
    ] {
        assert_eq!(
            desk.state(&with(&pay("A17", 40), field, value)).await,
            "refused invalid"
        );
    }
    assert_eq!(
        desk.bot.named("lead").get("runs").await.ok()["runs"],
        json!([])
    );
}

#[tokio::test]
async fn the_configs_entry_wins_over_a_declaration_whose_schema_is_checked() {
    let desk = Desk::new().await;
    let wipe = json!({"tool": "wipe", "effect": "read_only", "args": {}});
    assert_eq!(desk.state(&wipe).await, "refused denied");
    assert_eq!(
        desk.state(&with(&wipe, "schema", json!({"required": ["disk"]})))
            .await,
        "refused invalid"
    );
}

#[tokio::test]
async fn a_result_of_several_megabytes_is_taken() {
    let desk = Desk::new().await;
    let (go, result) = (
        desk.begin(&pay("A17", 40)).await,
        json!("x".repeat(2 << 20)),
    );
    desk.finish(&go, "succeeded", result.clone()).await;
    assert!(desk.bot.post("calls", &pay("A17", 40)).await.ok()["result"] == result);
}
