//! What every store does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::{
    BoxError, ClaimQuery, Commit, Conflict, Cursor, Followed, Head, MAX_PAGE, Page, Record, Row,
    RowQuery, RunId, RunQuery, Stray, Timestamp, Topic, Watch,
};

/// Durable storage for journals, their index rows and their leases.
///
/// Leases are renewed from a thread of their own, so a store's futures must make progress on
/// any Tokio runtime, whatever other runtimes are doing. A read returns at most [`MAX_PAGE`]
/// items. Reads of records may also stop early to bound their size, but are empty only at the end.
/// No read shows a commit before it is durable.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Applies all of `commit` durably, or none of it and says which condition failed first. For
    /// each append the lease is checked before the revision, and all appends before any row.
    ///
    /// After an error, or if the future is dropped, the commit may or may not have landed.
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError>;

    /// A run's index row and lease.
    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError>;

    /// The index rows that match, in the order that their runs were created.
    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError>;

    /// Up to `limit` of a run's records, in order, from position `from`.
    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError>;

    /// The bodies of the open approval rows of one run or of all, oldest first. Each is a JSON
    /// object that begins with its `id` and its `run`.
    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError>;

    /// The labels that a run is found by.
    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError>;

    /// Keyed rows, in the order of their keys' bytes.
    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError>;

    /// Up to `limit` records of all runs after `cursor`. Each run's come in order and with no gaps.
    /// A cursor that it cannot read is a [`StoreError::ForeignCursor`], and nothing else is.
    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError>;

    /// A cursor at the present: all later records follow it, and a few earlier ones may. The
    /// default implementation reads every record to find it.
    async fn present(&self) -> Result<Cursor, StoreError> {
        let mut cursor = Cursor::default();
        loop {
            let next = self.follow(&cursor, MAX_PAGE).await?;
            if next.records.is_empty() {
                return Ok(cursor);
            }
            cursor = next.cursor;
        }
    }

    /// Extends to `ttl` from now each lease that has the given fence and has not expired.
    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError>;

    /// Picks runs for a worker, and hides them from other claims for a while. This only spreads the
    /// work. It is the lease, taken in a commit, that gives exclusive access.
    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError>;

    /// Removes a run that has ended and has no open approval rows, and says whether it did.
    async fn delete(&self, run: &RunId) -> Result<bool, StoreError>;

    /// Erases the copies of deleted or overwritten data that the store's files still hold. It may
    /// take as long as copying the files, so call it once, after the last deletion. The default
    /// does nothing, for a store that does not control its files.
    async fn erase_deleted(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Finds data that no commit could have written and that reading the runs may not reveal, such
    /// as two records at one position, or records of a run that does not exist. The default finds
    /// nothing, for a store whose constraints rule these out.
    async fn strays(&self) -> Result<Vec<Stray>, StoreError> {
        Ok(Vec::new())
    }

    /// The [strays](Self::strays) of one run. The default finds all strays and filters them.
    async fn strays_of(&self, run: &RunId) -> Result<Vec<Stray>, StoreError> {
        let mut strays = self.strays().await?;
        strays.retain(|stray| stray.run.as_ref() == Some(run));
        Ok(strays)
    }

    /// Notifications of later commits. The default gives none, so the store is polled.
    fn watch(&self, topic: Topic) -> Watch {
        let _ = topic;
        Watch::default()
    }

    /// The wall clock for leases. Only differences between readings are used, so the default also
    /// suits a store with a remote clock.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    async fn commit(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        (**self).commit(commit).await
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        (**self).head(run).await
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        (**self).heads(query).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        (**self).read(run, from, limit).await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        (**self).approvals(run, page).await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        (**self).labels(run).await
    }

    async fn strays(&self) -> Result<Vec<Stray>, StoreError> {
        (**self).strays().await
    }

    async fn strays_of(&self, run: &RunId) -> Result<Vec<Stray>, StoreError> {
        (**self).strays_of(run).await
    }

    async fn erase_deleted(&self) -> Result<(), StoreError> {
        (**self).erase_deleted().await
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        (**self).rows(query).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        (**self).follow(cursor, limit).await
    }

    async fn present(&self) -> Result<Cursor, StoreError> {
        (**self).present().await
    }

    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError> {
        (**self).renew(leases, ttl).await
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        (**self).claim(claim).await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        (**self).delete(run).await
    }

    fn watch(&self, topic: Topic) -> Watch {
        (**self).watch(topic)
    }

    fn now(&self) -> Timestamp {
        (**self).now()
    }
}

/// Why a store could not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no database there. Check the path, or open it in a way that creates one.
    #[error("there is no database at {0}")]
    Missing(String),
    /// The database cannot be trusted as it is. The message says what to change.
    #[error("{0}")]
    Unsafe(String),
    /// The database is of a format that this version or this way of opening cannot use.
    #[error("{0}")]
    Format(String),
    /// The cursor was not given out by a store of this kind.
    #[error("the cursor does not belong to this store")]
    ForeignCursor,
    /// The store was opened for reading only.
    #[error("the store is open for reading only")]
    ReadOnly,
    /// The operation failed, and may succeed later.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl StoreError {
    /// A [`Failed`](Self::Failed) from any error or message.
    pub fn failed(error: impl Into<BoxError>) -> Self {
        Self::Failed(error.into().to_string())
    }
}
