//! Calls that follow an unknown outcome of the same tool.
//!
//! Such a call may be a correction or the same payment in other words, and only a person can tell
//! which. The earlier calls, its *doubts*, are written as a note in its run, and a wrapper around
//! the policy shows them to the approver. So the verdict depends only on the record, and settling a
//! doubt later does not void an approval.

use serde::{Deserialize, Serialize};
use stepgate_core::{ApprovalView, Interruption, Json, Note, Run, RunId};

use crate::naming::NAMESPACE;

const KEY: &str = "doubts";
/// The kind of an approval that the policy alone would not have asked for.
pub(crate) const KIND: &str = "after_unknown_outcome";
pub(crate) const REASON: &str = "An earlier call of this tool may have taken effect.";
/// Longer arguments are not copied. The approver can see them in the earlier call's run.
const MAX_ARGS_BYTES: usize = 16 << 10;

/// A call whose outcome is unknown, with its secrets masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) run: RunId,
    tool: Option<String>,
    args: Json,
    cause: Option<String>,
}

impl Doubt {
    /// `question` is what a person is being asked about that call.
    pub(crate) fn of(question: ApprovalView) -> Self {
        let shown = question.presentation.decode::<Interruption>().ok();
        let args = match question.args.as_str().len() {
            ..=MAX_ARGS_BYTES => question.args,
            bytes => serde_json::json!(format!("{bytes} bytes: see that run")).into(),
        };
        Self {
            run: question.run,
            tool: question.tool,
            args,
            cause: shown.map(|shown| shown.cause),
        }
    }
}

pub(crate) fn noted_in(run: &Run) -> Vec<Doubt> {
    let noted = run.note(NAMESPACE, KEY).map(Json::decode);
    noted.and_then(Result::ok).unwrap_or_default()
}

/// The note that adds `open` to the doubts of a call's run, if it has not started and any is new to it.
pub(crate) fn note(run: Option<&Run>, mut open: Vec<Doubt>) -> Option<Note> {
    let mut doubts = run.map(noted_in).unwrap_or_default();
    open.retain(|doubt| doubts.iter().all(|known| known.run != doubt.run));
    if open.is_empty() || run.is_some_and(Run::has_started_a_call) {
        return None;
    }
    doubts.append(&mut open);
    Some(Note::new(NAMESPACE, KEY, Json::encode(&doubts).ok()?))
}

/// Whether `run` waits for a person for no other reason than its doubts.
pub(crate) fn is_only_reason_to_wait(run: &Run) -> bool {
    (run.pending_approvals()).any(|asked| asked.terms().kind == KIND)
}

/// The doubts of a call's run, as they are shown to an approver.
pub(crate) fn shown_in(run: &Run) -> Option<&Json> {
    run.note(NAMESPACE, KEY)
}
