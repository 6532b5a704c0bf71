//! Accepting HTTP connections, so that those which say nothing cannot crowd out the others.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 512;
/// How long a connection has to send the head of its first or next request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the connections have to send what they hold, once they are to close.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn serve(mut listener: TcpListener, router: Router, closing: CancellationToken) {
    let (room, mut open) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), JoinSet::new());
    let accepting = async {
        while let Ok(place) = room.clone().acquire_owned().await {
            // This waits out errors, such as there being no free file descriptor.
            let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
            let talking = converse(stream, router.clone(), closing.clone());
            open.spawn(async move { (talking.await, drop(place)) });
            while open.try_join_next().is_some() {}
        }
    };
    closing.run_until_cancelled(accepting).await;
    drop(listener);
    let _ = timeout(GRACE, open.join_all()).await;
}

async fn converse(stream: TcpStream, router: Router, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    tokio::pin!(connection);
    if closing.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
