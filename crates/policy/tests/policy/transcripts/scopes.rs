//! Rules and caps that look across imported conversations.

use super::*;

const ALLOWING: &str = "[policy]\nremote_mutation = 'allow'\n";

fn paying(id: &str) -> Conversation {
    one(
        &json!({"id": id, "messages": [{"role": "assistant", "tool_calls": [{"name": "pay", "args": {"amount": 40}}]}]}),
    )
}

/// For each run, whether `text` would stop its call.
async fn stopped(operator: &Operator, text: &str, ids: &[&str]) -> Vec<bool> {
    let (recheck, mut stopped) = (
        Recheck::new(policy(&format!("{ALLOWING}{text}"))),
        Vec::new(),
    );
    for id in ids {
        let id = RunId::new(*id).unwrap();
        operator.reader().verify(&id).await.unwrap();
        let found = recheck.run(&operator.reader(), &id).await.unwrap();
        assert!(found.differences.iter().all(|it| !it.policy_failed));
        stopped.push(!found.differences.is_empty());
    }
    stopped
}

fn once_only() -> String {
    rule(
        "once",
        "deny",
        "tool = 'pay'\nwhen = \"history.exists(c, c.tool == 'pay' && c.args.amount == 40)\"",
    )
}

#[tokio::test]
async fn a_scope_shares_its_history_and_a_call_with_no_result_counts() {
    let operator = operator().await;
    for (id, scope) in [("a", "acme"), ("b", "other"), ("c", "acme")] {
        let importer = importer()
            .scope(scope)
            .context(json!({"tenant": scope}).into());
        importer.import(&operator, paying(id)).await.unwrap();
    }
    let cap = "[[policy.cap]]\nname = 'c'\ntool = 'pay'\nsum = 'args.amount'\nmax = 50\nby = ";
    for text in [
        once_only(),
        format!("{cap}'run.scope'"),
        format!("{cap}'run.context.tenant'"),
    ] {
        assert_eq!(
            stopped(&operator, &text, &["a", "b", "c"]).await,
            [false, false, true],
            "{text}"
        );
    }
    let elsewhere = importer()
        .scope("other")
        .import(&operator, paying("a"))
        .await;
    assert!(matches!(elsewhere, Err(Error::AlreadyExists(_))));
}

#[tokio::test]
async fn a_gates_runs_and_imported_ones_never_see_each_other() {
    let store = SqliteStore::in_memory().await.unwrap();
    let (operator, importer) = (Operator::new(store.clone()), importer().scope("acme"));
    importer.import(&operator, paying("before")).await.unwrap();

    let gate = gate_on(&store, &format!("{ALLOWING}{}", once_only()))
        .build()
        .unwrap();
    let script = Script(vec![Decision::call("pay", json!({"amount": 40}))]);
    let run = Driver::new(gate, script)
        .start(NewRun::new("Pay").scope("acme"))
        .await
        .unwrap();
    assert_eq!(verdict(&run).outcome, Outcome::Allow);

    importer.import(&operator, paying("after")).await.unwrap();
    let text = rule("one", "deny", "tool = 'pay'\nwhen = 'history.size() == 1'");
    assert_eq!(
        stopped(&operator, &text, &["before", "after"]).await,
        [false, true]
    );
}
