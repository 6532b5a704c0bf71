//! Serving hosts, and stopping without cutting a call short.

mod convert;
mod handler;
mod http;
mod lines;
mod origin;
mod outlet;
mod parking;
mod screen;
mod session;
mod sessions;
mod tasks;
mod underway;
mod whole;

use std::io;
use std::time::Duration;

use futures_util::future::join_all;
use rmcp::ServiceExt;
use rmcp::model::ErrorData;
use rmcp::service::ServerInitializeError;
use stepgate_calls::Calls;
use stepgate_mcp::Server;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};

use crate::{News, Proxy};
pub use http::Access;
pub use lines::answering_transport;
use session::Session;

/// A server may say again and again that its tools have changed.
const SHORTEST_REST: Duration = Duration::from_millis(100);

impl Proxy {
    /// Serves one host on this process's stdin and stdout, until it closes them or
    /// [`stop`](Self::stop) is called. Nothing else may write to stdout.
    pub async fn serve_stdio(&self) -> io::Result<()> {
        let (input, output) = rmcp::transport::stdio_pipes();
        self.serve_streams(input, output).await
    }

    /// As [`serve_stdio`](Self::serve_stdio), on any pair of streams.
    pub async fn serve_streams(
        &self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let transport = lines::Lines::new(Some(self.clone()), input, output);
        let closing = tokio_util::sync::CancellationToken::new();
        let serving = async {
            match Session::sole(self.clone())
                .serve_with_ct(transport, closing.clone())
                .await
            {
                Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
                Err(
                    ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled,
                ) => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        self.while_serving(serving, async { closing.cancel() })
            .await
    }

    /// Runs `serving` while sweeping the scope's calls. On a stop, it waits for the calls in flight, and
    /// then awaits `close` to end the transport.
    async fn while_serving(
        &self,
        serving: impl Future<Output = io::Result<()>>,
        close: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let serving = async {
            let served = serving.await;
            self.stop();
            served
        };
        let upkeep = async {
            self.sweep_until_stopped().await;
            self.shared.in_flight.close();
            self.shared.in_flight.wait().await;
            close.await;
        };
        let (served, ()) = tokio::join!(serving, upkeep);
        self.shared.in_flight.wait().await;
        join_all(self.current().servers().map(Server::close)).await;
        served
    }

    /// A change of the tools may outdate a call that waits, so that is followed by a sweep at once.
    async fn sweep_until_stopped(&self) {
        while !self.shared.stopping.is_cancelled() {
            let proxy = self.current();
            let hint = proxy.next_hint();
            self.until_stopped(proxy.relist_stale()).await;
            let swept = proxy.sweep().await;
            self.shared.metrics.note_sweep(swept.is_ok());
            if let Err(error) = swept {
                proxy.report(News::Store(&error));
            }
            let next =
                async { tokio::join!(timeout(Calls::SWEEP_EVERY, hint), sleep(SHORTEST_REST)) };
            self.until_stopped(next).await;
        }
    }
}

fn too_long() -> ErrorData {
    let limit = stepgate_mcp::wire::MAX_MESSAGE_BYTES >> 20;
    ErrorData::invalid_request(format!("a message may be {limit} MiB long"), None)
}
