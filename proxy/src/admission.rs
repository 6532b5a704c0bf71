//! What a call comes to, given the latest call that is identical to it. This reads nothing and
//! changes nothing.

use crate::stage::Stage;

/// What is known of a call's tool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub(crate) is_mutation: bool,
    /// See [`Repeats::overwriting`](crate::Repeats::overwriting).
    pub(crate) overwrites: bool,
}

/// What is known of the latest identical call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Twin {
    pub(crate) stage: Stage,
    /// This call has made its run or waited for it, so what comes of that run is this call's answer.
    pub(crate) is_joined: bool,
    /// It last changed within its tool's window for repeats.
    pub(crate) is_recent: bool,
    /// A task or a process is driving it.
    pub(crate) is_held: bool,
    /// Another mutation has run since it did, or alongside.
    pub(crate) is_overtaken: bool,
    /// It waits only because of earlier calls that have since been found to have done nothing.
    pub(crate) waits_in_vain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Make a new run.
    Start,
    /// Drive the twin's run.
    Continue,
    /// Hold the call while the twin waits for a person.
    AwaitApproval,
    /// Hold the call while somebody else drives the twin.
    AwaitResult,
    /// Withdraw the twin, and decide again.
    Withdraw,
    /// Give the twin's result, marked as a duplicate's.
    Duplicate { is_overtaken: bool },
    /// Say where the twin stands.
    Report,
}

pub(crate) fn decide(tool: Kind, twin: Twin) -> Action {
    let stands = twin.is_joined || twin.is_recent;
    match twin.stage {
        Stage::Pending if twin.waits_in_vain => Action::Withdraw,
        Stage::Pending => Action::AwaitApproval,
        Stage::Ready if !twin.is_held => Action::Continue,
        Stage::Ready if twin.is_joined => Action::AwaitResult,
        // Reads do not wait for each other.
        Stage::Ready if !tool.is_mutation => Action::Start,
        Stage::Ran if tool.is_mutation && stands && !(twin.is_overtaken && tool.overwrites) => {
            Action::Duplicate {
                is_overtaken: twin.is_overtaken,
            }
        }
        Stage::Ran if tool.is_mutation => Action::Start,
        Stage::Ran | Stage::Void if !twin.is_joined => Action::Start,
        Stage::Rejected | Stage::Expired if !stands => Action::Start,
        _ => Action::Report,
    }
}
