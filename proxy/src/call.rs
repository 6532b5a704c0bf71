//! A host's calls and tasks, handed to [`stepgate_calls`]. A task's id is its run's.

use std::sync::Arc;

use rmcp::model::ErrorData;
use stepgate_calls::{CallOutcome, CallerId, Handled, Request};
use stepgate_core::{CallStatus, Error, Run, RunId, RunStatus, Tool, ToolSpec};
use stepgate_mcp::{Offer, Refusal};
use tokio::time::Instant;

use crate::answer::Answer;
use crate::caller::Host;
use crate::{News, Proxy};

pub(crate) const AWAITING_APPROVAL: &str =
    "PENDING_APPROVAL: it is waiting for a person's approval.";

pub(crate) enum Reply {
    Answer(Answer),
    Task(Box<Run>),
    /// The server's own error, which says what the host must do first, and the answer for a host that
    /// cannot take that.
    Demand(ErrorData, Answer),
}

pub(crate) enum Progress {
    Working(&'static str),
    Done(Answer),
    Cancelled,
}

impl Proxy {
    pub(crate) async fn call(
        &self,
        tool: String,
        args: Arc<str>,
        key: Option<String>,
        mut host: Host,
    ) -> Reply {
        let (began, offer) = (Instant::now(), host.relay.offer);
        // Such a call would be taken for a repeat of a passage.
        if self.setup.passages.contains(&tool) {
            return Reply::Answer(Answer::invalid(self.no_such_tool(&tool, offer)));
        }
        let mut request = host.relay.adopt(self.setup.calls.request(&tool, &args));
        drop(args);
        if let Some(key) = key {
            request = request.with_key(key);
        }
        let handled = match submit(&request, &mut host).await {
            Ok(handled) => handled,
            Err(Error::Invalid(why)) => return Reply::Answer(Answer::invalid(why)),
            Err(error) => {
                self.report(News::Store(&error));
                return Reply::Answer(Answer::store_has_failed());
            }
        };
        let proxy = host.proxy.clone();
        let known = proxy.setup.calls.spec_of(&tool).map(ToolSpec::name);
        (self.shared.metrics).count_call(known.unwrap_or_default(), &handled, began.elapsed());

        let is_invalid = |run: &Run| run.calls().any(|call| call.status() == CallStatus::Invalid);
        let answer = match (&handled.outcome, &handled.run) {
            (CallOutcome::Pending(_), Some(run)) if host.takes_tasks => {
                return Reply::Task(Box::new(run.clone()));
            }
            // The run names all of the gate's tools, and a host is offered only some.
            (_, Some(run)) if is_invalid(run) && known.is_none() => {
                Answer::invalid(proxy.no_such_tool(&tool, offer))
            }
            (_, Some(run)) => {
                Answer::of(&handled, host.result).with_key_order_note(run, request.args())
            }
            (_, None) => Answer::of(&handled, host.result),
        };
        let answer = proxy.fit_for_host(&tool, answer);
        match (host.demand, &handled.outcome) {
            (Some(demand), CallOutcome::Failed(_)) => Reply::Demand(demand, answer),
            _ => Reply::Answer(answer),
        }
    }

    /// Notes the links in an answer, so that they can be followed. Hosts reject a success that lacks the
    /// structured content that its tool promises, so a duplicate that lacks it is marked as an error.
    fn fit_for_host(&self, tool: &str, mut answer: Answer) -> Answer {
        if let Some(tool) = self.setup.bridged.get(tool) {
            let mut owners = self.shared.resource_owners.lock();
            owners.note_links(tool.server().name(), answer.result.links());
        }
        if answer.is_from_record && !answer.result.has_structure() && self.promises_structure(tool)
        {
            answer.result = answer.result.with_error(true);
        }
        answer
    }

