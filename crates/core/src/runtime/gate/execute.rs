//! Running tools once their intents are stored, and following up on calls that gave no answer.
//!
//! Calls are judged in order, and all approvals are asked together. Neighbouring reads run side by side, 16 at a
//! time. A mutation or a terminal tool runs alone, after all calls before it, and is judged again on the state that
//! its intent commits on.
//!
//! A mutation that was started and has no stated answer is unknown. The gate tries, in order:
//!
//! 1. The tool's reconciler, then the gate's. Both are asked again at each resume.
//! 2. For a tool that honours the idempotency key, up to two more attempts within its window.
//! 3. A person, through an approval of kind `interrupted_side_effect`, which never expires.
//!
//! If a second attempt fails, the call stays unknown, because that says nothing about the first. A result that
//! arrives after a takeover replaces the pending question, and voids a grant to run it once more. A result that
//! arrives after the run has ended settles its call.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Consulted, Gate, Hold};
use crate::machine::transition::fact::Fact;
use crate::machine::transition::{Draft, reconcile, retry, start};
use crate::runtime::contain_async;
use crate::runtime::ledger::{Tried, View};
use crate::{
    BoxError, Call, CallId, CallStatus, Error, Finding, Invocation, Reply, Run, ToolError,
    ToolSpec, UnknownCall,
};

/// How many reads of one step run side by side.
const MAX_PARALLEL_READS: usize = 16;
/// If a tool takes longer than this, the run checks for an operator's message before its next step.
const SLOW_TOOL: Duration = Duration::from_millis(5);
/// The wait before an idempotent call is tried again, times the attempts so far.
const RETRY_WAIT: Duration = Duration::from_millis(250);

impl Hold {
    /// Commits the intents of `calls`, runs those that may run, and stages their results. If the call
    /// is one for a caller to run, this returns the run with its intent, and does no more.
    pub(super) async fn execute(
        &self,
        view: &View,
        calls: &[CallId],
        consulted: Option<Consulted>,
    ) -> Result<Option<Run>, Error> {
        if !self.gate.starts_calls {
            self.writer.signal.interrupt().stop();
            return Ok(None);
        }
        let calls = &calls[..calls.len().min(MAX_PARALLEL_READS)];
        let Some((started, run)) = self.start(view, calls, consulted).await? else {
            return Ok(None);
        };
        if started.is_empty() {
            return Ok(None);
        }

        let may_act = self.writer.may_act().await?;
        // Even if the lease may have lapsed, this cannot say that the call never started: a caller
        // that asked again may have its ticket already.
        if (self.gate.tools.specs().specs().iter()).any(ToolSpec::is_run_by_caller) {
            return Ok(may_act.then_some(run));
        }
        let began = Instant::now();
        let mut running: FuturesUnordered<_> = started
            .iter()
            .filter_map(|id| run.call(*id))
            .map(|call| self.attempt(&run, call, may_act))
            .collect();
        while let Some(returned) = running.next().await {
            if let Some(fact) = returned {
                self.writer.record(fact);
            }
        }
        if began.elapsed() > SLOW_TOOL {
            // An error here is harmless: the next commit finds whatever was missed.
            let _ = self.writer.refresh().await;
        }
        self.intercept_after(&started).await.map(|()| None)
    }

    /// Commits the intents, and returns the started calls with the new run. A lost race gives
    /// `None`.
    async fn start(
        &self,
        view: &View,
        calls: &[CallId],
        consulted: Option<Consulted>,
    ) -> Result<Option<(Vec<CallId>, Run)>, Error> {
        let mut consulted = match consulted {
            Some(consulted) => consulted,
            None => self.consult(view).await?,
        };
        loop {
            let intents = |draft: &mut Draft| {
                let started = self.with_rules(&consulted, draft, |draft, rules| {
                    start::calls(draft, rules, calls)
                });
                Some((started?, draft.run().clone()))
            };
            let rows = |run: &Run| consulted.rows(run, view.run.revision());
            match self.writer.commit_with_rows(view, intents, rows).await? {
                Tried::Done(None) if self.load_wanted(view, &mut consulted).await? => {}
                Tried::Done(started) => return Ok(started),
                Tried::Raced | Tried::Refused(_) => return Ok(None),
            }
        }
    }

