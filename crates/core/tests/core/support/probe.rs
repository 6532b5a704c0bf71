//! A store that misbehaves on cue, and checks every commit against a fresh load.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use stepgate_core::store::*;
use stepgate_core::*;

pub(crate) enum Mishap {
    /// The commit is not applied.
    Fail,
    /// The commit is applied, and reported as failed.
    LoseAck,
    /// This happens first.
    Before(BoxFuture<'static, ()>),
    /// This happens after the commit and before its acknowledgement.
    After(BoxFuture<'static, ()>),
}

pub(crate) struct Probe {
    pub(crate) inner: Arc<dyn Store>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each strikes the first commit that holds an event of its kind.
    mishaps: Vec<(&'static str, Mishap)>,
    reads_fail: bool,
    claims_to_fail: usize,
    commits: Vec<String>,
    fresh: HashMap<(RunId, u64), Run>,
    live: Vec<Run>,
    faults: Vec<String>,
}

impl Probe {
    pub(super) fn new(inner: Arc<dyn Store>) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { inner, state })
    }

    pub(crate) fn on(&self, kind: &'static str, mishap: Mishap) {
        self.state.lock().unwrap().mishaps.push((kind, mishap));
    }

    pub(crate) fn fail_reads(&self, fail: bool) {
        self.state.lock().unwrap().reads_fail = fail;
    }

    pub(crate) fn fail_claims(&self, count: usize) {
        self.state.lock().unwrap().claims_to_fail = count;
    }

    /// The kinds of event in each commit that landed.
    pub(crate) fn commits(&self) -> Vec<String> {
        self.state.lock().unwrap().commits.clone()
    }

    pub(super) fn assert_consistent(&self) {
        let state = self.state.lock().unwrap();
        assert_eq!(state.faults, [""; 0]);
        assert!(state.mishaps.is_empty(), "a mishap never struck");
        for live in &state.live {
            if let Some(fresh) = state.fresh.get(&(live.id().clone(), live.revision())) {
                assert_eq!(live, fresh);
            }
        }
    }

    async fn check(&self, runs: Vec<RunId>) {
        let reader = Reader::new(self.inner.clone());
        for id in runs {
            let checked = reader.verify(&id).await.and(reader.run(&id).await);
            let mut state = self.state.lock().unwrap();
            match checked {
                Ok(run) => drop(state.fresh.insert((id, run.revision()), run)),
                Err(error) => state.faults.push(error.to_string()),
            }
        }
    }
}

impl Observer for Probe {
    fn event(&self, run: &Run, entry: &journal::Entry) {
        if entry.position == run.revision() {
            self.state.lock().unwrap().live.push(run.clone());
        }
    }
}

#[async_trait]
impl Store for Probe {
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        let records = commit.appends.iter().flat_map(|append| &append.records);
        let kinds: Vec<_> = records.map(|record| record.kind.clone()).collect();
        let runs = commit.appends.iter().map(|a| a.run.clone()).collect();
        let mut mishap = {
            let mishaps = &mut self.state.lock().unwrap().mishaps;
            let due = mishaps
                .iter()
                .position(|(on, _)| kinds.iter().any(|k| k == on));
            due.map(|index| mishaps.remove(index).1)
        };
        match &mut mishap {
            Some(Mishap::Fail) => return Err(StoreError::failed("disk full")),
            Some(Mishap::Before(happening)) => happening.await,
            _ => {}
        }
        let outcome = self.inner.commit(commit).await;
        if outcome == Ok(Ok(())) {
            self.state.lock().unwrap().commits.push(kinds.join(" "));
            self.check(runs).await;
        }
        match mishap {
            Some(Mishap::LoseAck) => return Err(StoreError::failed("connection lost")),
            Some(Mishap::After(happening)) => happening.await,
            _ => {}
        }
        outcome
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        self.inner.head(run).await
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        self.inner.heads(query).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        if self.state.lock().unwrap().reads_fail {
            return Err(StoreError::failed("connection lost"));
        }
        self.inner.read(run, from, limit).await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        self.inner.approvals(run, page).await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        self.inner.labels(run).await
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        self.inner.rows(query).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        self.inner.follow(cursor, limit).await
    }

    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError> {
        self.inner.renew(leases, ttl).await
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        if let left @ 1.. = &mut self.state.lock().unwrap().claims_to_fail {
            *left -= 1;
            return Err(StoreError::failed("this is a standby"));
        }
        self.inner.claim(claim).await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        self.inner.delete(run).await
    }

    fn watch(&self, topic: Topic) -> Watch {
        self.inner.watch(topic)
    }

    fn now(&self) -> Timestamp {
        self.inner.now()
    }
}
