//! What to do with a call, given what is stored and the time. This reads nothing and changes nothing.

use stepgate_core::{CallStatus, Run, RunId, RunStatus, RunSummary, Timestamp};

use crate::prepared::ToolFacts;
use crate::stage::{Stage, is_closed, is_only_judged, is_simply_allowed, is_unused_permit};

/// An earlier call that may decide what becomes of this one.
#[derive(Debug)]
pub(crate) struct Earlier {
    pub(crate) run: Run,
    /// A task, a process or a caller is running it.
    pub(crate) is_held: bool,
    /// Another mutation has run since it did, or alongside.
    pub(crate) is_overtaken: bool,
    /// It has run, and somebody who asked for its result never got that.
    pub(crate) is_unheard: bool,
    /// It waits only because of earlier unknown outcomes, and those calls have since been found to
    /// have done nothing.
    pub(crate) waits_in_vain: bool,
    /// It was judged for another user, or with other labels or another context.
    pub(crate) is_judged_otherwise: bool,
}

/// The call that a call key stands for.
#[derive(Debug)]
pub(crate) struct Keyed {
    /// There is none if it may have taken effect, and has been pruned.
    pub(crate) earlier: Option<Earlier>,
    pub(crate) has_same_args: bool,
    pub(crate) is_of_same_conversation: bool,
    /// That call ran for another key, or a repeat of it has since come to nothing.
    pub(crate) is_duplicate: bool,
}

/// What is stored about a call.
#[derive(Debug)]
pub(crate) struct Stored {
    pub(crate) keyed: Option<Keyed>,
    /// The latest identical call of its conversation.
    pub(crate) twin: Option<Earlier>,
}

/// A call that is being admitted.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub(crate) tool: &'a ToolFacts,
    pub(crate) has_key: bool,
    /// If its caller runs it, the name under which the caller would hold its run.
    pub(crate) holder: Option<&'a str>,
    /// The run that the call has created or waited for. That run's outcome is the call's answer.
    pub(crate) joined: Option<&'a RunId>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// Make a new run.
    Start,
    /// Make the call's key stand for this run, and decide again.
    Bind(Run),
    /// Drive this run.
    Continue(Run),
    /// Hand this run's call over again, since the caller never got the first answer.
    Resend(Run),
    /// Take this run from a holder that has vanished, and decide again.
    TakeOver(Run),
    /// Hold the call while this run waits for a person.
    AwaitApproval(Run),
    /// Hold the call while somebody else drives this run.
    AwaitResult(Run),
    /// Withdraw this run, and decide again.
    Withdraw(Run),
    /// Give the result that this run got under the same key.
    Replay(Run),
    /// Give this run's result, marked as a duplicate's.
    Duplicate { run: Run, is_overtaken: bool },
    /// Say that the key's call has run, and that its result is gone.
    ResultGone,
    /// Refuse the call, because its key stands for other arguments.
    KeyTaken,
    /// Say where this run stands.
    Report(Run),
}

pub(crate) fn admit(stored: Stored, call: Candidate<'_>, now: Timestamp) -> Action {
    let Stored { keyed, twin } = stored;
    let is_permitted = twin.as_ref().is_some_and(|it| is_unused_permit(&it.run));
    if let Some(action) = keyed.and_then(|keyed| by_key(keyed, is_permitted, call, now)) {
        return action;
    }
    match twin.map_or(Action::Start, |twin| by_content(twin, call, now)) {
        // The key must give this same answer after the window has passed.
        Action::Continue(run)
        | Action::AwaitApproval(run)
        | Action::AwaitResult(run)
        | Action::Duplicate { run, .. }
        | Action::Report(run)
            if call.has_key && Stage::of(&run, now) != Stage::Void =>
        {
            Action::Bind(run)
        }
        action => action,
    }
}

