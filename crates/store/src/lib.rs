//! Where runs are kept. A store knows no rules: it appends records and updates rows, atomically,
//! if the stated conditions hold.
//!
//! A run is a list of [`Record`]s that only grows. Its *revision* is how many it has. A [`Commit`] states
//! the revision that it expects, and may demand something of the run's [`Lease`]. Here the second of two
//! processes fails to take the same run:
//!
//! ```
//! use std::time::Duration;
//! use stepgate_store::*;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let store = SqliteStore::in_memory().await?;
//! let (run, now) = (RunId::new("refund-A17")?, Timestamp::now());
//! let take = |holder: &str, revision| {
//!     let (position, kind, version, payload) = (revision + 1, "taken", 1, Vec::new());
//!     let record = Record::new(position, now, kind, version, payload, Digest::ZERO);
//!     // The index row is what the run is listed by.
//!     let (agent, summary) = ("clerk".to_owned(), Vec::new());
//!     let index = Index::new(RunStatus::Running, agent, now, summary);
//!
//!     let mut append = Append::new(run.clone(), revision, vec![record], index);
//!     append.require = LeaseCondition::Free;
//!     // The fence rises with each new holder.
//!     let (holder, fence, ttl) = (holder.to_owned(), revision + 1, Duration::from_secs(30));
//!     append.lease = LeaseChange::Set { holder, fence, ttl };
//!     Commit::new(vec![append], Vec::new())
//! };
//!
//! // The outer error is a failure of the store. The inner one is a condition that did not hold.
//! assert_eq!(store.commit(take("first", 0)).await?, Ok(()));
//! assert!(matches!(store.commit(take("second", 1)).await?, Err(Conflict::Lease(..))));
//! # Ok(())
//! # }
//! ```

mod commit;
mod digest;
mod id;
mod query;
mod sqlite;
mod status;
mod store;
mod time;
mod watch;

/// The attribute that an implementation of [`Store`] needs.
pub use async_trait::async_trait;
pub use stepgate_text::InvalidInput;

pub use commit::{
    Append, ApprovalRow, Commit, Conflict, Index, Lease, LeaseChange, LeaseCondition, Record,
    RowChange, RowCondition, RowWrite,
};
pub use digest::Digest;
pub use id::{NoRandomness, RunId};
pub use query::{ClaimQuery, Cursor, Followed, Head, Page, Row, RowQuery, RunQuery, Stray};
pub use sqlite::{SqliteBuilder, SqliteStore, Successor};
pub use status::{Need, Reason, RunStatus};
pub use store::{Store, StoreError};
pub use time::{Clock, SystemClock, Timestamp};
pub use watch::{Notifier, Topic, Watch};

/// Any error, as a program's own code returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The most items that any one read returns.
pub const MAX_PAGE: usize = 1000;

/// The key of the row that lists the caps. Once there is one, a store turns away programs of the
/// first release that are still running, since no cap would count their calls.
pub const CAPS_KEY: &str = "caps";
