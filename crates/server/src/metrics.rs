//! What a server counts as it goes.

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) responses: Family<[(&'static str, u16); 1], Counter>,
    pub(crate) reload_failed: Gauge,
}

impl Metrics {
    pub(crate) fn count_response(&self, status: StatusCode) {
        self.responses
            .get_or_create(&[("status", status.as_u16())])
            .inc();
    }
}
