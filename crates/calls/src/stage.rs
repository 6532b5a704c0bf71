//! Where a call's run stands, as far as its caller is concerned.

use stepgate_core::{Call, CallStatus, Reason, Run, RunStatus, Timestamp};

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

    /// Whether all that is left to do in its run is to end it.
    pub(crate) fn is_decided(self) -> bool {
        matches!(self, Self::Ran | Self::Rejected | Self::Void)
    }
}
