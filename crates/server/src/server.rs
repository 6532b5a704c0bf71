//! The server: its routes, and its life from start to stop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use axum::{Router, middleware};
use futures_util::future::join_all;
use stepgate_calls::Calls;
use stepgate_core::{Gate, InvalidInput};
use tokio::net::TcpListener;

use crate::access::guard;
use crate::settings::Shared;
use crate::site::Site;
use crate::webhook::Outbox;
use crate::{Identity, ServerBuilder, Token, Trouble, api, console, probes};

/// The console, the API and the webhooks over one gate's store. Cloning is cheap.
#[derive(Clone)]
pub struct Server(pub(crate) Shared, pub(crate) Arc<[Outbox]>);

impl Server {
    /// Starts building one. The gate lends its store, clock and audit key, and needs no tools.
    pub fn builder(gate: Gate) -> ServerBuilder {
        ServerBuilder::new(gate)
    }

    /// Says what [`ServerBuilder::build`] would refuse in this [`url`](ServerBuilder::url).
    pub fn check_url(url: &str) -> Result<(), InvalidInput> {
        Site::at(url).map(drop)
    }

    /// The server's routes. Nest them in your own router at the path of its [`url`](ServerBuilder::url).
    /// An [`Identity`] in a request's extensions is trusted without further checks.
    ///
    /// Run [`send_webhooks`](Self::send_webhooks) and [`sweep_calls`](Self::sweep_calls) beside it, and call [`stop`](Self::stop) as you
    /// shut down, or its streams keep their connections open.
    pub fn router<S>(&self) -> Router<S> {
        console::routes(&self.0)
            .merge(probes::routes())
            .nest(api::ROOT, api::routes())
            .layer(middleware::from_fn_with_state(self.0.clone(), guard::guard))
            .with_state(self.0.clone())
    }

    /// Serves plain HTTP, sends webhooks and sweeps calls, until it is [stopped](Self::stop).
    pub async fn serve(&self, listener: TcpListener) -> io::Result<()> {
        let serving = stepgate_listen::serve_routes(
            listener,
            self.site_router(),
            self.0.stopping.cancelled(),
        );
        tokio::join!(serving, self.send_webhooks(), self.sweep_calls());
        Ok(())
    }

    /// Its routes under the path of its URL.
    pub(crate) fn site_router(&self) -> Router {
        match self.0.site.base() {
            "" => self.router(),
            base => Router::new().nest_service(base, self.router::<()>()),
        }
    }

    /// Sends webhooks until it is [stopped](Self::stop). Servers on one store share the work.
    pub async fn send_webhooks(&self) {
        join_all(self.1.iter().map(|outbox| outbox.run(&self.0))).await;
    }

    /// Lists the calls of callers that have vanished, and applies deadlines, until it is
    /// [stopped](Self::stop).
    pub async fn sweep_calls(&self) {
        let Some(calls) = &self.0.calls else { return };
        let sweeping = async {
            loop {
                if let Err(error) = calls.sweep().await {
                    self.0.report(Trouble::Store(error));
                }
                tokio::time::sleep(Calls::SWEEP_EVERY).await;
            }
        };
        self.0.stopping.run_until_cancelled(sweeping).await;
    }

    /// Serves one caller, with no token, on a socket that only that caller can reach.
    #[cfg(unix)]
    pub async fn serve_privately(&self, listener: tokio::net::UnixListener, caller: Identity) {
        let routes = self.router().layer(axum::Extension(caller));
        let serving = stepgate_listen::serve_on(listener, routes, self.0.stopping.cancelled());
        tokio::join!(serving, self.sweep_calls());
    }

    /// Ends its streams, lets [`serve`](Self::serve) finish what is in flight, and takes no more.
    pub fn stop(&self) {
        self.0.stopping.cancel();
    }

    /// The console's URL: the one it was given, or else that of `address`.
    pub fn link(&self, address: SocketAddr) -> String {
        format!("{}/", self.0.site.root_or(address))
    }

    /// A link that logs in with `token`. The token is in its fragment, which reaches no log.
    pub fn login_link(&self, address: SocketAddr, token: &Token) -> String {
        let token = String::from_iter(url::form_urlencoded::byte_serialize(
            token.expose().as_bytes(),
        ));
        format!("{}login#{}", self.link(address), token.replace('+', "%20"))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("site", &self.0.site)
            .finish_non_exhaustive()
    }
}
