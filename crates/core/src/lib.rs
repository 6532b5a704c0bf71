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
//! let RunOutcome::NeedsApproval(approvals) = run.outcome() else {
//!     panic!("by default, a remote mutation asks a person");
//! };
//!
//! // Any process that has the store can decide, now or next week.
//! for approval in approvals {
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

mod error;
mod machine;
mod runtime;

/// Where runs are kept, and what a store of your own implements. This is the crate `stepgate-store`.
pub use stepgate_store as store;
pub use stepgate_store::{
    BoxError, Clock, Digest, InvalidInput, Need, Reason, RunId, RunStatus, SqliteStore,
    SystemClock, Timestamp, async_trait,
};

pub use error::{Damage, Error, Fault, Refusal};
pub use machine::agent_id::AgentId;
pub use machine::answer::{AfterRejection, Answer, Resolution};
pub use machine::cap::{Amount, Cap, CapUse, Measure};
pub use machine::decision::{Action, Decision, Origin, ProposedCall};
pub use machine::glob::Glob;
pub use machine::journal::{self, AuditKey};
pub use machine::json::{Json, JsonError};
pub use machine::limits::{Limits, OnStop, Period, ScopeBudget};
pub(crate) use machine::policy::ToolNames;
pub use machine::policy::{
    Approvers, Doubt, EffectPolicy, Fields, Groups, HistoryQuery, Lookups, Outcome, Policy,
    PolicyInput, Question, ScopeCalls, Shadow, Sighting, Terms, Verdict, policy_fn,
};
pub use machine::remember::{Alike, Offer, Remember, Remembered, Remembering};
pub use machine::review::Review;
pub use machine::run::{
    Approval, ApprovalStatus, ApprovalView, Call, CallStatus, CallView, Closed, Closing,
    Interruption, Repeat, Run, RunOutcome, RunSummary, Step, StepView, Vote, WaitingFor,
};
pub use machine::scope_call::ScopeCall;
pub use machine::secret::Secrets;
pub use machine::tool::{
    ArgumentCheck, Blob, ChildRun, Destinations, Effect, FlowLabels, IntoReply, Note, Output, Part,
    Recovery, Reply, ToolError, ToolSet, ToolSpec,
};
pub use machine::transition::import::PastCall;
pub use machine::transition::outlook::Outlook;
pub use machine::transition::reconcile::Finding;
pub use machine::value::{ApprovalId, Backoff, CallId, Money};
pub use runtime::Observer;
pub use runtime::agent::{Agent, AgentError, AgentInput};
pub use runtime::gate::{
    Attach, BeforeCall, BeforeModel, CompletionCheck, Descendants, Driver, Gate, GateBuilder,
    Handover, Injection, Interceptor, LateAnswer, ModelCall, NewRun, Next, Proposal, Relay,
    RunHandle, Session, Turn, Update,
};
pub use runtime::operator::{
    Asked, Audit, Difference, Flaw, Forgotten, Imported, Kept, Mark, Operator, Owner, Reader,
    Recheck, Rechecked, Rekeyed, Ruling, Spared, StepPage, Transcript, Verification,
};
pub use runtime::signal::Interrupt;
pub use runtime::tool::{
    FnTool, Invocation, Reconciler, Tool, UnknownCall, dynamic_tool, tool, tool_with_invocation,
};
pub use runtime::worker::{Worker, WorkerBuilder, WorkerNews};

/// The seam between the gate and a model provider.
///
/// An adapter implements [`Model`](model::Model). An agent reaches it only through
/// [`AgentInput::generate`], which meters every attempt.
pub mod model {
    pub use crate::machine::model::*;
    pub use crate::runtime::model::{Attempt, Model};
}
