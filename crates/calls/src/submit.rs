//! Carrying out what [admission](crate::admission) decides, round by round, until a call has its answer.

use std::time::Duration;

use futures_util::future::try_join3;
use stepgate_core::store::Commit;
use stepgate_core::{Error, Run, RunId, RunStatus, ToolSpec};

use crate::admission::{self, Action, Candidate, Stored};
use crate::doubt::Doubt;
use crate::drive::{DriveOutcome, Target};
use crate::key::KeyRow;
use crate::naming::{self, GROUP_LABEL};
use crate::prepared::Prepared;
use crate::stage::Stage;
use crate::{CallOutcome, Caller, CallerId, Calls, Handled, Request, Wait, lookup};

/// How often a call looks again after somebody else got to its run first.
const MAX_YIELDS: u32 = 200;
const YIELD: Duration = Duration::from_millis(5);

impl Calls {
    /// As [`call`](Self::call), for a `caller` that may wait, or wants to see the call run.
    pub async fn submit(
        &self,
        request: &Request,
        caller: &mut impl Caller,
    ) -> Result<Handled, Error> {
        let call = Prepared::new(request, self.gate().clone(), &self.0.settings)?;
        self.admit(&call, caller).await
    }

    pub(crate) async fn admit(
        &self,
        call: &Prepared<'_>,
        caller: &mut impl Caller,
    ) -> Result<Handled, Error> {
        let mut submission = Submission {
            calls: self,
            call,
            caller,
            joined: None,
            next_number: 0,
            yields: 0,
            tool_has_responded: false,
        };
        loop {
            if let Some(handled) = submission.round().await? {
                return Ok(handled);
            }
        }
    }

    /// Says where the call of one of `owner`'s [runs](Self::run) stands, and runs it if it has been
    /// approved since. A call that its caller runs is not found.
    pub async fn poll(
        &self,
        owner: Option<&CallerId>,
        id: &RunId,
        caller: &mut impl Caller,
    ) -> Result<Handled, Error> {
        let mut run = self.run(owner, id).await?;
        let request = run.calls().next().and_then(|call| {
            let args = call.proposed_args()?.as_written();
            let is_run_here = run.spec_of(call).is_none_or(|it| !it.is_run_by_caller());
            is_run_here.then(|| Request::new(call.tool(), args, usize::MAX))
        });
        let (request, group) = (request.zip(run.labels().get(GROUP_LABEL).cloned()))
            .ok_or_else(|| Error::NotFound(id.clone()))?;
        if self.stage(&run) == Stage::Ready && !self.is_held(id).await? {
            if !may_start(&run, caller).await {
                return Ok(CallOutcome::ToolUnavailable.into());
            }
            let call = Prepared {
                group,
                ..Prepared::new(&request, self.gate().clone(), &self.0.settings)?
            };
            let doubts = self.doubts_about(&call).await?;
            match self
                .drive(&call, Target::Stored(&run, None), doubts, caller)
                .await?
            {
                DriveOutcome::Taken => {}
                DriveOutcome::Stopped { run: stopped, .. } => run = stopped,
                DriveOutcome::Answered(handled) => return Ok(handled),
            }
        }
        Ok(Handled::of(run, self.gate().now()))
    }
}

/// Checks first that the tool responds, because a failed start would use up the approval.
async fn may_start(run: &Run, caller: &mut impl Caller) -> bool {
    run.has_started_a_call() || caller.tool_responds(run.goal()).await
}

/// One call in progress. Its methods return `None` when another round is needed.
struct Submission<'a, C> {
    calls: &'a Calls,
    call: &'a Prepared<'a>,
    caller: &'a mut C,
    /// The run that the call has made or waited for.
    joined: Option<RunId>,
    /// The number that a new run of the call's content key would get.
    next_number: u64,
    yields: u32,
    tool_has_responded: bool,
}

