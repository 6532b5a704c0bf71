//! Health and metrics over HTTP. No request reaches the store, and none needs a credential.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use stepgate_config::AnyStore;
use stepgate_core::RunStatus;
use stepgate_core::store::RunQuery;
use stepgate_listen::{probes, serve_routes};
use tokio::net::TcpListener;

use super::metrics::Metrics;

const RECOUNT: Duration = Duration::from_secs(5);

pub(super) async fn serve(
    listener: Option<TcpListener>,
    metrics: &Arc<Metrics>,
    store: &AnyStore,
    agent: &str,
) -> Infallible {
    let Some(listener) = listener else {
        return pending().await;
    };
    let routes = probes(metrics.clone(), |it| it.readiness(), |it| it.text());
    let serving = serve_routes(listener, routes, pending());
    tokio::join!(serving, count_the_queue(metrics, store, agent)).1
}

async fn count_the_queue(metrics: &Metrics, store: &AnyStore, agent: &str) -> Infallible {
    let queued = RunQuery::default().status(RunStatus::Queued).agent(agent);
    loop {
        if let Ok(heads) = store.heads(&queued).await {
            metrics.queued.set(heads.len() as i64);
        }
        tokio::time::sleep(RECOUNT).await;
    }
}
