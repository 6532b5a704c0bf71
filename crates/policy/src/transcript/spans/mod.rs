//! OpenTelemetry's GenAI spans, gathered into conversations.
//!
//! A file has its spans in any order, so none is a conversation until the file has ended.

mod history;
mod otlp;
mod span;

use std::collections::{HashMap, HashSet};

use super::object::Object;
use super::{Conversation, ReadError};
use history::History;
use span::Span;

/// The spans of a file, as far as it has been read.
#[derive(Debug, Default)]
pub(super) struct Spans {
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

    pub(super) fn finish(mut self) -> Vec<Result<Conversation, ReadError>> {
        let Some(line) = self.first_line else {
            return Vec::new();
        };
        let named = |span: &Span| span.trace.clone().zip(span.conversation.clone());
        let names: HashMap<_, _> = self.spans.iter().filter_map(named).collect();
        // An exporter that retries writes a span twice.
        let mut ids = HashSet::new();
        self.spans.retain(|span| {
            span.has_content()
                && span
                    .id
                    .clone()
                    .is_none_or(|id| ids.insert((span.trace.clone(), id)))
        });
        if self.spans.is_empty() {
            let problem = "no span has `gen_ai.input.messages` or `gen_ai.output.messages`: \
                have your instrumentation record the messages";
            return vec![Err(ReadError::bad(line, problem))];
        }
        // An agent's span begins before those of its steps, and ends after them.
        self.spans.sort_by_key(|span| span.end);

        let mut histories = Vec::new();
        let (mut by_name, mut by_call) = (HashMap::new(), HashMap::new());
        for span in self.spans {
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
            let place = known.or_else(continued).copied().unwrap_or(histories.len());
            if place == histories.len() {
                histories.push(History::new(span.line, name.clone()));
            }
            by_name.extend(name.map(|name| (name, place)));
            by_call.extend(all.into_iter().map(|mark| (mark, place)));
            histories[place].add(span);
        }
        histories.into_iter().map(History::finish).collect()
    }
}
