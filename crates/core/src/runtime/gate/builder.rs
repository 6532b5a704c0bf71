//! Putting a gate together.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::relay::Direct;
use super::{Controls, Gate, Options, Renewer};
use crate::machine::cap::Capped;
use crate::model::RetryPolicy;
use crate::runtime::ledger::{Ledger, ScopeHistory};
use crate::runtime::tool::AppState;
use crate::runtime::tool::Toolbox;
use crate::{
    AuditKey, Cap, Clock, CompletionCheck, EffectPolicy, Error, Interceptor, InvalidInput, Limits,
    Observer, OnStop, Policy, Reconciler, Relay, ScopeBudget, Tool, ToolSpec,
};

type Wrapper = Box<dyn FnOnce(Arc<dyn Policy>) -> Arc<dyn Policy> + Send + Sync>;

/// Builds a [`Gate`].
#[must_use]
pub struct GateBuilder {
    ledger: Ledger,
    tools: Vec<Arc<dyn Tool>>,
    policy: Arc<dyn Policy>,
    wrappers: Vec<Wrapper>,
    caps: Vec<Cap>,
    state: AppState,
    renew_on: Option<Handle>,
    holder_name: String,
    options: Options,
}

impl GateBuilder {
    pub(super) fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            tools: Vec::new(),
            policy: Arc::new(EffectPolicy::default()),
            wrappers: Vec::new(),
            caps: Vec::new(),
            state: AppState::new(),
            renew_on: None,
            holder_name: format!("pid-{}", std::process::id()),
            options: Options {
                callers_tools: Vec::new(),
                limits: Limits::default(),
                scope_budget: None,
                retry: RetryPolicy::default(),
                on_unavailable: OnStop::Pause,
                lease_ttl: Duration::from_secs(30),
                scope_window: ScopeHistory::USUAL_WINDOW,
                scopes_each_run: false,
                interceptor: None,
                checks: Vec::new(),
                reconciler: None,
                relay: Box::new(Direct),
            },
        }
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = impl Tool>) -> Self {
        tools.into_iter().fold(self, Self::tool)
    }

    /// Says what a tool is that [a caller runs](Gate::handing_over). This entry
    /// [wins](ToolSpec::completed_by) over what the caller declares. No agent is offered the tool.
    pub fn callers_tool(mut self, entry: ToolSpec) -> Self {
        self.options.callers_tools.push(entry);
        self
    }

    /// Replaces the default [`EffectPolicy`].
    pub fn policy(mut self, policy: impl Policy) -> Self {
        self.policy = Arc::new(policy);
        self
    }

    /// Wraps the gate's policy in another, whether [`policy`](Self::policy) is called before or
    /// after.
    pub fn around_policy<P: Policy>(
        mut self,
        wrap: impl FnOnce(Arc<dyn Policy>) -> P + Send + Sync + 'static,
    ) -> Self {
        self.wrappers.push(Box::new(|inner| Arc::new(wrap(inner))));
        self
    }

    /// Adds a cap, which can only make the policy's verdicts stricter.
    pub fn cap(mut self, cap: Cap) -> Self {
        self.caps.push(cap);
        self
    }

    /// Sets the limits of new runs. A stored run keeps its own limits, except that this scope
    /// budget applies if it is lower than the run's.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// Applies this budget to each stored run that has a scope, instead of the budget in
    /// [`limits`](Self::limits). Use it on a gate that also starts runs with no scope.
    pub fn stored_runs_budget(mut self, budget: ScopeBudget) -> Self {
        self.options.scope_budget = Some(budget);
        self
    }

    /// Sets when failed requests to a model are sent again.
    pub fn retry(mut self, retry: RetryPolicy) -> Self {
        self.options.retry = retry;
        self
    }

    /// Sets what a run does when its model is unavailable. It pauses by default.
    pub fn on_unavailable(mut self, action: OnStop) -> Self {
        self.options.on_unavailable = action;
        self
    }

    /// Sets how long after its holder's death a run can be taken over: 30 seconds by default, and
    /// at least one. A live holder renews every third of that.
    pub fn lease_ttl(mut self, ttl: Duration) -> Self {
        self.options.lease_ttl = ttl;
        self
    }

    /// Renews leases on a task of `runtime` instead of on the gate's own thread. Renewals then
    /// follow Tokio's paused time, and stop while a tool blocks all of the runtime's threads.
    pub fn renew_leases_on(mut self, runtime: Handle) -> Self {
        self.renew_on = Some(runtime);
        self
    }

    /// Names this process in leases and records, instead of its process id. Each session adds a
    /// random suffix, so the name need not be unique.
    pub fn holder_name(mut self, name: impl Into<String>) -> Self {
        self.holder_name = name.into();
        self
    }

    /// Whether a new run that names no scope gets one of its own, which its children then share. A policy
    /// sees other runs' calls only through a scope, so without one an agent could get past a rule over its
    /// history by starting a child. It is off unless a crate that adds sub-agents turns it on.
    pub fn scope_each_run(mut self, yes: bool) -> Self {
        self.options.scopes_each_run = yes;
        self
    }

    /// Sets how many of a scope's calls one [history query](crate::HistoryQuery) may load: 50,000
    /// by default, and at least one. If a policy needs more to judge a call, the call is denied.
    pub fn scope_window(mut self, calls: usize) -> Self {
        self.options.scope_window = calls.max(1);
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.ledger.clock = Arc::new(clock);
        self
    }

    /// Keys the hash chain.
    pub fn audit_key(mut self, key: AuditKey) -> Self {
        self.ledger.chain.0 = Some(key);
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.ledger.observers.push(Arc::new(observer));
        self
    }

    /// Sets the interceptor.
    pub fn interceptor(mut self, interceptor: impl Interceptor) -> Self {
        self.options.interceptor = Some(Box::new(interceptor));
        self
    }

    /// Sends every attempt at a tool or a model through `relay`.
    pub fn relay(mut self, relay: impl Relay) -> Self {
        self.options.relay = Box::new(relay);
        self
    }

    /// Adds a check that a proposed completion must pass. Several are asked in order, and only one
    /// of them may ask for an approval.
    pub fn completion_check(mut self, check: impl CompletionCheck) -> Self {
        self.options.checks.push(Box::new(check));
        self
    }

    /// Sets the reconciler that is asked about any tool's unknown outcomes.
    pub fn reconciler(mut self, reconciler: impl Reconciler) -> Self {
        self.options.reconciler = Some(Box::new(reconciler));
        self
    }

    /// Gives tools a value, by its type, through [`Invocation::state`](crate::Invocation::state).
    /// It is never recorded.
    pub fn state<T: Any + Send + Sync>(mut self, value: T) -> Self {
        self.state.insert(TypeId::of::<T>(), Box::new(value));
        self
    }

    /// Checks the tools' names and compiles their schemas.
    pub fn build(self) -> Result<Gate, Error> {
        let ttl = self.options.lease_ttl;
        if ttl < Duration::from_secs(1) {
            return Err(InvalidInput::new("a lease lasts at least one second").into());
        }
        let policy = (self.wrappers.into_iter()).fold(self.policy, |inner, wrap| wrap(inner));
        let tools = Toolbox::new(self.tools)?;
        let specs = (tools.specs().specs().iter()).chain(&self.options.callers_tools);
        let names = specs.map(ToolSpec::name).collect();
        for cap in &self.caps {
            if let Some(tool) = cap.unknown_tool(&names) {
                let problem = format!("the cap `{}` names no tool with `{tool}`", cap.name());
                return Err(InvalidInput::new(problem).into());
            }
        }
        let capped = |inner, cap| Arc::new(Capped(inner, cap)) as Arc<dyn Policy>;
        let policy = self.caps.into_iter().fold(policy, capped);
        Ok(Gate(Arc::new(Controls {
            tools: tools.into(),
            holder_name: self.holder_name.into(),
            starts_calls: true,
            first_lease: ttl,
            handed_over: Arc::default(),
            renewer: Renewer::start(&self.ledger.store, ttl, self.renew_on.as_ref())?.into(),
            ledger: self.ledger,
            policy_identity: policy.identity().into(),
            policy,
            scopes: Default::default(),
            totals: Default::default(),
            tiers: Default::default(),
            state: Arc::new(self.state),
            options: self.options.into(),
        })))
    }
}

impl fmt::Debug for GateBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder").finish_non_exhaustive()
    }
}
