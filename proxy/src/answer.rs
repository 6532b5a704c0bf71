//! What a host is told. The gate's own answers are prose for a model, and begin with a fixed word.
//! None says how a person decides, or where anything is kept.

use stepgate_core::{Call, CallStatus, Run};
use stepgate_mcp::ToolResult;

use crate::doubt;
use crate::stage::{PROXY, Stage};

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub(crate) result: ToolResult,
    /// It is an earlier call's result, from the record.
    pub(crate) is_duplicate: bool,
}

impl From<ToolResult> for Answer {
    fn from(result: ToolResult) -> Self {
        Self {
            result,
            is_duplicate: false,
        }
    }
}

impl Answer {
    fn said(text: String) -> Self {
        Self::from(ToolResult::default())
            .prefaced(&text)
            .with_error(true)
    }

    fn prefaced(mut self, text: &str) -> Self {
        self.result = self.result.with_text_before(text);
        self
    }

    pub(crate) fn with_error(mut self, is_error: bool) -> Self {
        self.result = self.result.with_error(is_error);
        self
    }

    /// Says so if `run` was started with the keys of `args` in another order, which is the one that
    /// any approver saw.
    pub(crate) fn noting_order(mut self, run: &Run, args: &str) -> Self {
        let started = (run.calls()).find(|call| call.attempts() > 0 && call.edit().is_none());
        if let Some(first) = started.and_then(Call::args)
            && first.as_written() != args
        {
            self.result = self.result.with_text_after(&format!(
                "This call was first made, and so was sent, with its keys in another order: {:.2000}",
                run.secrets().mask(first).as_written()
            ));
        }
        self
    }

    /// What a run that cannot go on has come to. `whole` is its result as a server has just sent it.
    pub(crate) fn of(run: &Run, stage: Stage, whole: Option<ToolResult>) -> Self {
        let (id, call) = (run.id(), run.calls().next());
        let reason = call.and_then(Call::reason).unwrap_or_default();
        let has_doubts = !doubt::noted_in(run).is_empty();
        match (stage, call) {
            (Stage::Ready, _) => Self::in_progress(),
            (Stage::Pending, _) => {
                let why = match doubt::is_all_that_holds(run) {
                    true => " That is because nobody knows whether an earlier call of this tool took effect.",
                    false => "",
                };
                Self::said(format!(
                    "PENDING_APPROVAL: This call needs a person's approval, and has not run (request {id}).{why} Tell the user so. \
                     Later, make exactly the same call again: it runs then if it has been approved."
                ))
            }
            (Stage::Paused, _) => Self::blocked(&format!(
                "A person has put this call on hold (request {id})."
            )),
            (Stage::Unknown, _) => {
                let known = whole.unwrap_or_else(|| ToolResult::default().with_text_before(reason));
                Self::from(known).with_error(true).prefaced(&format!(
                    "UNKNOWN_OUTCOME: This call was sent, and nobody knows whether it took effect (request {id}). Do not repeat \
                     it or get it done another way, whatever follows here. A person must find out; tell the user so. If the \
                     arguments were at fault, you may make a corrected call, which a person must approve. What is known follows."
                ))
            }
            (Stage::Rejected, _) => {
                let approvals = run.steps().flat_map(|step| step.approvals());
                let note = approvals
                    .filter_map(|asked| asked.rejection()?.note.as_deref())
                    .next_back();
                let note = note
                    .map(|note| format!(" They said: {note}"))
                    .unwrap_or_default();
                Self::said(format!(
                    "REJECTED: A person refused this call, and it has not run (request {id}). Do not ask again.{note}"
                ))
            }
            (Stage::Expired, _) => Self::said(format!(
                "EXPIRED: Nobody approved this call in time, and it has not run (request {id}). Tell the user so."
            )),
            (_, Some(call)) if call.status() == CallStatus::Denied => {
                let mut caps = call.verdict().into_iter().flat_map(|verdict| &verdict.caps);
                let held = match has_doubts && caps.any(|cap| !cap.fits()) {
                    true => " An earlier call of this tool has an unknown outcome, and counts until a person finds that it did not happen. Tell the user so.",
                    false => "",
                };
                let edit = edit_of(run, call).map(|it| format!(" {it}."));
                Self::said(format!(
                    "DENIED: The policy does not allow this call, and it has not run.{} {reason}{held}",
                    edit.unwrap_or_default()
                ))
            }
            (_, Some(call)) if call.status() == CallStatus::Invalid => Self::invalid(reason),
            (_, Some(call)) if stage == Stage::Ran || call.status() == CallStatus::Failed => {
                let answer = whole.map_or_else(|| Self::recorded(call), Self::from);
                match edit_of(run, call) {
                    Some(edit) => answer.prefaced(&format!("{edit} before this call ran.")),
                    None => answer,
                }
            }
            _ if has_doubts && run.ended_by() == Some(PROXY) => Self::said(
                "BLOCKED: This call was waiting because of an earlier one, and was withdrawn. It has not run. Make it again."
                    .to_owned(),
            ),
            _ => Self::stopped(),
        }
    }

