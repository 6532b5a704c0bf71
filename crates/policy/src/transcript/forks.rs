//! The calls that a forked session's log has copied from the log of its parent.

use std::collections::HashMap;

use stepgate_core::Timestamp;

use super::Conversation;
use super::conversation::{ToolCall, Turn};

/// Remembers the calls of session logs, so that each is imported with only the first log that has it.
#[derive(Debug, Default)]
pub struct Forks {
    /// For each call's id and time, the id of that log's session.
    owners: HashMap<(String, Timestamp), Option<String>>,
}

impl Forks {
    /// Takes out of a session log the calls that an earlier one had, and says how many those are.
    pub fn remove_copies(&mut self, log: &mut Conversation) -> usize {
        if log.host.is_none() {
            return 0;
        }
        let mut copies = 0;
        let mut is_copy = |call: &mut ToolCall| {
            let key = call.id.clone().zip(call.at);
            key.is_some_and(|key| {
                *self.owners.entry(key).or_insert_with(|| log.id.clone()) != log.id
            })
        };
        for turn in &mut log.turns {
            if let Turn::Calls(calls) = turn {
                copies += calls.extract_if(.., &mut is_copy).count();
            }
        }
        copies
    }
}
