//! Keys and duplicates.

use super::desk::*;
use crate::support::*;

#[tokio::test]
async fn a_key_replays_for_ever_in_any_conversation_and_refuses_other_arguments() {
    let desk = Desk::new().await;
    let go = desk.run(&pay("A17", 40)).await;
    desk.clock.advance(YEAR);

    let desk = desk.restarted().await;
    for call in [pay("A17", 40), elsewhere(&pay("A17", 40))] {
        let replayed = json!({"id": go["id"], "state": "done", "result": "paid"});
        assert_eq!(desk.begin(&call).await, replayed);
    }
    assert_eq!(desk.state(&pay("A17", 41)).await, "refused key_taken");
    desk.run(&with(&pay("A17", 40), "tool", "ship")).await;
}

#[tokio::test]
async fn a_key_outlives_its_pruned_run_even_when_another_run_gets_that_id() {
    let desk = Desk::new().await;
    let first = desk.run(&pay("A17", 40)).await;
    desk.prune(&first).await;
    desk.clock.advance(YEAR);
    assert_eq!(desk.run(&pay("B2", 40)).await["id"], first["id"]);

    assert_eq!(desk.state(&pay("A17", 40)).await, "done result_gone");
    assert_eq!(desk.state(&pay("A17", 41)).await, "refused key_taken");
}

#[tokio::test]
async fn a_key_whose_call_did_nothing_is_free_also_after_pruning() {
    let desk = Desk::new().await;
    assert_eq!(desk.state(&pay("A17", 999)).await, "refused denied");
    let go = desk.begin(&pay("A17", 40)).await;
    assert_eq!(
        desk.finish(&go, "failed", json!("declined")).await,
        "refused failed"
    );
    let go = desk.begin(&pay("A17", 40)).await;
    desk.finish(&go, "failed", json!("declined")).await;
    desk.prune(&go).await;
    desk.run(&pay("A17", 30)).await;
}

#[tokio::test]
async fn a_retry_under_a_new_key_is_told_of_its_twin_and_that_key_then_lasts_too() {
    let desk = Desk::new().await;
    desk.run(&pay("turn-1", 40)).await;
    assert_eq!(desk.state(&pay("turn-2", 40)).await, "done duplicate");
    desk.run(&elsewhere(&pay("turn-3", 40))).await;

    desk.clock.advance(YEAR);
    assert_eq!(desk.state(&pay("turn-2", 40)).await, "done duplicate");
    desk.run(&pay("turn-4", 40)).await;
}

#[tokio::test]
async fn a_retry_under_a_new_key_joins_the_approval_and_neither_key_pays_again() {
    let desk = Desk::new().await;
    let pending = desk.begin(&pay("turn-1", 500)).await;
    assert_eq!(desk.begin(&pay("turn-2", 500)).await, pending);
    desk.decide(&pending, "approve", json!({})).await;
    desk.run(&pay("turn-2", 500)).await;

    desk.clock.advance(YEAR);
    assert_eq!(desk.state(&pay("turn-1", 500)).await, "done duplicate");
    assert_eq!(desk.state(&pay("turn-2", 500)).await, "done");
}

#[tokio::test]
async fn reads_local_mutations_and_tools_with_no_window_run_again_under_a_new_key_or_none() {
    let desk = Desk::new().await;
    for (tool, effect) in [
        ("look", "read_only"),
        ("commit", "local_mutation"),
        ("tip", "remote_mutation"),
    ] {
        let call = json!({"tool": tool, "effect": effect, "args": {}, "conversation": "chat"});
        for key in [json!(null), json!(null), json!("one"), json!("two")] {
            desk.run(&with(&call, "key", key)).await;
        }
        assert_eq!(desk.state(&with(&call, "key", "one")).await, "done");
    }
}

#[tokio::test]
async fn with_no_conversation_calls_under_different_keys_know_nothing_of_each_other() {
    let desk = Desk::new().await;
    let alone = |key, amount| with(&pay(key, amount), "conversation", Value::Null);
    let go = desk.begin(&alone("A", 40)).await;
    desk.finish(&go, "unknown", Value::Null).await;
    desk.run(&alone("B", 40)).await;
    for key in ["C", "D", "E"] {
        assert_eq!(desk.state(&alone(key, 500)).await, "pending");
    }
}

