//! The routes that a supervisor and a metrics collector ask.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

/// The media type of metrics.
pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `/healthz`, `/readyz` and `/metrics` of `subject`. `readiness` says why it is not ready, if it is not,
/// and `metrics` gives OpenMetrics text.
pub fn probes<T: Clone + Send + Sync + 'static>(
    subject: T,
    readiness: fn(&T) -> Result<(), &'static str>,
    metrics: fn(&T) -> String,
) -> Router {
    let ready = move |State(subject): State<T>| async move {
        match readiness(&subject) {
            Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
        }
    };
    let exposition = move |State(subject): State<T>| async move {
        ([(CONTENT_TYPE, OPEN_METRICS)], metrics(&subject))
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(exposition))
        .with_state(subject)
}
