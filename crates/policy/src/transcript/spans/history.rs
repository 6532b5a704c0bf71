//! Joining the spans of one conversation, each of which may repeat all that came before it.

use std::collections::{HashMap, VecDeque};

use stepgate_core::{Digest, Timestamp};

use super::known::{Known, Matched, Origin};
use super::span::{Content, Span};
use crate::transcript::object::Object;
use crate::transcript::piece::{Piece, Request, Speaker, ToolResult};
use crate::transcript::{Conversation, ReadError};

#[derive(Default)]
pub(super) struct History {
    file: usize,
    line: usize,
    id: Option<String>,
    entries: Vec<Entry>,
    known: Known,
    /// How often the conversation has each text. A span that has one more often brings a new one.
    words: HashMap<(Speaker, String), usize>,
    /// The place of the latest call with each id.
    latest: HashMap<Option<String>, usize>,
    origin: Origin,
    /// The file and line of a span that says a tool was asked for, and does not have the call.
    sign_of_call: Option<(usize, usize)>,
    error: Option<(usize, ReadError)>,
}

/// A call is given by its place among the known ones, since a later span may change it.
enum Entry {
    Words(Speaker, String),
    Call(usize),
    Result(Option<usize>, ToolResult),
}

impl History {
    pub(super) fn new(first: &Span, id: Option<String>) -> Self {
        Self {
            file: first.file,
            line: first.line,
            id,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, span: Span) {
        self.origin.trace = span.trace;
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
            Content::SignOfCall => {
                self.sign_of_call.get_or_insert((span.file, span.line));
                Ok(())
            }
        });
        if let Err(problem) = added {
            let error = ReadError::bad(span.line, problem);
            self.error.get_or_insert((span.file, error));
        }
    }

    /// The conversation or its fault, with the file that has its line.
    pub(super) fn finish(self) -> (usize, Result<Conversation, ReadError>) {
        if let Some((file, error)) = self.error {
            return (file, Err(error));
        }
        if let Some((file, line)) = self.sign_of_call.filter(|_| self.known.calls.is_empty()) {
            let problem = "the model asked for a tool, and no span has the call in \
                `gen_ai.output.messages`: have your instrumentation record the messages";
            return (file, Err(ReadError::bad(line, problem)));
        }
        let mut conversation = Conversation::at_line(self.line);
        conversation.id = self.id;
        conversation.extend(self.entries.into_iter().map(|entry| match entry {
            Entry::Words(speaker, text) => Piece::Words(speaker, text),
            Entry::Call(place) => Piece::Call(Request {
                id: Some(place.to_string()),
                ..self.known.calls[place].request.clone()
            }),
            Entry::Result(place, result) => Piece::Result(place.map(|it| it.to_string()), result),
        }));
        (self.file, Ok(conversation))
    }

    fn add_messages(
        &mut self,
        input: Vec<Piece>,
        output: Vec<Piece>,
        is_agents: bool,
        at: Option<Timestamp>,
    ) {
        self.origin.input =
            (!input.is_empty()).then(|| Digest::of(format!("{input:?}").as_bytes()));
        let (mut matched, mut words) = (Matched::default(), HashMap::<_, usize>::new());
        let mut unanswered = HashMap::<_, VecDeque<_>>::new();
        let first_of_output = input.len();
        for (number, piece) in input.into_iter().chain(output).enumerate() {
            match piece {
                Piece::Words(speaker, text) => {
                    let here = words.entry((speaker, text.clone())).or_default();
                    let in_all = self.words.entry((speaker, text.clone())).or_default();
                    *here += 1;
                    if here > in_all {
                        *in_all += 1;
                        self.entries.push(Entry::Words(speaker, text));
                    }
                }
                Piece::Call(call) => {
                    let is_models = number >= first_of_output && !is_agents;
                    let found = if is_models {
                        self.known.in_output(&call, &self.origin, &matched)
                    } else {
                        self.known.in_input(&call, &mut matched)
                    };
                    let place = self.take(found, &call, at);
                    if is_models {
                        self.known.calls[place].asked = Some(self.origin.clone());
                    }
                    matched.places.insert(place);
                    unanswered.entry(call.id).or_default().push_back(place);
                }
                Piece::Result(id, result) => {
                    let here = unanswered.get_mut(&id).and_then(VecDeque::pop_front);
                    self.answer(here.or(self.latest.get(&id).copied()), result);
                }
            }
        }
    }

    fn add_execution(
        &mut self,
        call: Request,
        has_arguments: bool,
        result: Option<ToolResult>,
        at: Option<Timestamp>,
    ) -> Result<(), String> {
        let found = self.known.executed(&call, &self.origin);
        if found.is_none() && !has_arguments {
            return Err(
                "a tool's span has no `gen_ai.tool.call.arguments`, and no message has its call"
                    .to_owned(),
            );
        }
        let place = self.take(found, &call, at);
        let known = &mut self.known.calls[place];
        known.made = Some(self.origin.clone());
        // A person may have edited what the model asked for.
        if has_arguments && Object::parse(&call.args).is_ok() {
            known.request.args = call.args;
        }
        if let Some(result) = result {
            self.answer(Some(place), result);
        }
        Ok(())
    }

    /// The place of `call`, which is new unless it has been `found`.
    fn take(&mut self, found: Option<usize>, call: &Request, at: Option<Timestamp>) -> usize {
        let place = found.unwrap_or_else(|| {
            let place = self.known.add(Request { at, ..call.clone() });
            self.entries.push(Entry::Call(place));
            place
        });
        self.known.name(place, call);
        self.latest.insert(call.id.clone(), place);
        place
    }

    fn answer(&mut self, place: Option<usize>, result: ToolResult) {
        let has_one =
            |place: usize| std::mem::replace(&mut self.known.calls[place].has_result, true);
        if !place.is_some_and(has_one) {
            self.entries.push(Entry::Result(place, result));
        }
    }
}
