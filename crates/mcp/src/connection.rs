//! One handshake with a server, and the messages under it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ClientRequest, CustomNotification, CustomRequest, Implementation,
    ProtocolVersion, ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RequestHandle, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use stepgate_process::Program;
use url::Url;

use crate::endpoint::Target;
use crate::error::{innermost, of_request};
use crate::transport::http::{Headers, Http};
use crate::transport::message::other_result;
use crate::transport::rejection::redirected;
use crate::transport::stdio::{self, Process};
use crate::transport::tap::{Client, Tap, Tapped};
use crate::{Server, ServerError};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;
const MAX_REDIRECTS: usize = 3;

pub(crate) struct Connection {
    service: Mutex<Option<RunningService<RoleClient, Client>>>,
    peer: Peer<RoleClient>,
    pub(crate) tap: Arc<Tap>,
    carrier: Carrier,
}

enum Carrier {
    Process(Process),
    Http(Http),
}

/// MCP has two handshakes, and most servers know only one. Some hang or exit on the other, so the second
/// is tried on a new connection.
fn discovery() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    }
}

impl Connection {
    pub(crate) async fn open(server: &Server) -> Result<Self, ServerError> {
        if let Some(why) = &server.endpoint().bar {
            return Err(
                ServerError::new("the server may not be started in this folder").with_detail(why),
            );
        }
        match &server.endpoint().place {
            Target::Command(program) => {
                match Self::start(server, program, ClientLifecycleMode::Initialize).await {
                    Err(error) if error.stated().is_some() => {
                        Self::start(server, program, discovery()).await
                    }
                    opened => opened,
                }
            }
            Target::Url(url, headers) => match Self::reach(server, url, headers, discovery).await {
                Err(error) if !error.needs_login() => {
                    Self::reach(server, url, headers, || ClientLifecycleMode::Initialize).await
                }
                opened => opened,
            },
        }
    }

    async fn start(
        server: &Server,
        program: &Program,
        way: ClientLifecycleMode,
    ) -> Result<Self, ServerError> {
        let (transport, process) = stdio::spawn(program).map_err(|error| {
            ServerError::new("the server could not be started")
                .with_detail(format!("{}: {error}", program.path().display()))
        })?;
        match Self::handshake(server, transport, Carrier::Process(process.clone()), way).await {
            Err(error) => Err(error.with_detail(process.ended().await)),
            opened => opened,
        }
    }

