//! Runs as OpenTelemetry traces and metrics, by the GenAI conventions, over OTLP.
//!
//! ```text
//! invoke_agent refunds
//! └ step
//!   ├ chat gpt-4o
//!   └ execute_tool refund
//!     ├ await_approval
//!     └ invoke_agent helper      (a child run)
//! ```
//!
//! A run's spans follow from its journal alone: their ids, their times, and the event at which each
//! is sent. So an exporter keeps nothing but its cursor, and any exporter continues any trace.
//!
//! ```
//! use std::future::pending;
//!
//! use stepgate_core::{Reader, SqliteStore};
//! use stepgate_export::Follower;
//! use stepgate_otel::{OtelSink, Settings};
//!
//! # async fn example() -> Result<(), stepgate_core::BoxError> {
//! let reader = Reader::new(SqliteStore::open_read_only("runs.db").await?);
//! let mut sink = OtelSink::new(reader.clone(), Settings::from_env()?)?;
//! let mut follower = Follower::builder(reader).cursor_file("otel.cursor").open().await?;
//! follower.follow(&mut sink, pending()).await?;
//! # Ok(())
//! # }
//! ```

mod attributes;
mod metrics;
mod names;
mod otlp;
mod settings;
mod sink;
mod trace;

pub use settings::{Settings, SettingsError};
pub use sink::OtelSink;
