//! The fold of the events that change a run's approvals.

use std::sync::Arc;

use super::fold::{Impossible, ensure};
use super::{Phase, Run, Step};
use crate::machine::journal::{
    ApprovalRejected, ApprovalRequested, ApprovalVoted, ApproversChanged,
};
use crate::{
    Approval, ApprovalId, ApprovalStatus, CallId, CallStatus, Closing, Digest, Remembered,
    Timestamp, Vote,
};

impl Run {
    pub(super) fn remember(&mut self, remembered: &Arc<Remembered>) -> Result<(), Impossible> {
        let id = remembered.approval;
        let is_theirs = |approval: &Approval| {
            approval.status == ApprovalStatus::Granted
                && approval.votes.iter().any(|vote| vote.by == remembered.by)
        };
        ensure(
            self.approval(id).is_some_and(is_theirs) && !self.header.remembered.contains_key(&id),
            "an approval can be remembered only by someone who has granted it, and only once",
        )?;
        (self.header_mut().remembered).insert_mut(id, (remembered.clone(), false));
        Ok(())
    }

    pub(super) fn revoke(&mut self, id: ApprovalId) -> Result<(), Impossible> {
        match self.header_mut().remembered.get_mut(&id) {
            Some((_, is_revoked @ false)) => *is_revoked = true,
            _ => ensure(self.is_window(), "no such approval is remembered")?,
        }
        Ok(())
    }
}

impl Step {
    pub(super) fn ask(
        &mut self,
        request: &ApprovalRequested,
        at: Timestamp,
    ) -> Result<(), Impossible> {
        let next = ApprovalId::new(self.index(), self.approvals.len());
        ensure(request.approval == next, "an approval is out of order")?;
        match request.call {
            Some(call) if request.terms.is_interruption() => {
                self.call_in(call, Phase::Unknown)?;
            }
            Some(call) => self.unstarted(call)?.phase = Phase::Gated,
            None => ensure(self.completion.is_some(), "no completion was proposed")?,
        }
        self.void_approvals(request.call);
        let subject = match request.call {
            Some(call) => self
                .calls
                .get(call.index())
                .and_then(|call| Some(call.edit()?.args.clone())),
            None => self.completion.clone(),
        };
        self.approvals.push(Approval {
            request: request.clone(),
            subject,
            requested_at: at,
            status: ApprovalStatus::Pending,
            votes: Vec::new(),
            rejection: None,
            closing: None,
        });
        Ok(())
    }

    pub(super) fn vote(&mut self, vote: &ApprovalVoted, at: Timestamp) -> Result<(), Impossible> {
        let approval = self.pending(vote.approval, vote.hash)?;
        let may_vote =
            approval.lacks_vote_of(&vote.by) && approval.terms().approvers.admits(&vote.by);
        ensure(may_vote, "the voter may not vote")?;
        approval.votes.retain(|earlier| earlier.by != vote.by);
        approval.votes.push(Vote {
            by: vote.by.clone(),
            at: vote.cast_at.unwrap_or(at),
            note: vote.note.clone(),
        });
        self.count_votes(vote.approval)
    }

    pub(super) fn change_approvers(&mut self, change: &ApproversChanged) -> Result<(), Impossible> {
        let approval = self.approval_mut(change.approval)?;
        let is_same = approval.terms().approvers.to_hashed() == change.approvers.to_hashed();
        ensure(
            approval.is_open() && is_same,
            "only an open approval's members can change",
        )?;
        approval
            .votes
            .retain(|vote| change.approvers.admits(&vote.by));
        Arc::make_mut(&mut approval.request.terms).approvers = change.approvers.clone();
        // A change of members can take a grant back. Only a vote gives one.
        match approval.status {
            ApprovalStatus::Granted => self.count_votes(change.approval),
            _ => Ok(()),
        }
    }

    fn count_votes(&mut self, id: ApprovalId) -> Result<(), Impossible> {
        let approval = self.approval_mut(id)?;
        let (status, phase) = if approval.terms().approvers.is_met_by(&approval.votes) {
            (ApprovalStatus::Granted, Phase::Granted)
        } else {
            (ApprovalStatus::Pending, Phase::Gated)
        };
        if std::mem::replace(&mut approval.status, status) != status
            && let Some(call) = approval.call()
            && !approval.terms().is_interruption()
        {
            self.unstarted(call)?.phase = phase;
        }
        Ok(())
    }

    /// Notes on the open approvals of `call` what is about to close them.
    pub(super) fn note_closing(&mut self, call: CallId, closing: &Closing) {
        let open = self
            .approvals
            .iter_mut()
            .filter(|it| it.is_open() && it.call() == Some(call));
        open.for_each(|approval| approval.closing = Some(closing.clone()));
    }

    pub(super) fn reject(
        &mut self,
        rejected: &ApprovalRejected,
        at: Timestamp,
    ) -> Result<(), Impossible> {
        let approval = self.pending(rejected.approval, rejected.hash)?;
        approval.status = ApprovalStatus::Rejected;
        approval.rejection = Some(Vote {
            by: rejected.by.clone(),
            at,
            note: rejected.note.clone(),
        });
        let note = rejected.note.as_deref().unwrap_or("no reason was given");
        match approval.call() {
            Some(_) if approval.terms().is_interruption() => {}
            Some(call) => self
                .unstarted(call)?
                .close(CallStatus::Rejected, note.into()),
            None => self.refuse(format!("A person did not accept this as done: {note}").into()),
        }
        Ok(())
    }

    pub(super) fn spend_completion_grant(&mut self) {
        let newest = self.approvals.iter_mut().rfind(|a| a.call().is_none());
        if let Some(grant) = newest.filter(|a| a.status == ApprovalStatus::Granted) {
            grant.status = ApprovalStatus::Spent;
        }
    }

    pub(super) fn void_approvals(&mut self, subject: Option<CallId>) {
        let of_subject = self.approvals.iter_mut().filter(|a| a.call() == subject);
        of_subject.for_each(Approval::void);
    }

    pub(super) fn approval_mut(&mut self, id: ApprovalId) -> Result<&mut Approval, Impossible> {
        let approval = self.approvals.get_mut(id.index());
        approval
            .filter(|asked| asked.id() == id)
            .ok_or("the step has no such approval")
    }

    fn pending(&mut self, id: ApprovalId, hash: Digest) -> Result<&mut Approval, Impossible> {
        let approval = self.approval_mut(id)?;
        let matches = approval.status == ApprovalStatus::Pending && approval.hash() == hash;
        ensure(matches, "no such approval is pending")?;
        Ok(approval)
    }
}
