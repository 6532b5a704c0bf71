//! A process's handle on the store, which dies with it.

use std::collections::BTreeMap;
use std::time::Duration;

use stepgate_core::store::{
    ClaimQuery, Commit, Conflict, Cursor, Followed, Head, Page, Record, Row, RowQuery, RunQuery,
    Store, StoreError,
};
use stepgate_core::{RunId, SqliteStore, Timestamp, async_trait};

use super::Life;

pub(crate) struct MortalStore {
    store: SqliteStore,
    life: Life,
}

impl MortalStore {
    pub(crate) fn new(store: SqliteStore, life: Life) -> Self {
        Self { store, life }
    }

    async fn living(&self) -> Result<&SqliteStore, StoreError> {
        self.life.ensure_alive().await?;
        Ok(&self.store)
    }

    /// A write that the store was handed lands even if its caller is dropped. On a task of its
    /// own, it keeps the burial waiting until it has.
    async fn write<T, Work>(&self, work: impl FnOnce(SqliteStore) -> Work) -> Result<T, StoreError>
    where
        Work: Future<Output = Result<T, StoreError>> + Send + 'static,
        T: Send + 'static,
    {
        let write = self.life.begin_write().await?;
        let work = work(self.store.clone());
        let task = tokio::spawn(async move {
            let _write = write;
            work.await
        });
        task.await.map_err(StoreError::failed)?
    }
}

#[async_trait]
impl Store for MortalStore {
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        self.living().await?;
        let names = self.life.stage().name_commit(&commit);
        if !self.life.stage().spend() {
            self.life.die();
        }
        self.life.pass("before", &names).await?;

        let revisions: Vec<_> = (commit.appends.iter())
            .map(|append| {
                (
                    append.run.clone(),
                    append.revision + append.records.len() as u64,
                )
            })
            .collect();
        let life = self.life.clone();
        let outcome = self.write(async move |store| {
            let outcome = store.commit(commit).await?;
            for (run, revision) in revisions.into_iter().filter(|_| outcome.is_ok()) {
                life.stage().landed(run, revision);
            }
            Ok(outcome)
        });
        let outcome = outcome.await?;
        if outcome.is_ok() {
            self.life.pass("after", &names).await?;
        }
        Ok(outcome)
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        self.living().await?.head(run).await
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        self.living().await?.heads(query).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        self.living().await?.read(run, from, limit).await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        self.living().await?.approvals(run, page).await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        self.living().await?.labels(run).await
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        self.living().await?.rows(query).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        self.living().await?.follow(cursor, limit).await
    }

    /// The clock of a trial's leases stands still while a process lives.
    async fn renew(&self, _: &[(RunId, u64)], _: Duration) -> Result<(), StoreError> {
        Ok(())
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        let claim = claim.clone();
        self.write(async move |store| store.claim(&claim).await)
            .await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        let run = run.clone();
        self.write(async move |store| store.delete(&run).await)
            .await
    }

    fn now(&self) -> Timestamp {
        self.store.now()
    }
}
