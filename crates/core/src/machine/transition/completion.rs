//! What happens when an agent says that the goal is met.

use super::{Draft, approval, fact, lifecycle};
use crate::machine::journal::DecisionRefused;
use crate::machine::run::Stop;
use crate::{Note, OnStop, Outcome, Reason, Review, Run, Verdict};

/// Whether an operator has said something since the agent last decided.
pub(crate) fn has_unseen_message(run: &Run) -> bool {
    let said = run.messages().len();
    run.last_step().is_some_and(|step| step.heard() < said)
}

/// Writes a check's first notes, or pauses the run if the check failed.
pub(crate) fn prepare(draft: &mut Draft, notes: Result<Vec<Note>, String>) {
    match notes {
        Ok(notes) => fact::write_notes(draft, notes),
        Err(problem) => pause(draft, &problem),
    }
}

/// Applies the completion checks' verdict, or their failure to give one.
pub(crate) fn conclude(draft: &mut Draft, review: Result<Review, String>) {
    let Some(result) = draft
        .run
        .last_step()
        .and_then(|step| step.completion.clone())
    else {
        return;
    };
    if has_unseen_message(&draft.run) {
        return draft.emit(DecisionRefused {
            feedback: "Not finished yet: a message from the operator arrived meanwhile.".into(),
            at_fault: false,
        });
    }
    let review = match review {
        Ok(review) if !review.verdict.terms.is_interruption() => review,
        Ok(_) => return pause(draft, "asked for a kind of approval that is reserved"),
        Err(problem) => return pause(draft, &problem),
    };
    fact::write_notes(draft, review.notes);
    let Verdict {
        outcome, mut terms, ..
    } = review.verdict;
    match outcome {
        Outcome::Allow => lifecycle::end(draft, Reason::GoalCompleted, None, None),
        Outcome::RequireApproval => {
            if terms.kind.is_empty() {
                terms.kind = "completion".to_owned();
            }
            terms.secrets = draft.run.secrets().clone();
            let asked = approval::newest(draft, None);
            if let Some(followed) =
                asked.and_then(|it| it.terms().approvers.following(&terms.approvers))
            {
                terms.approvers = followed;
            }
            let hash = terms.hash(draft.run.id(), draft.run.step_count() - 1, None, &result);
            if approval::recount(draft, None, hash, &terms.approvers) {
                return;
            }
            match approval::fresh_grant(draft, None, hash) {
                Some(_) => lifecycle::end(draft, Reason::GoalCompleted, None, None),
                None => approval::ask(draft, None, terms, hash),
            }
        }
        Outcome::Deny => {
            let why = terms.reason.as_deref().unwrap_or("no reason was given");
            draft.emit(DecisionRefused {
                feedback: format!("This is not accepted as done: {why}").into(),
                at_fault: review.at_fault,
            });
            lifecycle::pause_for_person(draft, review.pause);
        }
        Outcome::Abort => lifecycle::end(draft, Reason::PolicyAbort, terms.reason, None),
    }
}

/// A check that gave no verdict completes nothing, and is not the agent's fault.
fn pause(draft: &mut Draft, problem: &str) {
    let stop = Stop::new(
        Reason::InternalError,
        format!("the completion check {problem}"),
    );
    lifecycle::stop(draft, stop, OnStop::Pause);
}
