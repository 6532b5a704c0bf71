//! A server whose settings can be replaced while it runs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use parking_lot::Mutex;
use stepgate_core::{Digest, Error};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::{Server, ServerBuilder};

/// The longest that a request waits for new settings.
const PATIENCE: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A [`Server`] that can be [replaced](Self::replace) by another on the same store, with no connection dropped.
/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Reloading {
    current: Arc<Mutex<(Server, Router)>>,
    stopping: CancellationToken,
}

impl Reloading {
    /// Begins with `server`.
    pub fn new(server: Server) -> Self {
        let routes = server.site_router();
        Self {
            current: Arc::new(Mutex::new((server, routes))),
            stopping: CancellationToken::new(),
        }
    }

    /// Builds `next`, and gives it every later request. Streams and waits end, so that their credentials are checked
    /// again. After an error, the server stays as it was.
    pub async fn replace(&self, next: ServerBuilder) -> Result<(), Error> {
        let earlier = self.server();
        let server = next.build_after(Some(&earlier.0)).await?;
        server.0.metrics.reload_failed.set(0);
        *self.current.lock() = (server.clone(), server.site_router());
        earlier.stop();
        if self.stopping.is_cancelled() {
            server.stop();
        }
        Ok(())
    }

    /// Says that new settings could not be used. Until the next [`replace`](Self::replace), `/metrics` shows that, and
    /// a token is refused unless its digest `is_kept`.
    pub fn note_failed_reload(&self, is_kept: impl Fn(&Digest) -> bool) {
        let settings = self.server().0;
        settings.metrics.reload_failed.set(1);
        *settings.removed.lock() = settings
            .operators
            .keys()
            .copied()
            .filter(|it| !is_kept(it))
            .collect();
    }

    /// As [`Server::serve`]. While `is_outdated`, a request first waits a moment for the replacement, so that a
    /// credential ends as soon as it is removed.
    pub async fn serve(
        &self,
        listener: TcpListener,
        is_outdated: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) -> io::Result<()> {
        let current = self.current.clone();
        let routes = Router::new().fallback(async move |request: Request| {
            let settling = async {
                while is_outdated() {
                    sleep(LOOK_EVERY).await;
                }
            };
            let _ = timeout(PATIENCE, settling).await;
            let routes = current.lock().1.clone();
            routes.oneshot(request).await
        });
        let working = async {
            while !self.stopping.is_cancelled() {
                let server = self.server();
                tokio::join!(
                    server.send_webhooks(),
                    server.sweep_calls(),
                    server.0.stopping.cancelled()
                );
            }
        };
        tokio::join!(
            stepgate_listen::serve_routes(listener, routes, self.stopping.cancelled()),
            working
        );
        Ok(())
    }

    /// As [`Server::stop`].
    pub fn stop(&self) {
        self.stopping.cancel();
        self.server().stop();
    }

    fn server(&self) -> Server {
        self.current.lock().0.clone()
    }
}
