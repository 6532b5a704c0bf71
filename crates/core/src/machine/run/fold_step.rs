//! The fold of the events that change one step and its calls.

use std::sync::Arc;

use super::call::{Intent, Start};
use super::fold::{Impossible, ensure};
use super::{Phase, Run, Step};
use crate::machine::journal::{
    CallEnd, CallFinished, CallInjected, CallJudged, CallResolved, CallStarted, Entry, Event,
};
use crate::{
    Action, ApprovalStatus, Call, CallId, CallStatus, Closed, Closing, Outcome, Output, Recovery,
    Repeat, Timestamp,
};

impl Run {
    pub(super) fn change_step(&mut self, entry: &Entry) -> Result<(), Impossible> {
        let ended = self.has_ended();
        if let Event::CallFinished(finished) = &entry.event
            && finished.late
            && finished.end == CallEnd::Succeeded
            && !ended
        {
            self.note_error(&format!(
                "{} succeeded after its executor lost the run",
                finished.call
            ));
        }
        match &entry.event {
            Event::CallStarted(started) => {
                self.ensure_may_start()?;
                let idempotent = self.header.window.is_some() || self.is_idempotent(started.call);
                return self.current_step()?.start(started, idempotent, entry);
            }
            Event::CallFinished(late) if late.call.step() + 1 < self.step_count() => {
                return self
                    .step_of(late.call)
                    .map_or(Ok(()), |step| step.finish(late, false));
            }
            Event::CallRepeated(repeated) => {
                if let Some(step) = self.step_of(repeated.call) {
                    let repeat = Repeat {
                        at: entry.at,
                        answer: repeated.answer.clone(),
                    };
                    step.call_mut(repeated.call)?.repeats.push(repeat);
                }
                return Ok(());
            }
            Event::CallFinished(failed) if failed.end != CallEnd::Succeeded => {
                self.note_error(&failed.output.to_text())
            }
            Event::CallInjected(failed) if failed.status == CallStatus::Failed => {
                self.note_error(&failed.output.to_text())
            }
            Event::ChildEnded(child) => {
                self.header_mut().children_usage = self.children_usage().plus(child.usage)
            }
            Event::CallInvalid(invalid) => self.note_error(&invalid.problem),
            Event::CallInterrupted(interrupted) => self.note_error(&interrupted.cause),
            Event::DecisionRefused(refused) if refused.at_fault => {
                self.note_error(&refused.feedback)
            }
            _ => {}
        }
        self.current_step()?.change(entry, ended)
    }

    /// There is none if the call is before the window.
    fn step_of(&mut self, call: CallId) -> Option<&mut Step> {
        let index = call.step().checked_sub(self.header.window.unwrap_or(0))?;
        self.steps.get_mut(index)
    }

    /// A journal that is folded without its specs executes nothing, so its retries are assumed to
    /// be valid.
    fn is_idempotent(&self, call: CallId) -> bool {
        let tools = self.tool_set();
        let spec = self.call(call).and_then(|call| tools.get(call.tool()));
        tools.lacks_specs()
            || spec.is_some_and(|spec| matches!(spec.recovery(), Recovery::Idempotent(_)))
    }
}

impl Step {
    fn change(&mut self, entry: &Entry, ended: bool) -> Result<(), Impossible> {
        match &entry.event {
            Event::DecisionRefused(refused) => {
                self.close_calls(CallStatus::Invalid, &refused.feedback);
                self.refuse(refused.feedback.clone());
                self.at_fault = refused.at_fault;
            }
            Event::Replied(reply) => {
                let asked = *self.decision().action() == Action::Ask && self.reply.is_none();
                ensure(asked, "no question is open")?;
                self.reply = Some(reply.clone());
            }
            Event::CallInvalid(invalid) => {
                let call = self.unstarted(invalid.call)?;
                call.close(CallStatus::Invalid, invalid.problem.clone());
                self.void_approvals(Some(invalid.call));
            }
            Event::CallJudged(verdict) => self.judge(verdict, entry.position)?,
            Event::CallEdited(edit) => {
                let call = self.unstarted(edit.call)?;
                call.edit = Some(Arc::new((entry.at, edit.clone())));
                call.phase = Phase::Unjudged;
                let closing = Closing {
                    how: Closed::Edited,
                    by: Some(edit.by.clone()),
                    at: entry.at,
                    note: edit.note.clone(),
                };
                self.note_closing(edit.call, &closing);
                self.void_approvals(Some(edit.call));
            }
            Event::CallFinished(finished) => self.finish(finished, ended)?,
            Event::CallInterrupted(interrupted) => {
                let call = self.call_in(interrupted.call, Phase::Executing)?;
                if call.intent.is_some_and(|intent| intent.repeatable) {
                    call.phase = Phase::Allowed;
                } else {
                    call.phase = Phase::Unknown;
                    call.reason = Some(interrupted.cause.clone());
                }
            }
            Event::CallResolved(settled) => self.settle(settled, entry.at)?,
            Event::CallInjected(injected) => self.inject(injected)?,
            Event::ChildStarted(started) => {
                let call = self.call_in(started.call, Phase::Executing)?;
                call.phase = Phase::Delegated;
                call.child = Some(Arc::new(started.clone()));
            }
            Event::ChildEnded(child) => {
                let call = self.call_in(child.call, Phase::Delegated)?;
                if child.unsettled {
                    call.phase = Phase::Unknown;
                    call.reason = Some(child.output.to_text().into());
                } else {
                    self.conclude(child.call, child.completed, &child.output)?;
                }
            }
            Event::ApprovalRequested(request) => self.ask(request, entry.at)?,
            Event::ApprovalVoted(vote) => self.vote(vote, entry.at)?,
            Event::ApproversChanged(change) => self.change_approvers(change)?,
            Event::ApprovalRejected(rejected) => self.reject(rejected, entry.at)?,
            Event::ApprovalExpired(expired) => {
                let approval = self.approval_mut(expired.approval)?;
                ensure(approval.is_open(), "the approval is closed")?;
                approval.status = ApprovalStatus::Expired;
            }
            _ => return Err("it changes no step"),
        }
        Ok(())
    }

