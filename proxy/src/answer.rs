//! What a host is told. An answer of the gate's own has its text for the model, and its state as data in
//! `_meta`.

use serde_json::json;
use stepgate_calls::{CallOutcome, CallState, Handled};
use stepgate_core::{Call, Output, Run, RunId};
use stepgate_mcp::ToolResult;

/// The member of `_meta` that says where a call stands.
const STATE: &str = "stepgate/call";

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub(crate) result: ToolResult,
    /// It is an earlier call's result, from the record.
    pub(crate) is_from_record: bool,
}

impl From<ToolResult> for Answer {
    fn from(result: ToolResult) -> Self {
        Self {
            // A server must not pass for the gate.
            result: result.with_meta(STATE, None),
            is_from_record: false,
        }
    }
}

impl Answer {
    fn prefaced(mut self, text: &str) -> Self {
        self.result = self.result.with_text_before(text);
        self
    }

    fn in_state(mut self, state: CallState, code: Option<&str>, id: Option<&RunId>) -> Self {
        let data = json!({"state": state, "code": code, "id": id});
        self.result = self.result.with_meta(STATE, Some(&data));
        self
    }

    /// Adds a note if the call ran with the same arguments in a different key order. That order is the
    /// one that any approver saw.
    pub(crate) fn with_key_order_note(mut self, run: &Run, args: &str) -> Self {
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

    /// `whole` is the call's result as a server has just sent it.
    pub(crate) fn of(handled: &Handled, whole: Option<ToolResult>) -> Self {
        let recorded =
            |output: &Output, is_error| ToolResult::from_output(output).with_error(is_error);
        let result = match &handled.outcome {
            CallOutcome::Succeeded(output) => whole.unwrap_or_else(|| recorded(output, false)),
            CallOutcome::Failed(output) => whole.unwrap_or_else(|| recorded(output, true)),
            CallOutcome::Replayed(output) => recorded(output, false),
            // If other changes have overtaken the first call, no host may assume that its effect holds.
            CallOutcome::Duplicate {
                output,
                is_overtaken,
                ..
            } => recorded(output, *is_overtaken),
            CallOutcome::Unknown(cause) => (whole
                .unwrap_or_else(|| ToolResult::default().with_text_before(cause)))
            .with_error(true),
            CallOutcome::Unrecorded(_) if whole.is_some() => return Self::unrecorded(whole),
            _ => ToolResult::default().with_error(true),
        };
        let has_just_run = matches!(
            handled.outcome,
            CallOutcome::Succeeded(_) | CallOutcome::Failed(_)
        );
        let answer = Self {
            is_from_record: !has_just_run && handled.result().is_some(),
            ..result.into()
        };
        match handled.message() {
            None if has_just_run => return answer,
            None => answer,
            Some(message) => answer.prefaced(&message),
        }
        .in_state(handled.state(), handled.code(), handled.id())
    }

    pub(crate) fn invalid(why: impl ToString) -> Self {
        Self::of(&CallOutcome::Invalid(why.to_string()).into(), None)
    }

    pub(crate) fn store_is_slow() -> Self {
        Self::unavailable(
            "The gate is waiting for its records, and this call may yet run. Do not try to get it done another \
             way; make the same call later to learn what became of it.",
            None,
        )
        .in_state(CallState::InProgress, Some("unavailable"), None)
    }

    pub(crate) fn store_has_failed() -> Self {
        let why =
            "The gate cannot use its records. Nothing was run for this call. Try again later.";
        Self::unavailable(why, None).in_state(CallState::Refused, Some("unavailable"), None)
    }

    /// `whole` is the result that could not be recorded.
    pub(crate) fn unrecorded(whole: Option<ToolResult>) -> Self {
        let why = "The gate cannot use its records. The call did run, and its result follows, but that may not be on \
                   record. Tell the user.";
        Self::unavailable(why, whole).in_state(CallState::Unknown, Some("unrecorded"), None)
    }

    fn unavailable(why: &str, whole: Option<ToolResult>) -> Self {
        Self::from(whole.unwrap_or_default().with_error(true))
            .prefaced(&format!("UNAVAILABLE: {why}"))
    }
}
