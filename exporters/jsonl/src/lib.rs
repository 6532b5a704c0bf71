//! The journal as JSON Lines: one event a line, as it is stored but for its secrets.
//!
//! ```
//! use std::fs::{self, File};
//! use std::future::pending;
//!
//! use stepgate_core::{Gate, SqliteStore};
//! use stepgate_export::Follower;
//! use stepgate_jsonl::JsonLines;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("events.jsonl");
//! let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
//! gate.enqueue("Refund order A17").await?;
//!
//! let mut follower = Follower::builder(gate.reader()).open().await?;
//! follower.catch_up(&mut JsonLines::new(File::create(&path)?), pending()).await?;
//! assert!(fs::read_to_string(path)?.contains(r#""kind":"run_started""#));
//! # Ok(())
//! # }
//! ```

mod sink;

pub use sink::JsonLines;
