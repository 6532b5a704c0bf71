//! Reading the spans that a backend got.

use opentelemetry_proto::tonic::common::v1::any_value::Value as Wire;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::Value;

/// In the order of their arrival.
#[derive(Debug, PartialEq)]
pub(crate) struct Spans(pub(crate) Vec<Span>);

impl Spans {
    /// The first with this name.
    #[track_caller]
    pub(crate) fn named(&self, name: &str) -> &Span {
        let found = self.0.iter().find(|span| span.name == name);
        found.unwrap_or_else(|| panic!("no {name} in\n{}", self.outline()))
    }

    /// Each tree, with every span's error and events. It fails if a span has no place in one.
    #[track_caller]
    pub(crate) fn outline(&self) -> String {
        let mut lines = Vec::new();
        for root in self.0.iter().filter(|span| span.parent_span_id.is_empty()) {
            self.draw(root, 0, &mut lines);
        }
        assert_eq!(lines.len(), self.0.len(), "{lines:#?}");
        lines.concat()
    }

    fn draw(&self, span: &Span, depth: usize, lines: &mut Vec<String>) {
        let error = span.status.iter().map(|it| format!(" !{}", it.message));
        let events = span.events.iter();
        let events = events.map(|event| event.name.replace("stepgate.", " "));
        let (error, events): (String, String) = (error.collect(), events.collect());
        let indent = "  ".repeat(depth);
        lines.push(format!("\n{indent}{}{error}:{events}", span.name));

        let is_child =
            |it: &&Span| it.trace_id == span.trace_id && it.parent_span_id == span.span_id;
        let mut children: Vec<_> = self.0.iter().filter(is_child).collect();
        children.sort_by_key(|child| first_position(child));
        for child in children {
            self.draw(child, depth + 1, lines);
        }
    }
}

/// Where a span's first event stands in its journal.
fn first_position(span: &Span) -> u64 {
    let first = span.events.first();
    let attributes = first.map_or(&span.attributes, |event| &event.attributes);
    let position = attribute(attributes, "stepgate.event.position");
    position.as_u64().unwrap_or(u64::MAX)
}

/// An attribute as JSON, which is null if there is none.
pub(crate) fn attribute(all: &[KeyValue], key: &str) -> Value {
    let found: Vec<_> = all.iter().filter(|pair| pair.key == key).collect();
    assert!(found.len() < 2, "{key} is there twice");
    let value = found.first().and_then(|pair| pair.value.as_ref());
    value.map(to_json).unwrap_or_default()
}

fn to_json(value: &AnyValue) -> Value {
    match value.value.as_ref().unwrap() {
        Wire::StringValue(text) => text.as_str().into(),
        Wire::BoolValue(flag) => (*flag).into(),
        Wire::IntValue(number) => (*number).into(),
        Wire::ArrayValue(array) => array.values.iter().map(to_json).collect(),
        other => panic!("unexpected {other:?}"),
    }
}
