//! What a proxy counts. No label holds text that a model or a host chose.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use stepgate_calls::{Calls, Handled};
use tokio::time::Instant;

use crate::Proxy;

/// A store that has not answered a sweep for this long is taken to be down.
const STORE_PATIENCE: Duration = Calls::SWEEP_EVERY.saturating_mul(6);

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub(crate) struct Metrics {
    calls: Counters<3>,
    call_seconds: Histogram,
    server_errors: Counters<1>,
    reloads: Counters<1>,
    has_failed_reload: AtomicBool,
    /// When the last sweep succeeded, unless a later one has failed.
    swept_at: Mutex<Option<Instant>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            call_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 10)),
            server_errors: Family::default(),
            reloads: Family::default(),
            has_failed_reload: AtomicBool::new(false),
            swept_at: Mutex::default(),
        }
    }
}

impl Metrics {
    /// `tool` is empty if the gate has no tool of the name that the host gave.
    pub(crate) fn count_call(&self, tool: &str, handled: &Handled, took: Duration) {
        let labels = [
            ("tool", tool.to_owned()),
            ("state", handled.state().to_string()),
            ("code", handled.code().unwrap_or_default().to_owned()),
        ];
        self.calls.get_or_create(&labels).inc();
        self.call_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn count_server_error(&self, server: &str) {
        let labels = [("server", server.to_owned())];
        self.server_errors.get_or_create(&labels).inc();
    }

    pub(crate) fn count_reload(&self, has_succeeded: bool) {
        let outcome = if has_succeeded { "succeeded" } else { "failed" };
        let labels = [("outcome", outcome.to_owned())];
        self.reloads.get_or_create(&labels).inc();
        (self.has_failed_reload).store(!has_succeeded, Ordering::Relaxed);
    }

    pub(crate) fn has_failed_reload(&self) -> bool {
        self.has_failed_reload.load(Ordering::Relaxed)
    }

    pub(crate) fn note_sweep(&self, has_succeeded: bool) {
        *self.swept_at.lock() = has_succeeded.then(Instant::now);
    }

    fn is_store_up(&self) -> bool {
        (self.swept_at.lock()).is_some_and(|at| at.elapsed() < STORE_PATIENCE)
    }
}

impl Proxy {
    /// An error says why it should be sent no calls. A server that is down is no reason, since the others
    /// still work.
    pub(crate) fn readiness(&self) -> Result<(), &'static str> {
        if self.shared.stopping.is_cancelled() {
            Err("stopping")
        } else if self.shared.metrics.is_store_up() {
            Ok(())
        } else {
            Err("the store does not answer")
        }
    }

    /// All metrics, in the OpenMetrics format.
    pub(crate) fn metrics(&self) -> String {
        let own = &self.shared.metrics;
        let mut all = Registry::with_prefix("stepgate");
        all.register(
            "proxy_calls",
            "Hosts' calls, by how they were answered",
            own.calls.clone(),
        );
        all.register(
            "proxy_call_seconds",
            "How long hosts waited for those answers",
            own.call_seconds.clone(),
        );
        all.register(
            "server_errors",
            "Times that a server could not be used",
            own.server_errors.clone(),
        );
        all.register(
            "reloads",
            "Changes of the settings, by outcome",
            own.reloads.clone(),
        );
        let in_flight = self.shared.in_flight.len().try_into().unwrap_or(i64::MAX);
        for (name, help, value) in [
            ("proxy_requests_in_flight", "Requests under way", in_flight),
            (
                "store_up",
                "Whether the store answers",
                own.is_store_up().into(),
            ),
            (
                "settings_current",
                "Whether the latest settings are in force",
                (!own.has_failed_reload()).into(),
            ),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(value);
            all.register(name, help, gauge);
        }
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &all);
        text
    }
}
