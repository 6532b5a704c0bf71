//! One call from a host: finding or making its run, and seeing that as far as it goes.

use std::time::Duration;

use futures_util::future::try_join;
use serde_json::Value;
use stepgate_core::{CallStatus, Error, Refusal, Run, RunId, RunStatus, RunSummary, Timestamp};
use tokio::time::{Instant, sleep, sleep_until};

use crate::advance::{Caller, Moved};
use crate::answer::Answer;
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

impl Proxy {
    pub(crate) async fn call(&self, tool: String, args: String, caller: Caller) -> Reply {
        let request = Request::new(&self.0.settings.scope, tool, args);
        self.try_call(&request, &caller)
            .await
            .unwrap_or_else(|error| {
                self.tell(News::Store(&error));
                Reply::Answer(Answer::unavailable(false, None))
            })
    }

    async fn try_call(&self, request: &Request, caller: &Caller) -> Result<Reply, Error> {
        let deadline = Instant::now() + self.0.settings.hold;
        let is_mutation = self.is_mutation(&request.tool);
        let (mut joined, mut next, mut yields, mut is_in_reach) = (None, 0, 0, false);
        loop {
            let ((free, latest), unknown) = self.look(request, is_mutation).await?;
            next = next.max(free);
            let mut open = None;
            if let Some(latest) = latest
                .filter(|run| joined.as_ref() == Some(&run.id) || self.may_matter(run, is_mutation))
            {
                let run = self.0.reader.run(&latest.id).await?;
                let is_joined = joined.as_ref() == Some(run.id());
                let is_recent = is_joined || self.is_recent(&latest);
                match Stage::of(&run, Timestamp::now()) {
                    Stage::Pending => {
                        if let Some(reply) = self.wait(&run, request, caller, deadline).await? {
                            return Ok(reply);
                        }
                        joined = Some(latest.id);
                        continue;
                    }
                    Stage::Ready
                        if latest.status != RunStatus::Running
                            || !self.is_held(run.id()).await? =>
                    {
                        open = Some(run)
                    }
                    // Its twin got there first, and what comes of that is the answer to both.
                    Stage::Ready if is_joined && self.pause(caller, deadline).await => continue,
                    Stage::Ran if is_mutation && is_recent => {
                        let is_overtaken = self.0.reader.is_overtaken(&run).await?;
                        if !(is_overtaken && self.repeats(&request.tool).overwrites) {
                            return Ok(Reply::Answer(Answer::duplicate(&run, is_overtaken)));
                        }
                    }
                    Stage::Ready if !is_mutation && !is_joined => {}
                    Stage::Rejected | Stage::Expired if !is_recent => {}
                    Stage::Ran | Stage::Void if !is_joined => {}
                    stage => return Ok(Reply::Answer(self.answer(&run, stage, None))),
                }
            }
            if let Some(other) = unknown {
                return Ok(Reply::Answer(Answer::blocked_by_unknown(
                    &request.tool,
                    &other,
                )));
            }

            let id = match &open {
                None => request::run_id(&request.key, next)?,
                Some(run) if is_in_reach => run.id().clone(),
                // That may take a while, so all else is looked at again.
                Some(run) if self.is_in_reach(run, caller).await => {
                    is_in_reach = true;
                    continue;
                }
                Some(_) => return Ok(Reply::Answer(Answer::out_of_reach())),
            };
            let (run, sent) = match self.advance(request, &id, open.is_none(), caller).await? {
                Moved::Stopped(run, sent) => (run, sent),
                Moved::Unavailable(answer) => return Ok(Reply::Answer(answer)),
                // Reads do not wait for each other.
                Moved::Taken if !is_mutation && open.is_none() => {
                    next += 1;
                    continue;
                }
                Moved::Taken if yields == MAX_YIELDS => {
                    return Ok(Reply::Answer(Answer::in_progress()));
                }
                Moved::Taken => {
                    yields += 1;
                    sleep(YIELD).await;
                    continue;
                }
            };
            let stage = Stage::of(&run, Timestamp::now());
            if stage == Stage::Pending && self.is_one_too_many(&id).await? {
                self.withdraw(&id).await?;
                return Ok(Reply::Answer(Answer::too_many_pending(
                    self.0.settings.max_pending,
                )));
            }
            self.announce(&run);
            if stage != Stage::Pending && (stage != Stage::Ran || sent.is_some()) {
                return Ok(Reply::Answer(self.answer(
                    &run,
                    stage,
                    sent.and_then(|sent| sent.0),
                )));
            }
            joined = Some(id);
        }
    }

    /// As [`Answer::of`], but it goes by the tools that are on offer now, which a run does not know.
    fn answer(&self, run: &Run, stage: Stage, whole: Option<Value>) -> Answer {
        let is_invalid = run.calls().any(|call| call.status() == CallStatus::Invalid);
        if is_invalid && self.spec_of(run.goal()).is_none() {
            return Answer::invalid(&self.no_such_tool(run.goal()));
        }
        let was_withdrawn = stage == Stage::Void && run.ended_by() == Some(PROXY);
        match self.why_refused(run.goal()).filter(|_| was_withdrawn) {
            Some(why) => Answer::invalid(&why),
            None => Answer::of(run, stage, whole),
        }
    }

    /// The [latest](request::latest) of the identical calls, and any unknown outcome that holds a mutation back.
    async fn look(
        &self,
        request: &Request,
        is_mutation: bool,
    ) -> Result<((u64, Option<RunSummary>), Option<RunId>), Error> {
        let unknown = async {
            match is_mutation {
                true => self.unknown_outcome_of(&request.tool).await,
                false => Ok(None),
            }
        };
        try_join(request::latest(&self.0.reader, &request.key), unknown).await
    }

    /// Whether a run's summary leaves it open that the run has a say in an identical call.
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
        deadline: Instant,
    ) -> Result<Option<Reply>, Error> {
        loop {
            if let Some(why) = self.why_refused(&request.tool) {
                self.withdraw(run.id()).await?;
                return Ok(Some(Reply::Answer(Answer::invalid(&why))));
            }
            if caller.takes_tasks {
                return Ok(Some(Reply::Task(Box::new(run.clone()))));
            }
            if !self.pause(caller, deadline).await {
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
    async fn pause(&self, caller: &Caller, deadline: Instant) -> bool {
        tokio::select! {
            biased;
            () = caller.gone.cancelled() => false,
            () = self.0.stopping.cancelled() => false,
            () = sleep_until(deadline) => false,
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
