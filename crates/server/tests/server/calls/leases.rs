//! Callers that lose an answer, stall or vanish.

use super::desk::*;
use crate::support::*;

#[tokio::test]
async fn only_the_same_nonce_gets_the_same_go_from_any_server() {
    let desk = Desk::new().await;
    let call = with(&pay("A17", 40), "nonce", "first");
    let go = desk.begin(&call).await;
    desk.clock.advance(LEASE / 2);

    let desk = desk.restarted().await;
    assert_eq!(desk.begin(&call).await, go);
    desk.clock.advance(LEASE * 3 / 4);
    for nonce in [json!("second"), Value::Null] {
        assert_eq!(
            desk.state(&with(&call, "nonce", nonce)).await,
            "in_progress"
        );
    }
    desk.clock.advance(LEASE);
    assert_eq!(desk.state(&call).await, "unknown");
}

#[tokio::test]
async fn a_lease_lasts_while_it_is_extended_and_a_late_result_settles_the_call() {
    let desk = Desk::new().await;
    let go = desk.begin(&pay("A17", 40)).await;
    let (extend, ticket) = (route(&go, "/extend"), json!({"ticket": go["ticket"]}));
    for _ in 0..5 {
        desk.clock.advance(LEASE / 2);
        desk.bot.post(&extend, &ticket).await.ok();
    }
    assert_eq!(desk.state(&pay("A17", 40)).await, "in_progress");

    desk.clock.advance(LEASE);
    desk.bot
        .post(&extend, &ticket)
        .await
        .refused(409, "lease_lost");
    desk.calls.sweep().await.unwrap();
    assert_eq!(desk.question(&go).await["kind"], "interrupted_side_effect");

    let ticket = &go["ticket"];
    let body = format!(r#"{{"ticket":{ticket},"outcome":"succeeded","result":{{"b":1,"a":2}}}}"#);
    let finish = format!("/api/v1/{}", route(&go, "/finish"));
    assert_eq!(
        desk.bot.send("POST", &finish, body).await.ok()["state"],
        "done"
    );
    assert_eq!(desk.question(&go).await, Value::Null);
    let replayed = desk.bot.post("calls", &pay("A17", 40)).await.text;
    assert!(replayed.contains(r#""result":{"b":1,"a":2}"#), "{replayed}");
}

#[tokio::test]
async fn finishing_again_records_nothing_and_another_ticket_is_refused() {
    let desk = Desk::new().await;
    let (go, other) = (
        desk.run(&pay("A17", 40)).await,
        desk.run(&pay("B2", 41)).await,
    );
    let (run, reader) = (id(go["id"].as_str().unwrap()), desk.calls.gate().reader());
    let mark = reader.verify(&run).await.unwrap();
    for outcome in ["succeeded", "failed", "unknown"] {
        assert_eq!(desk.finish(&go, outcome, json!("again")).await, "done");
    }
    assert_eq!(reader.verify(&run).await.unwrap(), mark);

    let body = json!({"ticket": other["ticket"], "outcome": "failed"});
    desk.bot
        .post(&route(&go, "/finish"), &body)
        .await
        .refused(409, "wrong_ticket");
}

#[tokio::test]
async fn a_late_success_outweighs_a_persons_word_that_nothing_happened() {
    let desk = Desk::new().await;
    let go = desk.begin(&pay("A17", 40)).await;
    desk.clock.advance(LEASE);
    assert_eq!(desk.state(&pay("A17", 40)).await, "unknown");
    desk.decide(&go, "resolve", json!({"happened": false}))
        .await;

    assert_eq!(desk.finish(&go, "succeeded", json!("paid")).await, "done");
    assert_eq!(desk.begin(&pay("A17", 40)).await["result"], "paid");
}

#[tokio::test]
async fn an_unknown_outcome_holds_back_its_key_and_its_conversation_and_nobody_else() {
    let desk = Desk::new().await;
    desk.begin(&pay("A17", 40)).await;
    desk.clock.advance(YEAR);

    assert_eq!(
        desk.state(&pay("B2", 41)).await,
        "pending after_unknown_outcome"
    );
    assert_eq!(desk.state(&pay("new-id", 40)).await, "unknown");
    assert_eq!(desk.state(&elsewhere(&pay("A17", 40))).await, "unknown");
    desk.run(&elsewhere(&pay("C3", 40))).await;
    desk.run(&with(&pay("D4", 40), "tool", "ship")).await;
}

#[tokio::test]
async fn a_read_or_a_local_mutation_whose_caller_vanished_is_closed_and_holds_nothing_back() {
    for (effect, is_listed) in [("read_only", false), ("local_mutation", true)] {
        let desk = Desk::new().await;
        let call = json!({"tool": "work", "effect": effect, "args": {}, "conversation": "chat"});
        let go = desk.begin(&call).await;
        desk.clock.advance(LEASE);
        desk.run(&call).await;
        desk.run(&with(&call, "args", json!({"other": 1}))).await;

        let run = desk
            .bot
            .get(&format!("runs/{}", go["id"].as_str().unwrap()))
            .await
            .ok();
        assert_eq!(run["status"], "cancelled");
        assert_eq!(run["need"] == "outcome", is_listed);
    }
}

#[tokio::test]
async fn a_call_that_is_paused_or_cancelled_while_it_runs_is_never_said_not_to_have_run() {
    let desk = Desk::new().await;
    let (go, operator) = (
        desk.begin(&pay("A17", 40)).await,
        desk.calls.gate().operator(),
    );
    let run = id(go["id"].as_str().unwrap());
    operator.pause(&run, "lead").await.unwrap();
    assert_eq!(desk.state(&pay("A17", 40)).await, "in_progress");
    operator.cancel(&run, "lead").await.unwrap();
    assert_eq!(desk.state(&pay("A17", 40)).await, "unknown");
    assert_eq!(desk.finish(&go, "succeeded", Value::Null).await, "done");
}

#[tokio::test]
async fn a_late_success_of_the_first_attempt_settles_the_call_whenever_the_second_fails() {
    for is_before_the_failure in [true, false] {
        let desk = Desk::new().await;
        let first = desk.begin(&pay("A17", 40)).await;
        desk.clock.advance(LEASE);
        assert_eq!(desk.state(&pay("A17", 40)).await, "unknown");
        desk.decide(&first, "approve", json!({})).await;
        let second = desk.begin(&pay("A17", 40)).await;

        let mut answers = [(&second, "failed", "no"), (&first, "succeeded", "paid")];
        answers.rotate_left(usize::from(is_before_the_failure));
        for (go, outcome, result) in answers {
            desk.finish(go, outcome, json!(result)).await;
        }
        assert_eq!(desk.begin(&pay("A17", 40)).await["result"], "paid");
    }
}

#[tokio::test]
async fn a_withdrawal_that_loses_the_race_leaves_the_call_running() {
    let desk = Desk::new().await;
    let go = desk.begin(&pay("A17", 40)).await;
    let (run, operator) = (id(go["id"].as_str().unwrap()), desk.calls.gate().operator());
    operator.cancel_unstarted(&run, "lead").await.unwrap();

    assert_eq!(desk.state(&pay("A17", 40)).await, "in_progress");
}
