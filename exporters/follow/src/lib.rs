//! Delivers the events of all runs to a [`Sink`], without ever writing to the store.
//!
//! Each run's events come in order, with their secrets masked. With a cursor file, each is
//! delivered once across clean stops and at least once after a kill, because the cursor moves only
//! when the sink has accepted a batch.
//!
//! ```
//! use stepgate_core::store::Record;
//! use stepgate_core::{Reader, RunId, SqliteStore, async_trait};
//! use stepgate_export::{Follower, Sink, SinkError};
//!
//! struct Print;
//!
//! #[async_trait]
//! impl Sink for Print {
//!     async fn deliver(&mut self, batch: &[(RunId, Record)]) -> Result<(), SinkError> {
//!         for (run, record) in batch {
//!             println!("{run} {}", record.kind);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! # async fn example(shutdown: impl Future<Output = ()>) -> Result<(), stepgate_core::BoxError> {
//! let reader = Reader::new(SqliteStore::open_read_only("runs.db").await?);
//! let mut follower = Follower::builder(reader).cursor_file("print.cursor").open().await?;
//! follower.follow(&mut Print, shutdown).await?;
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
