//! What a host is told. The gate's own answers are prose for a model, and begin with a fixed word.
//! None says how a person decides, or where anything is kept.

use serde_json::{Value, json};
use stepgate_core::{Call, CallStatus, Run, RunId};
use stepgate_mcp::result;

use crate::stage::Stage;

/// A tool's result in MCP's form.
#[derive(Clone, Debug)]
pub(crate) struct Answer(pub(crate) Value);

impl Answer {
    fn said(text: String) -> Self {
        Self(json!({"content": [{"type": "text", "text": text}], "isError": true}))
    }

    pub(crate) fn prefaced(mut self, text: String) -> Self {
        let mut content = vec![json!({"type": "text", "text": text})];
        content.extend(
            self.0["content"]
                .as_array_mut()
                .into_iter()
                .flat_map(std::mem::take),
        );
        self.0["content"] = content.into();
        self
    }

    /// What a run that cannot go on has come to. `whole` is its result as a server has just sent it.
    pub(crate) fn of(run: &Run, stage: Stage, whole: Option<Value>) -> Self {
        let (id, call) = (run.id(), run.calls().next());
        let reason = call.and_then(Call::reason).unwrap_or_default();
        match (stage, call) {
            (Stage::Ready, _) => Self::in_progress(),
            (Stage::Pending, _) => Self::said(format!(
                "PENDING_APPROVAL: This call needs a person's approval, and has not run (request {id}). Tell the user so. \
                 Later, make exactly the same call again: it runs then if it has been approved."
            )),
            (Stage::Paused, _) => Self::blocked(&format!(
                "A person has put this call on hold (request {id})."
            )),
            (Stage::Unknown, _) => Self::said(format!(
                "UNKNOWN_OUTCOME: This call was sent, and nobody knows whether it took effect (request {id}). Do not try to get \
                 it done another way. A person must find out; tell the user so."
            )),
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
            (_, Some(call)) if call.status() == CallStatus::Denied => Self::said(format!(
                "DENIED: The policy does not allow this call, and it has not run. {reason}"
            )),
            (_, Some(call)) if call.status() == CallStatus::Invalid => Self::invalid(reason),
            (_, Some(call)) if stage == Stage::Ran || call.status() == CallStatus::Failed => {
                let answer = whole.map_or_else(|| Self::recorded(call), Self);
                match call.edit() {
                    Some(edit) => answer.prefaced(format!(
                        "A person changed the arguments to {} before this call ran.",
                        edit.args
                    )),
                    None => answer,
                }
            }
            _ => Self::blocked("This call was stopped before it started."),
        }
    }

    fn recorded(call: &Call) -> Self {
        let late = call
            .late_result()
            .filter(|_| call.is_contradicted())
            .map(|late| &late.output);
        let output = late.or(call.output()).cloned().unwrap_or_default();
        Self(result::from_output(
            &output,
            call.status() != CallStatus::Succeeded && late.is_none(),
        ))
    }

    /// One that is `overtaken` is an error, so that no host takes its effect to be in force.
    pub(crate) fn duplicate(run: &Run, is_overtaken: bool) -> Self {
        let (id, at) = (run.id(), run.updated_at());
        let mut answer = Self::of(run, Stage::Ran, None).prefaced(match is_overtaken {
            false => format!("DUPLICATE: This very call already ran, at {at:.19}Z, and was not run again (request {id}). Its result follows."),
            true => format!(
                "DUPLICATE: This very call already ran, at {at:.19}Z, and was NOT run again (request {id}). Other changes have been \
                 made since, so its effect may no longer be in force. If it must run again, ask the user to have a repeat permitted. \
                 Its earlier result follows."
            ),
        });
        answer.0["isError"] = is_overtaken.into();
        answer
    }

    pub(crate) fn in_progress() -> Self {
        Self::said("IN_PROGRESS: This very call is running now, and was not started again. Make it again later to get its result.".to_owned())
    }

    pub(crate) fn invalid(why: &str) -> Self {
        Self::said(format!("INVALID: This call has not run: {why}"))
    }

    pub(crate) fn blocked_by_unknown(tool: &str, other: &RunId) -> Self {
        Self::blocked(&format!(
            "Nobody knows whether an earlier call took effect (request {other}), and a person must settle that before {tool} is used."
        ))
    }

    pub(crate) fn too_many_pending(limit: usize) -> Self {
        Self::blocked(&format!(
            "It needs a person's approval, and {limit} calls are waiting for that already."
        ))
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
    pub(crate) fn unavailable(has_started: bool, whole: Option<Value>) -> Self {
        let what = match (has_started, &whole) {
            (false, _) => "Nothing was run for this call. Try again later.",
            (true, None) => {
                "The call was started, and may have taken effect. Do not try to get it done another way; tell the user."
            }
            (true, Some(_)) => {
                "The call did run, and its result follows, but that may not be on record. Tell the user."
            }
        };
        let mut answer = Self(whole.unwrap_or_else(|| json!({}))).prefaced(format!(
            "UNAVAILABLE: The gate cannot use its records. {what}"
        ));
        answer.0["isError"] = true.into();
        answer
    }
}
