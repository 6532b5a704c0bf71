//! Policies, which judge every valid call.

mod approvers;
mod effects;
mod lookups;
mod query;
mod question;
mod terms;
mod verdict;

use std::sync::Arc;

use crate::machine::run::Phase;
use crate::{
    ApprovalStatus, BoxError, Call, CallId, Cap, Json, Run, ScopeCall, Timestamp, ToolSpec,
};
pub use approvers::{Approvers, Groups};
pub use effects::EffectPolicy;
pub(crate) use lookups::{LoadedCalls, LoadedTotal, Loads, Wanted};
pub use lookups::{Lookups, ScopeCalls};
pub(crate) use query::{Content, ToolNames};
pub use query::{Fields, HistoryQuery};
pub use question::{Doubt, Question, Sighting};
pub use terms::Terms;
pub use verdict::{Outcome, Shadow, Verdict};

/// Decides whether a call may run.
///
/// A policy is asked when a call is proposed, and again just before the call starts, on the very
/// state that its intent commits on. It is also asked again whenever it reads something that the
/// gate has not loaded yet. So it must be a quick, pure function of its input. An error or a panic
/// denies the call.
///
/// ```
/// use stepgate_core::{CallStatus, Verdict, policy_fn};
///
/// // An order must be looked up before it is refunded.
/// let policy = policy_fn("look-first", |request| {
///     let was_looked_up = request.history().any(|call| {
///         call.tool() == "lookup_order" && call.status() == CallStatus::Succeeded
///     });
///     Ok(match request.tool().name() {
///         "refund" if !was_looked_up => Verdict::deny("Look the order up first."),
///         _ => Verdict::allow(),
///     })
/// });
/// ```
///
/// To limit how much calls add up to, declare a [`Cap`].
#[auto_impl::auto_impl(Arc)]
pub trait Policy: Send + Sync + 'static {
    /// Judges one call.
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError>;

    /// A short name and version that is recorded with each verdict.
    fn identity(&self) -> &str {
        "custom"
    }

    /// The parts of a scope's history that the policy may read. [Pruning](crate::Operator::prune)
    /// keeps these. The default is everything.
    fn reads(&self) -> Vec<HistoryQuery> {
        vec![HistoryQuery::everything()]
    }

    /// The caps that the policy uses. Pruning lets them count a run's calls before the run is
    /// removed.
    fn caps(&self) -> Vec<Cap> {
        Vec::new()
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
    now: Timestamp,
    lookups: Lookups,
}

impl<'a> PolicyInput<'a> {
    pub(crate) fn new(
        run: &'a Run,
        call: CallId,
        (tool, args): (&'a ToolSpec, &'a Json),
        now: Timestamp,
        loads: Arc<Loads>,
    ) -> Self {
        Self {
            run,
            call,
            tool,
            args,
            now,
            lookups: Lookups::new(run, now, loads),
        }
    }

    /// An input for trying a rule on one of `run`'s calls outside a gate. It has no scope history
    /// and no cap totals. Returns `None` if the call has no usable arguments or no known tool.
    pub fn of(run: &'a Run, call: &'a Call) -> Option<Self> {
        Self::at(run, call, run.updated_at())
    }

    pub(crate) fn at(run: &'a Run, call: &'a Call, now: Timestamp) -> Option<Self> {
        let asked = (run.spec_of(call)?, call.args()?);
        Some(Self::new(run, call.id(), asked, now, Arc::default()))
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

    /// Every call that other runs of this run's scope have started, whole and oldest first. To load
    /// only some, use [`Lookups::scope_calls`].
    ///
    /// If some of the history is [missing](Self::scope_history_is_cut) and the policy does not
    /// check for that, the call is denied whatever the policy answers.
    pub fn scope_history(&self) -> impl DoubleEndedIterator<Item = &ScopeCall> {
        let (calls, is_cut) = self.whole_scope();
        self.lookups.basis().saw_cut_history |= is_cut;
        calls.map(|call| &**call)
    }

    /// Whether [`scope_history`](Self::scope_history) lacks older calls, which did not fit in the
    /// [`scope_window`](crate::GateBuilder::scope_window), or parts of calls that were pruned.
    pub fn scope_history_is_cut(&self) -> bool {
        self.lookups.basis().knows_of_cut = true;
        self.whole_scope().1
    }

    /// Access to data outside the run.
    pub fn lookups(&self) -> &Lookups {
        &self.lookups
    }

    fn whole_scope(&self) -> (impl DoubleEndedIterator<Item = &Arc<ScopeCall>>, bool) {
        let (calls, is_cut) = self.lookups.loaded(&HistoryQuery::everything());
        let is_partial = |call: &Arc<ScopeCall>| call.lacks_args || call.lacks_result;
        (calls.clone(), is_cut || calls.into_iter().any(is_partial))
    }

    /// Whether caps must charge the call if it starts now. They charge its first attempt, and each
    /// attempt that a person orders after an unknown outcome.
    pub(crate) fn would_be_charged(&self) -> bool {
        let is_once_more = |call: &Call| {
            let asked =
                (self.run.last_step()).and_then(|step| step.newest_approval(Some(self.call)));
            call.phase == Phase::Unknown
                && asked.is_some_and(|asked| asked.status() == ApprovalStatus::Granted)
        };
        (self.run.call(self.call)).is_none_or(|call| call.attempts() == 0 || is_once_more(call))
    }
}
