//! Calls that the files have more than once, in conversations that look like different ones.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use stepgate_core::{Digest, Timestamp};

use super::Conversation;
use super::conversation::{ToolCall, Turn};

/// Remembers the calls of session logs, so that each is imported with only the first log that has it.
#[derive(Debug, Default)]
pub struct Forks {
    /// For each call, with and without its time, the id of that log's session.
    owners: HashMap<(Digest, Option<Timestamp>), Option<String>>,
}

impl Forks {
    /// Takes out of a session log the calls that an earlier one had, and says how many those are.
    pub fn remove_copies(&mut self, log: &mut Conversation) -> usize {
        if log.host.is_none() {
            return 0;
        }
        let mut copies = 0;
        let mut is_copy = |call: &mut ToolCall| {
            let mark = digest(&json!([call.id, call.tool, call.args]));
            let mut is_anothers = |at| {
                *self
                    .owners
                    .entry((mark, at))
                    .or_insert_with(|| log.id.clone())
                    != log.id
            };
            let (at_any_time, then) = (is_anothers(None), is_anothers(call.at));
            call.id.is_some()
                && if log.has_new_times {
                    at_any_time
                } else {
                    then && call.at.is_some()
                }
        };
        for turn in &mut log.turns {
            if let Turn::Calls(calls) = turn {
                copies += calls.extract_if(.., &mut is_copy).count();
            }
        }
        copies
    }
}

/// Finds the conversations that are only an earlier state of another one. A log of requests has such
/// a state for each request, and a graph's history has one for each step.
#[derive(Debug, Default)]
pub struct Snapshots {
    /// Each state that some conversation has gone on from.
    passed: HashSet<Digest>,
}

impl Snapshots {
    /// Notes a conversation. Note them all before asking about any.
    pub fn note(&mut self, conversation: &Conversation) {
        let mut states = states(conversation);
        states.pop();
        self.passed.extend(states);
    }

    /// Whether `conversation` has calls, and a longer one has the same id and begins with all of it.
    pub fn is_superseded(&self, conversation: &Conversation) -> bool {
        let last = states(conversation).pop();
        last.is_some_and(|state| self.passed.contains(&state))
    }
}

/// A hash of the conversation so far, after its first call and after everything that follows.
fn states(conversation: &Conversation) -> Vec<Digest> {
    let (mut state, mut states) = (digest(&json!(conversation.id)), Vec::new());
    for turn in &conversation.turns {
        let steps = match turn {
            Turn::Calls(calls) => {
                let asked = calls.iter().map(|it| json!([it.id, it.tool, it.args]));
                let results = calls.iter().filter_map(|it| it.result.as_ref());
                asked.chain(results.map(|it| json!(it))).collect()
            }
            Turn::User(_) | Turn::Agent(_) => vec![json!(turn)],
        };
        for step in steps {
            state = digest(&json!([state, step]));
            if !states.is_empty() || matches!(turn, Turn::Calls(_)) {
                states.push(state);
            }
        }
    }
    states
}

fn digest(json: &Value) -> Digest {
    Digest::of(json.to_string().as_bytes())
}
