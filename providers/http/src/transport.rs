//! Sends one request, and words what went wrong.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{fmt, iter};

use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Serialize;
use stepgate_core::model::{Failure, ModelError, Rejection};
use tokio::time::timeout;
use url::Url;

use crate::advice::Advice;
use crate::refusal::ErrorBody;
use crate::{ApiKey, Response, TransportBuilder, builder, client};

/// A connection pool for one provider. Clones share it.
#[derive(Clone)]
pub struct Transport {
    pub(crate) client: Client,
    pub(crate) base: Url,
    pub(crate) key: Option<ApiKey>,
    /// The words of those headers that are credentials.
    pub(crate) secrets: Vec<ApiKey>,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_reply_bytes: usize,
}

impl Transport {
    /// Starts on a transport for the API under `base_url`. A query in it goes with every request.
    pub fn builder(base_url: impl Into<String>) -> TransportBuilder {
        TransportBuilder::new(base_url.into())
    }

    /// The server's scheme, host and port, as in `https://api.example.com`.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// The base URL without a final slash, and without its query, which may hold a secret.
    pub fn base_url(&self) -> String {
        self.origin() + self.base.path().trim_end_matches('/')
    }

    /// Whether the server is one of Azure's, where a model goes by the name of its deployment.
    pub fn is_azure(&self) -> bool {
        builder::is_azure(&self.base)
    }

    /// Whether requests carry a key.
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// Posts `body` as JSON to `path` under the base URL, once. Any status but a success is an
    /// error that carries the provider's own message.
    pub async fn post(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Response<'_>, ModelError> {
        let body = serde_json::to_vec(body).map_err(|error| {
            let failure = Failure::RefusedForGood(Rejection::Request);
            self.error(failure, format!("cannot be sent this request: {error}"))
        })?;
        let url = self.url(path.split('/'));
        self.send(self.client.post(url).body(body)).await
    }

    /// Gets what is at `segments` under the base URL, once. Each segment stays one, whatever it
    /// holds.
    pub async fn get(&self, segments: &[&str]) -> Result<Response<'_>, ModelError> {
        let url = self.url(segments.iter().copied());
        self.send(self.client.get(url)).await
    }

    fn url<'a>(&self, segments: impl Iterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        url.set_path(self.base.path().trim_end_matches('/'));
        // Only a URL that is not an HTTP one has no segments.
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response<'_>, ModelError> {
        let head = self.with_idle_timeout(request.send()).await?;
        let status = head.status();
        if status.is_success() {
            return Ok(Response::new(self, head));
        }
        let headers = head.headers().clone();
        // Half a body is not quoted: it might end in half a key, which would not be recognised.
        let body = Response::new(self, head).bytes().await.unwrap_or_default();
        let mut complaint = ErrorBody::read(&body);
        complaint.advice = complaint.advice.with_headers(&headers, SystemTime::now());
        Err(self.refusal(&complaint, status, complaint.classify(status)))
    }

    fn refusal(&self, complaint: &ErrorBody, status: StatusCode, failure: Failure) -> ModelError {
        let what = complaint.describe(status, failure, self.has_key());
        let failure = match failure {
            Failure::RefusedForGood(why)
                if why != Rejection::UsagePolicy && complaint.advice.should_retry == Some(true) =>
            {
                Failure::RefusedForNow
            }
            failure => failure,
        };
        advised(self.error(failure, what), complaint.advice)
    }

    /// An error that names the server, with the key redacted. `what` follows the server's name, as in
    /// "sent no choices". Adapters must use this for every error that quotes a reply.
    pub fn error(&self, failure: Failure, what: impl fmt::Display) -> ModelError {
        ModelError::new(failure, self.redact(&format!("{} {what}", self.origin())))
    }

    /// Redacts the key, secret headers and any token in the base URL, from a server's text.
    pub fn redact(&self, text: &str) -> String {
        let tokens = client::tokens_in(&self.base).map(ApiKey::new);
        let keys = self.key.iter().chain(&self.secrets).cloned().chain(tokens);
        keys.fold(text.to_owned(), |text, key| key.redact(&text))
    }

    /// The error for a `body` or an event that reports one under a successful status. By then the
    /// provider has taken the request on, so it is charged whatever the body says. It is retried,
    /// unless the provider's usage policy stopped it.
    pub fn reported_error(&self, body: &[u8]) -> ModelError {
        let complaint = ErrorBody::read(body);
        let (failure, what) = match complaint.classify(StatusCode::BAD_REQUEST) {
            failure @ Failure::RefusedForGood(Rejection::UsagePolicy) => {
                (failure, "stopped its reply under its usage policy")
            }
            _ => (Failure::MaybeServed, "failed while replying"),
        };
        let error = self.error(failure, format!("{what}: {complaint}"));
        advised(error.in_mid_reply(), complaint.advice)
    }

    /// Like [`reported_error`](Self::reported_error), for an error before any output. A refusal then
    /// counts as it would by its status.
    pub(crate) fn early_error(&self, body: &[u8]) -> ModelError {
        let complaint = ErrorBody::read(body);
        match complaint.classify_alone() {
            Failure::MaybeServed => self.reported_error(body),
            failure => self.refusal(&complaint, StatusCode::OK, failure),
        }
    }

    /// Awaits `next`, up to the idle timeout.
    pub(crate) async fn with_idle_timeout<T>(
        &self,
        next: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, ModelError> {
        let idle = self.idle_timeout;
        match timeout(idle, next).await {
            Ok(outcome) => outcome.map_err(|error| self.connection_error(error)),
            Err(_) => Err(self.error(Failure::MaybeServed, format!("was silent for {idle:?}"))),
        }
    }

    fn connection_error(&self, error: reqwest::Error) -> ModelError {
        let (failure, what) = if error.is_connect() {
            (Failure::NotSent, "cannot be reached")
        } else {
            (Failure::MaybeServed, "broke off")
        };
        // The outer layers only say that a request failed.
        let error: &dyn Error = &error.without_url();
        let cause = iter::successors(Some(error), |&error| error.source()).last();
        self.error(failure, format_args!("{what}: {}", cause.unwrap_or(error)))
    }
}

fn advised(error: ModelError, advice: Advice) -> ModelError {
    let error = error.with_retry_after(advice.wait);
    match advice.should_retry {
        Some(false) => error.without_retry(),
        _ => error,
    }
}

/// Leaves out the URL's path and query, where some gateways put a token.
impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport")
            .field("origin", &self.origin())
            .field("has_key", &self.has_key())
            .finish_non_exhaustive()
    }
}
