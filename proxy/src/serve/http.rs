//! The proxy over streamable HTTP, at `/mcp`.

use std::fmt;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use stepgate_core::{Digest, InvalidInput, Json};
use stepgate_mcp::Offer;
use stepgate_mcp::wire::{self, MAX_MESSAGE_BYTES};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::screen::{Outline, screen};
use super::session::{Parked, Session};
use super::sessions::Sessions;
use super::{too_long, whole};
use crate::Proxy;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a proxy that is stopping waits for hosts to take the answers to calls that are over.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_TOKEN_BYTES: usize = 16;
const FORBIDDEN: &str = "The request comes from a web page, or its Host is not one of this proxy's. \
    Behind a reverse proxy, add that name to `allowed_hosts`.";

/// Who may call a proxy over HTTP. A page in a browser never may, unless the proxy's own address is
/// its origin.
#[derive(Clone)]
pub struct Access {
    token: Option<Digest>,
    hosts: Vec<String>,
}

impl Access {
    /// Whoever sends this bearer token, which is at least 16 bytes long.
    pub fn token(token: &str) -> Result<Self, InvalidInput> {
        match token.trim() {
            token if token.len() >= MIN_TOKEN_BYTES => Ok(Self {
                token: Some(Digest::of(token.as_bytes())),
                ..Self::anyone_on_this_machine()
            }),
            _ => Err(InvalidInput::new(format!(
                "a token is at least {MIN_TOKEN_BYTES} bytes long"
            ))),
        }
    }

    /// Any process on this machine. It is refused for an address that is not loopback.
    pub fn anyone_on_this_machine() -> Self {
        Self {
            token: None,
            hosts: Vec::new(),
        }
    }

    /// Also takes requests whose `Host` is one of these names, each with or without a port, as a reverse
    /// proxy may pass them on. On loopback, only the proxy's own address and `localhost` are taken
    /// otherwise.
    #[must_use]
    pub fn with_hosts(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hosts.extend(hosts.into_iter().map(Into::into));
        self
    }

    /// If the request has a caller's token, this puts the caller in its extensions.
    fn admits(&self, proxy: &Proxy, request: &mut Request) -> bool {
        let header = request.headers().get(header::AUTHORIZATION);
        let given = (header.and_then(|value| value.to_str().ok()?.split_once(' ')))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| Digest::of(token.trim().as_bytes()));
        if let Some(caller) = given.and_then(|given| proxy.setup.settings.callers.get(&given)) {
            request.extensions_mut().insert(caller.clone());
            return true;
        }
        self.token.is_none_or(|expected| {
            given.is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
        })
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("needs_token", &self.token.is_some())
            .finish()
    }
}

impl Proxy {
    /// Serves hosts at `/mcp` until [`stop`](Self::stop) is called. It speaks no TLS. `/healthz`, `/readyz`
    /// and `/metrics` need no token.
    pub async fn serve_http(&self, listener: TcpListener, access: Access) -> io::Result<()> {
        let address = listener.local_addr()?;
        let own = [address.to_string(), format!("localhost:{}", address.port())];
        let config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_allowed_origins(own.iter().map(|host| format!("http://{host}")));
        let local = ["localhost", "127.0.0.1", &address.ip().to_string()].map(str::to_owned);
        let config = match (address.ip().is_loopback(), access.token) {
            (true, _) => config.with_allowed_hosts(access.hosts.iter().chain(&local)),
            // The valid host names are unknown here. A page that uses DNS rebinding still lacks the
            // origin and the token.
            (false, Some(_)) => config.disable_allowed_hosts(),
            (false, None) => {
                return Err(io::Error::other(
                    "an address that is not loopback needs a token",
                ));
            }
        };
        let (closing, proxy) = (config.cancellation_token.clone(), self.clone());
        let parked = Arc::<Parked>::default();
        let handler = move || Ok(Session::new(proxy.clone(), parked.clone()));
        let front = Arc::new(HttpState {
            proxy: self.clone(),
            access,
            sessions: Sessions::default(),
            replies: TaskTracker::new(),
        });
        let service = StreamableHttpService::new(handler, front.sessions.manager.clone(), config);
        let router = Router::new()
            .route_service("/mcp", service)
            .layer(middleware::from_fn_with_state(front.clone(), guard))
            .merge(stepgate_listen::probes(
                self.clone(),
                Self::readiness,
                Self::metrics,
            ));
        self.current().start_servers(Offer::default());
        let serving = async {
            stepgate_listen::serve_routes(listener, router, closing.cancelled()).await;
            Ok(())
        };
        let close = async {
            front.replies.close();
            let _ = timeout(REPLY_TIMEOUT, front.replies.wait()).await;
            closing.cancel();
        };
        self.while_serving(serving, close).await
    }