    fn recorded(call: &Call) -> Self {
        let late = call
            .late_result()
            .filter(|_| call.is_contradicted())
            .map(|late| &late.output);
        let output = late.or(call.output()).cloned().unwrap_or_default();
        Self::from(ToolResult::from_output(&output))
            .with_error(call.status() != CallStatus::Succeeded && late.is_none())
    }

    /// One that is `overtaken` is an error, so that no host takes its effect to be in force.
    pub(crate) fn duplicate(run: &Run, is_overtaken: bool) -> Self {
        let (id, at) = (run.id(), run.updated_at());
        let answer = Self::of(run, Stage::Ran, None).prefaced(&match is_overtaken {
            false => format!("DUPLICATE: This very call already ran, at {at:.19}Z, and was not run again (request {id}). Its result follows."),
            true => format!(
                "DUPLICATE: This very call already ran, at {at:.19}Z, and was NOT run again (request {id}). Other changes have been \
                 made since, so its effect may no longer be in force. If it must run again, ask the user to have a repeat permitted. \
                 Its earlier result follows."
            ),
        });
        Self {
            is_duplicate: true,
            ..answer.with_error(is_overtaken)
        }
    }

    pub(crate) fn in_progress() -> Self {
        Self::said("IN_PROGRESS: This very call is running now, and was not started again. Make it again later to get its result.".to_owned())
    }

    pub(crate) fn invalid(why: &str) -> Self {
        Self::said(format!("INVALID: This call has not run: {why}"))
    }

    pub(crate) fn too_many_pending(limit: usize) -> Self {
        Self::blocked(&format!(
            "It needs a person's approval, and {limit} calls are waiting for that already."
        ))
    }

    pub(crate) fn stopped() -> Self {
        Self::blocked("This call was stopped before it started.")
    }

    fn blocked(why: &str) -> Self {
        Self::said(format!("BLOCKED: {why} It has not run. Tell the user so."))
    }

    pub(crate) fn out_of_reach() -> Self {
        Self::said("UNAVAILABLE: Its server does not answer. Nothing was run for this call, and any approval of it stands. Try again later.".to_owned())
    }

    pub(crate) fn held_up() -> Self {
        Self::said(
            "UNAVAILABLE: The gate is waiting for its records, and this call may yet run. Do not try to get it done another \
             way; make the same call later to learn what became of it."
                .to_owned(),
        )
    }

    /// `whole` is the result that could not be recorded, if there is one.
    pub(crate) fn unavailable(has_started: bool, whole: Option<ToolResult>) -> Self {
        let what = match (has_started, &whole) {
            (false, _) => "Nothing was run for this call. Try again later.",
            (true, None) => {
                "The call was started, and may have taken effect. Do not try to get it done another way; tell the user."
            }
            (true, Some(_)) => {
                "The call did run, and its result follows, but that may not be on record. Tell the user."
            }
        };
        Self::from(whole.unwrap_or_default())
            .prefaced(&format!(
                "UNAVAILABLE: The gate cannot use its records. {what}"
            ))
            .with_error(true)
    }
}

fn edit_of(run: &Run, call: &Call) -> Option<String> {
    let args = run.secrets().mask(&call.edit()?.args);
    Some(format!(
        "A person changed the arguments to {}",
        args.as_written()
    ))
}
