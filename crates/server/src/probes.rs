//! What a supervisor and a metrics collector ask. None of it was written by a model or a user.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use stepgate_core::store::{RowQuery, RunQuery};
use stepgate_core::{Error, Need, RunStatus};

use crate::Role;
use crate::problem::{Code, Result};
use crate::scoped::ScopedStore;
use crate::settings::Shared;

const STORE_ANSWERS_WITHIN: Duration = Duration::from_secs(2);

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}

async fn readiness(State(shared): State<Shared>) -> (StatusCode, &'static str) {
    let query = RowQuery::at("ready");
    match tokio::time::timeout(STORE_ANSWERS_WITHIN, shared.store.rows(&query)).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok\n"),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the store does not answer\n",
        ),
    }
}

async fn metrics(
    State(shared): State<Shared>,
    visitor: Result<ScopedStore>,
) -> Result<impl IntoResponse> {
    if shared.site.is_published() {
        let visitor = visitor?;
        if !visitor.has(Role::Viewer) || !visitor.identity().labels().is_empty() {
            return Err(
                Code::Forbidden.because("this needs the token of a viewer who can see every run")
            );
        }
    }
    let (mut registry, own, all) = (
        Registry::with_prefix("stepgate_server"),
        &shared.metrics,
        RunQuery::default,
    );
    registry.register(
        "responses",
        "Responses, by their status",
        own.responses.clone(),
    );
    registry.register(
        "reload_failed",
        "1 while a changed config cannot be used",
        own.reload_failed.clone(),
    );
    let mut longest = Duration::ZERO;
    for (name, help, query) in [
        (
            "approvals_waiting",
            "Runs that wait for an approval",
            all().need(Need::Approval),
        ),
        (
            "outcomes_unknown",
            "Runs with an unknown outcome to settle",
            all().need(Need::Outcome),
        ),
        (
            "questions_waiting",
            "Runs that wait for a reply",
            all().need(Need::Reply),
        ),
        (
            "runs_paused",
            "Runs that are paused",
            all().status(RunStatus::Paused),
        ),
        (
            "runs_queued",
            "Runs that wait for a worker or for their caller",
            all().status(RunStatus::Queued),
        ),
    ] {
        let runs = shared.reader.runs(&query).await?;
        let waits = runs
            .iter()
            .filter(|run| run.need.is_some())
            .map(|run| shared.store.now().since(run.updated_at));
        longest = waits.fold(longest, Duration::max);
        registry.register(
            name,
            format!("{help}, up to 1000"),
            ConstGauge::new(runs.len() as i64),
        );
    }
    let help = "The longest that a run which needs a person has gone unchanged";
    registry.register(
        "longest_wait_seconds",
        help,
        ConstGauge::new(longest.as_secs_f64()),
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|error| Error::Internal(error.to_string()))?;
    Ok(([(CONTENT_TYPE, stepgate_listen::OPEN_METRICS)], text))
}
