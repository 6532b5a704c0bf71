//! Joining the spans of one conversation, each of which may repeat all that came before it.

use std::collections::{HashMap, HashSet};

use stepgate_core::Timestamp;

use super::span::{Content, Span};
use crate::transcript::object::canonical;
use crate::transcript::piece::{Piece, Request, Speaker, ToolResult};
use crate::transcript::{Conversation, ReadError};

pub(super) struct History {
    conversation: Conversation,
    /// How often the conversation has each piece. A span that has one more often brings a new one.
    counts: HashMap<Key, usize>,
    /// The arguments of the latest call with each key.
    arguments: HashMap<Key, String>,
    /// For each tool, how many calls of it have not yet had a span of their own.
    unexecuted: HashMap<String, usize>,
    executed: HashSet<(String, String)>,
    error: Option<ReadError>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Words(Speaker, String),
    /// The tool, and the call's id or else its arguments.
    Call(String, String),
    Result(Option<String>),
}

impl Key {
    fn of(piece: &Piece) -> Self {
        match piece {
            Piece::Words(speaker, text) => Self::Words(*speaker, text.clone()),
            Piece::Call(call) => {
                let id = call.id.clone().unwrap_or_else(|| canonical(&call.args));
                Self::Call(call.tool.clone(), id)
            }
            Piece::Result(id, _) => Self::Result(id.clone()),
        }
    }
}

impl History {
    pub(super) fn new(line: usize, id: Option<String>) -> Self {
        let mut conversation = Conversation::at_line(line);
        conversation.id = id;
        Self {
            conversation,
            counts: HashMap::new(),
            arguments: HashMap::new(),
            unexecuted: HashMap::new(),
            executed: HashSet::new(),
            error: None,
        }
    }

    pub(super) fn add(&mut self, span: Span) {
        let added = span.content.and_then(|content| match content {
            Content::Messages {
                input,
                output,
                is_agents,
            } => {
                self.add_messages(input, output, is_agents, span.end);
                Ok(())
            }
            Content::Execution {
                call,
                has_arguments,
                result,
            } => self.add_execution(call, has_arguments, result, span.end),
        });
        if let Err(problem) = added {
            self.error.get_or_insert(ReadError::bad(span.line, problem));
        }
    }

    pub(super) fn finish(self) -> Result<Conversation, ReadError> {
        self.error.map_or(Ok(self.conversation), Err)
    }

    fn add_messages(
        &mut self,
        input: Vec<Piece>,
        output: Vec<Piece>,
        is_agents: bool,
        at: Option<Timestamp>,
    ) {
        let (mut counts, first_of_output) = (HashMap::<_, usize>::new(), input.len());
        for (place, piece) in input.into_iter().chain(output).enumerate() {
            let key = Key::of(&piece);
            let count = counts.entry(key.clone()).or_default();
            *count += 1;
            // An input may have been shortened, and an id used again. So a model's call is only taken
            // for a repeat if it has the id and the arguments of the last one.
            let is_fresh = match &piece {
                Piece::Call(call) if place >= first_of_output && !is_agents => {
                    call.id.is_none() || self.arguments.get(&key) != Some(&canonical(&call.args))
                }
                _ => false,
            };
            if is_fresh || *count > self.counts.get(&key).copied().unwrap_or_default() {
                if let Piece::Call(call) = &piece {
                    *self.unexecuted.entry(call.tool.clone()).or_default() += 1;
                }
                self.take(piece, at);
            }
        }
    }

    /// A tool's span is of a call that a model's output has had, unless none of those is left.
    fn add_execution(
        &mut self,
        call: Request,
        has_arguments: bool,
        result: Option<ToolResult>,
        at: Option<Timestamp>,
    ) -> Result<(), String> {
        let (id, args) = (call.id.clone(), canonical(&call.args));
        // An MCP client and its server each have a span for one call.
        let is_repeat = id
            .clone()
            .is_some_and(|id| !self.executed.insert((id, args)));
        let is_asked_for = match self.unexecuted.get_mut(&call.tool) {
            Some(left) if *left > 0 => {
                *left -= 1;
                true
            }
            _ if is_repeat => return Ok(()),
            _ => false,
        };
        let piece = Piece::Call(call);
        let is_known = self.counts.contains_key(&Key::of(&piece));
        if !is_asked_for {
            if !has_arguments {
                return Err("a tool's span has no `gen_ai.tool.call.arguments`, and no message has its call".to_owned());
            }
            self.take(piece, at);
        }
        if let Some(result) = result.filter(|_| is_known || !is_asked_for) {
            self.take(Piece::Result(id, result), at);
        }
        Ok(())
    }

    fn take(&mut self, mut piece: Piece, at: Option<Timestamp>) {
        let key = Key::of(&piece);
        if let Piece::Call(call) = &mut piece {
            call.at = at;
            self.arguments.insert(key.clone(), canonical(&call.args));
        }
        *self.counts.entry(key).or_default() += 1;
        self.conversation.add(piece);
    }
}
