//! Two processes that wait for one approval, where the first runs the call while the second is looking at it.

#![cfg(test)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use stepgate_calls::{CallOutcome, Caller, Calls, Wait};
use stepgate_core::store::*;
use stepgate_core::*;
use stepgate_testkit::MemoryStore;
use tokio::sync::Notify;

#[derive(Default)]
struct Signals {
    started: Notify,
    may_answer: Notify,
    ended: Notify,
}

/// A store whose answer to a read of a running call arrives only once that call has ended.
struct Lagging(Arc<MemoryStore>, Arc<Signals>);

type Answered<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl Store for Lagging {
    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Answered<Vec<Record>> {
        let records = self.0.read(run, from, limit).await?;
        if records.last().is_some_and(|it| it.kind == "call_started") {
            self.1.may_answer.notify_one();
            self.1.ended.notified().await;
        }
        Ok(records)
    }
    async fn commit(&self, commit: Commit) -> Answered<std::result::Result<(), Conflict>> {
        self.0.commit(commit).await
    }
    async fn head(&self, run: &RunId) -> Answered<Option<Head>> {
        self.0.head(run).await
    }
    async fn heads(&self, query: &RunQuery) -> Answered<Vec<Head>> {
        self.0.heads(query).await
    }
    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Answered<Vec<Vec<u8>>> {
        self.0.approvals(run, page).await
    }
    async fn labels(&self, run: &RunId) -> Answered<BTreeMap<String, String>> {
        self.0.labels(run).await
    }
    async fn rows(&self, query: &RowQuery) -> Answered<Vec<Row>> {
        self.0.rows(query).await
    }
    async fn follow(&self, cursor: &Cursor, limit: usize) -> Answered<Followed> {
        self.0.follow(cursor, limit).await
    }
    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Answered<()> {
        self.0.renew(leases, ttl).await
    }
    async fn claim(&self, claim: &ClaimQuery) -> Answered<Vec<RunId>> {
        self.0.claim(claim).await
    }
    async fn delete(&self, run: &RunId) -> Answered<bool> {
        self.0.delete(run).await
    }
}

fn process(store: impl Store, signals: &Arc<Signals>) -> Calls {
    let (spec, signals) = (
        ToolSpec::new("look", "", Effect::ReadOnly, json!({})),
        signals.clone(),
    );
    let look = dynamic_tool(spec, move |_| {
        let signals = signals.clone();
        async move {
            signals.started.notify_one();
            signals.may_answer.notified().await;
            Ok::<_, ToolError>("seen")
        }
    });
    let asks = policy_fn("asks", |_| Ok(Verdict::require_approval()));
    Calls::builder(Gate::builder(store).tool(look).policy(asks))
        .build()
        .unwrap()
}

/// While this caller waits, the call is approved and the other process starts it.
struct Overtaken(Option<(Calls, ApprovalView)>, Arc<Signals>);

#[async_trait]
impl Caller for Overtaken {
    async fn hold(&mut self, _: Wait) -> bool {
        let Some((other, asked)) = self.0.take() else {
            return false;
        };
        let (operator, signals) = (other.gate().operator(), self.1.clone());
        operator
            .approve(&asked.run, &Answer::new("ann", asked.hash))
            .await
            .unwrap();
        tokio::spawn(async move {
            other.call("look", json!({})).await.unwrap();
            signals.ended.notify_one();
        });
        self.1.started.notified().await;
        true
    }
}

#[tokio::test]
async fn a_read_that_ends_while_its_twin_looks_at_it_is_not_asked_about_again() {
    let (store, signals) = (Arc::new(MemoryStore::new()), Arc::<Signals>::default());
    let first = process(store.clone(), &signals);
    let second = process(Lagging(store, signals.clone()), &signals);
    let CallOutcome::Pending(asked) = first.call("look", json!({})).await.unwrap() else {
        panic!("nobody was asked");
    };

    let mut caller = Overtaken(Some((first, ApprovalView::clone(&asked))), signals);
    let handled = second
        .submit(&second.request("look", "{}"), &mut caller)
        .await
        .unwrap();
    assert!(
        matches!(&handled.outcome, CallOutcome::Succeeded(output) if output.to_text() == "seen"),
        "{:?}",
        handled.outcome
    );
}
