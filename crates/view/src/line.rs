//! One call, with who made it and what came of it.

use schemars::JsonSchema;
use serde::Serialize;
use stepgate_calls::{AGENT, CALLER_LABEL, CONVERSATION_LABEL, ELSEWHERE, HOST_LABEL};
use stepgate_core::{
    ApprovalStatus, ApprovalView, CallId, CallStatus, CallView, Closed, Json, Outcome, RunId,
    RunSummary, StepView, Timestamp, ToolSpec,
};
use stepgate_text::words;

/// The label in which a hook names its coding agent.
const HOOK_LABEL: &str = "hook";

words! {
    /// What has become of a call so far.
    Ending as "outcome" {
        /// It ran.
        Succeeded = "succeeded",
        /// It was started, and had no effect.
        Failed = "failed",
        /// The policy refused it.
        Denied = "denied",
        /// A person refused it.
        Rejected = "rejected",
        /// Its tool or its arguments are not valid.
        Invalid = "invalid",
        /// It waits for a person.
        Waiting = "waiting",
        /// It may run, and has not started.
        Ready = "ready",
        /// It is running.
        Running = "running",
        /// It was started, and gave no answer.
        Unknown = "unknown",
        /// Its run ended first, or its approval expired.
        Skipped = "skipped",
        /// It repeated an earlier call, and did not run.
        Repeat = "repeat",
    }
}

impl Ending {
    /// The outcomes of a call that was refused.
    pub const REFUSED: [Self; 3] = [Self::Denied, Self::Rejected, Self::Invalid];

    fn of(status: CallStatus) -> Self {
        match status {
            CallStatus::Succeeded => Self::Succeeded,
            CallStatus::Failed => Self::Failed,
            CallStatus::Denied => Self::Denied,
            CallStatus::Rejected => Self::Rejected,
            CallStatus::Invalid => Self::Invalid,
            CallStatus::AwaitingApproval => Self::Waiting,
            CallStatus::Executing => Self::Running,
            CallStatus::Unknown => Self::Unknown,
            CallStatus::Skipped => Self::Skipped,
            _ => Self::Ready,
        }
    }
}

/// Whose run it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    /// The person whom the agent acted for.
    pub user: Option<String>,
    /// The MCP host, coding agent, caller or agent that made the call.
    pub host: String,
    /// The caller whose credential was used. A host names itself, so only this is proven.
    pub caller: Option<String>,
    /// The name of its conversation, or else of its scope if somebody chose that.
    pub conversation: Option<String>,
    /// Its scope. Two callers' conversations may have one name, but never one scope.
    pub scope: Option<String>,
}

impl Source {
    /// That of `run`.
    pub fn of(run: &RunSummary) -> Self {
        let is_single = Self::is_single_call(run);
        let label = |key: &str| run.labels.get(key).filter(|_| is_single);
        let host = [HOST_LABEL, HOOK_LABEL, CALLER_LABEL]
            .into_iter()
            .find_map(label);
        Self {
            user: run.requester.clone(),
            host: host.unwrap_or(&run.agent.name).clone(),
            caller: label(CALLER_LABEL).cloned(),
            conversation: label(CONVERSATION_LABEL)
                .or(run.scope.as_ref().filter(|_| label(CALLER_LABEL).is_none()))
                .cloned(),
            scope: run.scope.clone(),
        }
    }

    /// Whether `run` only stands for one call of a host or a caller.
    pub fn is_single_call(run: &RunSummary) -> bool {
        run.agent.name == AGENT
    }
}

/// A call, a repeat of one, or something that the user said. Secrets are masked.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CallLine {
    /// When it was asked for.
    pub time: Timestamp,
    /// Its run. A repeat has that of the call which it repeats.
    pub run: RunId,
    /// Its id in that run.
    pub call: CallId,
    /// Whose it is.
    #[serde(flatten)]
    pub source: Source,
    /// Its tool.
    pub tool: String,
    /// Its arguments, after any edit.
    pub args: Json,
    /// The policy's verdict. An invalid call and a repeat have none.
    pub verdict: Option<Outcome>,
    /// The rule that gave it.
    pub rule: Option<String>,
    /// Who approved, edited, rejected or settled it, or gave the remembered approval that it ran under.
    pub decided_by: Vec<String>,
    /// What each of them did, as in `approved by ann`. An edit has the arguments that it replaced.
    pub decisions: Vec<String>,
    /// What has become of it.
    pub outcome: Ending,
    /// Why it did not run, or is unknown.
    pub reason: Option<String>,
    /// What it gave back. A list of very many calls would be too large with this, so it is not serialised.
    #[serde(skip)]
    pub result: Json,
}