impl<C: Caller> Submission<'_, C> {
    async fn round(&mut self) -> Result<Option<Handled>, Error> {
        let (calls, call) = (self.calls, self.call);
        let candidate = Candidate {
            tool: &call.tool,
            has_key: call.key_row.is_some(),
            holder: call.holder.as_deref(),
            joined: self.joined.as_ref(),
        };
        let (latest, doubts, mut key) = try_join3(
            lookup::latest(&calls.0.reader, &call.content_key),
            calls.doubts_about(call),
            calls.key_row(call),
        )
        .await?;
        self.next_number = self.next_number.max(latest.next_number);
        let stored = Stored {
            keyed: match &mut key {
                Some(row) => calls.keyed(row, call, candidate.joined).await?,
                None => None,
            },
            twin: calls.twin(latest.run, call, candidate).await?,
        };
        let (now, is_first) = (calls.gate().now(), self.next_number == 0);
        let mut action = admission::admit(stored, candidate, now);
        // The twin may have been erased within its window.
        if action == Action::Start && is_first && call.tool.has_duplicates {
            let since = now.minus(call.tool.repeats.window);
            if calls
                .0
                .reader
                .has_pruned_effect(&call.content_key, since)
                .await?
            {
                action = Action::ResultGone;
            }
        }
        let repeated = self.repeated_by(&action, key.as_ref());
        let handled = self.carry_out(action, doubts, key).await?;
        if let Some((run, handled)) = repeated.zip(handled.as_ref()) {
            Box::pin(calls.note_repeat(&run, call, handled)).await;
        }
        Ok(handled)
    }

    /// The earlier run whose answer the call gets, if `action` keeps the call from running again.
    fn repeated_by(&self, action: &Action, key: Option<&KeyRow>) -> Option<RunId> {
        let request = self.call.request;
        let is_refused = |run: &Run| {
            self.joined.is_none()
                && matches!(
                    self.calls.stage(run),
                    Stage::Rejected | Stage::Expired | Stage::Unknown
                )
        };
        match action {
            _ if !request.may_start || request.tool() == ToolSpec::USER_MESSAGE => None,
            Action::Duplicate { run, .. } | Action::Replay(run) => Some(run.id().clone()),
            Action::Report(run) if is_refused(run) => Some(run.id().clone()),
            Action::KeyTaken => Some(key?.binding.as_ref()?.run.clone()),
            _ => None,
        }
    }

    /// What is seldom needed is boxed, since the size of this future is copied with every call.
    async fn carry_out(
        &mut self,
        action: Action,
        doubts: Vec<Doubt>,
        key: Option<KeyRow>,
    ) -> Result<Option<Handled>, Error> {
        let (calls, call) = (self.calls, self.call);
        match action {
            Action::Start | Action::Continue(_) if self.caller.is_gone() => {
                Ok(Some(CallOutcome::Withdrawn.into()))
            }
            Action::Start => {
                let id = naming::run_id(&call.content_key, self.next_number)?;
                self.drive(Target::New(&id, key.as_ref()), doubts).await
            }
            // If somebody else has written the key first, the next round finds what they wrote.
            Action::Bind(run) => {
                let write = key.map(|key| key.bound_to(&run, call.request.args_hash, true));
                let commit = Commit::of_rows(Vec::from_iter(write));
                let _ = calls.gate().store().commit(commit).await?;
                Ok(None)
            }
            Action::Continue(run) if self.tool_has_responded => {
                self.drive(Target::Stored(&run, key.as_ref()), doubts).await
            }
            // Asking may take a while, so all else is then looked at again.
            Action::Continue(run) => {
                self.tool_has_responded = may_start(&run, self.caller).await;
                Ok((!self.tool_has_responded).then(|| CallOutcome::ToolUnavailable.into()))
            }
            Action::Resend(run) => match Box::pin(calls.hand_over_again(run, call)).await? {
                None => Ok(self.give_way().await),
                go => Ok(go),
            },
            Action::TakeOver(run) => {
                let is_answered = Box::pin(calls.take_over(run.id())).await?;
                self.joined
                    .take_if(|_| !call.tool.is_mutation && !is_answered);
                Ok(self.give_way().await)
            }
            Action::Withdraw(run) => {
                Box::pin(calls.withdraw_unstarted(run.id())).await?;
                self.joined = None;
                Ok(None)
            }
            Action::AwaitApproval(run) => Box::pin(self.await_approval(run)).await,
            Action::AwaitResult(_) if self.caller.hold(Wait::Result).await => Ok(None),
            Action::AwaitResult(run) | Action::Report(run) => {
                if calls.stage(&run) == Stage::Ready {
                    calls.mark_unheard(&run, call).await;
                }
                Ok(Some(self.report(run)))
            }
            Action::Duplicate { run, is_overtaken } => {
                if !self.caller.is_gone() {
                    calls.mark_heard(&run, call).await;
                }
                Ok(Some(Handled::duplicate(run, is_overtaken)))
            }
            Action::Replay(run) => Ok(Some(Handled::replay(run))),
            Action::ResultGone => Ok(Some(Handled::of_key(CallOutcome::ResultGone, key))),
            Action::KeyTaken => Ok(Some(Handled::of_key(CallOutcome::KeyTaken, key))),
        }
    }

    async fn drive(
        &mut self,
        target: Target<'_>,
        doubts: Vec<Doubt>,
    ) -> Result<Option<Handled>, Error> {
        let (calls, call) = (self.calls, self.call);
        let is_new_read = !call.tool.is_mutation && matches!(target, Target::New(..));
        match calls.drive(call, target, doubts, self.caller).await? {
            DriveOutcome::Answered(handled) => return Ok(Some(handled)),
            DriveOutcome::Stopped { run, .. } if let Some(go) = Handled::go(&run, call) => {
                return Ok(Some(go));
            }
            DriveOutcome::Stopped { run, has_started } => match calls.stage(&run) {
                Stage::Pending => self.joined = Some(run.id().clone()),
                // Somebody else ran it, so admission must say whether this is a duplicate.
                Stage::Ran if !has_started => self.joined = Some(run.id().clone()),
                // An operator's command got in the way, and has been lifted again.
                Stage::Ready if call.request.may_start => {
                    self.joined = Some(run.id().clone());
                    return Ok(self.give_way().await);
                }
                _ => return Ok(Some(self.report(run))),
            },
            // Reads do not wait for each other.
            DriveOutcome::Taken if is_new_read => self.next_number += 1,
            DriveOutcome::Taken => return Ok(self.give_way().await),
        }
        Ok(None)
    }

    /// Lets whoever got to the run first go on for a moment, unless the call has done that too often.
    async fn give_way(&mut self) -> Option<Handled> {
        if self.yields == MAX_YIELDS {
            return Some(CallOutcome::InProgress.into());
        }
        self.yields += 1;
        tokio::time::sleep(YIELD).await;
        None
    }

    /// Holds the call for as long as its run waits for approval, and its caller allows.
    async fn await_approval(&mut self, run: Run) -> Result<Option<Handled>, Error> {
        let (calls, id, tool) = (self.calls, run.id().clone(), self.call.request.tool());
        if self.joined.as_ref() != Some(&id) && !calls.may_wait(&id, self.call).await? {
            return Ok(Some(calls.too_many_pending()));
        }
        self.joined = Some(id.clone());
        loop {
            if let Some(why) = self.why_refused(tool) {
                calls.withdraw(&id).await?;
                return Ok(Some(CallOutcome::Invalid(why).into()));
            }
            if !self.caller.hold(Wait::Approval).await {
                // If the approval expired during the hold, the next round records that.
                let is_pending = calls.stage(&run) == Stage::Pending;
                return Ok(is_pending.then(|| self.report(run)));
            }
            let now = calls.0.reader.summary(&id).await?;
            let is_overdue = now.deadline.is_some_and(|end| end <= calls.gate().now());
            if now.status != RunStatus::Waiting || is_overdue {
                return Ok(None);
            }
        }
    }

    fn why_refused(&self, tool: &str) -> Option<String> {
        match self
            .call
            .gate
            .tools()
            .iter()
            .find(|spec| spec.name() == tool)
        {
            Some(_) => self.caller.why_refused(tool),
            None => Some("its tool is not offered any more.".to_owned()),
        }
    }

    /// Where `run` stands, with what only the request and today's tools can explain.
    fn report(&self, run: Run) -> Handled {
        let mut handled = Handled::of(run, self.calls.gate().now());
        let fault = match handled.outcome {
            CallOutcome::Withdrawn if handled.was_withdrawn() => {
                self.why_refused(self.call.request.tool())
            }
            CallOutcome::Invalid(_) => self.call.request.oversize.clone(),
            _ => None,
        };
        if let Some(why) = fault {
            handled.outcome = CallOutcome::Invalid(why);
        }
        handled
    }
}
