//! A waiting call as a task, for a host that has that extension. A task's id is its run's.

use stepgate_core::{Error, Run, RunId, RunStatus, Timestamp};

use crate::advance::{Moved, Target};
use crate::answer::Answer;
use crate::caller::Caller;
use crate::request::{Request, SCOPE_LABEL};
use crate::stage::Stage;
use crate::{AGENT, Proxy};

pub(crate) enum Progress {
    Working(&'static str),
    Done(Answer),
    Cancelled,
}

pub(crate) const AWAITING_APPROVAL: &str =
    "PENDING_APPROVAL: it is waiting for a person's approval.";

impl Proxy {
    /// Runs the call if it has been approved since. There is no task that is not this scope's.
    pub(crate) async fn poll_task(
        &self,
        id: &RunId,
        caller: &Caller,
    ) -> Result<(Run, Progress), Error> {
        let (mut run, mut whole) = (self.task_run(id).await?, None);
        let request = run.calls().next().and_then(|call| {
            Some(Request::of_any_size(
                &self.0.settings.scope,
                call.tool().to_owned(),
                call.proposed_args()?.as_written(),
            ))
        });
        let request = request.ok_or_else(|| Error::NotFound(id.clone()))?;
        if self.is_outdated(&run) {
            self.withdraw(id).await?;
            run = self.task_run(id).await?;
        }
        if Stage::of(&run, Timestamp::now()) == Stage::Ready && !self.is_held(id).await? {
            if !self.is_in_reach(&run, caller).await {
                return Ok((
                    run,
                    Progress::Working("UNAVAILABLE: its server does not answer."),
                ));
            }
            let doubts = self.doubts_about(&request.tool).await?;
            match self
                .advance(&request, Target::Stored(&run), doubts, caller)
                .await?
            {
                Moved::Taken => {}
                Moved::Unavailable(answer) => return Ok((run, Progress::Done(answer))),
                Moved::Stopped(stopped, sent) => {
                    let is_pending = Stage::of(&stopped, Timestamp::now()) == Stage::Pending;
                    if is_pending && !self.may_wait(id).await? {
                        let answer = Answer::too_many_pending(self.0.settings.max_pending);
                        return Ok((*stopped, Progress::Done(answer)));
                    }
                    self.announce(&stopped);
                    (run, whole) = (*stopped, sent.and_then(|sent| sent.0));
                }
            }
        }
        let progress = match Stage::of(&run, Timestamp::now()) {
            Stage::Pending => Progress::Working(AWAITING_APPROVAL),
            Stage::Ready => Progress::Working("IN_PROGRESS: it is running."),
            Stage::Paused => Progress::Working("BLOCKED: a person has put it on hold."),
            Stage::Void if run.status() == RunStatus::Cancelled => Progress::Cancelled,
            stage => Progress::Done(Answer::of(&run, stage, whole)),
        };
        Ok((run, progress))
    }

    /// Withdraws a call that has not started. One that has goes on.
    pub(crate) async fn cancel_task(&self, id: &RunId) -> Result<(), Error> {
        let run = self.task_run(id).await?;
        let is_withdrawable = matches!(
            Stage::of(&run, Timestamp::now()),
            Stage::Pending | Stage::Ready
        );
        match is_withdrawable && run.calls().all(|call| call.attempts() == 0) {
            true => self.withdraw(id).await,
            false => Ok(()),
        }
    }

    pub(crate) async fn task_run(&self, id: &RunId) -> Result<Run, Error> {
        let run = self.0.reader.run(id).await?;
        let is_ours = run.agent().name == AGENT
            && run.labels().get(SCOPE_LABEL) == Some(&self.0.settings.scope);
        is_ours
            .then_some(run)
            .ok_or_else(|| Error::NotFound(id.clone()))
    }
}