    /// Only a handshake follows a redirect, so that a call is never sent to two places.
    async fn reach(
        server: &Server,
        url: &Url,
        headers: &Headers,
        way: fn() -> ClientLifecycleMode,
    ) -> Result<Self, ServerError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let http = Http::new(&url, server.login()).map_err(|error| {
                ServerError::new("the server cannot be reached").with_detail(innermost(&*error))
            })?;
            let (transport, carrier) = (http.transport(&url, headers), Carrier::Http(http.clone()));
            let opened = Self::handshake(server, transport, carrier, way()).await;
            match (opened, http.moved_to()) {
                (Ok(connection), _) => return Ok(connection),
                (Err(_), Some(next)) => url = redirected(&url, next)?,
                (Err(error), None) => return Err(http.last_error().unwrap_or(error)),
            }
        }
        Err(ServerError::new(
            "the server redirects too many times: check its URL",
        ))
    }

    async fn handshake(
        server: &Server,
        transport: impl Transport<RoleClient> + 'static,
        carrier: Carrier,
        way: ClientLifecycleMode,
    ) -> Result<Self, ServerError> {
        let own = Implementation::new("stepgate", env!("CARGO_PKG_VERSION"));
        let offered = serde_json::from_value(server.offer().capabilities()).unwrap_or_default();
        let config = ClientConfig::new(offered, own)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let tap = Arc::new(server.new_tap());
        let (client, transport) = (Client(tap.clone(), config), Tapped(transport, tap.clone()));
        let failed = |detail| {
            Err(ServerError::new("the server did not complete a handshake").with_detail(detail))
        };
        match serve_client_with_lifecycle(client, transport, way).await {
            Ok(service) => Ok(Self {
                peer: service.peer().clone(),
                service: Mutex::new(Some(service)),
                tap,
                carrier,
            }),
            Err(ClientInitializeError::JsonRpcError(stated)) => Err(ServerError::of_stated(stated)),
            Err(ClientInitializeError::TransportError { error, .. }) => failed(innermost(&error)),
            Err(
                ClientInitializeError::ExpectedInitResponse(_)
                | ClientInitializeError::ExpectedInitResult(_),
            ) => failed("its answer is not a valid MCP message".to_owned()),
            Err(error) => failed(innermost(&error)),
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.tap.is_closed.load(Ordering::SeqCst) || self.peer.is_transport_closed()
    }

    pub(crate) fn is_stdio(&self) -> bool {
        matches!(self.carrier, Carrier::Process(_))
    }

    /// Whether it speaks a revision in which a server asks for input by its result.
    pub(crate) fn is_stateless(&self) -> bool {
        let first = ProtocolVersion::V_2026_07_28;
        (self.peer.peer_info()).is_some_and(|it| it.protocol_version.as_str() >= first.as_str())
    }

    /// Forces a new listing of tools before the next call, which also checks that the session is alive.
    pub(crate) fn mark_stale(&self) {
        self.tap.is_stale.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.tap.is_stale.load(Ordering::SeqCst)
    }

    /// Whether the list of tools has become stale since the last call of this method.
    pub(crate) fn take_staleness(&self) -> bool {
        self.tap.is_stale.swap(false, Ordering::SeqCst)
    }

    /// What the server said of itself in the handshake, such as its `capabilities`.
    pub(crate) fn greeting(&self) -> Value {
        self.tap
            .secrets
            .without_tokens(json!(self.peer.peer_info()))
    }

    pub(crate) async fn request(&self, method: &str, params: Value) -> Result<Value, ServerError> {
        match self.send(CustomRequest::new(method, Some(params))).await {
            Ok(answer) => Ok(self.tap.secrets.without_tokens(other_result(answer))),
            Err(error) => Err(match (&error, &self.carrier) {
                (ServiceError::TransportSend(_), Carrier::Http(http)) => {
                    http.last_error().unwrap_or_else(|| of_request(error))
                }
                _ => of_request(error),
            }),
        }
    }

    /// Every page of a list, whose items are under `key`.
    pub(crate) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, ServerError> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let mut page = self.request(method, params).await?;
            let Some(listed) = page.get_mut(key).and_then(Value::as_array_mut) else {
                let problem = format!("the server's answer to {method} is not a list");
                return Err(ServerError::new(problem));
            };
            items.append(listed);
            match page["nextCursor"].as_str().filter(|next| !next.is_empty()) {
                _ if items.len() > MAX_ITEMS => break,
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(items),
            }
        }
        Err(ServerError::new(format!(
            "the server's {key} pass the limit of {MAX_ITEMS}, or of {MAX_PAGES} pages"
        )))
    }

    /// Tells the server that its host's roots have changed.
    pub(crate) async fn announce_roots(&self) {
        let changed = CustomNotification::new("notifications/roots/list_changed", None);
        let _ = self.peer.send_notification(changed.into()).await;
    }

    /// If the future is dropped, the server is told that the request is cancelled.
    pub(crate) async fn send(&self, request: CustomRequest) -> Result<ServerResult, ServiceError> {
        let sending = self.peer.send_cancellable_request(
            ClientRequest::CustomRequest(request),
            PeerRequestOptions::no_options(),
        );
        let mut open = CancelOnDrop(None);
        let answer = (&mut open.0.insert(sending.await?).rx).await;
        open.0 = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }

    pub(crate) async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(service) = service {
            let _ = service.cancel().await;
        }
        if let Carrier::Process(process) = &self.carrier {
            process.clone().ended().await;
        }
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(request.cancel(Some("its caller stopped waiting".to_owned())));
        }
    }
}