    /// A tool that other hosts are not shown may exist for a host with this offer.
    async fn look_for(&self, tool: &str, offer: Offer) {
        if let Some(tool) = self.setup.bridged.get(tool)
            && tool.refusal() == Some(Refusal::Missing)
            && !tool.server().offering(offer).has_listed()
        {
            self.relist_all(vec![tool.server().offering(offer)]).await;
        }
    }

    /// Runs a task's call if it has been approved since.
    pub(crate) async fn poll_task(
        &self,
        owner: Option<&CallerId>,
        id: &RunId,
        mut host: Host,
    ) -> Result<(Run, Progress), Error> {
        let before = self.setup.calls.run(owner, id).await?;
        if self.is_outdated(&before) {
            self.setup.calls.withdraw(id).await?;
        }
        let handled = self.setup.calls.poll(owner, id, &mut host).await?;
        let run = handled.run.clone().unwrap_or(before);
        let progress = match handled.outcome {
            CallOutcome::Pending(_) => Progress::Working(AWAITING_APPROVAL),
            CallOutcome::InProgress => Progress::Working("IN_PROGRESS: it is running."),
            CallOutcome::Paused => Progress::Working("BLOCKED: a person has put it on hold."),
            CallOutcome::ToolUnavailable => {
                Progress::Working("UNAVAILABLE: its server does not answer.")
            }
            CallOutcome::Withdrawn if run.status() == RunStatus::Cancelled => Progress::Cancelled,
            _ => Progress::Done(self.fit_for_host(run.goal(), Answer::of(&handled, host.result))),
        };
        Ok((run, progress))
    }

    /// Withdraws a call that has not started. One that has goes on.
    pub(crate) async fn cancel_task(&self, run: Run) -> Result<(), Error> {
        let id = &run.id().clone();
        let has_started = run.has_started_a_call();
        match Handled::of(run, self.gate().now()).outcome {
            CallOutcome::Pending(_) | CallOutcome::InProgress if !has_started => {
                self.setup.calls.withdraw(id).await
            }
            _ => Ok(()),
        }
    }

    /// Withdraws the calls that are [outdated](Self::is_outdated), and then sweeps the rest.
    pub(crate) async fn sweep(&self) -> Result<(), Error> {
        let calls = &self.setup.calls;
        if self
            .setup
            .bridged
            .values()
            .any(|tool| tool.refusal().is_some())
        {
            for run in calls.open_runs().await? {
                // The sweep below reports a run that cannot be read.
                let loaded = self.gate().reader().run(&run.id).await;
                if loaded.is_ok_and(|run| self.is_outdated(&run))
                    && let Err(error) = calls.withdraw(&run.id).await
                {
                    self.report(News::Store(&error));
                }
            }
        }
        calls.sweep().await
    }

    /// Whether an unstarted call was judged under this proxy's pin, and the tool no longer matches that
    /// pin. Calls from another proxy with a newer pin are not outdated.
    pub(crate) fn is_outdated(&self, run: &Run) -> bool {
        let Some((tool, call)) = self.setup.bridged.get(run.goal()).zip(run.calls().next()) else {
            return false;
        };
        !run.status().is_final()
            && call.attempts() == 0
            && tool.refusal().is_some()
            && call
                .verdict()
                .is_some_and(|it| it.spec == tool.spec().digest())
    }
}

/// If the settings change before the call is sent, it goes on under the new ones.
async fn submit(request: &Request, host: &mut Host) -> Result<Handled, Error> {
    loop {
        host.proxy = host.proxy.current();
        let proxy = host.proxy.clone();
        proxy.look_for(request.tool(), host.relay.offer).await;
        let handled = proxy.setup.calls.submit(request, host).await?;
        let is_unsent = std::mem::take(&mut host.was_held_back)
            || matches!(
                handled.outcome,
                CallOutcome::Pending(_) | CallOutcome::ToolUnavailable
            );
        if !is_unsent || !proxy.setup.replaced.is_cancelled() {
            return Ok(handled);
        }
    }
}
