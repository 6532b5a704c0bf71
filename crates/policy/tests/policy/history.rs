//! Rules over a scope's history: the verdict of the whole, or no allowing at all.

use crate::support::*;

async fn in_scope(gate: &Gate, decision: Decision) -> Run {
    let driver = Driver::new(gate.clone(), Script(vec![decision]));
    driver
        .start(NewRun::new("Work").scope("shop"))
        .await
        .unwrap()
}

/// A gate that lets `pay` and `fetch` run, and tries `condition` on `look`.
fn trying(store: &SqliteStore, condition: &str) -> GateBuilder {
    let values =
        "[policy.let]\npaid = \"history.filter(c, c.tool == 'pay' && c.may_have_effect)\"\n";
    gate_on(
        store,
        &format!(
            "[policy]\nremote_mutation = 'allow'\n{values}{}",
            denying(condition)
        ),
    )
}

/// Two payments, with a large result and then ten reads between them.
async fn busy_scope() -> (SqliteStore, Vec<Run>) {
    let store = SqliteStore::in_memory().await.unwrap();
    let gate = trying(&store, "false").build().unwrap();
    let pay = |amount| Decision::call("pay", json!({"amount": amount, "to": "kim@shop.example"}));
    let frozen = json!({"state": "frozen", "pad": "x".repeat(8192)}).to_string();
    let read = |n| ProposedCall::new("fetch", json!({"n": n}));
    let mut runs = Vec::new();
    for decision in [
        pay(400),
        says("fetch", &frozen),
        Decision::calls((0..10).map(read)),
        pay(1),
    ] {
        runs.push(in_scope(&gate, decision).await);
    }
    (store, runs)
}

async fn answer(gate: GateBuilder) -> Result<bool, String> {
    truth(
        &in_scope(
            &gate.build().unwrap(),
            Decision::call("look", json!({"n": 9})),
        )
        .await,
    )
}

#[tokio::test]
async fn only_the_calls_that_a_rule_reads_must_fit() {
    let (store, _) = busy_scope().await;
    for condition in [
        "sum(paid.map(c, c.args.amount)) == 401 && size(paid) == 2 && paid[0].args.amount == 400",
        "size(history.filter(c, c.effect != 'read_only')) == 2",
        "size(history.filter(c, c.may_have_effect).filter(c, c.tool in ['pay', 'wipe'])) == 2",
        "history.map(c, c.tool.startsWith('pa'), c.args.to) == ['kim@shop.example', 'kim@shop.example']",
        "history.all(c, c.tool != 'pay' || c.args.amount <= 400)",
        "size(history.filter(c, now - c.at < duration('1us'))) == 0",
        "!history.exists(c, c.tool == tool.name)",
        "!history.exists(c, c.at >= timestamp('2999-01-01T00:00:00Z'))",
        "last(history).args.amount == 1 && last(history.filter(c, c.status == 'succeeded')).tool == 'pay'",
        "history.exists(c, c.tool == 'fetch' && c.args.n == args.n)",
        "!run.history_is_cut || history[0].at > now",
    ] {
        assert_eq!(
            answer(trying(&store, condition).scope_window(3)).await,
            Ok(true),
            "{condition}"
        );
    }
}

#[tokio::test]
async fn a_rule_that_needs_more_than_fits_denies_and_says_what_to_do() {
    let (store, _) = busy_scope().await;
    for condition in [
        "size(history) == 13",
        "history[0].tool == 'pay'",
        "history.exists(c, c.args.?amount.orValue(0) == 400)",
        "history.exists(c, has(c.args.amount) && c.args.amount == 400)",
        "history.exists(c, c.?args.?amount.orValue(0) == 400)",
        "history.exists(c, has(c.args) && c.?args.hasValue() && c['args'].?amount.orValue(0) == 400)",
        "!history.all(c, c.args.?amount.orValue(0) < 400)",
        "history.exists(c, c.result != null && c.result != '' && c.result.state == 'frozen')",
        "size(history.filter(c, c.tool == 'pay' || c.may_have_effect)) == 13",
        "size(history.filter(c, !(c.tool == 'pay'))) == 11",
        "size(history.filter(c, c.at < now - duration('1ns'))) == 13",
        "[{'name': 'fetch'}].exists(tool, size(history.filter(c, c.tool == tool.name)) == 11)",
    ] {
        assert_eq!(
            answer(trying(&store, condition)).await,
            Ok(true),
            "{condition}"
        );
        let cut = answer(trying(&store, condition).scope_window(3)).await;
        assert!(
            cut.as_ref()
                .is_err_and(|why| why.contains("[[policy.cap]]")),
            "{condition}: {cut:?}"
        );
    }
}

