//! The proxy over streamable HTTP, at `/mcp`.

use std::fmt;
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use stepgate_core::{Digest, InvalidInput};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::{Handler, MAX_MESSAGE_BYTES, screen, whole};
use crate::Proxy;

const MIN_TOKEN_BYTES: usize = 16;

/// Who may call a proxy over HTTP. A page in a browser never may, unless the proxy's own address is
/// its origin.
#[derive(Clone)]
pub struct Access(Option<Digest>);

impl Access {
    /// Whoever sends this bearer token, which is at least 16 bytes long.
    pub fn token(token: &str) -> Result<Self, InvalidInput> {
        match token.trim() {
            token if token.len() >= MIN_TOKEN_BYTES => Ok(Self(Some(Digest::of(token.as_bytes())))),
            _ => Err(InvalidInput::new(format!(
                "a token is at least {MIN_TOKEN_BYTES} bytes long"
            ))),
        }
    }

    /// Any process on this machine. It is refused for an address that is not loopback.
    pub fn anyone_on_this_machine() -> Self {
        Self(None)
    }

    fn admits(&self, request: &Request) -> bool {
        let Some(expected) = self.0 else { return true };
        let stated = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        stated.is_some_and(|(scheme, token)| {
            let given = Digest::of(token.trim().as_bytes());
            scheme.eq_ignore_ascii_case("bearer")
                && given.as_bytes().ct_eq(expected.as_bytes()).into()
        })
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("needs_token", &self.0.is_some())
            .finish()
    }
}

impl Proxy {
    /// Serves hosts at `/mcp` until [`stop`](Self::stop) is called. It speaks no TLS.
    pub async fn serve_http(&self, listener: TcpListener, access: Access) -> io::Result<()> {
        let address = listener.local_addr()?;
        let own = [address.to_string(), format!("localhost:{}", address.port())];
        let config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_allowed_origins(own.iter().map(|host| format!("http://{host}")));
        let config = match (address.ip().is_loopback(), access.0) {
            (true, _) => config.with_allowed_hosts([
                "localhost".to_owned(),
                "127.0.0.1".to_owned(),
                address.ip().to_string(),
            ]),
            // Its names are not known here. A page that rebinds one has neither origin nor token.
            (false, Some(_)) => config.disable_allowed_hosts(),
            (false, None) => {
                return Err(io::Error::other(
                    "an address that is not loopback needs a token",
                ));
            }
        };
        let (closing, proxy) = (config.cancellation_token.clone(), self.clone());
        let handler = move || Ok(Handler::new(proxy.clone()));
        let service =
            StreamableHttpService::new(handler, Arc::new(LocalSessionManager::default()), config);
        let router = Router::new()
            .route_service("/mcp", service)
            .layer(middleware::from_fn_with_state(access, guard));
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let serving =
            axum::serve(listener, router).with_graceful_shutdown(closing.clone().cancelled_owned());
        self.while_serving(serving.into_future(), || closing.cancel())
            .await
    }
}

async fn guard(State(access): State<Access>, request: Request, next: Next) -> Response {
    if !access.admits(&request) {
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, "Bearer")],
            "A bearer token is needed.",
        )
            .into_response();
    }
    let ends_session = request.method() == Method::DELETE;
    let (mut head, body) = request.into_parts();
    let Ok(mut body) = to_bytes(body, MAX_MESSAGE_BYTES).await else {
        return (
            StatusCode::PAYLOAD_TOO_LARGE,
            "A message may be 16 MiB long.",
        )
            .into_response();
    };
    if let Some(other) = screen::with_arguments_as_text(&body) {
        head.headers.remove(header::CONTENT_LENGTH);
        body = other.into();
    }
    let request = Request::from_parts(head, body.into());
    let (mut head, body) = next.run(request).await.into_parts();
    // Clients take rmcp's 202 for a failure.
    if ends_session && head.status == StatusCode::ACCEPTED {
        head.status = StatusCode::NO_CONTENT;
    }
    if head.status != StatusCode::OK {
        return Response::from_parts(head, body);
    }
    head.headers.remove(header::CONTENT_LENGTH);
    let frames = body
        .into_data_stream()
        .map_ok(|frame| whole::unwrap_frame(&frame).map_or(frame, Bytes::from));
    Response::from_parts(head, Body::from_stream(frames))
}
