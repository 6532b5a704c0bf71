//! Approvals, and how a caller hears of them.

use super::desk::*;
use crate::support::*;

#[tokio::test]
async fn a_held_request_gets_the_arguments_that_an_approver_edited() {
    let desk = Desk::new().await;
    let pending = desk.begin(&pay("A17", 500)).await;
    let held = with(&pay("A17", 500), "wait", PATIENCE.as_secs());
    let edit = desk.decide(&pending, "edit", json!({"args": {"amount": 200}}));
    let (go, ()) = tokio::join!(desk.begin(&held), edit);

    assert_eq!(
        (&go["args"], &go["edited"]),
        (&json!({"amount": 200}), &json!(true))
    );
    desk.finish(&go, "succeeded", json!("paid")).await;
    let told = r#"A person changed the arguments to {"amount":200} before this call ran."#;
    assert_eq!(desk.begin(&pay("A17", 500)).await["message"], told);
}

#[tokio::test]
async fn looking_at_a_call_or_only_having_it_judged_starts_nothing() {
    let desk = Desk::new().await;
    let judged = |call: Value| with(&call, "start", false);
    assert_eq!(desk.state(&judged(pay("A", 40))).await, "approved");
    assert_eq!(desk.state(&judged(pay("B", 999))).await, "refused denied");
    let pending = desk.begin(&judged(pay("C", 500))).await;
    let look = route(&pending, "?wait=60");
    let (seen, ()) = tokio::join!(
        desk.bot.get(&look),
        desk.decide(&pending, "approve", json!({}))
    );
    assert_eq!(state_of(&seen.ok()), "approved");
    assert_eq!(desk.state(&judged(pay("C", 500))).await, "approved");

    desk.clock.advance(LEASE * 2);
    desk.run(&pay("A", 40)).await;
    assert_eq!(desk.run(&pay("C", 500)).await["id"], pending["id"]);
}

#[tokio::test]
async fn max_pending_is_for_each_conversation() {
    let desk = Desk::new().await;
    for (key, amount, state) in [
        ("A", 500, "pending"),
        ("B", 501, "pending"),
        ("C", 502, "refused too_many_pending"),
    ] {
        assert_eq!(desk.state(&pay(key, amount)).await, state);
    }
    assert_eq!(desk.state(&elsewhere(&pay("C", 502))).await, "pending");
}

#[tokio::test]
async fn decisions_are_listed_from_a_cursor_across_a_restart_and_only_to_their_caller() {
    let desk = Desk::new().await;
    let cursor = desk.bot.get("decisions").await.ok()["next"].take();
    let mut asked = Vec::new();
    for name in ["a", "b", "c", "d", "e"] {
        let call = with(&with(&pay(name, 500), "conversation", name), "user", "hank");
        asked.push(desk.begin(&call).await);
    }
    desk.decide(&asked[0], "approve", json!({})).await;
    desk.decide(&asked[1], "edit", json!({"args": {"amount": 200}}))
        .await;
    desk.decide(&asked[2], "reject", json!({})).await;
    let cancelled = id(asked[3]["id"].as_str().unwrap());
    desk.calls
        .gate()
        .operator()
        .cancel(&cancelled, "lead")
        .await
        .unwrap();
    let go = desk.begin(&pay("b", 500)).await;
    desk.finish(&go, "unknown", Value::Null).await;
    desk.decide(&go, "resolve", json!({"happened": true})).await;
    desk.clock.advance(HOUR);
    desk.calls.sweep().await.unwrap();

    let (desk, after) = (
        desk.restarted().await,
        format!("decisions?after={}", cursor.as_str().unwrap()),
    );
    let page = desk.bot.get(&after).await.ok();
    let decisions = &page["decisions"];
    let words = [
        "approved",
        "edited",
        "rejected",
        "cancelled",
        "resolved",
        "expired",
    ];
    assert_eq!(column(decisions, "decision"), json!(words));
    assert_eq!(
        column(decisions, "conversation"),
        json!(["a", "b", "c", "d", "b", "e"])
    );
    assert_eq!(
        (&decisions[0]["id"], &decisions[0]["user"]),
        (&asked[0]["id"], &json!("hank"))
    );

    let later = format!("decisions?after={}", page["next"].as_str().unwrap());
    assert_eq!(desk.bot.get(&later).await.ok()["decisions"], json!([]));
    assert_eq!(
        desk.bot.named("rival").get(&after).await.ok()["decisions"],
        json!([])
    );
}

