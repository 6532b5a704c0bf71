//! Serving hosts, and stopping without cutting a call short.

mod convert;
mod handler;
mod http;
mod lines;
mod origin;
mod screen;
mod sessions;
mod whole;

use std::io;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use rmcp::ServiceExt;
use rmcp::model::ErrorData;
use rmcp::service::ServerInitializeError;
use stepgate_calls::Calls;
use stepgate_mcp::{Bridge, Server, Standing};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{News, Proxy};
use handler::Handler;
pub use http::Access;
pub use lines::answering_transport;

/// How long a list of tools waits for servers that are starting, before it goes by their pins.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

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
            let handler = Handler::new(self.clone());
            match handler.serve_with_ct(transport, closing.clone()).await {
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
            let sweeping = async {
                let mut known = self.listing();
                while !self.0.stopping.is_cancelled() {
                    if let Err(error) = self.sweep().await {
                        self.report(News::Store(&error));
                    }
                    let next =
                        tokio::time::timeout(Calls::SWEEP_EVERY, self.listing_changed(&mut known));
                    self.until_stopped(next).await;
                }
            };
            tokio::join!(sweeping, self.until_stopped(self.survey()));
            self.0.in_flight.close();
            self.0.in_flight.wait().await;
            close.await;
        };
        let (served, ()) = tokio::join!(serving, upkeep);
        self.0.in_flight.wait().await;
        join_all(self.servers().map(Server::close)).await;
        served
    }

    /// Starts the servers, and tells the operator what cannot be offered.
    async fn survey(&self) {
        let survey = async |bridge: &Bridge| {
            let server = bridge.server();
            let found = bridge.survey().await;
            let found = found.inspect_err(|error| self.report(News::Server { server, error }));
            for (tool, standing) in found.iter().flatten() {
                if let Standing::Refused(why) = standing {
                    self.report(News::Refused { server, tool, why });
                }
            }
        };
        join_all(self.0.settings.bridges.iter().map(survey)).await;
    }

    /// Has every server list its tools. This runs on a separate task, so that timing out does not kill a
    /// slow server.
    async fn refresh_listing(&self) {
        let proxy = self.clone();
        let listing = tokio::spawn(async move {
            let all = join_all(proxy.servers().map(|server| proxy.relist(server)));
            proxy.until_stopped(all).await
        });
        let _ = tokio::time::timeout(LIST_TIMEOUT, listing).await;
    }

    /// Resolves when the tools on offer are no longer those that are `known`.
    async fn listing_changed(&self, known: &mut Vec<serde_json::Value>) {
        loop {
            let changes = Vec::from_iter(self.servers().map(|server| Box::pin(server.changed())));
            let now = self.listing();
            if now != *known {
                *known = now;
                return;
            }
            if changes.is_empty() {
                return std::future::pending().await;
            }
            select_all(changes).await;
        }
    }
}

fn too_long() -> ErrorData {
    let limit = stepgate_mcp::wire::MAX_MESSAGE_BYTES >> 20;
    ErrorData::invalid_request(format!("a message may be {limit} MiB long"), None)
}
