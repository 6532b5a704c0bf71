//! The proxy's own tool, which only reads.

use serde_json::{Value, json};
use stepgate_calls::{CallOutcome, Conversation, Handled};
use stepgate_core::store::RunQuery;
use stepgate_core::{Error, RunStatus};
use stepgate_mcp::ToolResult;

use crate::answer::Answer;
use crate::{Proxy, STATUS_TOOL};

const MAX_ARGS_CHARS: usize = 300;
const FAILED_RELOAD: &str = "The gate's settings have been changed and cannot be used, so the earlier ones still apply. Tell the user.";

pub(crate) fn definition() -> Value {
    json!({
        "name": STATUS_TOOL,
        "description": "List this conversation's calls that wait for a person, and those that have been approved and can now be made again. \
                        It changes nothing, and cannot approve anything.",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true},
    })
}

impl Proxy {
    /// What waits in `conversation`, or with none, in the scope.
    pub(crate) async fn status(
        &self,
        conversation: Option<&Conversation>,
    ) -> Result<Answer, Error> {
        let (calls, mut lines, mut data) = (&self.setup.calls, Vec::new(), Vec::new());
        let mut open = calls
            .runs(conversation, RunQuery::default().asking())
            .await?;
        let resting = RunQuery::default()
            .status(RunStatus::Queued)
            .status(RunStatus::Paused);
        let resting = calls.runs(conversation, resting).await?;
        open.extend(resting.into_iter().filter(|run| run.pending_approvals == 0));
        for run in open {
            let run = calls
                .run(conversation.map(Conversation::caller), &run.id)
                .await?;
            let Some(call) = run.calls().next().filter(|_| !self.is_outdated(&run)) else {
                continue;
            };
            let handled = Handled::of(run.clone(), self.gate().now());
            let (word, advice) = match handled.outcome {
                CallOutcome::Pending(_) => ("PENDING_APPROVAL", ""),
                CallOutcome::Unknown(_) => ("UNKNOWN_OUTCOME", ""),
                CallOutcome::Paused => ("BLOCKED", ". A person has put it on hold."),
                CallOutcome::InProgress if run.status() != RunStatus::Queued => continue,
                CallOutcome::InProgress if call.edit().is_some() => (
                    "APPROVED",
                    ", with arguments that a person changed. Make the same call again to run it so.",
                ),
                CallOutcome::InProgress => ("APPROVED", ". Make the same call again to run it."),
                _ => continue,
            };
            let args = call.proposed_args().cloned().unwrap_or_default();
            let args = run.secrets().mask(&args);
            let (tool, args, id) = (call.tool(), args.as_written(), run.id());
            data.push(
                json!({"id": id, "tool": tool, "state": handled.state(), "code": handled.code()}),
            );
            lines.push(format!(
                "{word}: {tool} {args:.MAX_ARGS_CHARS$} (request {id}){advice}"
            ));
        }
        if lines.is_empty() {
            lines.push("Nothing is waiting.".to_owned());
        }
        if self.shared.metrics.has_failed_reload() {
            lines.push(FAILED_RELOAD.to_owned());
        }
        let text = lines.join("\n");
        let result = ToolResult::default()
            .with_text_before(&text)
            .with_error(false);
        Ok(result
            .with_meta("stepgate/calls", Some(&data.into()))
            .into())
    }
}