    /// One attempt, or `None` if it was dropped because the session is stopping.
    async fn attempt(&self, run: &Run, call: &Call, may_act: bool) -> Option<Fact> {
        let signal = &self.writer.signal;
        let tool = self.gate.tools.get(call.tool())?;
        let extension = Arc::default();
        let invocation = Invocation {
            run: run.clone(),
            id: call.id(),
            attempt: call.attempts(),
            args: call.args()?.clone(),
            key: Default::default(),
            gate: Gate(self.gate.clone()),
            signal: signal.clone(),
            extension: Arc::clone(&extension),
        };
        let work = async {
            if !may_act {
                return Err(ToolError::failed(
                    "It was never started: its executor lost the run.",
                ));
            }
            let call = async { self.gate.options.relay.call(&*tool.tool, invocation).await };
            within_timeout(&tool.spec, &extension, call).await
        };
        let answer: Result<Reply, ToolError> = tokio::select! {
            biased;
            answer = work => answer,
            () = signal.yielding(), if tool.spec.is_repeatable() => return None,
            () = signal.abandoning() => return None,
        };
        Some(Fact::Returned {
            call: call.id(),
            attempt: call.attempts(),
            answer,
        })
    }

    /// Settles an unknown outcome: from evidence if there is any, else by an idempotent retry, else
    /// by asking a person. It returns what [`execute`](Self::execute) does.
    pub(super) async fn reconcile(&self, view: &View, id: CallId) -> Result<Option<Run>, Error> {
        // Store the unknown outcome first, because a reconciler may act on it, as by revoking a
        // key.
        if !self.writer.barrier(view).await? {
            return Ok(None);
        }
        let signal = &self.writer.signal;
        let Some(call) = view.run.call(id) else {
            return Ok(None);
        };
        let Some(finding) = signal
            .unless_raised(self.find_evidence(&view.run, call))
            .await
        else {
            return Ok(None);
        };
        let tool = self.gate.tools.get(call.tool());
        let may_retry =
            tool.is_some_and(|t| retry::may_retry(call, &t.spec, view.run.updated_at()));
        if matches!(finding, Finding::Unsure) && may_retry {
            let wait = self.gate.ledger.clock.sleep(RETRY_WAIT * call.attempts());
            if signal.unless_closing(wait).await.is_some() {
                return self.execute(view, &[id], None).await;
            }
            return Ok(None);
        }
        self.writer
            .stage(view, |draft| reconcile::apply_finding(draft, id, finding))
            .await?;
        Ok(None)
    }

    /// Asks again about an outcome that a person has not settled yet, since evidence may have
    /// turned up meanwhile. Like a person's answer, this needs no lease.
    pub(super) async fn look_for_evidence(&self) -> Result<(), Error> {
        let view = self.writer.view().await?;
        let run = &view.run;
        let mut calls = run.current_calls().iter();
        let open = calls.find(|call| call.status() == CallStatus::Unknown);
        let Some(call) = open.filter(|_| run.holder().is_none()) else {
            return Ok(());
        };
        match self.find_evidence(run, call).await {
            Finding::Unsure => {}
            Finding::Conflict(_) if run.has_ended() => {}
            finding => {
                self.writer
                    .commit(&view, |draft| {
                        reconcile::apply_finding(draft, call.id(), finding)
                    })
                    .await?;
            }
        }
        Ok(())
    }

    async fn find_evidence(&self, run: &Run, call: &Call) -> Finding {
        let unknown = UnknownCall { run, call };
        let tool = self.gate.tools.get(call.tool());
        let limit = tool.map_or(ToolSpec::DEFAULT_TIMEOUT, |tool| tool.spec.timeout());
        let mut finding = Finding::Unsure;
        if let Some(tool) = tool {
            let relay = &self.gate.options.relay;
            let search = async { relay.reconcile(&*tool.tool, &unknown).await };
            finding = or_unsure(limit, search).await;
        }
        if let (Finding::Unsure, Some(reconciler)) = (&finding, &self.gate.options.reconciler) {
            finding = or_unsure(limit, async { reconciler.reconcile(&unknown).await }).await;
        }
        finding
    }
}

async fn within_timeout(
    spec: &ToolSpec,
    extension: &Mutex<Option<Instant>>,
    call: impl Future<Output = Result<Reply, ToolError>>,
) -> Result<Reply, ToolError> {
    let mut call = pin!(contain_async(call));
    let mut answer = timeout(spec.timeout(), &mut call).await;
    while answer.is_err() {
        let Some(deadline) = extension.lock().take() else {
            break;
        };
        answer = timeout_at(deadline, &mut call).await;
    }
    match answer {
        Ok(Ok(answer)) => answer,
        Ok(Err(panic)) => Err(ToolError::unknown(format!("the tool {panic}"))),
        Err(_) => Err(ToolError::unknown(format!(
            "the tool timed out after {}",
            humantime::format_duration(spec.timeout())
        ))),
    }
}

async fn or_unsure(
    limit: Duration,
    search: impl Future<Output = Result<Finding, BoxError>>,
) -> Finding {
    match timeout(limit, contain_async(search)).await {
        Ok(Ok(Ok(finding))) => finding,
        _ => Finding::Unsure,
    }
}
