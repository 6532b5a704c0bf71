//! The loop that does a run's next work until the agent is needed or the run stops.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Consulted, Controls};
use crate::machine::run::{Stop, Work};
use crate::machine::transition::fact::Fact;
use crate::machine::transition::{Draft, judge, lifecycle};
use crate::runtime::ledger::{Tried, View, Writer};
use crate::{AgentError, CallId, Error, OnStop, Reason, Run, RunId};

/// Everything that a session needs to work on one run.
#[derive(Clone)]
pub(crate) struct Hold {
    pub(super) gate: Arc<Controls>,
    pub(super) id: RunId,
    pub(super) name: Arc<str>,
    pub(super) writer: Arc<Writer>,
}

pub(super) enum Reached {
    /// The agent is to decide on this state.
    Turn(Run),
    /// The run is not held any more, and this state is durable.
    Stop(Run),
    /// The intent is durable, and the lease is now the caller's to extend.
    HandedOver(Run),
}

impl Hold {
    /// Each pass reads the state again, so a change that loses a race is simply recomputed.
    /// `intercepted` holds the calls that the interceptor has already seen.
    pub(super) async fn advance(
        &self,
        intercepted: &mut HashSet<CallId>,
    ) -> Result<Reached, Error> {
        let writer = &self.writer;
        let mut judged_on = None;
        loop {
            self.abandon_requests().await?;
            let view = writer.view().await?;
            // Calls that start at once need not load again what they were just judged on.
            let consulted = judged_on.take().filter(|_| {
                self.gate.options.interceptor.is_none()
                    && self.may_go_on(&view)
                    && matches!(view.run.work(), Work::Start(_))
            });
            if !view.held {
                if !writer.barrier(&view).await? {
                    continue;
                }
                if view.lease_lost && !view.run.has_ended() {
                    return Err(Error::LeaseLost(self.id.clone()));
                }
                return Ok(Reached::Stop(view.run));
            }
            match view.run.work() {
                Work::Wait(_) => writer.stage(&view, release).await?,
                _ if !self.may_go_on(&view) => writer.stage(&view, release).await?,
                // Boxed, since it is needed once in a run.
                Work::Decide
                    if view.run.step_count() == 0 && !Box::pin(self.prepare(&view)).await? => {}
                Work::Decide => {
                    if let Some(limit) = view.run.limit_on_steps() {
                        writer
                            .stage(&view, |draft| lifecycle::reach_limit(draft, limit))
                            .await?;
                    // A decision cannot be undone, so it must not depend on a verdict that can.
                    } else if !view.has_tentative || writer.barrier(&view).await? {
                        intercepted.clear();
                        return Ok(Reached::Turn(view.run));
                    }
                }
                Work::Judge => judged_on = self.judge(&view).await?,
                Work::Recover => {
                    let cause = "its caller stopped waiting before the tool answered";
                    writer
                        .stage(&view, |draft| lifecycle::interrupt_calls(draft, cause))
                        .await?;
                }
                Work::Start(calls) => {
                    if !self.intercept_before(&view, &calls, intercepted).await?
                        && let Some(run) = self.execute(&view, &calls, consulted).await?
                    {
                        return Ok(Reached::HandedOver(run));
                    }
                }
                Work::Reconcile(call) => {
                    if let Some(run) = self.reconcile(&view, call).await? {
                        return Ok(Reached::HandedOver(run));
                    }
                }
                Work::Verify => self.verify(&view).await?,
                Work::End(reason) => {
                    writer
                        .stage(&view, |draft| lifecycle::end_as_asked(draft, reason))
                        .await?
                }
            }
        }
    }

    pub(super) fn may_go_on(&self, view: &View) -> bool {
        view.held && !view.run.is_paused() && !self.writer.signal.is_closing()
    }

    pub(super) async fn judge(&self, view: &View) -> Result<Option<Consulted>, Error> {
        let mut consulted = self.consult(view).await?;
        loop {
            let step = |draft: &mut Draft| {
                self.with_rules(&consulted, draft, judge::step);
            };
            self.writer.stage(view, step).await?;
            if consulted.is_complete() {
                return Ok(Some(consulted));
            }
            if !self.load_wanted(view, &mut consulted).await? {
                return Ok(None);
            }
        }
    }

    /// Settles this holder's requests to a model that were dropped before they ended.
    pub(super) async fn abandon_requests(&self) -> Result<(), Error> {
        if let Some(fence) = self.writer.fence_with_open_attempts().await? {
            self.writer.record(Fact::Abandoned(fence));
        }
        Ok(())
    }

    /// Commits a change, and retries after each lost race for as long as the run is held.
    pub(super) async fn commit_while_held(
        &self,
        transition: impl Fn(&mut Draft),
    ) -> Result<(), Error> {
        loop {
            let view = self.writer.view().await?;
            if !view.held
                || matches!(
                    self.writer.commit(&view, &transition).await?,
                    Tried::Done(())
                )
            {
                return Ok(());
            }
        }
    }

    /// Pauses or fails the run, depending on why the agent made no decision.
    pub(super) async fn give_up(&self, error: AgentError) -> Result<(), Error> {
        self.abandon_requests().await?;
        let detail = error.to_string();
        let is_scope_budget = matches!(
            error,
            AgentError::Limit {
                is_scope_budget: true,
                ..
            }
        );
        let (reason, action) = match error {
            AgentError::Gate(error) => return Err(error),
            AgentError::Outdated => return Ok(()),
            AgentError::Stopping => {
                self.writer.signal.interrupt().stop();
                return Ok(());
            }
            AgentError::Limit { reason, .. }
                if reason.final_status() == crate::RunStatus::Failed =>
            {
                (reason, self.writer.view().await?.run.limits().on_limit())
            }
            AgentError::Model(error) if error.needs_person() => {
                (Reason::NeedsPerson, OnStop::Pause)
            }
            AgentError::Model(error) if error.is_unavailable() => {
                (Reason::ModelUnavailable, self.gate.options.on_unavailable)
            }
            _ => (Reason::AgentError, OnStop::Fail),
        };
        let stop = || Stop {
            is_scope_budget,
            ..Stop::new(reason, &detail)
        };
        self.commit_while_held(|draft| lifecycle::stop(draft, stop(), action))
            .await
    }
}

fn release(draft: &mut Draft) {
    lifecycle::expire(draft);
    if !draft.run().has_ended() {
        lifecycle::release(draft);
    }
}
