//! Asking for approvals, binding them by hash, and using their grants.

use std::sync::Arc;

use super::Draft;
use crate::machine::journal::{
    ApprovalExpired, ApprovalRequested, ApprovalVoted, ApproversChanged,
};
use crate::{
    Approval, ApprovalId, ApprovalStatus, Approvers, Call, CallId, Digest, Terms, Timestamp,
};

/// Asks a person. A question about an unknown outcome never expires: the effect would still be
/// unaccounted for.
pub(super) fn ask(draft: &mut Draft, call: Option<CallId>, terms: Terms, hash: Digest) {
    let Some(step) = draft.run.last_step() else {
        return;
    };
    let ttl = draft.run.limits().approval_ttl();
    let ttl = ttl.filter(|_| !terms.is_interruption());
    draft.emit(ApprovalRequested {
        approval: ApprovalId::new(step.index(), step.approvals().len()),
        call,
        terms: Arc::new(terms),
        hash,
        expires_at: ttl.map(|ttl| draft.now.plus(ttl)),
    });
}

/// Counts an approver's edit as their approval of the request that it led to, provided that the
/// request shows them nothing new.
pub(super) fn count_edit_as_vote(draft: &mut Draft, call: CallId) {
    let vote = || {
        let (edited_at, edit) = draft.run.call(call)?.edit.as_deref()?;
        let seen = draft.run.approval(edit.approval?)?;
        let asked = newest(draft, Some(call))?;
        let counts = asked.terms().adds_nothing_to(seen.terms())
            && asked.terms().approvers.admits(&edit.by)
            && is_fresh(draft, *edited_at);
        counts.then(|| ApprovalVoted {
            approval: asked.id(),
            hash: asked.hash(),
            by: edit.by.clone(),
            note: edit.note.clone(),
            cast_at: Some(*edited_at),
        })
    };
    if let Some(vote) = vote() {
        draft.emit(vote);
    }
}

/// Counts the votes of the subject's grant for `hash` again, if the members of a group have changed. Says whether
/// it now waits for another vote.
pub(super) fn recount(
    draft: &mut Draft,
    subject: Option<CallId>,
    hash: Digest,
    approvers: &Approvers,
) -> bool {
    let is_outdated = |grant: &&Approval| {
        grant.status() == ApprovalStatus::Granted
            && grant.hash() == hash
            && grant.terms().approvers != *approvers
    };
    let Some(approval) = newest(draft, subject).filter(is_outdated).map(Approval::id) else {
        return false;
    };
    let approvers = approvers.clone();
    draft.emit(ApproversChanged {
        approval,
        approvers,
    });
    newest(draft, subject).is_some_and(|it| it.status() == ApprovalStatus::Pending)
}

/// The subject's newest approval, if it grants exactly `hash` and is not too old to use.
pub(super) fn fresh_grant(
    draft: &mut Draft,
    subject: Option<CallId>,
    hash: Digest,
) -> Option<ApprovalId> {
    let grant = newest(draft, subject).filter(|grant| grant.status() == ApprovalStatus::Granted)?;
    let approval = grant.id();
    if !is_fresh(draft, grant.votes().last()?.at) {
        draft.emit(ApprovalExpired { approval });
        return None;
    }
    (grant.hash() == hash).then_some(approval)
}

/// The grant that an earlier attempt at `call` ran under, if it is for exactly `hash` and is not
/// too old. It covers another attempt only where that cannot repeat an effect.
pub(super) fn spent_grant(draft: &Draft, call: &Call, hash: Digest) -> Option<ApprovalId> {
    let grant = draft.run.approval(call.intent?.grant?)?;
    (grant.hash() == hash && is_fresh(draft, grant.votes().last()?.at)).then(|| grant.id())
}

pub(super) fn newest(draft: &Draft, subject: Option<CallId>) -> Option<&Approval> {
    draft.run.last_step()?.newest_approval(subject)
}

fn is_fresh(draft: &Draft, granted_at: Timestamp) -> bool {
    let ttl = draft.run.limits().grant_ttl();
    ttl.is_none_or(|ttl| draft.now < granted_at.plus(ttl))
}