impl CallLine {
    /// What the user said, if it is no call but a message.
    pub fn message(&self) -> Option<&str> {
        self.args.value()["text"]
            .as_str()
            .filter(|_| self.is_message())
    }

    pub(crate) fn is_message(&self) -> bool {
        self.tool == ToolSpec::USER_MESSAGE
    }

    /// The calls of `step`, each followed by its repeats.
    pub(crate) fn all_of(run: &RunSummary, step: &StepView) -> Vec<Self> {
        let mut lines = Vec::new();
        for call in &step.calls {
            let line = Self {
                time: step.at,
                run: run.id.clone(),
                call: call.id,
                source: Source::of(run),
                tool: call.tool.clone(),
                args: call.args.clone(),
                verdict: call.verdict,
                rule: call.rule.clone(),
                decided_by: deciders(call, &step.approvals),
                decisions: decisions(call, &step.approvals),
                outcome: ending(call, &step.approvals),
                reason: call.reason.clone(),
                result: call.result.clone(),
            };
            let repeats = Vec::from_iter(call.repeats.iter().map(|repeat| Self {
                time: repeat.at,
                verdict: None,
                rule: None,
                decided_by: Vec::new(),
                decisions: Vec::new(),
                source: if repeat.answer.ends_with(ELSEWHERE) {
                    Source {
                        user: None,
                        conversation: None,
                        scope: None,
                        ..line.source.clone()
                    }
                } else {
                    line.source.clone()
                },
                outcome: Ending::Repeat,
                reason: Some(explain(&repeat.answer)),
                result: Json::null(),
                ..line.clone()
            }));
            lines.push(line);
            lines.extend(repeats);
        }
        lines
    }
}

fn ending(call: &CallView, approvals: &[ApprovalView]) -> Ending {
    let newest = approvals.iter().rfind(|it| it.call == Some(call.id));
    match Ending::of(call.status) {
        Ending::Waiting if newest.is_some_and(|it| it.status == ApprovalStatus::Granted) => {
            Ending::Ready
        }
        ending => ending,
    }
}

fn deciders(call: &CallView, approvals: &[ApprovalView]) -> Vec<String> {
    let own = approvals.iter().filter(|it| it.call == Some(call.id));
    let answered = own.flat_map(|it| {
        let votes = it.votes.iter().chain(&it.rejection).map(|vote| &vote.by);
        votes.chain(it.closing.iter().flat_map(|closing| &closing.by))
    });
    let mut names = Vec::new();
    for name in answered.chain(call.remembered.iter().map(|it| &it.by)) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

fn decisions(call: &CallView, approvals: &[ApprovalView]) -> Vec<String> {
    let say = |what: &str, by: &str, more: &str, note: &Option<String>| {
        format!(
            "{what} by {by}{more}{}",
            note.as_ref()
                .map(|note| format!(": {note}"))
                .unwrap_or_default()
        )
    };
    let mut said = Vec::new();
    for approval in approvals.iter().filter(|it| it.call == Some(call.id)) {
        let yes = if approval.is_interruption() {
            "allowed to run again"
        } else {
            "approved"
        };
        said.extend(
            approval
                .votes
                .iter()
                .map(|vote| say(yes, &vote.by, "", &vote.note)),
        );
        said.extend(
            approval
                .rejection
                .iter()
                .map(|no| say("rejected", &no.by, "", &no.note)),
        );
        said.extend(approval.closing.iter().map(|closing| {
            let (what, more) = match closing.how {
                Closed::Edited => ("edited", format!(", from {}", approval.args.as_written())),
                Closed::Happened => ("settled", ", as having happened".to_owned()),
                _ => ("settled", ", as not having happened".to_owned()),
            };
            say(
                what,
                closing.by.as_deref().unwrap_or("a check"),
                &more,
                &closing.note,
            )
        }));
    }
    said.extend(
        call.remembered
            .iter()
            .map(|it| say("approved ahead", &it.by, "", &None)),
    );
    said
}

fn explain(answer: &str) -> String {
    let (answer, whence) = match answer.strip_suffix(ELSEWHERE) {
        Some(answer) => (answer, "It came from another user or conversation. "),
        None => (answer, ""),
    };
    let told = match answer {
        "duplicate" | "replayed" => "It was given the result of the first call.",
        "unknown" => "It was told that the outcome of the first call is unknown.",
        _ => "It was told that the first call had been refused.",
    };
    [whence, told].concat()
}
