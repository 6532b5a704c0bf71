//! One call from a host: finding or making its run, and seeing that as far as it goes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join;
use stepgate_core::{CallStatus, Error, Refusal, Run, RunId, RunStatus, RunSummary, Timestamp};
use stepgate_mcp::ToolResult;
use tokio::time::{sleep, sleep_until};

use crate::admission::{self, Action, Kind, Twin};
use crate::advance::{Moved, Target};
use crate::answer::Answer;
use crate::caller::Caller;
use crate::request::{self, Request};
use crate::stage::{PROXY, Stage};
use crate::{News, Proxy, Repeats};

/// How often a held call looks for its approval.
const POLL: Duration = Duration::from_millis(50);
/// How often a call looks again after another task of this process got to its run first.
const MAX_YIELDS: u32 = 200;
const YIELD: Duration = Duration::from_millis(5);

pub(crate) enum Reply {
    Answer(Answer),
    Task(Box<Run>),
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self::Answer(answer)
    }
}

impl Proxy {
    pub(crate) async fn call(&self, tool: String, args: Arc<str>, caller: Caller) -> Reply {
        let request = Request::new(&self.0.settings.scope, tool, &args, self.gate().limits());
        drop(args);
        self.try_call(&request, &caller)
            .await
            .unwrap_or_else(|error| {
                self.tell(News::Store(&error));
                Answer::unavailable(false, None).into()
            })
    }

    async fn try_call(&self, request: &Request, caller: &Caller) -> Result<Reply, Error> {
        let is_mutation = self.is_mutation(&request.tool);
        let (mut joined, mut next, mut yields, mut is_in_reach) = (None, 0, 0, false);
        loop {
            let latest = request::latest(&self.0.reader, &request.key);
            let ((free, latest), doubts) =
                try_join(latest, self.doubts_about(&request.tool)).await?;
            next = next.max(free);
            let open = match self.admit(request, latest, joined.as_ref()).await? {
                None | Some((Action::Start, _)) => None,
                Some((Action::Continue, run)) => Some(run),
                Some((Action::Withdraw, run)) => {
                    self.withdraw(run.id()).await?;
                    joined = None;
                    continue;
                }
                Some((Action::AwaitApproval, run)) => {
                    if joined.as_ref() != Some(run.id()) && !self.may_wait(run.id()).await? {
                        return Ok(Answer::too_many_pending(self.0.settings.max_pending).into());
                    }
                    if let Some(reply) = self.wait(&run, request, caller).await? {
                        return Ok(reply);
                    }
                    joined = Some(run.id().clone());
                    continue;
                }
                Some((Action::AwaitResult, _)) if self.pause(caller).await => continue,
                Some((Action::AwaitResult | Action::Report, run)) => {
                    return Ok(self.answer(request, &run, None).into());
                }
                Some((Action::Duplicate { is_overtaken }, run)) => {
                    let answer = Answer::duplicate(&run, is_overtaken);
                    return Ok(answer.noting_order(&run, request.args()).into());
                }
            };

            let new = request::run_id(&request.key, next)?;
            let target = match &open {
                _ if caller.gone.is_cancelled() => return Ok(Answer::stopped().into()),
                None => Target::New(&new),
                Some(run) if is_in_reach => Target::Stored(run),
                // That may take a while, so all else is looked at again.
                Some(run) if self.is_in_reach(run, caller).await => {
                    is_in_reach = true;
                    continue;
                }
                Some(_) => return Ok(Answer::out_of_reach().into()),
            };
            let (run, sent) = match self.advance(request, target, doubts, caller).await? {
                Moved::Stopped(run, sent) => (run, sent),
                Moved::Unavailable(answer) => return Ok(answer.into()),
                // Reads do not wait for each other.
                Moved::Taken if !is_mutation && open.is_none() => {
                    next += 1;
                    continue;
                }
                Moved::Taken if yields == MAX_YIELDS => return Ok(Answer::in_progress().into()),
                Moved::Taken => {
                    yields += 1;
                    sleep(YIELD).await;
                    continue;
                }
            };
            let stage = Stage::of(&run, Timestamp::now());
            if stage == Stage::Pending && !self.may_wait(run.id()).await? {
                return Ok(Answer::too_many_pending(self.0.settings.max_pending).into());
            }
            self.announce(&run);
            if stage != Stage::Pending && (stage != Stage::Ran || sent.is_some()) {
                return Ok(self
                    .answer(request, &run, sent.and_then(|sent| sent.0))
                    .into());
            }
            joined = Some(run.id().clone());
        }
    }