    /// Those of a call's arguments that rmcp compares with the request's headers.
    fn header_args(&self, tool: &str, written: &str) -> Value {
        if written.len() <= self.gate().limits().max_argument_bytes()
            && let Some(spec) = self.setup.calls.spec_of(self.full_name(tool))
            && let Ok(args) = Json::parse(written)
        {
            return wire::header_args(spec.schema().value(), &args).into();
        }
        serde_json::json!({})
    }
}

/// The state of the middleware in front of rmcp's service.
struct HttpState {
    proxy: Proxy,
    access: Access,
    sessions: Sessions,
    /// The POST requests whose responses are still being sent.
    replies: TaskTracker,
}

async fn guard(State(front): State<Arc<HttpState>>, mut request: Request, next: Next) -> Response {
    let proxy = front.proxy.current();
    if !front.access.admits(&proxy, &mut request) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let why = "A bearer token is needed.";
        return (StatusCode::UNAUTHORIZED, challenge, why).into_response();
    }
    let method = request.method().clone();
    let (request, reply) = match method {
        Method::POST => match screened(&proxy, request).await {
            Ok(request) => (request, Some(front.replies.token())),
            Err(refusal) => return refusal,
        },
        _ => (request, None),
    };
    let session = match session_in(request.headers()) {
        Some(id) => Some(front.sessions.enter(id).await),
        None => None,
    };

    let (mut head, body) = next.run(request).await.into_parts();
    if let Some(new) = session_in(&head.headers).filter(|_| session.is_none()) {
        front.sessions.add(new).await;
    }
    // Clients take rmcp's 202 for a failure.
    if method == Method::DELETE && head.status == StatusCode::ACCEPTED {
        head.status = StatusCode::NO_CONTENT;
    }
    if head.status == StatusCode::FORBIDDEN {
        return (head.status, FORBIDDEN).into_response();
    }
    if head.status != StatusCode::OK {
        return Response::from_parts(head, body);
    }
    head.headers.remove(header::CONTENT_LENGTH);
    let frames = body.into_data_stream().map_ok(move |frame| {
        let _held_by_the_body = (&reply, &session);
        let unwrapped = str::from_utf8(&frame).ok().and_then(whole::unwrapped);
        unwrapped.map_or(frame, Bytes::from)
    });
    Response::from_parts(head, Body::from_stream(frames))
}

async fn screened(proxy: &Proxy, request: Request) -> Result<Request, Response> {
    let (mut head, body) = request.into_parts();
    let body = timeout(BODY_TIMEOUT, to_bytes(body, MAX_MESSAGE_BYTES)).await;
    let body = body
        .map_err(|_| StatusCode::REQUEST_TIMEOUT.into_response())?
        .map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, too_long().message).into_response())?;
    let (message, arguments) = screen(&body, |tool, written| proxy.header_args(tool, written))
        .map_err(|error| {
            let refusal = Outline::of(&body).refusal(&error).unwrap_or_default();
            let json = [(header::CONTENT_TYPE, "application/json")];
            (StatusCode::BAD_REQUEST, json, refusal).into_response()
        })?;
    head.headers.remove(header::CONTENT_LENGTH);
    if let Some(arguments) = arguments {
        head.extensions.insert(arguments);
    }
    Ok(Request::from_parts(head, message.into()))
}

fn session_in(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}