#[tokio::test]
async fn an_approver_is_shown_what_the_user_said_before_the_call_and_neither_later_words_nor_pruning_void_it()
 {
    let desk = Desk::new().await;
    let say = async |text: &str, conversation: &str| {
        desk.clock.advance(Duration::from_secs(1));
        let message = json!({"id": text, "text": text, "conversation": conversation});
        desk.bot.post("messages", &message).await.ok();
    };
    for text in ["Hello.", "Refund it.", "Hello."] {
        say(text, "chat").await;
    }
    say(&format!("My code is {CVC}."), "chat").await;
    say("Not this one.", "another").await;
    let call = with(&pay("A17", 500), "args", json!({"amount": 500, "cvc": CVC}));
    let pending = desk.begin(&call).await;

    let said = json!([
        "Hello.",
        "Refund it.",
        format!("My code is {}.", Secrets::MASK)
    ]);
    assert_eq!(
        desk.question(&pending).await["presentation"],
        json!({"the_user_said": said})
    );
    desk.decide(&pending, "approve", json!({})).await;
    say("Thanks.", "chat").await;
    let reader = desk.calls.gate().reader();
    for message in reader.all_runs(Default::default()).await.unwrap() {
        if message.status.is_final() {
            desk.prune(&json!({"id": message.id})).await;
        }
    }
    let desk = desk.restarted().await;
    assert_eq!(desk.run(&call).await["args"]["cvc"], CVC);
}

#[tokio::test]
async fn a_look_finds_a_lapsed_lease_and_an_expired_approval_without_a_sweep() {
    let desk = Desk::new().await;
    let running = desk.begin(&pay("A", 40)).await;
    let pending = desk.begin(&elsewhere(&pay("B", 500))).await;
    desk.clock.advance(HOUR);
    for (call, state) in [(running, "unknown"), (pending, "refused expired")] {
        assert_eq!(state_of(&desk.bot.get(&route(&call, "")).await.ok()), state);
    }
}

#[tokio::test]
async fn a_call_that_was_only_judged_binds_nothing_and_does_not_stay_open() {
    let desk = Desk::new().await;
    let judge = async |call: &Value| desk.begin(&with(call, "start", false)).await;
    for (key, amount, field, value) in [
        ("A", 1, "user", json!("bob")),
        ("B", 2, "labels", json!({"team": "b"})),
        ("C", 3, "context", json!({"frozen": true})),
        ("H", 8, "conversation", json!("another")),
        ("D", 4, "args", json!({"amount": 5})),
    ] {
        let judged = judge(&pay(key, amount)).await;
        let go = desk.run(&with(&pay(key, amount), field, value)).await;
        assert_ne!(go["id"], judged["id"], "{field}");
    }
    let judged = judge(&with(&pay("E", 6), "labels", json!({"team": "a"}))).await;
    let same = with(&pay("E", 6), "labels", json!({"team": "a"}));
    assert_eq!(desk.run(&same).await["id"], judged["id"]);

    judge(&pay("F", 7)).await;
    let approved = judge(&pay("G", 500)).await;
    desk.decide(&approved, "approve", json!({})).await;
    for still_open in [2, 1] {
        desk.calls.sweep().await.unwrap();
        assert_eq!(desk.calls.open_runs().await.unwrap().len(), still_open);
        desk.clock.advance(Duration::from_secs(600));
    }
    assert_eq!(desk.run(&pay("G", 500)).await["id"], approved["id"]);
    desk.run(&pay("F", 7)).await;
}
