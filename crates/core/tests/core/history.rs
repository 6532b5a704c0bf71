//! What a policy reads of a scope: all that it asks for, nothing else, and never too little in silence.

use std::sync::{Arc, Mutex};

use stepgate_core::store::{Commit, RowChange, RowCondition, RowQuery, RowWrite, Store};

use crate::support::*;

/// Allows every call, and keeps what `query` found for the last payment.
#[derive(Clone)]
struct Reading(HistoryQuery, Arc<Mutex<ScopeCalls>>);

impl Reading {
    fn new(query: HistoryQuery) -> Self {
        Self(query, Arc::default())
    }

    async fn found(&self, gate: &Gate) -> Vec<String> {
        decide(gate, call("pay", json!({"probe": true}))).await;
        let found = self.1.lock().unwrap().clone();
        let result = |call: &ScopeCall| call.output().map(Output::to_json).unwrap_or_default();
        let calls = found
            .calls
            .iter()
            .map(|it| format!("{} {}", it.args, result(it)));
        found
            .is_cut
            .then(|| "cut".to_owned())
            .into_iter()
            .chain(calls)
            .collect()
    }
}

impl Policy for Reading {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        if request.args().value()["probe"] != true {
            return Ok(Verdict::allow());
        }
        *self.1.lock().unwrap() = request.lookups().scope_calls(&self.0);
        Ok(Verdict::deny("It only looks."))
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        vec![self.0.clone()]
    }
}

fn amounts() -> HistoryQuery {
    HistoryQuery::default()
        .tool("pay")
        .args(Fields::only("amount", Fields::All))
}

async fn decide(gate: &Gate, decision: Decision) -> Run {
    let driver = Driver::new(gate.clone(), Script(vec![decision]));
    driver
        .start(NewRun::new("Work").scope("shop"))
        .await
        .unwrap()
}

async fn scope_rows(w: &World) -> Vec<store::Row> {
    let all = RowQuery::between("scope/", "scope0");
    w.store.inner.rows(&all).await.unwrap()
}

async fn write(w: &World, rows: impl Iterator<Item = (String, RowChange)>) {
    let rows = rows.map(|(key, change)| RowWrite::new(key, RowCondition::Any, change));
    let commit = w
        .store
        .inner
        .commit(Commit::new(Vec::new(), rows.collect()));
    commit.await.unwrap().unwrap();
}

