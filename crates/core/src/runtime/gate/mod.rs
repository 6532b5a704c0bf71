//! The gate, where the state machine meets tools, models and time.

mod builder;
mod check;
mod children;
mod consult;
mod driver;
mod engine;
mod execute;
mod fork;
mod handover;
mod intercept;
mod late;
mod meter;
mod outlook;
mod relay;
mod renewer;
mod request;
mod session;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::machine::cap::Tag;
use crate::machine::journal::{Decided, RunStarted};
use crate::machine::run::Work;
use crate::machine::transition::{Draft, command, lifecycle};
use crate::model::RetryPolicy;
use crate::runtime::ledger::{Holder, Ledger, Loaded, ScopeHistory, Tried, Writer, unique_key_in};
use crate::runtime::tool::AppState;
use crate::runtime::tool::Toolbox;
use crate::store::{Head, RowQuery, Store};
use crate::{
    Decision, Error, InvalidInput, Limits, Observer, OnStop, Operator, Policy, Reader, Reconciler,
    Run, RunId, ScopeBudget, Timestamp, ToolSpec,
};
pub use builder::GateBuilder;
pub use check::CompletionCheck;
pub use children::Descendants;
use consult::{Consulted, KeyLocks};
pub use driver::{Driver, RunHandle, Update};
pub(crate) use engine::Hold;
pub use handover::Handover;
pub use intercept::{BeforeCall, BeforeModel, Injection, Interceptor, ModelCall};
pub use late::LateAnswer;
pub use relay::Relay;
use renewer::Renewer;
pub use request::{Attach, NewRun};
pub use session::{Next, Proposal, Session, Turn};

/// Tools, a policy and limits over a store. Cloning is cheap, and one gate serves any number of
/// runs at once.
///
/// A [`Driver`] runs an agent through it. For a loop of your own, take a [`Session`] with
/// [`begin`](Self::begin) or [`attach`](Self::attach).
#[derive(Clone)]
pub struct Gate(Arc<Controls>);

/// A gate that is derived from another shares all of this but the first four fields.
#[derive(Clone)]
struct Controls {
    tools: Arc<Toolbox>,
    holder_name: Arc<str>,
    starts_calls: bool,
    /// How long a lease lasts from when it is taken.
    first_lease: Duration,
    handed_over: Arc<handover::HandedOver>,
    ledger: Ledger,
    policy: Arc<dyn Policy>,
    policy_identity: Arc<str>,
    renewer: Arc<Renewer>,
    scopes: Arc<KeyLocks<String, ScopeHistory>>,
    /// By cap and key.
    totals: Arc<KeyLocks<(Tag, Tag), ()>>,
    tiers: Arc<meter::Tiers>,
    state: Arc<AppState>,
    options: Arc<Options>,
}

struct Options {
    callers_tools: Vec<ToolSpec>,
    limits: Limits,
    scope_budget: Option<ScopeBudget>,
    retry: RetryPolicy,
    on_unavailable: OnStop,
    lease_ttl: Duration,
    scope_window: usize,
    scopes_each_run: bool,
    interceptor: Option<Box<dyn Interceptor>>,
    checks: Vec<Box<dyn CompletionCheck>>,
    reconciler: Option<Box<dyn Reconciler>>,
    relay: Box<dyn Relay>,
}

impl Gate {
    /// Starts building a gate over `store`.
    pub fn builder(store: impl Store) -> GateBuilder {
        GateBuilder::new(Ledger::new(store))
    }

    /// The specs of its tools, in the order that they were added.
    pub fn tools(&self) -> &[ToolSpec] {
        self.0.tools.specs().specs()
    }

    /// The limits that a run gets unless it states its own.
    pub fn limits(&self) -> &Limits {
        &self.0.options.limits
    }

    /// The time by its [clock](GateBuilder::clock).
    pub fn now(&self) -> Timestamp {
        self.0.ledger.clock.now()
    }

    /// An operator with this gate's store, clock, audit key and policy.
    pub fn operator(&self) -> Operator {
        let mut ledger = self.0.ledger.clone();
        ledger.observers.clear();
        let secrets = self.0.tools.specs().secrets().clone();
        let policy = Some(self.0.policy.clone());
        Operator {
            ledger,
            secrets,
            policy,
            groups: Arc::default(),
        }
    }

    /// Its store, for a program that keeps keyed rows of its own beside the runs. Keys that begin with
    /// `app/` are free for that, and all others are Stepgate's.
    pub fn store(&self) -> Arc<dyn Store> {
        self.0.ledger.store.clone()
    }

    /// A reader with this gate's store and audit key.
    pub fn reader(&self) -> Reader {
        self.operator().reader()
    }

    /// Creates a run and holds it.
    pub async fn begin(&self, run: impl Into<NewRun>) -> Result<Session, Error> {
        self.begin_observed(run.into(), None).await
    }

    /// Creates a run and leaves it queued, for a worker or a later [`attach`](Self::attach).
    pub async fn enqueue(&self, run: impl Into<NewRun>) -> Result<Run, Error> {
        let hold = self.create(run.into(), None, false).await?;
        Ok(hold.writer.durable().await)
    }

    /// Opens a session on a stored run, after checking its whole chain and applying any deadline
    /// that has passed. If the run's last holder died, this takes over. If the run is waiting,
    /// paused or over, the session takes no lease, and its first step returns the run.
    pub async fn attach(&self, run: impl Into<Attach>) -> Result<Session, Error> {
        self.attach_observed(run.into(), None).await
    }

