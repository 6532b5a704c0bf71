//! OpenTelemetry's GenAI spans, gathered into conversations.
//!
//! Spans come in any order, and a collector starts a new file at any point. So none is a conversation until all
//! files have been read.

mod history;
mod known;
mod otlp;
mod span;

use std::collections::{HashMap, HashSet};

use super::object::Object;
use super::{Conversation, ReadError};
use history::History;
use span::{Content, Span};

/// The OpenTelemetry spans of one file. See [`Conversations::without_spans`](super::Conversations::without_spans).
#[derive(Debug, Default)]
pub struct Spans {
    first_line: Option<usize>,
    spans: Vec<Span>,
}

impl Spans {
    /// Whether `record` is a span, or an export of several.
    pub(super) fn are_in(record: &Object<'_>) -> bool {
        otlp::is_export(record) || otlp::is_span(record)
    }

    pub(super) fn read(&mut self, line: usize, record: &Object<'_>) -> Result<(), String> {
        self.first_line.get_or_insert(line);
        for span in otlp::spans_in(record)? {
            self.spans.push(Span::of(line, &span)?);
        }
        Ok(())
    }

    /// Whether any of them has a message or a call.
    pub fn have_content(&self) -> bool {
        self.spans.iter().any(Span::has_content)
    }

    /// The conversations in the spans of all `files`. Each comes with the index of the file that its line is in.
    pub fn join(files: Vec<Self>) -> Vec<(usize, Result<Conversation, ReadError>)> {
        let mut first_lines = files.iter().map(|file| file.first_line).enumerate();
        let Some((file, line)) = first_lines.find_map(|(file, line)| Some((file, line?))) else {
            return Vec::new();
        };
        let mut spans = Vec::new();
        for (file, own) in files.into_iter().enumerate() {
            spans.extend(own.spans.into_iter().map(|span| Span { file, ..span }));
        }
        // An agent's span begins before those of its steps, and ends after them.
        spans.sort_by_key(|span| span.end);
        let named = |span: &Span| span.trace.clone().zip(span.conversation.clone());
        let mut names: HashMap<_, _> = spans.iter().rev().filter_map(named).collect();
        // An exporter that retries writes a span twice.
        let mut ids = HashSet::new();
        spans.retain(|span| {
            span.has_content()
                && span
                    .id
                    .clone()
                    .is_none_or(|id| ids.insert((span.trace.clone(), id)))
        });
        if spans.is_empty() {
            let problem = "no span has `gen_ai.input.messages` or `gen_ai.output.messages`: \
                have your instrumentation record the messages";
            return vec![(file, Err(ReadError::bad(line, problem)))];
        }

        let mut histories = Vec::new();
        let (mut by_name, mut by_call) = (HashMap::new(), HashMap::new());
        let mut askers = HashMap::new();
        for span in spans {
            // A trace may have several conversations, as when one agent starts another.
            names.extend(named(&span));
            let calls = span.call_ids().into_iter();
            let calls = Vec::from_iter(calls.map(|id| (span.trace.clone(), id.to_owned())));
            let is_tools = matches!(span.content, Ok(Content::Execution { .. }));
            let asker = calls
                .first()
                .filter(|_| is_tools && span.conversation.is_none());
            let asker = asker.and_then(|call| askers.get(call));
            let of_trace = span.trace.as_ref().and_then(|trace| names.get(trace));
            let stated = span.conversation.as_ref().or(of_trace);
            let name = stated.or(span.trace.as_ref()).cloned();
            // With no id of a conversation, a trace goes on with the one whose calls it repeats.
            let (repeated, all) = span.marks();
            let continued = || {
                repeated
                    .filter(|_| stated.is_none())
                    .and_then(|it| by_call.get(&it))
            };
            let known = name.as_ref().and_then(|name| by_name.get(name));
            let place = asker.or(known).or_else(continued).copied();
            let place = place.unwrap_or(histories.len());
            if place == histories.len() {
                histories.push(History::new(&span, name.clone()));
            }
            if let Some(name) = name {
                by_name.entry(name).or_insert(place);
            }
            askers.extend(calls.into_iter().map(|call| (call, place)));
            by_call.extend(all.into_iter().map(|mark| (mark, place)));
            histories[place].add(span);
        }
        histories.into_iter().map(History::finish).collect()
    }
}