    /// Finds out what [admission](admission::decide) needs to know of the `latest` identical call, and
    /// gives its decision with that call's run. There is none if no earlier call has a say.
    async fn admit(
        &self,
        request: &Request,
        latest: Option<RunSummary>,
        joined: Option<&RunId>,
    ) -> Result<Option<(Action, Run)>, Error> {
        let tool = Kind {
            is_mutation: self.is_mutation(&request.tool),
            overwrites: self.repeats(&request.tool).overwrites,
        };
        let has_a_say =
            |run: &RunSummary| joined == Some(&run.id) || self.may_matter(run, tool.is_mutation);
        let Some(latest) = latest.filter(has_a_say) else {
            return Ok(None);
        };
        let run = self.0.reader.run(&latest.id).await?;
        let stage = Stage::of(&run, Timestamp::now());
        let twin = Twin {
            stage,
            is_joined: joined == Some(run.id()),
            is_recent: self.is_recent(&latest),
            is_held: latest.status == RunStatus::Running && self.is_held(run.id()).await?,
            is_overtaken: stage == Stage::Ran
                && tool.is_mutation
                && self.0.reader.is_overtaken(&run).await?,
            waits_in_vain: self.waits_in_vain(&run).await?,
        };
        Ok(Some((admission::decide(tool, twin), run)))
    }

    /// As [`Answer::of`], but it goes by the request and the tools on offer now, which a run does not know.
    fn answer(&self, request: &Request, run: &Run, whole: Option<ToolResult>) -> Answer {
        let stage = Stage::of(run, Timestamp::now());
        let is_invalid = run.calls().any(|call| call.status() == CallStatus::Invalid);
        let fault = if is_invalid && self.spec_of(run.goal()).is_none() {
            Some(self.no_such_tool(run.goal()))
        } else if stage == Stage::Void && run.ended_by() == Some(PROXY) {
            self.why_refused(run.goal())
        } else {
            request.oversize.clone()
        };
        match fault {
            Some(why) => Answer::invalid(&why),
            None => Answer::of(run, stage, whole).noting_order(run, request.args()),
        }
    }

    /// Could this run make an identical call a duplicate, or keep it waiting?
    fn may_matter(&self, run: &RunSummary, is_mutation: bool) -> bool {
        let is_over = run.status.is_final() && run.pending_approvals == 0;
        let is_read = !is_mutation && run.status == RunStatus::Completed;
        !is_over || (!is_read && self.is_recent(run))
    }

    fn is_recent(&self, run: &RunSummary) -> bool {
        Timestamp::now().since(run.updated_at) < self.repeats(&run.goal).window
    }

    fn repeats(&self, tool: &str) -> Repeats {
        let settings = &self.0.settings;
        settings
            .repeats_by_tool
            .get(tool)
            .copied()
            .unwrap_or(settings.repeats)
    }

    /// Holds a call whose run waits for approval. There is no reply if the run has changed.
    async fn wait(
        &self,
        run: &Run,
        request: &Request,
        caller: &Caller,
    ) -> Result<Option<Reply>, Error> {
        loop {
            if let Some(why) = self.why_refused(&request.tool) {
                self.withdraw(run.id()).await?;
                return Ok(Some(Reply::Answer(Answer::invalid(&why))));
            }
            if caller.takes_tasks {
                return Ok(Some(Reply::Task(Box::new(run.clone()))));
            }
            if !self.pause(caller).await {
                break;
            }
            let now = self.0.reader.summary(run.id()).await?;
            if now.status != RunStatus::Waiting
                || now.deadline.is_some_and(|end| end <= Timestamp::now())
            {
                return Ok(None);
            }
        }
        Ok(Some(Reply::Answer(Answer::of(run, Stage::Pending, None))))
    }

    /// Lets a moment pass, and says whether the call may still be held.
    async fn pause(&self, caller: &Caller) -> bool {
        tokio::select! {
            biased;
            () = caller.gone.cancelled() => false,
            () = self.0.stopping.cancelled() => false,
            () = sleep_until(caller.deadlines.hold) => false,
            () = sleep(POLL) => true,
        }
    }

    /// Cancels a run without that counting as a person's refusal.
    pub(crate) async fn withdraw(&self, run: &RunId) -> Result<(), Error> {
        match self.gate().operator().cancel(run, PROXY).await {
            Ok(_) | Err(Error::Refused(Refusal::Ended(_))) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
