//! The events of a run that happened elsewhere.

use std::sync::Arc;

use super::{Draft, lifecycle};
use crate::machine::journal::{
    CallEnd, CallFinished, CallInvalid, CallJudged, CallStarted, Decided, Replied, RunStarted,
    ScopeSeen, Steered,
};
use crate::{CallId, Decision, Outcome, Output, ProposedCall, Reason, Timestamp, ToolSet};

/// The name that is recorded as the holder and as the policy.
const IMPORT: &str = "import";
const USER: &str = "user";
const NO_RESULT: &str = "The transcript has no result for this call.";

#[derive(Clone, Debug)]
pub(crate) enum Said {
    User(String),
    Agent(String),
    Calls(Vec<PastCall>),
    Time(Timestamp),
    Tools(ToolSet),
}

/// A call in a [`Transcript`](crate::Transcript).
#[derive(Clone, Debug)]
pub struct PastCall {
    pub(crate) call: ProposedCall,
    pub(crate) answer: (CallEnd, Output),
}

impl PastCall {
    /// A call that has no result yet. It may well have run, so it counts as one that succeeded.
    pub fn new(call: ProposedCall) -> Self {
        let answer = (CallEnd::Succeeded, Output::text(NO_RESULT));
        Self { call, answer }
    }

    /// Says that it did its work.
    pub fn succeeded(&mut self, output: Output) {
        self.answer = (CallEnd::Succeeded, output);
    }

    /// Says that it did nothing.
    pub fn failed(&mut self, output: Output) {
        self.answer = (CallEnd::Failed, output);
    }
}

/// Records `conversation` as a whole run, in which every call that can be judged was allowed. If the
/// run has a scope, its calls follow those that were `seen` there.
pub(crate) fn record(
    draft: &mut Draft,
    started: RunStarted,
    conversation: Vec<Said>,
    mut seen: Option<ScopeSeen>,
) {
    draft.emit(started);
    lifecycle::take(draft, &IMPORT.into());
    // What the agent has said since its last decision.
    let mut words: Vec<String> = Vec::new();
    for said in conversation {
        match said {
            Said::Agent(text) => words.push(text),
            Said::User(text) if words.is_empty() => {
                draft.emit(Steered {
                    text: text.into(),
                    by: USER.into(),
                });
            }
            Said::User(text) => {
                decide(draft, Decision::ask(""), &mut words);
                draft.emit(Replied {
                    text: text.into(),
                    by: USER.into(),
                });
            }
            Said::Calls(calls) => {
                let proposed = calls.iter().map(|past| past.call.clone());
                decide(draft, Decision::calls(proposed), &mut words);
                make(draft, calls, &mut seen);
            }
            Said::Time(time) => draft.now = draft.now.max(time),
            Said::Tools(tools) => lifecycle::reconfigure(draft, None, Some(&tools), None),
        }
    }
    decide(draft, Decision::complete(""), &mut words);
    lifecycle::end(draft, Reason::GoalCompleted, None, None);
}

fn decide(draft: &mut Draft, decision: Decision, words: &mut Vec<String>) {
    let (step, heard) = (draft.run.step_count(), draft.run.messages().len());
    draft.emit(Decided {
        step,
        heard,
        decision: Arc::new(decision.with_text(std::mem::take(words).join("\n\n"))),
    });
}

/// As a gate does, this judges all of a step's calls first, and each again as its turn comes.
fn make(draft: &mut Draft, calls: Vec<PastCall>, seen: &mut Option<ScopeSeen>) {
    let (ids, is_alone) = (draft.calls_where(|_| true), calls.len() == 1);
    let verdicts: Vec<_> = ids
        .into_iter()
        .map(|id| allow(draft, id, seen.as_ref()))
        .collect();
    for (verdict, past) in verdicts.into_iter().zip(calls) {
        let Some(verdict) = verdict else { continue };
        let (call, repeatable) = (verdict.call, !verdict.effect.is_mutation());
        let (end, output) = past.answer;
        if !is_alone {
            draft.emit(verdict);
        }
        draft.emit(CallStarted {
            call,
            attempt: 1,
            approval: None,
            repeatable,
            terminal: false,
            scope_entry: seen.as_ref().map(|seen| seen.until),
            charges: Default::default(),
        });
        if let Some(seen) = seen {
            seen.until += 1;
        }
        let output = output.cut_to(draft.run.limits().max_result_bytes());
        draft.emit(CallFinished {
            call,
            attempt: 1,
            end,
            output,
            late: false,
        });
    }
}

fn allow(draft: &mut Draft, id: CallId, seen: Option<&ScopeSeen>) -> Option<CallJudged> {
    let call = draft.call(id)?;
    let tool = draft.run.tool_set().find(call.tool());
    let (Some((tool, spec)), Some(_)) = (tool, call.args()) else {
        let problem = match tool {
            Some(_) => "the arguments are not usable JSON",
            None => "there is no such tool",
        };
        draft.emit(CallInvalid {
            call: id,
            problem: problem.into(),
        });
        return None;
    };
    let verdict = CallJudged {
        call: id,
        effect: tool.effect(),
        terminal: false,
        untrusted: tool.is_untrusted(),
        flow: tool.flow().if_any(),
        spec,
        program: None,
        policy: IMPORT.into(),
        outcome: Outcome::Allow,
        policy_failed: false,
        rule: None,
        reason: None,
        approval_hash: None,
        shadows: Vec::new(),
        caps: Vec::new(),
        observed: Default::default(),
        remembered: Vec::new(),
        scope_seen: seen.cloned().map(Box::new),
    };
    draft.emit(verdict.clone());
    Some(verdict)
}
