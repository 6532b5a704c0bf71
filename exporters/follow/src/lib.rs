//! Delivers the events of all runs to a [`Sink`], without ever writing to the store.
//!
//! Each run's events come in order, with their secrets masked. With a cursor file, each is
//! delivered once across clean stops and at least once after a kill, because the cursor moves only
//! when the sink has accepted a batch.
//!
//! ```
//! use std::future::pending;
//!
//! use stepgate_core::store::Followed;
//! use stepgate_core::{Gate, SqliteStore, async_trait};
//! use stepgate_export::{Follower, Sink, SinkError};
//!
//! struct Kinds(Vec<String>);
//!
//! #[async_trait]
//! impl Sink for Kinds {
//!     async fn deliver(&mut self, batch: &Followed) -> Result<(), SinkError> {
//!         self.0.extend(batch.records.iter().map(|(_, record)| record.kind.to_string()));
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let cursor = folder.path().join("kinds.cursor");
//! let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
//! gate.enqueue("Refund order A17").await?;
//!
//! let mut kinds = Kinds(Vec::new());
//! let mut follower = Follower::builder(gate.reader()).cursor_file(cursor).open().await?;
//! follower.catch_up(&mut kinds, pending()).await?; // `follow` would wait for more
//! assert_eq!(kinds.0, ["run_started"]);
//! # Ok(())
//! # }
//! ```

mod backoff;
mod builder;
mod cursor_file;
mod error;
mod follower;
mod place;
mod sink;

pub use builder::FollowerBuilder;
pub use error::ExportError;
pub use follower::Follower;
pub use sink::{Sink, SinkError};
