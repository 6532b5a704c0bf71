//! A gate between an AI agent and its tools.
//!
//! The agent only asks. The [`Gate`] validates each call, asks a [`Policy`], waits for a person
//! where the policy says so, runs the tool at most once through any crash, holds [`Limits`], and
//! records all of it in a hash-chained [`journal`].
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::*;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Refund {
//!     order_id: String,
//! }
//!
//! async fn refund(args: Refund) -> Result<String, ToolError> {
//!     Ok(format!("refunded {}", args.order_id))
//! }
//!
//! struct Clerk;
//!
//! #[async_trait]
//! impl Agent for Clerk {
//!     async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
//!         Ok(match input.step() {
//!             0 => Decision::call("refund", json!({"order_id": "A17"})),
//!             _ => Decision::complete("Done."),
//!         })
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?)
//!     .tool(tool("refund", "Refund an order", Effect::RemoteMutation, refund))
//!     .build()?;
//! let driver = Driver::new(gate.clone(), Clerk);
//!
//! let run = driver.start("Refund order A17").await?;
//! assert_eq!(run.status(), RunStatus::Waiting);
//!
//! // Any process that has the store can decide, now or next week.
//! for approval in run.pending_approvals() {
//!     gate.operator().approve(run.id(), &Answer::new("finance", approval.hash())).await?;
//! }
//! assert_eq!(driver.resume(run.id()).await?.status(), RunStatus::Completed);
//! # Ok(())
//! # }
//! ```
//!
//! - To run an agent: [`Driver`], or a [`Session`] in a loop of your own. A [`Worker`] takes
//!   whatever runs can go on.
//! - Beside it, with only a store: [`Operator`] to decide, [`Reader`] to look, [`Audit`] to check the
//!   record and [`Recheck`] to try another policy on it.
//! - To extend it: [`Tool`], [`Policy`], [`Agent`], [`model::Model`], [`store::Store`], [`Clock`],
//!   [`Observer`], [`Interceptor`], [`Relay`], [`Reconciler`] and [`CompletionCheck`].

mod agent;
mod cap;
mod error;
mod gate;
pub mod journal;
mod json;
mod ledger;
mod limits;
pub mod model;
mod operator;
mod policy;
mod run;
mod secret;
pub mod store;
mod tool;
mod transition;
mod value;
mod worker;

/// The attribute that an implementation of this crate's async traits needs.
pub use async_trait::async_trait;

pub use agent::{Action, Agent, AgentError, AgentId, AgentInput, Decision, Origin, ProposedCall};
pub use cap::{Amount, Cap, CapUse, Measure};
pub use error::{BoxError, Damage, Error, Fault, InvalidInput, Refusal};
pub use gate::{
    Attach, BeforeCall, BeforeModel, CompletionCheck, Driver, Gate, GateBuilder, Injection,
    Interceptor, ModelCall, NewRun, Next, Proposal, Relay, Review, RunHandle, Session, Turn,
    Update,
};
pub use journal::AuditKey;
pub use json::{Json, JsonError};
pub use ledger::{Interrupt, Observer, ScopeCall};
pub use limits::{Limits, OnStop, Period, ScopeBudget};
pub use operator::{
    AfterRejection, Answer, Audit, Difference, Imported, Kept, Mark, Operator, PastCall, Reader,
    Recheck, Rechecked, Resolution, Ruling, Spared, StepPage, Transcript,
};
pub(crate) use policy::ToolNames;
pub use policy::{
    Approvers, EffectPolicy, Fields, HistoryQuery, Lookups, Outcome, Policy, PolicyInput,
    ScopeCalls, Shadow, Terms, Verdict, policy_fn,
};
pub use run::{
    Approval, ApprovalStatus, ApprovalView, Call, CallStatus, CallView, Interruption, Need, Reason,
    Run, RunStatus, RunSummary, Step, StepView, Vote, WaitingFor,
};
pub use secret::Secrets;
pub use store::SqliteStore;
pub use tool::{
    ArgumentCheck, Blob, ChildRun, Effect, Finding, FnTool, IntoReply, Invocation, Note, Output,
    Part, Reconciler, Recovery, Reply, Tool, ToolError, ToolSet, ToolSpec, UnknownCall,
    dynamic_tool, tool, tool_with_invocation,
};
pub use value::{ApprovalId, CallId, Clock, Digest, Money, RunId, SystemClock, Timestamp};
pub use worker::{Worker, WorkerBuilder, WorkerNews};
