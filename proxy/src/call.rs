//! A host's calls and tasks, handed to [`stepgate_calls`]. A task's id is its run's.

use std::sync::Arc;

use stepgate_calls::{CallOutcome, CallerId, Conversation, Handled};
use stepgate_core::{CallStatus, Error, Run, RunId, RunStatus, Tool};

use crate::answer::Answer;
use crate::caller::Host;
use crate::{News, Proxy};

pub(crate) const AWAITING_APPROVAL: &str =
    "PENDING_APPROVAL: it is waiting for a person's approval.";

/// What a host that holds a caller's token has said about a call.
#[derive(Debug, Default)]
pub(crate) struct Origin {
    pub(crate) conversation: Option<Conversation>,
    pub(crate) key: Option<String>,
}

pub(crate) enum Reply {
    Answer(Answer),
    Task(Box<Run>),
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
        origin: Origin,
        mut host: Host,
    ) -> Reply {
        let mut request = self.0.calls.request(&tool, &args);
        drop(args);
        if let Some(conversation) = origin.conversation {
            request = request.within(conversation);
        }
        if let Some(key) = origin.key {
            request = request.with_key(key);
        }
        let handled = match self.0.calls.submit(&request, &mut host).await {
            Ok(handled) => handled,
            Err(Error::Invalid(why)) => return Reply::Answer(Answer::invalid(why)),
            Err(error) => {
                self.report(News::Store(&error));
                return Reply::Answer(Answer::store_has_failed());
            }
        };
        let is_invalid = |run: &Run| run.calls().any(|call| call.status() == CallStatus::Invalid);
        Reply::Answer(match (&handled.outcome, &handled.run) {
            (CallOutcome::Pending(_), Some(run)) if host.takes_tasks => {
                return Reply::Task(Box::new(run.clone()));
            }
            // The run names all of the gate's tools, and a host is offered only some.
            (_, Some(run)) if is_invalid(run) && self.0.calls.spec_of(&tool).is_none() => {
                Answer::invalid(self.no_such_tool(&tool))
            }
            (_, Some(run)) => {
                Answer::of(&handled, host.result).with_key_order_note(run, request.args())
            }
            (_, None) => Answer::of(&handled, host.result),
        })
    }

    /// Runs a task's call if it has been approved since.
    pub(crate) async fn poll_task(
        &self,
        owner: Option<&CallerId>,
        id: &RunId,
        mut host: Host,
    ) -> Result<(Run, Progress), Error> {
        let before = self.0.calls.run(owner, id).await?;
        if self.is_outdated(&before) {
            self.0.calls.withdraw(id).await?;
        }
        let handled = self.0.calls.poll(owner, id, &mut host).await?;
        let run = handled.run.clone().unwrap_or(before);
        let progress = match handled.outcome {
            CallOutcome::Pending(_) => Progress::Working(AWAITING_APPROVAL),
            CallOutcome::InProgress => Progress::Working("IN_PROGRESS: it is running."),
            CallOutcome::Paused => Progress::Working("BLOCKED: a person has put it on hold."),
            CallOutcome::ToolUnavailable => {
                Progress::Working("UNAVAILABLE: its server does not answer.")
            }
            CallOutcome::Withdrawn if run.status() == RunStatus::Cancelled => Progress::Cancelled,
            _ => Progress::Done(Answer::of(&handled, host.result)),
        };
        Ok((run, progress))
    }

    /// Withdraws a call that has not started. One that has goes on.
    pub(crate) async fn cancel_task(
        &self,
        owner: Option<&CallerId>,
        id: &RunId,
    ) -> Result<(), Error> {
        let run = self.0.calls.run(owner, id).await?;
        let has_started = run.calls().any(|call| call.attempts() > 0);
        match Handled::of(run, self.gate().now()).outcome {
            CallOutcome::Pending(_) | CallOutcome::InProgress if !has_started => {
                self.0.calls.withdraw(id).await
            }
            _ => Ok(()),
        }
    }

    /// Withdraws the calls that are [outdated](Self::is_outdated), and then sweeps the rest.
    pub(crate) async fn sweep(&self) -> Result<(), Error> {
        let calls = &self.0.calls;
        if self.0.bridged.values().any(|tool| tool.refusal().is_some()) {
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
        let Some((tool, call)) = self.0.bridged.get(run.goal()).zip(run.calls().next()) else {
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
