//! The journal as JSON Lines: one event a line, as it is stored but for its secrets.
//!
//! ```
//! use std::future::pending;
//!
//! use stepgate_core::{Reader, SqliteStore};
//! use stepgate_export::Follower;
//! use stepgate_jsonl::JsonLines;
//!
//! # async fn example() -> Result<(), stepgate_core::BoxError> {
//! let reader = Reader::new(SqliteStore::open_read_only("runs.db").await?);
//! let mut follower = Follower::builder(reader).open().await?;
//! follower.catch_up(&mut JsonLines::new(std::io::stdout()), pending()).await?;
//! # Ok(())
//! # }
//! ```

mod sink;

pub use sink::JsonLines;