#[tokio::test]
async fn what_a_rule_reads_outlasts_pruning_and_what_was_erased_is_never_taken_for_absent() {
    let (store, runs) = busy_scope().await;
    let kept = "sum(paid.map(c, c.args.amount)) == 401 \
        && history.exists(c, c.tool == 'fetch' && c.result != null && c.result.state == 'frozen')";
    let operator = trying(&store, kept).build().unwrap().operator();
    for run in &runs {
        operator.prune(run.id(), "lead").await.unwrap().unwrap();
    }

    let left = json!(operator.erase_leftovers().await.unwrap());
    assert_eq!(
        left,
        json!({"fetch": ["result.state"], "pay": ["args.amount"]})
    );
    assert_eq!(answer(trying(&store, kept)).await, Ok(true));
    for erased in [
        "paid.exists(c, has(c.args.to))",
        "paid.exists(c, c.?args.?to.hasValue())",
        "paid.exists(c, c.result != null)",
        "origin('kim@shop.example') == 'untrusted'",
    ] {
        let answer = answer(trying(&store, erased)).await;
        assert!(
            answer.as_ref().is_err_and(|why| why.contains("pruned")),
            "{erased}: {answer:?}"
        );
    }
}

#[tokio::test]
async fn origin_finds_a_value_in_an_old_or_large_result_of_the_scope() {
    let store = SqliteStore::in_memory().await.unwrap();
    let gate = trying(&store, "false").build().unwrap();
    in_scope(&gate, says("look", &format!("AC-1 {}", "x".repeat(8192)))).await;
    in_scope(&gate, says("fetch", &format!("AC-2 {}", "x".repeat(8192)))).await;
    in_scope(
        &gate,
        Decision::calls(vec![ProposedCall::new("fetch", json!({})); 10]),
    )
    .await;

    let vouched = "origin('AC-1') == 'trusted' && !(origin('AC-2') in ['user', 'trusted'])";
    assert_eq!(
        answer(trying(&store, vouched).scope_window(3)).await,
        Ok(true)
    );
    let planted = "origin('AC-2') == 'untrusted'";
    assert_eq!(answer(trying(&store, planted)).await, Ok(true));
    assert!(
        answer(trying(&store, planted).scope_window(3))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_field_of_odd_json_is_read_or_fails_the_rule_and_is_never_absent() {
    let long = format!("{:?}", "x".repeat(2000));
    for (other, is_read) in [
        ("123456789012345678901234567890", true),
        (r#""\ud83d\u0041""#, true),
        ("NaN", true),
        (r#"1,"other":2"#, false),
        (&long, false),
    ] {
        let store = SqliteStore::in_memory().await.unwrap();
        let limits = Limits::default().with_max_result_bytes(1000);
        let gate = trying(&store, "false").limits(limits).build().unwrap();
        let result = format!(r#"{{"frozen":true,"other":{other}}}"#);
        in_scope(&gate, says("fetch", &result)).await;

        for also in ["false", "c.result == 'frozen'"] {
            let condition = format!("history.exists(c, c.result.?frozen.orValue(false) || {also})");
            match answer(trying(&store, &condition)).await {
                Ok(is_frozen) => assert!(is_read && is_frozen, "{other}"),
                Err(why) => assert!(!is_read && why.contains("only text"), "{other}: {why}"),
            }
        }
    }
}

#[tokio::test]
async fn a_loop_variable_is_not_taken_for_the_named_value_that_it_hides() {
    let (store, _) = busy_scope().await;
    let values = "[policy.let]\nc = \"{'at': now}\"\nage = 'now - c.at'\n";
    let rule = denying("history.exists(c, age < duration('1us') && c.tool == 'pay')");
    assert_eq!(
        answer(gate_on(&store, &format!("{values}{rule}"))).await,
        Ok(true)
    );
}