    fn judge(&mut self, verdict: &CallJudged, position: u64) -> Result<(), Impossible> {
        let call = self.call_mut(verdict.call)?;
        call.verdict = Some(Arc::new((position, verdict.clone())));
        if call.phase == Phase::Unknown {
            // A verdict on trying again says nothing about the attempt that was made.
            return Ok(());
        }
        ensure(call.phase.is_before_start(), "the call has started")?;
        match verdict.outcome {
            Outcome::RequireApproval if call.phase == Phase::Granted => return Ok(()),
            Outcome::RequireApproval => {
                call.phase = Phase::Gated;
                return Ok(());
            }
            Outcome::Allow => call.phase = Phase::Allowed,
            Outcome::Deny | Outcome::Abort => {
                let reason = verdict.reason.as_deref().unwrap_or("no reason was given");
                call.close(CallStatus::Denied, reason.into());
            }
        }
        self.void_approvals(Some(verdict.call));
        Ok(())
    }

    /// The one place where a journal can say that a tool started, so it checks the authority.
    fn start(
        &mut self,
        started: &CallStarted,
        idempotent: bool,
        &Entry { position, at, .. }: &Entry,
    ) -> Result<(), Impossible> {
        let fresh_grant = self
            .newest_approval(Some(started.call))
            .filter(|newest| Some(newest.id()) == started.approval)
            .filter(|newest| newest.status() == ApprovalStatus::Granted)
            .map(|newest| (newest.id(), newest.terms().is_interruption()));
        let call = self.call_mut(started.call)?;
        let earlier = call.intent;
        let spent_grant = earlier.and_then(|intent| intent.grant);
        let continues = spent_grant.is_some() && spent_grant == started.approval;
        let permitted = match call.verdict().map(|verdict| verdict.outcome) {
            Some(Outcome::Allow) => true,
            Some(Outcome::RequireApproval) => fresh_grant.is_some() || continues,
            _ => false,
        };
        ensure(permitted, "the call is neither allowed nor approved")?;
        let may_run = match call.phase {
            Phase::Allowed | Phase::Gated | Phase::Granted => true,
            Phase::Unknown => fresh_grant.is_some() || idempotent,
            _ => false,
        };
        ensure(may_run, "the call may not run again")?;
        ensure(
            started.attempt == call.attempts() + 1,
            "an attempt is out of order",
        )?;

        call.phase = Phase::Executing;
        call.reason = None;
        if earlier.is_none() || matches!(fresh_grant, Some((_, true))) {
            let charges = started.charges.clone();
            let start = Start {
                position,
                at,
                charges,
            };
            call.starts = call.starts.iter().cloned().chain([start]).collect();
        }
        call.intent = Some(Intent {
            attempts: started.attempt,
            first_at: earlier.map_or(at, |intent| intent.first_at),
            grant: match fresh_grant {
                Some((id, false)) => Some(id),
                _ => spent_grant,
            },
            repeatable: started.repeatable,
            terminal: started.terminal,
            scope_entry: earlier.map_or(started.scope_entry, |intent| intent.scope_entry),
        });
        if let Some((id, _)) = fresh_grant {
            self.approval_mut(id)?.status = ApprovalStatus::Spent;
        }
        self.void_approvals(Some(started.call));
        Ok(())
    }

