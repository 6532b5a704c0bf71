//! Health and metrics over HTTP. No request reaches the store, and none needs a credential.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use stepgate_core::RunStatus;
use stepgate_core::store::RunQuery;
use tokio::net::TcpListener;

use super::metrics::Metrics;
use crate::database::AnyStore;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const RECOUNT: Duration = Duration::from_secs(5);

/// Returns only if the listener fails.
pub(super) async fn serve(
    listener: Option<TcpListener>,
    metrics: &Arc<Metrics>,
    store: &AnyStore,
    agent: &str,
) -> io::Error {
    let Some(listener) = listener else {
        return std::future::pending().await;
    };
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(exposition))
        .with_state(metrics.clone());
    tokio::select! {
        served = axum::serve(listener, routes) => served.err().unwrap_or_else(|| io::Error::other("the listener closed")),
        never = count_the_queue(metrics, store, agent) => never,
    }
}

async fn readiness(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    metrics
        .readiness()
        .map(|()| "ok\n")
        .map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn exposition(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], metrics.text())
}

async fn count_the_queue(metrics: &Metrics, store: &AnyStore, agent: &str) -> io::Error {
    let mut queued = RunQuery::default();
    queued.statuses = vec![RunStatus::Queued];
    queued.agent = Some(agent.to_owned());
    loop {
        if let Ok(heads) = store.heads(&queued).await {
            metrics.queued.set(heads.len() as i64);
        }
        tokio::time::sleep(RECOUNT).await;
    }
}
