//! Packing spans and metrics into requests.

use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::{DecodeError, Message};

use super::Receipt;
use crate::attributes::plain;

/// A request ends with the span that takes it past this. A gRPC server takes 4 MiB by default.
const FULL_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) enum Request {
    Traces(ExportTraceServiceRequest),
    Metrics(ExportMetricsServiceRequest),
}

impl Request {
    pub(super) fn encode(&self) -> Vec<u8> {
        match self {
            Self::Traces(request) => request.encode_to_vec(),
            Self::Metrics(request) => request.encode_to_vec(),
        }
    }

    pub(super) fn decode_answer(&self, body: &[u8]) -> Result<Receipt, DecodeError> {
        match self {
            Self::Traces(_) => ExportTraceServiceResponse::decode(body).map(Receipt::from),
            Self::Metrics(_) => ExportMetricsServiceResponse::decode(body).map(Receipt::from),
        }
    }
}

impl From<ExportTraceServiceResponse> for Receipt {
    fn from(response: ExportTraceServiceResponse) -> Self {
        let partial = response.partial_success.unwrap_or_default();
        Self {
            rejected: partial.rejected_spans,
            message: partial.error_message,
        }
    }
}

impl From<ExportMetricsServiceResponse> for Receipt {
    fn from(response: ExportMetricsServiceResponse) -> Self {
        let partial = response.partial_success.unwrap_or_default();
        Self {
            rejected: partial.rejected_data_points,
            message: partial.error_message,
        }
    }
}

/// Who every request says that it is from.
#[derive(Debug)]
pub(crate) struct Envelope {
    resource: Resource,
    scope: InstrumentationScope,
}

impl Envelope {
    pub(crate) fn new(resource: &[(String, String)]) -> Self {
        Self {
            resource: Resource {
                attributes: plain(resource),
                ..Resource::default()
            },
            scope: InstrumentationScope {
                name: env!("CARGO_PKG_NAME").to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
                ..InstrumentationScope::default()
            },
        }
    }

    pub(crate) fn traces(&self, spans: Vec<Span>) -> Vec<Request> {
        let (mut requests, mut part, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut spans = spans.into_iter().peekable();
        while let Some(span) = spans.next() {
            bytes += span.encoded_len();
            part.push(span);
            if bytes >= FULL_BYTES || spans.peek().is_none() {
                requests.push(self.one_of_traces(std::mem::take(&mut part)));
                bytes = 0;
            }
        }
        requests
    }

    fn one_of_traces(&self, spans: Vec<Span>) -> Request {
        Request::Traces(ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans {
                resource: Some(self.resource.clone()),
                scope_spans: vec![ScopeSpans {
                    scope: Some(self.scope.clone()),
                    spans,
                    ..ScopeSpans::default()
                }],
                ..ResourceSpans::default()
            }],
        })
    }

    pub(crate) fn metrics(&self, metrics: Vec<Metric>) -> Request {
        Request::Metrics(ExportMetricsServiceRequest {
            resource_metrics: vec![ResourceMetrics {
                resource: Some(self.resource.clone()),
                scope_metrics: vec![ScopeMetrics {
                    scope: Some(self.scope.clone()),
                    metrics,
                    ..ScopeMetrics::default()
                }],
                ..ResourceMetrics::default()
            }],
        })
    }
}
