//! Runs as OpenTelemetry traces and metrics, by the GenAI conventions, over OTLP.
//!
//! ```text
//! invoke_agent refunds
//! └ step
//!   ├ chat gpt-6.2-sol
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
//! use stepgate_core::{Decision, Driver, Gate, SqliteStore};
//! use stepgate_export::Follower;
//! use stepgate_otel::{OtelSink, Settings};
//! use stepgate_testkit::ScriptedAgent;
//! use stepgate_testkit::fake::{FakeServer, HttpAnswer};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
//! let agent = ScriptedAgent::new([Decision::complete("Hello.")]);
//! Driver::new(gate.clone(), agent).start("Greet me").await?;
//!
//! // For a real collector, this is `Settings::from_env()`.
//! let collector = FakeServer::deciding(|_| HttpAnswer::status(200))?;
//! let endpoint = |name: &str| (name == "OTEL_EXPORTER_OTLP_ENDPOINT").then(|| collector.url());
//! let mut sink = OtelSink::new(gate.reader(), Settings::from_variables(endpoint)?)?;
//!
//! let mut follower = Follower::builder(gate.reader()).open().await?;
//! follower.catch_up(&mut sink, pending()).await?;
//! assert_eq!(collector.requests()[0].path(), "/v1/traces");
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
