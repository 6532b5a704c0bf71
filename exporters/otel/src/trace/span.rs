//! A span while it is open, and its form on the wire.

use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use prost::Message;
use stepgate_core::{RunId, Timestamp};

use super::ids::{Lineage, Part};
use crate::attributes::{Attributes, Content, nanos};
use crate::names;

/// As many as an OpenTelemetry SDK keeps by default, and so as many as backends expect.
const MAX_EVENTS: usize = 128;
const MAX_EVENT_BYTES: usize = 256 << 10;
/// The W3C trace flag.
const SAMPLED: u32 = 1;

#[derive(Debug)]
pub(super) struct OpenSpan {
    /// Only a run's own span has none.
    parent: Option<Part>,
    start: Timestamp,
    end: Timestamp,
    events: Vec<Event>,
    event_bytes: usize,
}

/// What a span says of its subject.
#[derive(Debug)]
pub(super) struct Description {
    pub(super) name: String,
    pub(super) kind: SpanKind,
    pub(super) attributes: Attributes,
    /// The class of its error, if it ended in one.
    pub(super) error: Option<&'static str>,
}

impl Description {
    pub(super) fn new(name: impl Into<String>, attributes: Attributes) -> Self {
        Self {
            name: name.into(),
            kind: SpanKind::Internal,
            attributes,
            error: None,
        }
    }
}

impl OpenSpan {
    pub(super) fn new(parent: Option<Part>, start: Timestamp) -> Self {
        Self {
            parent,
            start,
            end: start,
            events: Vec::new(),
            event_bytes: 0,
        }
    }

    pub(super) fn parent(&self) -> Option<Part> {
        self.parent
    }

    pub(super) fn end(&self) -> Timestamp {
        self.end
    }

    /// It never shrinks, since the clocks of a run's writers need not agree.
    pub(super) fn extend_to(&mut self, at: Timestamp) {
        self.end = self.end.max(at);
    }

    pub(super) fn has_room(&self) -> bool {
        self.events.len() < MAX_EVENTS && self.event_bytes < MAX_EVENT_BYTES
    }

    pub(super) fn add(&mut self, event: Event) {
        self.event_bytes += event.encoded_len();
        self.events.push(event);
    }
}

/// Gives the spans of one run their ids and their final form.
#[derive(Debug)]
pub(super) struct SpanEncoder {
    pub(super) run: RunId,
    pub(super) lineage: Lineage,
    pub(super) content: Content,
}

impl SpanEncoder {
    pub(super) fn encode(&self, part: Part, span: OpenSpan, description: Description) -> Span {
        let trace = self.lineage.trace;
        let parent_span_id = match span.parent {
            Some(parent) => trace.span_id(&self.run, parent),
            None => self.lineage.parent_span_id(),
        };
        let attributes = (description.attributes)
            .with(names::RUN_ID, self.run.as_str())
            .with(names::ERROR_TYPE, description.error);
        Span {
            trace_id: self.lineage.trace_id(),
            span_id: trace.span_id(&self.run, part),
            parent_span_id,
            flags: SAMPLED,
            name: description.name,
            kind: description.kind.into(),
            start_time_unix_nano: nanos(span.start),
            end_time_unix_nano: nanos(span.end),
            attributes: attributes.finish(self.content),
            events: span.events,
            status: description.error.map(|class| Status {
                code: StatusCode::Error.into(),
                message: class.to_owned(),
            }),
            ..Span::default()
        }
    }
}
