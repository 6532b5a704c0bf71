//! The ids of traces and spans. Changing how they derive would split the trace of every open run.

use std::collections::{BTreeMap, HashMap};

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use stepgate_core::{ApprovalId, CallId, Digest, RunId, Timestamp};

/// The label in which a run names the span of the caller that asked for it.
const TRACEPARENT_LABEL: &str = "stepgate.traceparent";

/// What a span stands for, within its run. Inner parts sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(super) enum Part {
    /// An event that is sent as a span of its own, identified by its position.
    #[display("event_{_0}")]
    Event(u64),
    Approval(ApprovalId),
    Call(CallId),
    #[display("attempt_{_0}")]
    Attempt(u64),
    #[display("step_{_0}")]
    Step(usize),
    #[display("run")]
    Run,
}

/// The trace that a run shares with its descendants.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trace(Digest);

impl Trace {
    /// The time tells apart runs that have one id, in two databases or before and after a pruning.
    pub(super) fn of(root: &RunId, created_at: Timestamp) -> Self {
        let name = format!("stepgate.trace.1/{root}/{}", created_at.micros());
        Self(Digest::of(name.as_bytes()))
    }

    pub(super) fn span_id(self, run: &RunId, part: Part) -> Vec<u8> {
        let name = format!("stepgate.span.1/{:.32}/{run}/{part}", self.0);
        Digest::of(name.as_bytes()).as_bytes()[..8].to_vec()
    }
}

/// Where a run's spans go.
#[derive(Clone, Debug)]
pub(super) struct Lineage {
    pub(super) trace: Trace,
    /// The call that a child run is nested in.
    pub(super) caller: Option<(RunId, CallId)>,
    /// The span in another program that the run is part of.
    pub(super) remote: Option<SpanContext>,
}

impl Lineage {
    pub(super) fn trace_id(&self) -> Vec<u8> {
        match &self.remote {
            Some(remote) => remote.trace_id().to_bytes().into(),
            None => self.trace.0.as_bytes()[..16].into(),
        }
    }

    /// The id of the span that the run's own span hangs beneath. It is empty if there is none.
    pub(super) fn parent_span_id(&self) -> Vec<u8> {
        match (&self.caller, &self.remote) {
            (Some((run, call)), _) => self.trace.span_id(run, Part::Call(*call)),
            (None, Some(remote)) => remote.span_id().to_bytes().into(),
            (None, None) => Vec::new(),
        }
    }
}

/// The span that a run's labels name, if they name a valid one.
pub(super) fn remote_span(labels: &BTreeMap<String, String>) -> Option<SpanContext> {
    let header = (
        "traceparent".to_owned(),
        labels.get(TRACEPARENT_LABEL)?.clone(),
    );
    let context = TraceContextPropagator::new()
        .extract_with_context(&Context::new(), &HashMap::from([header]));
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}
