//! A server over streamable HTTP. rmcp keeps the session; a request whose answer is passed on is posted
//! here.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode, redirect};
use rmcp::model::{
    ClientJsonRpcMessage, ErrorData, GetExtensions, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, SseError, StreamableHttpClient,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent, SseStream};
use sse_stream::Sse;
use stepgate_core::BoxError;
use url::Url;

use super::message::{SetAside, decode, encode, read};
use super::rejection::{Failure, Rejection};
use crate::ServerError;
use crate::oauth::Login;
use crate::wire::MAX_MESSAGE_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const POSTED_HERE: [&str; 5] = [
    "tools/list",
    "tools/call",
    "tasks/result",
    "resources/read",
    "prompts/get",
];

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(crate) struct Http {
    client: Client,
    login: Option<Arc<Login>>,
    setbacks: Arc<Mutex<Setbacks>>,
}

/// What rmcp's errors do not tell.
#[derive(Default)]
struct Setbacks {
    moved_to: Option<Url>,
    error: Option<ServerError>,
}

impl Http {
    pub(crate) fn new(url: &Url, login: Option<Arc<Login>>) -> Result<Self, BoxError> {
        let setbacks = Arc::<Mutex<Setbacks>>::default();
        let noted = setbacks.clone();
        let note_and_stop = move |attempt: redirect::Attempt<'_>| {
            noted.lock().moved_to = Some(attempt.url().clone());
            attempt.stop()
        };
        let client = stepgate_http::client::builder(url)?
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::custom(note_and_stop));
        Ok(Self {
            client: client.build()?,
            login,
            setbacks,
        })
    }

    pub(crate) fn transport(
        &self,
        url: &Url,
        headers: &Headers,
    ) -> StreamableHttpClientTransport<Self> {
        // By default, rmcp would reconnect after a 404 and send the same request again.
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .reinit_on_expired_session(false)
            .max_concurrent_requests(256)
            .custom_headers(headers.clone());
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    /// Where the server last redirected a request to.
    pub(crate) fn moved_to(&self) -> Option<Url> {
        self.setbacks.lock().moved_to.take()
    }

    /// Why a request that rmcp posted has just failed.
    pub(crate) fn last_error(&self) -> Option<ServerError> {
        self.setbacks.lock().error.take()
    }

    /// Sends a request with the login's token. A 401 means that nothing was done, so the request is then
    /// sent once more, if there is a fresher token.
    async fn authorized<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<T, Rejection> {
        let Some(login) = &self.login else {
            return send(None).await.map_err(Rejection::Sent);
        };
        let token = login.token().await.map_err(Rejection::Login)?;
        let mut sent = send(token.clone()).await.map_err(Rejection::Sent);
        if sent.as_ref().is_err_and(Rejection::is_unauthorized) {
            let challenge = sent.as_ref().err().and_then(Rejection::challenge);
            let renewed = login.renew(token, challenge).await;
            if let Some(fresh) = renewed.map_err(Rejection::Login)? {
                sent = send(Some(fresh)).await.map_err(Rejection::Sent);
            }
        }
        match sent {
            Err(rejection) if rejection.is_unauthorized() || rejection.lacks_scope() => {
                Err(Rejection::Login(login.turned_away(&rejection).await))
            }
            sent => sent,
        }
    }

    /// Keeps the explanation of `rejection` for [`last_error`](Self::last_error).
    fn noted(&self, rejection: Rejection) -> Failure {
        let error = self.with_doubt(rejection.explained(), rejection.status());
        self.setbacks.lock().error = Some(error);
        rejection.into()
    }

    /// Some servers answer a token that they do not know with one of these statuses, and not with a 401.
    fn with_doubt(&self, error: ServerError, status: Option<StatusCode>) -> ServerError {
        match (&self.login, status.map(|status| status.as_u16())) {
            (Some(login), Some(400 | 403 | 500)) => login.with_doubt(error),
            _ => error,
        }
    }

    async fn post(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Response, Failure> {
        let mut post = (self.client.post(uri))
            .headers(headers.into_iter().collect())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json");
        if let Some(id) = session {
            post = post.header("mcp-session-id", id);
        }
        if let Some(token) = token {
            post = post.bearer_auth(token);
        }
        let response = post.body(encode(message)?).send().await?;
        let challenge = (response.headers().get(WWW_AUTHENTICATE))
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        match (response.status(), challenge) {
            (StatusCode::UNAUTHORIZED, challenge) => Err(StreamableHttpError::AuthRequired(
                AuthRequiredError::new(challenge.unwrap_or_default()),
            )),
            (StatusCode::FORBIDDEN, Some(challenge)) => {
                Err(StreamableHttpError::InsufficientScope(
                    InsufficientScopeError::new(challenge, None),
                ))
            }
            _ => Ok(response),
        }
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        if let ClientJsonRpcMessage::Request(sent) = &message
            && POSTED_HERE.contains(&sent.request.method())
        {
            let post =
                |token| self.post(&uri, &message, session.as_deref(), token, headers.clone());
            return match self.authorized(post).await {
                Ok(response) => {
                    let status = response.status();
                    let explained = || {
                        let error = format!("the server answered HTTP {status} and no result");
                        self.with_doubt(ServerError::new(error), Some(status))
                            .to_string()
                    };
                    let aside = sent.request.extensions().get().cloned();
                    answer(response, sent.id.clone(), aside, explained).await
                }
                Err(rejection) if sent.request.method() == "tools/list" => {
                    Err(self.noted(rejection))
                }
                Err(rejection) if rejection.is_before_any_work() => {
                    Ok(refusal(sent.id.clone(), rejection.explained().to_string()))
                }
                Err(rejection) => Err(rejection.into()),
            };
        }
        let post = |token| {
            let (uri, message, session) = (uri.clone(), message.clone(), session.clone());
            (self.client).post_message(uri, message, session, token, headers.clone())
        };
        self.authorized(post)
            .await
            .map_err(|rejection| self.noted(rejection))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        let delete = |token| {
            (self.client).delete_session(uri.clone(), session.clone(), token, headers.clone())
        };
        Ok(self.authorized(delete).await?)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        let get = |token| {
            let (uri, session, last_event) = (uri.clone(), session.clone(), last_event.clone());
            (self.client).get_stream(uri, session, last_event, token, headers.clone())
        };
        Ok(wrapping_results(self.authorized(get).await?, |_| ()))
    }
}

/// `explained` is what to say if the response has no message in it.
async fn answer(
    response: Response,
    id: RequestId,
    aside: Option<SetAside>,
    explained: impl FnOnce() -> String,
) -> Result<StreamableHttpPostResponse, Failure> {
    let status = response.status();
    let media_type = response.headers().get(CONTENT_TYPE);
    let media_type = media_type.map(|label| label.as_bytes().to_ascii_lowercase());
    if status.is_success() && media_type.is_some_and(|it| it.starts_with(b"text/event-stream")) {
        let events = wrapping_results(events(response), move |message| {
            if let Some(aside) = &aside {
                aside.take_from(message, &id);
            }
        });
        return Ok(StreamableHttpPostResponse::Sse(events, None));
    }
    // These statuses mean that the call did not run. 404 does not: the session existed a moment ago, and
    // may have been lost during the call.
    if matches!(
        status.as_u16(),
        307 | 308 | 403 | 405 | 406 | 413 | 415 | 429
    ) {
        return Ok(refusal(id, explained()));
    }
    let body = body(response).await?;
    let message = match decode(&String::from_utf8_lossy(&body)) {
        Some(message @ ServerJsonRpcMessage::Response(_)) if status.is_success() => message,
        Some(ServerJsonRpcMessage::Error(stated)) if status.is_success() || status == 400 => {
            ServerJsonRpcMessage::error(stated.error, Some(id))
        }
        _ => ServerJsonRpcMessage::error(ErrorData::internal_error(explained(), None), Some(id)),
    };
    Ok(StreamableHttpPostResponse::Json(message, None))
}

/// An answer that says that the call was not taken up.
fn refusal(id: RequestId, why: String) -> StreamableHttpPostResponse {
    let error = ErrorData::invalid_request(why, None);
    StreamableHttpPostResponse::Json(ServerJsonRpcMessage::error(error, Some(id)), None)
}

async fn body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    let hide_url = reqwest::Error::without_url;
    while let Some(chunk) = response.chunk().await.map_err(hide_url)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(
                std::io::Error::other("a message is larger than the limit of 16 MiB").into(),
            );
        }
    }
    Ok(body)
}

/// The body's events, as the values that rmcp takes. It fails at one that is past the limit.
fn events(response: Response) -> Events {
    let limit = NonZeroUsize::new(MAX_MESSAGE_BYTES).unwrap_or(NonZeroUsize::MAX);
    let mut events = SseStream::with_decoder(SseDecoder::with_limit(limit));
    events.attach(response.bytes_stream().map_err(reqwest::Error::without_url));
    let events = events.map_ok(|event| match event {
        SseEvent::Message(message) => Sse {
            event: Some(message.event.into_owned()),
            data: Some(message.data),
            id: message.last_event_id.as_deref().map(str::to_owned),
            retry: None,
        },
        SseEvent::Retry(millis) => Sse::default().retry(millis.into()),
    });
    events.map_err(|error| SseError::Body(error.into())).boxed()
}

/// Puts each event's message through [`read`], and then `edit`.
fn wrapping_results(events: Events, edit: impl Fn(&mut Value) + Send + 'static) -> Events {
    let wrap = move |mut event: Sse| {
        if let Some(mut message) = event.data.as_deref().and_then(read) {
            edit(&mut message);
            event.data = Some(message.to_string());
        }
        event
    };
    events.map_ok(wrap).boxed()
}
