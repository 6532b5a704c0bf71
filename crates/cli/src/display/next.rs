//! The commands that move a run on, ready to be pasted.

use stepgate_core::{ApprovalView, Reason, RunStatus, RunSummary, WaitingFor};
use stepgate_view::Source;

use crate::terminal::{Line, Tone, section};

/// Builds commands with the same program, config and database as the current one.
#[derive(Clone, Debug)]
pub(crate) struct Advice(String);

impl Advice {
    pub(crate) fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        // Only a NUL cannot be quoted, and no command-line word holds one.
        Self(shlex::try_join(words).unwrap_or_default())
    }

    /// What each command begins with.
    pub(crate) fn program(&self) -> &str {
        &self.0
    }

    pub(crate) fn command(&self, rest: &str) -> String {
        format!("{} {rest}", self.0)
    }

    /// What can be done about `run`, whose pending approvals are `approvals`.
    pub(crate) fn for_run(&self, run: &RunSummary, approvals: &[ApprovalView]) -> Vec<String> {
        let id = &run.id;
        let mut next = Vec::from_iter(approvals.iter().flat_map(|asked| self.for_approval(asked)));
        if run.waiting_for == Some(WaitingFor::Reply) {
            next.push(self.command(&format!("reply {id} TEXT")));
        }
        if run.reason == Some(Reason::NeedsPerson) {
            next.push(self.command(&format!("plan {id}")));
        }
        // Unless it is paused, a single call goes on when its host or caller asks again.
        let waits_for_host = Source::is_single_call(run) && run.status != RunStatus::Paused;
        match &run.parent {
            // Resuming a parent drives its children too, and then goes on.
            Some(parent) if run.status != RunStatus::Paused => {
                next.push(self.command(&format!("resume {parent}")));
            }
            _ if !run.status.is_final() && !waits_for_host => next.push(self.resume(run)),
            _ => {}
        }
        next
    }

    /// The command that lifts a child's own pause, which resuming its parent would not lift.
    pub(crate) fn for_child(&self, child: &RunSummary) -> Option<String> {
        (child.reason? != Reason::ModelUnavailable).then(|| self.resume(child))
    }

    fn resume(&self, run: &RunSummary) -> String {
        self.command(&format!("resume {}{}", run.id, resume_flag(run)))
    }

    pub(crate) fn for_approval(&self, approval: &ApprovalView) -> [String; 2] {
        let target = format!("{} --hash {}", approval.run, approval.hash);
        let answers = if approval.is_interruption() {
            [("resolve", " --happened"), ("resolve", " --not-happened")]
        } else {
            [("approve", ""), ("reject", "")]
        };
        answers.map(|(verb, flag)| self.command(&format!("{verb} {target}{flag}")))
    }
}

fn resume_flag(run: &RunSummary) -> &'static str {
    match run.reason {
        Some(Reason::LimitSteps) => " --max-steps N",
        Some(Reason::LimitModelCalls) => " --max-model-calls N",
        Some(Reason::LimitTokens) => " --max-tokens N",
        // No flag raises a scope's budget. The config does, or the next day or month.
        Some(Reason::LimitCost) if run.waits_for_budget => "",
        Some(Reason::LimitCost) => " --max-cost DOLLARS",
        Some(Reason::LimitActiveTime) => " --max-active-time DURATION",
        Some(Reason::LimitElapsedTime) => " --max-elapsed-time DURATION",
        _ if run.status == RunStatus::Running => " --wait",
        _ => "",
    }
}

/// `commands` under a heading, or nothing if there are none.
pub(crate) fn lines(commands: &[String]) -> Vec<Line> {
    if commands.is_empty() {
        return Vec::new();
    }
    let commands = commands.iter().map(|text| Line::new(Tone::Command, text));
    section(Line::new(Tone::Strong, "Next:"), 2, commands)
}