/// What the call's key demands, or `None` if the key is free to stand for a new run.
fn by_key(keyed: Keyed, is_permitted: bool, call: Candidate<'_>, now: Timestamp) -> Option<Action> {
    let is_same = keyed.has_same_args;
    let Some(earlier) = keyed.earlier else {
        return Some(if is_same {
            Action::ResultGone
        } else {
            Action::KeyTaken
        });
    };
    let run = &earlier.run;
    let is_joined = call.joined == Some(run.id());
    let is_recent = now.since(run.updated_at()) < call.tool.repeats.window;
    let stage = Stage::of(run, now);
    let still_binds = match stage {
        Stage::Ran | Stage::Rejected | Stage::Expired if is_same && is_permitted => is_joined,
        Stage::Void => is_same && is_joined,
        Stage::Expired => is_same && (is_joined || is_recent),
        Stage::Rejected => is_same && (is_joined || is_recent || keyed.is_of_same_conversation),
        _ => true,
    };
    let id = run.id().clone();
    let joined = Some(&id);
    still_binds.then(|| match stage {
        Stage::Ready if !is_same && is_only_judged(&earlier.run) => Action::Withdraw(earlier.run),
        _ if !is_same && !is_abandoned(&earlier) => Action::KeyTaken,
        Stage::Ran if keyed.is_duplicate => Action::Duplicate {
            is_overtaken: earlier.is_overtaken,
            run: earlier.run,
        },
        Stage::Ran => Action::Replay(earlier.run),
        _ => by_content(earlier, Candidate { joined, ..call }, now),
    })
}

fn by_content(twin: Earlier, call: Candidate<'_>, now: Timestamp) -> Action {
    let is_abandoned = is_abandoned(&twin);
    let Earlier {
        run,
        is_held,
        is_overtaken,
        is_unheard,
        waits_in_vain,
        is_judged_otherwise,
    } = twin;
    let (tool, is_joined) = (call.tool, call.joined == Some(run.id()));
    let stands = is_joined || now.since(run.updated_at()) < tool.repeats.window;
    // A host with no keys may be asking again because it gave up waiting for the answer.
    let may_be_a_retry = tool.is_mutation && !call.has_key && call.holder.is_none();
    let is_duplicate = tool.has_duplicates || is_joined || (may_be_a_retry && is_unheard);
    match Stage::of(&run, now) {
        _ if is_abandoned => Action::TakeOver(run),
        _ if call.holder.is_some_and(|own| run.ticket_of(own).is_some()) => Action::Resend(run),
        Stage::Pending if waits_in_vain => Action::Withdraw(run),
        Stage::Pending if call.has_key && !is_joined && tool.repeats.window.is_zero() => {
            Action::Start
        }
        Stage::Pending => Action::AwaitApproval(run),
        Stage::Ready if call.has_key && !is_duplicate && is_simply_allowed(&run) => Action::Start,
        Stage::Ready if is_judged_otherwise && is_only_judged(&run) => Action::Withdraw(run),
        Stage::Ready if !is_held => Action::Continue(run),
        Stage::Ready if is_joined => Action::AwaitResult(run),
        Stage::Ready if !tool.has_duplicates && !may_be_a_retry => Action::Start,
        Stage::Ready if call.holder.is_some() => Action::AwaitResult(run),
        Stage::Ran if !tool.is_mutation && is_joined => Action::Report(run),
        Stage::Ran if is_duplicate && stands && !(is_overtaken && tool.repeats.overwrites) => {
            Action::Duplicate { run, is_overtaken }
        }
        Stage::Ran => Action::Start,
        Stage::Unknown if is_joined || tool.has_duplicates || (may_be_a_retry && stands) => {
            Action::Report(run)
        }
        Stage::Unknown if is_closed(&run) => Action::Start,
        Stage::Void if !is_joined => Action::Start,
        Stage::Rejected | Stage::Expired if !stands => Action::Start,
        _ => Action::Report(run),
    }
}

/// Whether its call was started by somebody whose lease has lapsed.
fn is_abandoned(earlier: &Earlier) -> bool {
    !earlier.is_held && (earlier.run.calls()).any(|call| call.status() == CallStatus::Executing)
}

/// Could this run make the call a duplicate, or keep it waiting? If not, its journal need not be read.
pub(crate) fn could_matter(run: &RunSummary, call: Candidate<'_>, now: Timestamp) -> bool {
    let is_over = run.status.is_final() && run.pending_approvals == 0;
    let is_read = !call.tool.is_mutation && run.status == RunStatus::Completed;
    let is_recent = now.since(run.updated_at) < call.tool.repeats.window;
    call.joined == Some(&run.id) || !is_over || (!is_read && is_recent)
}
