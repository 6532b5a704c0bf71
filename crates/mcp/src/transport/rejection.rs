//! Why a request over HTTP got no answer, in one line that says what to do.

use reqwest::StatusCode;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use url::Url;

use crate::ServerError;
use crate::error::innermost;

pub(crate) type Failure = StreamableHttpError<reqwest::Error>;

pub(crate) enum Rejection {
    Sent(Failure),
    /// The login has no token that the server takes.
    Login(ServerError),
}

impl Rejection {
    pub(crate) fn is_unauthorized(&self) -> bool {
        self.status() == Some(StatusCode::UNAUTHORIZED)
    }

    pub(crate) fn lacks_scope(&self) -> bool {
        self.status() == Some(StatusCode::FORBIDDEN)
            && (self.challenge()).is_some_and(|text| text.contains("insufficient_scope"))
    }

    /// The server's `WWW-Authenticate`.
    pub(crate) fn challenge(&self) -> Option<String> {
        match self {
            Self::Sent(failure) => failure.auth_challenge().map(str::to_owned),
            Self::Login(_) => None,
        }
    }

    /// Whether the server surely did nothing.
    pub(super) fn is_before_any_work(&self) -> bool {
        match self {
            Self::Sent(StreamableHttpError::Client(error)) => error.is_connect(),
            Self::Sent(failure) => failure.auth_challenge().is_some(),
            Self::Login(_) => true,
        }
    }

    pub(super) fn explained(&self) -> ServerError {
        let failure = match self {
            Self::Login(error) => return error.clone(),
            Self::Sent(failure) => failure,
        };
        if let Some(status) = self.status() {
            let advice = match status.as_u16() {
                401 => ": its token is missing, has expired or has been revoked",
                403 => ": check its token, and what that allows",
                404 => ": check its URL, which mostly ends in /mcp",
                405 => ": check its URL. The older SSE transport is not supported",
                429 | 500.. => ": try again later",
                _ => "",
            };
            let said = reply_in(failure).map_or("", |(_, body)| body);
            return ServerError::new(format!("the server answered HTTP {status}{advice}"))
                .with_detail(innermost(&std::io::Error::other(said)));
        }
        let message = match failure {
            StreamableHttpError::Client(error) if error.is_connect() => {
                "the server cannot be reached"
            }
            StreamableHttpError::UnexpectedContentType(_) | StreamableHttpError::Deserialize(_) => {
                "what answers at the server's URL does not speak MCP: check the URL"
            }
            _ => "the connection to the server was lost",
        };
        ServerError::new(message).with_detail(innermost(failure))
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Sent(StreamableHttpError::AuthRequired(_)) => Some(StatusCode::UNAUTHORIZED),
            Self::Sent(StreamableHttpError::InsufficientScope(_)) => Some(StatusCode::FORBIDDEN),
            Self::Sent(StreamableHttpError::HttpStatus(error)) => {
                StatusCode::from_u16(error.status).ok()
            }
            Self::Sent(StreamableHttpError::Client(error)) => error.status(),
            Self::Sent(failure) => reply_in(failure).map(|(status, _)| status),
            Self::Login(_) => None,
        }
    }
}

/// The status and the body of a reply that rmcp has put into words, as `HTTP 404 Not Found: BODY`.
fn reply_in(failure: &Failure) -> Option<(StatusCode, &str)> {
    let StreamableHttpError::UnexpectedServerResponse(text) = failure else {
        return None;
    };
    let status = text.strip_prefix("HTTP ")?.get(..3)?.parse().ok()?;
    let body = text.split_once(": ").map_or("", |(_, body)| body.trim());
    Some((status, if body.starts_with('<') { "" } else { body }))
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Sent(failure) => failure,
            Rejection::Login(error) => std::io::Error::other(error).into(),
        }
    }
}

/// Where to go on after `from` has redirected to `to`. Tokens and arguments go to no other server.
pub(crate) fn redirected(from: &Url, to: Url) -> Result<Url, ServerError> {
    let has_same_place = to.host() == from.host() && to.port() == from.port();
    let mut next = from.clone();
    // Behind a proxy that ends TLS, a server takes itself for plain HTTP.
    if has_same_place && (to.scheme() != "https" || next.set_scheme("https").is_ok()) {
        next.set_path(to.path());
        next.set_query(to.query().or(from.query()));
        return Ok(next);
    }
    let place = format!("{}{}", to.origin().ascii_serialization(), to.path());
    Err(ServerError::new("the server redirects to another address")
        .with_detail(format!("if you trust {place}, make that its `url`")))
}
