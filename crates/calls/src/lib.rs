//! Single tool calls through a gate.
//!
//! Each call is a run of its own, so one that waits or fails holds up no other. A call that is sent
//! again joins that run. For ten minutes after a remote or destructive call has run, the same call gets
//! the first result. To make that last for ever, give the call a [key](Request::with_key).
//!
//! ```
//! use serde_json::{Map, Value, json};
//! use stepgate_calls::{CallOutcome, Calls};
//! use stepgate_core::{Answer, Effect, Gate, SqliteStore, ToolError, tool};
//!
//! async fn refund(_: Map<String, Value>) -> Result<String, ToolError> {
//!     Ok("Refunded.".to_owned())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?)
//!     .tool(tool("refund", "Refund an order", Effect::RemoteMutation, refund));
//! let calls = Calls::builder(gate).build()?;
//! let args = json!({"order_id": "A17"});
//!
//! let CallOutcome::Pending(asked) = calls.call("refund", &args).await? else {
//!     panic!("by default, a remote mutation asks a person");
//! };
//! calls.gate().operator().approve(&asked.run, &Answer::new("finance", asked.hash)).await?;
//!
//! assert!(matches!(calls.call("refund", &args).await?, CallOutcome::Succeeded(_)));
//! assert!(matches!(calls.call("refund", &args).await?, CallOutcome::Duplicate { .. }));
//! # Ok(())
//! # }
//! ```
//!
//! There the gate runs the tool. A program that runs its tools itself asks with [`Calls::begin`], and
//! reports with [`Calls::finish`]. A [`Conversation`] keeps one chat's calls apart from another's.

mod admission;
mod answer;
mod builder;
mod caller;
mod conversation;
mod doubt;
mod drive;
mod handover;
mod key;
mod lookup;
mod naming;
mod outcome;
mod places;
mod policy;
mod prepared;
mod repeat;
mod request;
mod settings;
mod stage;
mod submit;
mod sweep;
mod unheard;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use stepgate_core::{
    ApprovalView, Error, Gate, GateBuilder, InvalidInput, Json, Reader, Refusal, Run, RunId,
    ToolSpec,
};

pub use answer::CallState;
pub use builder::CallsBuilder;
pub use caller::{Caller, Driving, Wait};
pub use conversation::{CALLER_LABEL, CONVERSATION_LABEL, CallerId, Conversation};
pub use naming::{AGENT, GROUP_LABEL, HOST_LABEL};
pub use outcome::{CallOutcome, Go, Handled};
pub use policy::heeding_unknown_outcomes;
pub use repeat::{ELSEWHERE, permit_repeat};
pub use request::{Repeats, Request};
use stage::WITHDRAWER;

/// A gate for single calls. Cloning is cheap.
#[derive(Clone)]
pub struct Calls(Arc<Inner>);

struct Inner {
    gate: Gate,
    reader: Reader,
    settings: settings::Settings,
    active: drive::ActiveRuns,
    declarations: handover::Declarations,
    queued: sweep::QueuedRuns,
}

/// What an operator should hear of, and never a model.
#[derive(Debug)]
pub enum News<'a> {
    /// A call has begun to wait for a person.
    Waiting(&'a ApprovalView),
    /// The store failed, or a run in it is damaged.
    Store(&'a Error),
}

impl Calls {
    /// Starts building on `gate`, which has the tools and the policy.
    pub fn builder(gate: GateBuilder) -> CallsBuilder {
        CallsBuilder::new(gate)
    }

    /// Its gate.
    pub fn gate(&self) -> &Gate {
        &self.0.gate
    }

    /// Takes one call as far as it can go now. If that is [`Pending`](CallOutcome::Pending), make the
    /// same call again once a person has decided.
    pub async fn call(&self, tool: &str, args: impl Serialize) -> Result<CallOutcome, Error> {
        let request = self.request_with(tool, args)?;
        Ok(self.submit(&request, &mut ()).await?.outcome)
    }

    /// As [`call`](Self::call), under a [key](Request::with_key) such as an order number. Once the call has run, a
    /// repeat is [`Replayed`](CallOutcome::Replayed) for ever.
    pub async fn call_with_key(
        &self,
        tool: &str,
        args: impl Serialize,
        key: &str,
    ) -> Result<CallOutcome, Error> {
        let request = self.request_with(tool, args)?.with_key(key);
        Ok(self.submit(&request, &mut ()).await?.outcome)
    }

    fn request_with(&self, tool: &str, args: impl Serialize) -> Result<Request, InvalidInput> {
        let args = Json::encode(&args).map_err(|error| InvalidInput::new(error.to_string()))?;
        Ok(self.request(tool, args.as_written()))
    }

    /// A call to [`submit`](Self::submit) or [`begin`](Self::begin), with its arguments as the model wrote them.
    pub fn request(&self, tool: &str, args: &str) -> Request {
        Request::new(tool, args, self.gate().limits().max_argument_bytes())
    }

    /// Cancels a call's run. That does not count as a person's refusal, so the call can be made again.
    pub async fn withdraw(&self, run: &RunId) -> Result<(), Error> {
        unless_ended(self.gate().operator().cancel(run, WITHDRAWER).await)
    }

    /// The same, unless somebody has started its call since the run was read.
    async fn withdraw_unstarted(&self, run: &RunId) -> Result<(), Error> {
        let operator = self.gate().operator();
        unless_ended(operator.cancel_unstarted(run, WITHDRAWER).await)
    }

    /// The gate's tool of this name.
    pub fn spec_of(&self, tool: &str) -> Option<&ToolSpec> {
        self.gate().tools().iter().find(|spec| spec.name() == tool)
    }

    fn tell(&self, news: News<'_>) {
        (self.0.settings.listener)(news);
    }

    fn announce(&self, run: &Run) {
        for asked in run.pending_approvals() {
            self.tell(News::Waiting(&run.view_approval(asked)));
        }
    }
}

fn unless_ended<T>(cancelled: Result<T, Error>) -> Result<(), Error> {
    match cancelled {
        Ok(_) | Err(Error::Refused(Refusal::Ended(_))) => Ok(()),
        Err(error) => Err(error),
    }
}

impl fmt::Debug for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Calls")
            .field("scope", &self.0.settings.scope)
            .field("gate", self.gate())
            .finish_non_exhaustive()
    }
}
