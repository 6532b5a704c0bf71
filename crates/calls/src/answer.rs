//! An outcome as data for a program, and as text for a model. The text begins with a fixed word, and never
//! says how to approve a call or where the gate's files are.

use stepgate_core::{Output, Run, RunStatus};
use stepgate_text::words;

use crate::{CallOutcome, Handled};

words! {
    /// Where a call stands, as its caller is told.
    CallState as "state" {
        /// Run the tool now.
        Go = "go",
        /// It waits for a person.
        Pending = "pending",
        /// It is allowed or approved, and starts when it is asked for again.
        Approved = "approved",
        /// It has not run, and will not as it is.
        Refused = "refused",
        /// It is running now.
        InProgress = "in_progress",
        /// It has run.
        Done = "done",
        /// It was started, and nobody knows whether it took effect.
        Unknown = "unknown",
    }
}

impl Handled {
    /// Where the call stands.
    pub fn state(&self) -> CallState {
        self.state_and_code().0
    }

    /// A word for the particulars of its [`state`](Self::state), if there are any.
    pub fn code(&self) -> Option<&'static str> {
        self.state_and_code().1
    }

    fn state_and_code(&self) -> (CallState, Option<&'static str>) {
        use CallState::{Approved, Done, InProgress, Pending, Refused, Unknown};
        let is_queued = (self.run.as_ref()).is_some_and(|run| run.status() == RunStatus::Queued);
        match self.outcome {
            CallOutcome::Go(_) => (CallState::Go, None),
            CallOutcome::Succeeded(_) | CallOutcome::Replayed(_) => (Done, None),
            CallOutcome::Duplicate { .. } => (Done, Some("duplicate")),
            CallOutcome::ResultGone => (Done, Some("result_gone")),
            CallOutcome::Pending(_) if self.waits_only_for_that() => {
                (Pending, Some(crate::doubt::KIND))
            }
            CallOutcome::Pending(_) => (Pending, None),
            CallOutcome::Paused => (Pending, Some("paused")),
            CallOutcome::InProgress if is_queued => (Approved, None),
            CallOutcome::InProgress => (InProgress, None),
            CallOutcome::Unknown(_) => (Unknown, None),
            CallOutcome::Unrecorded(_) => (Unknown, Some("unrecorded")),
            CallOutcome::Failed(_) => (Refused, Some("failed")),
            CallOutcome::KeyTaken => (Refused, Some("key_taken")),
            CallOutcome::Denied(_) => (Refused, Some("denied")),
            CallOutcome::Invalid(_) => (Refused, Some("invalid")),
            CallOutcome::Rejected(_) => (Refused, Some("rejected")),
            CallOutcome::Expired => (Refused, Some("expired")),
            CallOutcome::TooManyPending(_) => (Refused, Some("too_many_pending")),
            CallOutcome::Withdrawn => (Refused, Some("withdrawn")),
            CallOutcome::ToolUnavailable => (Refused, Some("unavailable")),
        }
    }

    /// What the call gave, if it has run.
    pub fn result(&self) -> Option<&Output> {
        match &self.outcome {
            CallOutcome::Succeeded(output)
            | CallOutcome::Replayed(output)
            | CallOutcome::Duplicate { output, .. } => Some(output),
            _ => None,
        }
    }

    /// Why the call waits, is refused or has an unknown outcome.
    pub fn reason(&self) -> Option<String> {
        Some(match &self.outcome {
            CallOutcome::Pending(asked) => return asked.reason.clone(),
            CallOutcome::Rejected(note) => note.as_deref().unwrap_or("a person refused it").into(),
            CallOutcome::Denied(why) | CallOutcome::Invalid(why) | CallOutcome::Unknown(why) => {
                why.clone()
            }
            CallOutcome::Failed(output) => output.to_text(),
            CallOutcome::ResultGone => "it ran; the result is gone".to_owned(),
            CallOutcome::KeyTaken => "its key stands for a call with other arguments".to_owned(),
            CallOutcome::Expired => "nobody approved it in time".to_owned(),
            CallOutcome::Paused => "a person has put it on hold".to_owned(),
            CallOutcome::Withdrawn => "it was stopped before it started".to_owned(),
            CallOutcome::TooManyPending(limit) => {
                format!("{limit} calls of its conversation are waiting for approval already")
            }
            _ => return None,
        })
    }

    /// What to tell the model. If the call has a result, a failure or a known cause, that should follow.
    pub fn message(&self) -> Option<String> {
        let id = self.id().map_or("", |id| id.as_str());
        Some(match &self.outcome {
            CallOutcome::Go(_)
            | CallOutcome::Succeeded(_)
            | CallOutcome::Failed(_)
            | CallOutcome::Replayed(_) => return self.edit_before_it_ran(),
            CallOutcome::Duplicate { is_overtaken, .. } => self.of_duplicate(id, *is_overtaken),
            CallOutcome::ResultGone => format!(
                "DUPLICATE: This very call already ran, and was not run again (request {id}). Its result is no longer on record."
            ),
            CallOutcome::KeyTaken => format!(
                "BLOCKED: The same thing was already asked for with other arguments (request {id}), and it is done at most once. \
                 This call has not run. Tell the user so."
            ),
            CallOutcome::Pending(_) => {
                let why = if self.waits_only_for_that() {
                    " That is because nobody knows whether an earlier call of this tool took effect."
                } else {
                    ""
                };
                format!(
                    "PENDING_APPROVAL: This call needs a person's approval, and has not run (request {id}).{why} Tell the user so. \
                     Later, make exactly the same call again: it runs then if it has been approved."
                )
            }
            CallOutcome::InProgress if self.state() == CallState::Approved => return None,
            CallOutcome::InProgress => {
                "IN_PROGRESS: This very call is running now, and was not started again. Make it again later to get its result.".to_owned()
            }
            CallOutcome::Paused => blocked(&format!("A person has put this call on hold (request {id}).")),
            CallOutcome::Unknown(_) => format!(
                "UNKNOWN_OUTCOME: This call was sent, and nobody knows whether it took effect (request {id}). Do not repeat \
                 it or get it done another way, whatever follows here. A person must find out; tell the user so. If the \
                 arguments were at fault, you may make a corrected call, which a person must approve. What is known follows."
            ),
            CallOutcome::Rejected(note) => {
                let note = note.as_ref().map(|note| format!(" They said: {note}"));
                format!(
                    "REJECTED: A person refused this call, and it has not run (request {id}). Do not ask again.{}",
                    note.unwrap_or_default()
                )
            }
            CallOutcome::Expired => format!(
                "EXPIRED: Nobody approved this call in time, and it has not run (request {id}). Tell the user so."
            ),
            CallOutcome::Denied(reason) => self.of_denial(reason),
            CallOutcome::Invalid(why) => format!("INVALID: This call has not run: {why}"),
            CallOutcome::TooManyPending(limit) => blocked(&format!(
                "It needs a person's approval, and {limit} calls are waiting for that already."
            )),
            CallOutcome::ToolUnavailable => {
                "UNAVAILABLE: Its server does not answer. Nothing was run for this call, and any approval of it stands. Try again later.".to_owned()
            }
            CallOutcome::Withdrawn if self.follows_unknown_outcome() && self.was_withdrawn() => {
                "BLOCKED: This call was waiting because of an earlier one, and was withdrawn. It has not run. Make it again.".to_owned()
            }
            CallOutcome::Withdrawn => blocked("This call was stopped before it started."),
            CallOutcome::Unrecorded(_) => "UNAVAILABLE: The gate cannot use its records. The call was started, and may have \
                 taken effect. Do not try to get it done another way; tell the user."
                .to_owned(),
        })
    }

    fn of_duplicate(&self, id: &str, is_overtaken: bool) -> String {
        let at = self.run.as_ref().map(Run::updated_at).unwrap_or_default();
        let edit = self.edit_before_it_ran().map(|edit| format!("\n{edit}"));
        let edit = edit.unwrap_or_default();
        if is_overtaken {
            format!(
                "DUPLICATE: This very call already ran, at {at:.19}Z, and was NOT run again (request {id}). Other changes have been \
                 made since, so its effect may no longer be in force. If it must run again, ask the user to have a repeat permitted. \
                 Its earlier result follows.{edit}"
            )
        } else {
            format!(
                "DUPLICATE: This very call already ran, at {at:.19}Z, and was not run again (request {id}). Its result follows.{edit}"
            )
        }
    }

    fn of_denial(&self, reason: &str) -> String {
        let verdict = (self.run.as_ref()).and_then(|run| run.calls().next()?.verdict());
        let is_over_cap = verdict.is_some_and(|verdict| verdict.caps.iter().any(|cap| !cap.fits()));
        let held = if is_over_cap && self.follows_unknown_outcome() {
            " An earlier call of this tool has an unknown outcome, and counts until a person finds that it did not happen. Tell the user so."
        } else {
            ""
        };
        let edit = self.edit().map(|edit| format!(" {edit}."));
        format!(
            "DENIED: The policy does not allow this call, and it has not run.{} {reason}{held}",
            edit.unwrap_or_default()
        )
    }

    fn edit_before_it_ran(&self) -> Option<String> {
        let note = self.run.as_ref()?.calls().next()?.edit()?.note.as_ref();
        let note = note
            .map(|note| format!(" They said: {note}"))
            .unwrap_or_default();
        Some(format!("{} before this call ran.{note}", self.edit()?))
    }

    fn edit(&self) -> Option<String> {
        let run = self.run.as_ref()?;
        let args = run.secrets().mask(&run.calls().next()?.edit()?.args);
        let args = args.as_written();
        Some(format!("A person changed the arguments to {args}"))
    }
}

fn blocked(why: &str) -> String {
    format!("BLOCKED: {why} It has not run. Tell the user so.")
}
