//! Calls that a caller runs itself. The gate commits the intent and hands over a ticket, and any process
//! that has the store can take the answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Controls, Gate};
use crate::machine::run::Phase;
use crate::machine::transition::{Draft, handover};
use crate::runtime::ledger::Loaded;
use crate::runtime::tool::Toolbox;
use crate::store::Head;
use crate::{
    Call, Digest, Error, InvalidInput, Invocation, Output, Refusal, Reply, Run, RunId, Tool,
    ToolError, ToolSpec,
};

impl Gate {
    /// This gate with only one tool, which a caller has `declared` and runs. It is for runs of one call.
    /// If this gate has a tool or [an entry](crate::GateBuilder::callers_tool) of that name, that wins.
    ///
    /// A session of the new gate stops once the call's intent is durable, and keeps its lease. Give the
    /// [ticket](Run::ticket_of) to the caller, and take its answer through [`handover`](Self::handover).
    /// `stepgate-calls` does all of this.
    pub fn handing_over(&self, declared: &ToolSpec) -> Result<Self, InvalidInput> {
        let known = || self.0.options.callers_tools.iter().chain(self.tools());
        let entry = known().find(|entry| entry.name() == declared.name());
        let spec = entry.unwrap_or(declared).completed_by(declared);
        // A field that any tool marks as secret is secret in every call.
        let secrets = known().flat_map(|known| known.secrets().names());
        let tool = CallersTool(secrets.fold(spec, ToolSpec::with_secret));
        Ok(Self(Arc::new(Controls {
            tools: Arc::new(Toolbox::new(vec![Arc::new(tool)])?),
            ..Controls::clone(&self.0)
        })))
    }

    /// This gate under another [holder's name](crate::GateBuilder::holder_name).
    #[must_use]
    pub fn holding_as(&self, name: &str) -> Self {
        Self(Arc::new(Controls {
            holder_name: name.into(),
            ..Controls::clone(&self.0)
        }))
    }

    /// This gate, changed so that it judges calls and asks for approvals, but leaves a run queued where it
    /// would start a call.
    #[must_use]
    pub fn starting_nothing(&self) -> Self {
        Self(Arc::new(Controls {
            starts_calls: false,
            ..Controls::clone(&self.0)
        }))
    }

    /// This gate with leases that last at least `ttl`, for a caller that cannot extend them.
    #[must_use]
    pub fn leasing_for(&self, ttl: Duration) -> Self {
        Self(Arc::new(Controls {
            first_lease: ttl.max(self.0.options.lease_ttl),
            ..Controls::clone(&self.0)
        }))
    }

    /// How long its leases last.
    pub fn lease_ttl(&self) -> Duration {
        self.0.first_lease
    }

    /// Loads a run whose call was [handed over](Self::handing_over), and checks its chain.
    pub async fn handover(&self, run: &RunId) -> Result<Handover<'_>, Error> {
        let ledger = &self.0.ledger;
        let head = ledger.head(run).await?;
        let loaded = match self.0.handed_over.take(&head) {
            Some(loaded) => loaded,
            None => ledger.load(&head).await?,
        };
        Ok(Handover { gate: self, loaded })
    }
}

/// The runs that this gate has lately handed over, as it wrote them. The answer mostly comes soon and to
/// the same process, which then need not read the journal back.
#[derive(Default)]
pub(super) struct HandedOver(Mutex<HashMap<RunId, Loaded>>);

impl HandedOver {
    const MAX_RUNS: usize = 128;

    pub(super) fn keep(&self, loaded: Loaded) {
        let mut runs = self.0.lock();
        if runs.len() >= Self::MAX_RUNS {
            runs.clear();
        }
        runs.insert(loaded.run.id().clone(), loaded);
    }

    /// A holder's name is never used twice, so it also tells the run from a later one of the same id.
    fn take(&self, head: &Head) -> Option<Loaded> {
        let loaded = self.0.lock().remove(&head.run)?;
        let is_same_holder = **loaded.run.holder()? == *head.lease.as_ref()?.holder;
        (loaded.tip.position == head.revision && is_same_holder).then_some(loaded)
    }
}

impl Run {
    /// The ticket of the call that was handed over, if the holder of this name has it now.
    pub fn ticket_of(&self, holder_name: &str) -> Option<String> {
        let (name, _) = self.holder()?.rsplit_once('#')?;
        let call = self.handed_over()?;
        (name == holder_name && call.phase == Phase::Executing)
            .then(|| self.ticket(call, call.attempts()))
    }

    fn handed_over(&self) -> Option<&Call> {
        let call = self.calls().next()?;
        self.spec_of(call)?.is_run_by_caller().then_some(call)
    }

    fn ticket(&self, call: &Call, attempt: u32) -> String {
        let ticket = Digest::of_fields(&[
            b"stepgate.ticket.1",
            self.call_digest(call).as_bytes(),
            &attempt.to_be_bytes(),
        ]);
        format!("{ticket:.32}")
    }
}

/// A run whose call a caller may be running. See [`Gate::handing_over`].
pub struct Handover<'a> {
    gate: &'a Gate,
    loaded: Loaded,
}

impl Handover<'_> {
    /// The run, as it was loaded.
    pub fn run(&self) -> &Run {
        &self.loaded.run
    }

    /// Extends the caller's lease. It gives [`Error::LeaseLost`] if that has lapsed, or the call is over.
    pub async fn extend(&self, ticket: &str) -> Result<(), Error> {
        let (run, store) = (self.run(), &self.gate.0.ledger.store);
        let (call, attempt) = self.attempt(ticket)?;
        if call.phase == Phase::Executing && attempt == call.attempts() {
            let own = [(run.id().clone(), run.fence())];
            store.renew(&own, self.gate.lease_ttl()).await?;
            let lease = self.gate.0.ledger.head(run.id()).await?.lease;
            if lease.is_some_and(|it| it.fence == run.fence() && store.now() < it.expires_at) {
                return Ok(());
            }
        }
        Err(Error::LeaseLost(run.id().clone()))
    }

    /// Records the caller's answer, and ends the run if that settles the call. This needs no lease: an
    /// answer that comes late settles the unknown outcome. Giving it again changes nothing.
    pub async fn finish(
        self,
        ticket: &str,
        answer: Result<Output, ToolError>,
    ) -> Result<Run, Error> {
        let (_, attempt) = self.attempt(ticket)?;
        let finish = |draft: &mut Draft| handover::finish(draft, attempt, answer.clone());
        self.gate.commit_unleased(self.loaded, finish).await
    }

    fn attempt(&self, ticket: &str) -> Result<(&Call, u32), Refusal> {
        let run = self.run();
        let call = run.handed_over().ok_or(Refusal::WrongTicket)?;
        let attempt = (1..=call.attempts()).find(|attempt| run.ticket(call, *attempt) == ticket);
        Ok((call, attempt.ok_or(Refusal::WrongTicket)?))
    }
}

impl std::fmt::Debug for Handover<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Handover").field(self.run().id()).finish()
    }
}

/// Stands for a caller's tool in a toolbox. The gate stops before it would call this.
struct CallersTool(ToolSpec);

#[async_trait]
impl Tool for CallersTool {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: Invocation) -> Result<Reply, ToolError> {
        Err(ToolError::failed("Only its caller can run this tool."))
    }
}
