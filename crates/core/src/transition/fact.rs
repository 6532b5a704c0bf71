//! Facts: what has already happened, and so is recorded whatever else has changed meanwhile.

use std::sync::Arc;

use super::{Draft, lifecycle, unknown};
use crate::journal::{
    AttemptEnd, AttemptSettled, CallEnd, CallFinished, CallInterrupted, ChildEnded, ChildStarted,
    Decided, ModelChange, ModelIntercepted, Noted, Parent, Parked, RunStarted,
};
use crate::run::Phase;
use crate::tool::{Answered, Trouble};
use crate::value::{check_text, shorten_middle};
use crate::{
    Call, CallId, CallStatus, ChildRun, Digest, Note, Output, Reason, Reply, RunId, RunStatus,
    RunSummary, Timestamp, ToolError,
};

/// How many ancestors a run may have.
const MAX_DEPTH: u32 = 8;
const MAX_CAUSE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub(crate) enum Fact {
    Decided(Decided),
    Returned {
        call: CallId,
        attempt: u32,
        answer: Result<Reply, ToolError>,
    },
    Settled(AttemptSettled),
    /// The holder with this fence has stopped waiting for its requests to a model.
    Abandoned(u64),
    Intercepted(ModelChange),
    Parked(Timestamp),
    Noted(Vec<Note>),
}

/// Records a fact as the run now allows. `held` says whether its source still holds the run.
pub(crate) fn record(draft: &mut Draft, fact: Fact, held: bool) {
    match fact {
        Fact::Returned {
            call,
            attempt,
            answer,
        } => returned(draft, call, attempt, answer, held),
        Fact::Settled(settled) => draft.emit(settled),
        Fact::Abandoned(own) => {
            lifecycle::settle_open_attempts(draft, |fence| fence == own, &AttemptEnd::Cancelled)
        }
        Fact::Decided(decided) if held => draft.emit(decided),
        Fact::Intercepted(change) if held => draft.emit(ModelIntercepted { change }),
        Fact::Parked(since) if held => draft.emit(Parked { since }),
        Fact::Noted(notes) if held => write_notes(draft, notes),
        // These would advance the run, which only its holder may do.
        Fact::Decided(_) | Fact::Intercepted(_) | Fact::Parked(_) | Fact::Noted(_) => {}
    }
}

fn returned(
    draft: &mut Draft,
    id: CallId,
    attempt: u32,
    answer: Result<Reply, ToolError>,
    held: bool,
) {
    let Some(call) = draft.call(id) else { return };
    let awaited = call.phase == Phase::Executing && call.attempts() == attempt;
    let repeatable = call.intent.is_some_and(|intent| intent.repeatable);
    let (end, output, notes) = match answer {
        Ok(Reply { answered, notes }) => match answered {
            Answered::With(output) => (CallEnd::Succeeded, output, notes),
            Answered::ByChild(_) if !awaited => return,
            Answered::ByChild(child) => match start_child(draft, &call, *child) {
                Ok(()) => return write_notes(draft, notes),
                Err(problem) => (CallEnd::Failed, Output::text(problem), Vec::new()),
            },
        },
        Err(ToolError { trouble, output }) => {
            // That a second attempt did nothing does not say what became of the first.
            let leaves_doubt = trouble == Trouble::Unknown || (attempt > 1 && awaited);
            if leaves_doubt && !repeatable {
                if awaited {
                    let cause = shorten_middle(&output.to_text(), MAX_CAUSE_BYTES).into();
                    draft.emit(CallInterrupted { call: id, cause });
                }
                return;
            }
            match trouble {
                Trouble::Abort => (CallEnd::Aborted, output, Vec::new()),
                Trouble::Failed | Trouble::Unknown => (CallEnd::Failed, output, Vec::new()),
            }
        }
    };
    draft.emit(CallFinished {
        call: id,
        attempt,
        end,
        output: output.cut_to(draft.run.limits().max_result_bytes()),
        late: !held,
    });
    if awaited {
        write_notes(draft, notes);
    } else if draft.run.call(id).map(Call::status) == Some(CallStatus::Unknown) {
        // Whoever decides must see this, so what they were asked before does not count.
        unknown::ask(draft, id, None, None);
    }
}

fn write_notes(draft: &mut Draft, notes: Vec<Note>) {
    if !notes.is_empty() {
        draft.emit(Noted { notes, by: None });
    }
}

fn start_child(draft: &mut Draft, call: &Call, child: ChildRun) -> Result<(), String> {
    let parent = &draft.run;
    check_text("child's goal", &child.goal).map_err(|problem| problem.to_string())?;
    let depth = parent.parent().map_or(0, |grandparent| grandparent.depth) + 1;
    if depth > MAX_DEPTH {
        return Err(format!(
            "child runs may be nested {MAX_DEPTH} deep, and no deeper"
        ));
    }
    let tools =
        (parent.tool_set()).only(|name| child.tools.as_ref().is_none_or(|t| t.contains(name)));
    let limits = child.limits.as_ref().unwrap_or(parent.limits());
    limits
        .check_scope(parent.scope())
        .map_err(|problem| problem.to_string())?;
    let started = RunStarted {
        goal: child.goal.into(),
        agent: child.agent.unwrap_or_else(|| parent.agent().clone()),
        limits: Arc::new(limits.within(parent.limits())),
        claims: Default::default(),
        parent: Some(Parent {
            run: parent.id().clone(),
            call: call.id(),
            depth,
            tools: tools
                .specs()
                .iter()
                .map(|spec| spec.name().to_owned())
                .collect(),
        }),
        tools,
        ..parent.start().clone()
    };
    let id = RunId::derived_from(Digest::of_fields(&[
        parent.call_digest(call).as_bytes(),
        &call.attempts().to_be_bytes(),
    ]));
    draft.children.push((id.clone(), started));
    draft.emit(ChildStarted {
        call: call.id(),
        child: id,
    });
    Ok(())
}

/// Gives the parent's call the result of a child that has ended. If the child left something
/// `unsettled`, a failure would invite the agent to delegate it again, so a person is asked.
pub(crate) fn child_ended(parent: &mut Draft, call: CallId, child: &RunSummary, unsettled: bool) {
    let waiting = parent.run.call(call);
    if waiting.is_none_or(|call| call.phase != Phase::Delegated) {
        return;
    }
    let completed = child.status == RunStatus::Completed && !unsettled;
    let output = match child.result.value().as_str() {
        Some(text) if completed => Output::text(text),
        None if completed => Output::json(child.result.clone()),
        _ => {
            let reason = child.reason.map_or("", Reason::as_str);
            let doubt = if unsettled {
                ", and not all of it is known"
            } else {
                ""
            };
            Output::text(format!(
                "The child run ended as {} ({}). What it did before that is not undone{doubt}.",
                child.status,
                child.detail.as_deref().unwrap_or(reason),
            ))
        }
    };
    let output = output.cut_to(parent.run.limits().max_result_bytes());
    parent.emit(ChildEnded {
        call,
        completed,
        unsettled,
        output,
    });
    if unsettled {
        unknown::ask(parent, call, None, None);
    }
}