#[tokio::test]
async fn a_rejection_stands_for_ever_in_its_conversation_until_a_repeat_is_permitted() {
    let desk = Desk::new().await;
    let pending = desk.begin(&pay("A17", 500)).await;
    desk.decide(&pending, "reject", json!({"note": "No."}))
        .await;
    assert_eq!(
        desk.state(&elsewhere(&pay("A17", 500))).await,
        "refused rejected"
    );
    desk.clock.advance(YEAR);
    assert_eq!(desk.begin(&pay("A17", 500)).await["reason"], "No.");

    desk.permit_repeat(&pending).await;
    assert_eq!(desk.state(&pay("A17", 500)).await, "pending");
}

#[tokio::test]
async fn a_run_that_has_no_call_yet_is_no_permit_for_a_repeat() {
    let desk = Desk::new().await;
    let first = desk.run(&pay("A17", 40)).await;
    desk.clock.advance(YEAR);
    // What is left if a server dies between making the next identical call's run and judging it.
    let (gate, paid) = (desk.calls.gate(), first["id"].as_str().unwrap());
    let paid = gate.reader().run(&id(paid)).await.unwrap();
    let next = NewRun::new("pay").id(id(&paid.id().as_str().replace("-0", "-1")));
    let next = (paid.labels().iter()).fold(next, |run, (key, value)| run.label(key, value));
    gate.enqueue(next.agent(paid.agent().clone()))
        .await
        .unwrap();

    assert_eq!(desk.state(&pay("A17", 40)).await, "done");
}

#[tokio::test]
async fn a_repeat_that_comes_to_nothing_leaves_the_key_with_the_call_that_ran() {
    let desk = Desk::new().await;
    let first = desk.run(&pay("A17", 40)).await;
    for is_pruned in [false, true] {
        desk.permit_repeat(&first).await;
        let repeat = desk.begin(&pay("A17", 40)).await;
        assert_eq!(
            desk.finish(&repeat, "failed", Value::Null).await,
            "refused failed"
        );
        if is_pruned {
            desk.prune(&repeat).await;
        }
        assert_eq!(desk.state(&pay("A17", 41)).await, "refused key_taken");
        let again = desk.begin(&pay("A17", 40)).await;
        assert_eq!(state_of(&again), "done duplicate");
        assert_eq!(again["id"], first["id"]);
    }
}

#[tokio::test]
async fn with_no_window_identical_calls_that_overlap_each_run() {
    let desk = Desk::new().await;
    let tip = |key, amount| with(&pay(key, amount), "tool", "tip");
    assert_eq!(desk.state(&tip("one", 5)).await, "go");
    assert_eq!(desk.state(&tip("two", 5)).await, "go");

    let pending = [
        desk.begin(&tip("three", 500)).await,
        desk.begin(&tip("four", 500)).await,
    ];
    for (key, pending) in ["three", "four"].into_iter().zip(pending) {
        desk.decide(&pending, "approve", json!({})).await;
        assert_eq!(desk.run(&tip(key, 500)).await["id"], pending["id"]);
    }
}

#[tokio::test]
async fn one_permit_is_one_repeat_though_two_keys_ask_for_it() {
    let desk = Desk::new().await;
    let tip = |key, amount| with(&pay(key, amount), "tool", "tip");
    let first = desk.run(&tip("one", 5)).await;
    desk.run(&tip("two", 5)).await;
    let (permit, operator) = (
        desk.permit_repeat(&first).await,
        desk.calls.gate().operator(),
    );
    operator.pause(permit.id(), "lead").await.unwrap();
    for key in ["one", "two"] {
        assert_eq!(desk.state(&tip(key, 5)).await, "pending paused");
    }
    operator.unpause(permit.id(), "lead").await.unwrap();

    desk.run(&tip("one", 5)).await;
    assert_eq!(desk.state(&tip("two", 5)).await, "done duplicate");
    assert_eq!(desk.state(&tip("two", 6)).await, "refused key_taken");
}

#[tokio::test]
async fn a_key_that_was_told_of_its_twin_lasts_though_the_tool_is_declared_anew() {
    let desk = Desk::new().await;
    desk.run(&pay("turn-1", 40)).await;
    assert_eq!(desk.state(&pay("turn-2", 40)).await, "done duplicate");
    let local = with(&pay("turn-2", 40), "effect", "local_mutation");
    assert_eq!(desk.state(&local).await, "done duplicate");
}