    /// A tool's answer settles its call, unless somebody may already be acting on an unknown
    /// outcome. In that case the answer is kept only as evidence.
    fn finish(&mut self, finished: &CallFinished, ended: bool) -> Result<(), Impossible> {
        let call = self.call_mut(finished.call)?;
        let was_made = (1..=call.attempts()).contains(&finished.attempt);
        ensure(was_made, "no such attempt was started")?;
        let succeeded = finished.end == CallEnd::Succeeded;
        let settles = finished.attempt == call.attempts()
            && match call.phase {
                Phase::Executing => true,
                // An earlier attempt may have had the effect that this one did not.
                Phase::Unknown => ended && (finished.attempt == 1 || succeeded),
                Phase::Done(CallStatus::Skipped) => ended,
                _ => false,
            };
        if !settles {
            ensure(finished.late, "the call is not executing")?;
            // A report that the effect happened outweighs one that another attempt did nothing.
            if call.late_success().is_none() {
                call.late = Some(Arc::new(finished.clone()));
            }
            return Ok(());
        }
        if finished.end == CallEnd::Aborted {
            self.aborted_by = Some(finished.call);
        }
        self.conclude(finished.call, succeeded, &finished.output)
    }

    fn settle(&mut self, settled: &CallResolved, at: Timestamp) -> Result<(), Impossible> {
        let how = if settled.happened {
            Closed::Happened
        } else {
            Closed::NotHappened
        };
        let (by, note) = (settled.by.clone(), settled.note.clone());
        self.note_closing(settled.call, &Closing { how, by, at, note });
        self.call_in(settled.call, Phase::Unknown)?.ruled_out = !settled.happened;
        self.conclude(settled.call, settled.happened, &settled.output)?;
        if let Some(result) = &settled.completes {
            self.close_calls(CallStatus::Skipped, &"the goal was already met".into());
            self.completion = Some(result.clone());
        }
        Ok(())
    }

    /// The phase keeps what really happened, so that cumulative rules still count the effect.
    fn inject(&mut self, injected: &CallInjected) -> Result<(), Impossible> {
        let call = self.call_mut(injected.call)?;
        if call.phase.is_before_start() {
            call.phase = Phase::Done(CallStatus::Skipped);
        }
        ensure(matches!(call.phase, Phase::Done(_)), "the call is open")?;
        call.injected = Some(injected.status);
        call.output = Some(injected.output.clone());
        if call.verdict().is_some_and(|verdict| verdict.terminal) {
            let succeeded = injected.status == CallStatus::Succeeded;
            if succeeded {
                self.close_calls(
                    CallStatus::Skipped,
                    &"an earlier call ended the step".into(),
                );
            }
            self.completion = succeeded.then(|| injected.output.to_json());
        }
        self.aborted_by.take_if(|call| *call == injected.call);
        self.void_approvals(Some(injected.call));
        Ok(())
    }

    /// Gives a started call its result.
    fn conclude(&mut self, id: CallId, succeeded: bool, output: &Output) -> Result<(), Impossible> {
        let call = self.call_mut(id)?;
        call.phase = Phase::Done(if succeeded {
            CallStatus::Succeeded
        } else {
            CallStatus::Failed
        });
        call.output = Some(output.clone());
        call.reason = None;
        if succeeded && call.intent.is_some_and(|intent| intent.terminal) {
            self.close_calls(
                CallStatus::Skipped,
                &"an earlier call ended the step".into(),
            );
            self.completion = Some(output.to_json());
        }
        let open = self.approvals.iter_mut().filter(|asked| asked.is_open());
        for approval in open.filter(|asked| asked.call() == Some(id)) {
            approval.status = ApprovalStatus::Resolved;
        }
        Ok(())
    }

    pub(super) fn refuse(&mut self, feedback: Arc<str>) {
        self.feedback = Some(feedback);
        self.completion = None;
    }

    fn call_mut(&mut self, id: CallId) -> Result<&mut Call, Impossible> {
        let call = self.calls.get_mut(id.index());
        call.filter(|call| call.id() == id)
            .ok_or("the step has no such call")
    }

    pub(super) fn call_in(&mut self, id: CallId, phase: Phase) -> Result<&mut Call, Impossible> {
        let call = self.call_mut(id)?;
        ensure(call.phase == phase, "the call is in another state")?;
        Ok(call)
    }

    pub(super) fn unstarted(&mut self, id: CallId) -> Result<&mut Call, Impossible> {
        let call = self.call_mut(id)?;
        ensure(call.phase.is_before_start(), "the call has started")?;
        Ok(call)
    }
}