    pub(crate) fn state(&self) -> &AppState {
        &self.0.state
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    async fn begin_observed(
        &self,
        run: NewRun,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Session, Error> {
        Session::new(self.create(run, observer, true).await?).await
    }

    async fn create(
        &self,
        run: NewRun,
        observer: Option<Arc<dyn Observer>>,
        take: bool,
    ) -> Result<Hold, Error> {
        let (row, is_named) = (run.row.clone(), run.has_id());
        let (id, started) = self.first_event(run)?;
        if is_named && self.reader().was_forgotten(&id).await? {
            return Err(InvalidInput::new(format!(
                "run {id} has been erased, and is not run a second time"
            ))
            .into());
        }
        let hold = self.hold(Loaded::blank(id.clone()), observer)?;
        let view = hold.writer.view().await?;
        let creation = |draft: &mut Draft| {
            draft.emit(started);
            if take {
                lifecycle::take(draft, &hold.name);
            }
        };
        let created = (hold.writer).commit_with_rows(&view, creation, |run| Ok(row.of(run)));
        match created.await? {
            Tried::Done(()) => Ok(hold),
            Tried::Refused(ref row) if let Some(key) = unique_key_in(row) => {
                let owner = self.0.ledger.store.rows(&RowQuery::at(row)).await?.pop();
                let owner = owner.map(|row| row.value).unwrap_or_default();
                Err(Error::KeyTaken {
                    key: key.to_owned(),
                    run: RunId::new(String::from_utf8_lossy(&owner))?,
                })
            }
            Tried::Raced | Tried::Refused(_) => Err(Error::AlreadyExists(id)),
        }
    }

    /// Opens a session on a run that is not stored yet and whose first decision is already made.
    /// The run is created in the session's first commit. If that commit loses a race for a row, the
    /// session stops with an empty run.
    async fn begin_staged(&self, run: NewRun, decision: Decision) -> Result<Session, Error> {
        let row = run.row.clone();
        let (id, started) = self.first_event(run)?;
        let hold = self.hold(Loaded::blank(id), None)?;
        let view = hold.writer.view().await?;
        let creation = |draft: &mut Draft| {
            draft.emit(started);
            lifecycle::take(draft, &hold.name);
            draft.emit(Decided {
                step: 0,
                heard: 0,
                decision: Arc::new(decision),
            });
        };
        (hold
            .writer
            .stage_with_rows(&view, creation, |run| row.of(run)))
        .await?;
        Session::new(hold).await
    }

    async fn attach_observed(
        &self,
        request: Attach,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Session, Error> {
        let head = self.0.ledger.head(&request.run).await?;
        self.attach_at(&head, request, observer).await
    }

    pub(crate) async fn attach_at(
        &self,
        head: &Head,
        request: Attach,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Session, Error> {
        let loaded = self.0.ledger.load(head).await?;
        request.check_agent(&loaded.run)?;
        let hold = self.hold(loaded, observer)?;
        hold.look_for_evidence().await?;

        // A dead holder may have left a run that only needs releasing.
        let needs_holder = |run: &Run| {
            let rests = run.is_paused() || matches!(run.work(), Work::Wait(_));
            !run.has_ended() && (run.holder().is_some() || !rests)
        };
        loop {
            let view = hold.writer.view().await?;
            let lifts_pause = request.unpause && view.run.is_paused();
            if !(needs_holder(&view.run) || lifts_pause || view.run.deadline().is_some()) {
                break;
            }
            let attached = hold.writer.commit(&view, |draft| {
                if lifts_pause {
                    command::unpause(draft, None);
                }
                if draft.run().holder().is_none() {
                    lifecycle::expire(draft);
                }
                if needs_holder(draft.run()) {
                    lifecycle::take(draft, &hold.name);
                    let (agent, options) = (request.agent.as_ref(), &self.0.options);
                    let budget = options.scope_budget.or(options.limits.scope_budget());
                    let tools = (!request.keeps_tools).then(|| self.0.tools.specs());
                    lifecycle::reconfigure(draft, agent, tools, budget);
                    if let Some(limit) = request.park_after {
                        lifecycle::park(draft, limit);
                    }
                }
            });
            if let Tried::Done(()) = attached.await? {
                break;
            }
        }
        Session::new(hold).await
    }

    fn first_event(&self, run: NewRun) -> Result<(RunId, RunStarted), Error> {
        let options = &self.0.options;
        let (id, mut started) = run.into_event(&options.limits, self.0.tools.specs())?;
        if options.scopes_each_run && started.scope.is_none() {
            started.scope = Some(format!("run:{}", RunId::random()?));
        }
        Ok((id, started))
    }

    fn hold(&self, loaded: Loaded, observer: Option<Arc<dyn Observer>>) -> Result<Hold, Error> {
        let name: Arc<str> = format!("{}#{}", self.0.holder_name, RunId::random()?).into();
        let holder = Holder {
            name: name.clone(),
            ttl: self.0.first_lease,
        };
        let mut ledger = self.0.ledger.clone();
        ledger.observers.extend(observer);
        Ok(Hold {
            gate: self.0.clone(),
            id: loaded.run.id().clone(),
            name,
            writer: Arc::new(Writer::new(ledger, loaded, Some(holder))),
        })
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.tools().iter().map(ToolSpec::name).collect();
        f.debug_struct("Gate")
            .field("tools", &tools)
            .field("policy", &self.0.policy_identity)
            .finish_non_exhaustive()
    }
}