#[tokio::test]
async fn calls_and_fields_that_are_not_read_are_not_loaded_and_push_nothing_out() {
    let (w, reading) = (World::new().await, Reading::new(amounts()));
    let gate = || {
        w.gate()
            .policy(reading.clone())
            .scope_window(2)
            .build()
            .unwrap()
    };
    decide(&gate(), call("pay", json!({"amount": 400, "note": "long"}))).await;
    decide(&gate(), batch(vec![("look", json!({})); 40])).await;
    // Whoever read one of these would fail.
    let reads = scope_rows(&w)
        .await
        .into_iter()
        .filter(|row| row.key.contains("/call/"));
    write(
        &w,
        reads
            .skip(1)
            .take(16)
            .map(|row| (row.key, RowChange::Put(b"?".into()))),
    )
    .await;

    assert_eq!(reading.found(&gate()).await, [r#"{"amount":400} null"#]);
}

#[tokio::test]
async fn a_result_of_any_size_is_there_for_a_policy_that_reads_it() {
    let query = HistoryQuery::default().result(Fields::only("state", Fields::All));
    let (w, reading) = (World::new().await, Reading::new(query));
    let gate = w.gate().policy(reading.clone()).build().unwrap();
    let run = decide(
        &gate,
        call("look", json!({"state": "frozen", "pad": "x".repeat(8192)})),
    )
    .await;
    assert_eq!(reading.found(&gate).await, [r#"null {"state":"frozen"}"#]);

    gate.operator()
        .prune(run.id(), "lead")
        .await
        .unwrap()
        .unwrap();
    let gate = w.gate().policy(reading.clone()).build().unwrap();
    assert_eq!(reading.found(&gate).await, [r#"null {"state":"frozen"}"#]);
}

#[tokio::test]
async fn a_policy_that_takes_a_cut_history_for_the_whole_allows_nothing() {
    let w = World::new().await;
    let total = policy_fn("total", |request| {
        let paid: u64 = request.scope_history().map(|call| amount(&call.args)).sum();
        Ok(Verdict::new(if paid < 500 {
            Outcome::Allow
        } else {
            Outcome::Deny
        }))
    });
    let gate = w.gate().policy(total).scope_window(2).build().unwrap();
    let mut said = Vec::new();
    for amount in [400, 1, 1, 400] {
        said.push(decide(&gate, pay(amount)).await);
    }

    assert_eq!(
        Vec::from_iter(said.iter().map(statuses)).join(" "),
        "succeeded succeeded succeeded denied"
    );
    assert!(
        first_call(&said[3])
            .reason()
            .unwrap()
            .contains("declare a cap")
    );
}

#[tokio::test]
async fn old_calls_make_room_and_one_from_a_slow_clock_hides_none() {
    let (w, reading) = (World::new().await, Reading::new(amounts().max_age(HOUR)));
    let builder = || w.gate().policy(reading.clone()).scope_window(2);
    let gate = builder().build().unwrap();
    for amount in 1..=3 {
        decide(&gate, pay(amount)).await;
    }
    assert_eq!(reading.found(&gate).await[0], "cut");
    w.clock.advance(HOUR * 5);
    decide(&gate, pay(4)).await;
    let slow = builder().clock(VirtualClock::new()).build().unwrap();
    decide(&slow, batch(vec![("pay", json!({"amount": 5})); 20])).await;

    for gate in [gate, builder().build().unwrap()] {
        assert_eq!(reading.found(&gate).await, [r#"{"amount":4} null"#]);
    }
}

#[tokio::test]
async fn a_scope_that_has_no_index_yet_is_read_whole_and_given_one() {
    let (w, reading) = (World::new().await, Reading::new(amounts()));
    let gate = || w.gate().policy(reading.clone()).build().unwrap();
    let paid = decide(&gate(), pay(400)).await;
    decide(&gate(), batch(vec![("look", json!({})); 40])).await;
    let whole = Vec::from_iter(scope_rows(&w).await.into_iter().map(|row| row.key));
    let added = whole.iter().filter(|key| !key.contains("/call/"));
    write(&w, added.map(|key| (key.clone(), RowChange::Delete))).await;
    w.reader().verify(paid.id()).await.unwrap();

    assert_eq!(reading.found(&gate()).await, [r#"{"amount":400} null"#]);
    assert_eq!(
        Vec::from_iter(scope_rows(&w).await.into_iter().map(|row| row.key)),
        whole
    );
    let listed = whole.iter().filter(|key| key.contains("/tool/pay/"));
    write(&w, listed.map(|key| (key.clone(), RowChange::Delete))).await;
    assert_eq!(damage(w.reader().verify(paid.id()).await).1, Fault::Index);
}

#[tokio::test]
async fn pruning_erases_all_that_the_policy_does_not_read_and_later_that_too() {
    let (w, reading) = (World::new().await, Reading::new(amounts().max_age(HOUR)));
    let gate = || w.gate().policy(reading.clone()).build().unwrap();
    let stored = async || {
        let values = scope_rows(&w).await.into_iter().flat_map(|row| row.value);
        String::from_utf8(values.collect()).unwrap()
    };
    let args = json!({"amount": 4711, "to": "kim@shop.example"});
    let run = decide(&gate(), batch([("pay", args.clone()), ("write", args)])).await;
    let operator = gate().operator();
    operator.prune(run.id(), "lead").await.unwrap().unwrap();

    assert!(!stored().await.contains("kim@"));
    assert_eq!(
        json!(operator.erase_leftovers().await.unwrap()),
        json!({"pay": ["args.amount"]})
    );
    assert_eq!(reading.found(&gate()).await, [r#"{"amount":4711} null"#]);
    let wider = Reading::new(HistoryQuery::everything());
    wider
        .found(&w.gate().policy(wider.clone()).build().unwrap())
        .await;
    assert!(
        wider
            .1
            .lock()
            .unwrap()
            .calls
            .iter()
            .all(|it| it.lacks_args && it.lacks_result)
    );

    w.clock.advance(HOUR * 2);
    assert_eq!(operator.erase_leftovers().await.unwrap(), Kept::default());
    assert!(!stored().await.contains("4711"));
}
