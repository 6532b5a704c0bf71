//! Where a call's run stands, as far as its caller is concerned.

use stepgate_core::{Call, CallStatus, Effect, Reason, Run, RunStatus, Timestamp};

use crate::CALLER_LABEL;
use crate::naming::PERMIT_LABEL;

/// The name under which a run is cancelled when its call is withdrawn.
pub(crate) const WITHDRAWER: &str = "stepgate proxy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It can go on, unless somebody else holds it.
    Ready,
    Pending,
    Paused,
    Unknown,
    Ran,
    /// A person said no.
    Rejected,
    Expired,
    /// It is over and had no effect, and no person refused it.
    Void,
}

impl Stage {
    pub(crate) fn of(run: &Run, now: Timestamp) -> Self {
        let call = run.calls().next();
        let is_asking = run.pending_approvals().next().is_some();
        let is_by_a_person = run.ended_by().is_some_and(|name| name != WITHDRAWER);
        match (call.map(Call::status), run.status()) {
            _ if call.is_some_and(Call::is_contradicted) => Self::Ran,
            (Some(CallStatus::Succeeded), _) => Self::Ran,
            (Some(CallStatus::Unknown), status) if is_asking || status.is_final() => Self::Unknown,
            (Some(CallStatus::Failed | CallStatus::Denied | CallStatus::Invalid), _) => Self::Void,
            _ if run.reason() == Some(Reason::ApprovalExpired) => Self::Expired,
            (Some(CallStatus::Rejected), _) if run.ended_by() != Some(WITHDRAWER) => Self::Rejected,
            (Some(_), RunStatus::Cancelled) if is_by_a_person => Self::Rejected,
            (_, status) if status.is_final() => Self::Void,
            (Some(CallStatus::Executing), _) => Self::Ready,
            (_, RunStatus::Paused) => Self::Paused,
            _ if is_asking && run.summary().deadline.is_none_or(|deadline| now < deadline) => {
                Self::Pending
            }
            _ => Self::Ready,
        }
    }

    /// Whether its call is over, and surely did nothing.
    pub(crate) fn is_without_effect(self) -> bool {
        matches!(self, Self::Rejected | Self::Expired | Self::Void)
    }

    /// Whether all that is left to do in its run is to end it.
    pub(crate) fn is_decided(self) -> bool {
        matches!(self, Self::Ran | Self::Rejected | Self::Void)
    }
}

/// Whether a call of this effect does something that its caller cannot put back.
pub(crate) fn is_lasting(effect: Effect) -> bool {
    effect.is_mutation() && effect != Effect::LocalMutation
}

/// Whether it is a person's permit for a repeat, and no call has taken it up.
pub(crate) fn is_unused_permit(run: &Run) -> bool {
    run.step_count() == 0 && run.labels().contains_key(PERMIT_LABEL)
}

/// Whether it has a call that no person was asked about, so that there is no approval to join.
pub(crate) fn is_simply_allowed(run: &Run) -> bool {
    run.step(0).is_some_and(|step| step.approvals().is_empty())
}

/// Whether a caller has had it judged and has not started it, and no person had a part in it. Nothing is
/// lost if such a run is withdrawn, since the call can be judged again.
pub(crate) fn is_only_judged(run: &Run) -> bool {
    let labels = run.labels();
    run.status() == RunStatus::Queued
        && is_simply_allowed(run)
        && !run.has_started_a_call()
        && labels.contains_key(CALLER_LABEL)
        && !labels.contains_key(PERMIT_LABEL)
}

/// Whether its call is a read or a local mutation that was started, and has no answer.
pub(crate) fn may_be_closed(run: &Run) -> bool {
    run.calls().any(|call| {
        call.attempts() > 0
            && matches!(call.status(), CallStatus::Proposed | CallStatus::Unknown)
            && !call.effect().is_none_or(is_lasting)
    })
}

/// Whether it was closed because whoever ran its call had vanished.
pub(crate) fn is_closed(run: &Run) -> bool {
    may_be_closed(run) && run.ended_by() == Some(WITHDRAWER)
}
