//! The question that every valid call is put to.

mod approvers;
mod effects;
mod terms;
mod verdict;

use std::sync::Arc;

use crate::{BoxError, Call, CallId, Json, Run, ScopeCall, ScopeHistory, Timestamp, ToolSpec};
pub use approvers::Approvers;
pub use effects::EffectPolicy;
pub use terms::Terms;
pub use verdict::{Outcome, Shadow, Verdict};

/// Decides whether a call may run.
///
/// A policy is asked when a call is proposed and again on the very state that its intent commits
/// on, so it must be a quick, pure function of its input. An error or a panic denies the call.
///
/// ```
/// use stepgate_core::{Verdict, policy_fn};
///
/// // At most 500 leaves in one run, however the agent splits it.
/// let cap = policy_fn("cap", |request| {
///     let amount = |args: &stepgate_core::Json| args.value()["amount"].as_u64().unwrap_or(0);
///     let earlier = request.history().filter(|call| call.may_have_effect());
///     let spent = earlier.filter_map(|call| call.args()).map(amount);
///     Ok(match spent.fold(amount(request.args()), u64::saturating_add) {
///         0..=500 => Verdict::allow(),
///         _ => Verdict::deny("This run may pay 500 in all."),
///     })
/// });
/// ```
pub trait Policy: Send + Sync + 'static {
    /// Judges one call.
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError>;

    /// A short name and version that is recorded with each verdict.
    fn identity(&self) -> &str {
        "custom"
    }
}

impl<P: Policy + ?Sized> Policy for Arc<P> {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        (**self).judge(request)
    }

    fn identity(&self) -> &str {
        (**self).identity()
    }
}

/// A policy made from a function, recorded under `identity`.
pub fn policy_fn<F>(identity: impl Into<String>, judge: F) -> impl Policy
where
    F: Fn(&PolicyInput<'_>) -> Result<Verdict, BoxError> + Send + Sync + 'static,
{
    FnPolicy(identity.into(), judge)
}

struct FnPolicy<F>(String, F);

impl<F> Policy for FnPolicy<F>
where
    F: Fn(&PolicyInput<'_>) -> Result<Verdict, BoxError> + Send + Sync + 'static,
{
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        (self.1)(request)
    }

    fn identity(&self) -> &str {
        &self.0
    }
}

/// What a policy sees.
#[derive(Debug)]
pub struct PolicyInput<'a> {
    pub(crate) run: &'a Run,
    pub(crate) call: CallId,
    pub(crate) tool: &'a ToolSpec,
    pub(crate) args: &'a Json,
    pub(crate) now: Timestamp,
    pub(crate) scope: Option<&'a ScopeHistory>,
}

impl<'a> PolicyInput<'a> {
    /// For trying a rule on one of `run`'s calls outside a gate, with no scope's history. There is none
    /// for a call with no usable arguments or no known tool.
    pub fn of(run: &'a Run, call: &'a Call) -> Option<Self> {
        Some(Self {
            run,
            call: call.id(),
            tool: run.spec_of(call)?,
            args: call.args()?,
            now: run.updated_at(),
            scope: None,
        })
    }

    /// The run: its goal, labels, context, usage and notes.
    pub fn run(&self) -> &'a Run {
        self.run
    }

    /// The call being judged.
    pub fn call(&self) -> CallId {
        self.call
    }

    /// The tool that it asks for.
    pub fn tool(&self) -> &'a ToolSpec {
        self.tool
    }

    /// Its arguments, which have passed the schema.
    pub fn args(&self) -> &'a Json {
        self.args
    }

    /// The time that the verdict is recorded under.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Every other call of the run that has been judged, oldest first. When a step is first judged
    /// that is the calls before this one; just before a call runs, it is the later ones too.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &'a Call> + use<'a> {
        let this = self.call;
        (self.run.calls()).filter(move |call| call.id() != this && !call.awaits_verdict())
    }

    /// The latest calls that other runs of this run's scope have started, oldest first. A call
    /// starts only if no other has since, so a cap over these holds across processes.
    pub fn scope_history(&self) -> impl DoubleEndedIterator<Item = &'a ScopeCall> + use<'a> {
        let own = self.run;
        let calls = self.scope.into_iter().flat_map(ScopeHistory::calls);
        calls.filter(move |call| !call.is_of(own))
    }

    /// Whether older calls of the scope lie outside [`scope_history`](Self::scope_history). See
    /// [`GateBuilder::scope_window`](crate::GateBuilder::scope_window).
    pub fn scope_history_is_cut(&self) -> bool {
        self.scope.is_some_and(ScopeHistory::is_cut)
    }
}
