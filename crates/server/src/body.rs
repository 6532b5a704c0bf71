//! Reading what a request carries, within limits, with every failure as a [`Problem`].

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::problem::{Code, Problem, Result};
use crate::settings::Shared;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How much larger a form may be than a JSON body. A form percent-encodes JSON's punctuation, and the
/// JSON in it is indented.
const FORM_GROWTH: usize = 4;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(crate) async fn read(body: Body, limit: usize) -> Result<Bytes> {
    let too_large =
        || Code::TooLarge.because(format!("the body is past the limit of {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let reading = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Code::Invalid.because("the body was cut short"))?;
            if chunk.len() > limit - bytes.len() {
                return Err(too_large());
            }
            bytes.extend(chunk);
        }
        Ok(bytes.into())
    };
    let late = |_| Code::Timeout.because("the body took too long to arrive");
    tokio::time::timeout(READ_TIMEOUT, reading)
        .await
        .map_err(late)?
}

/// Parses a JSON object. An empty body counts as `{}`.
pub(crate) fn json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let text = match bytes.trim_ascii_start() {
        [] => b"{}",
        text @ [b'{', ..] => text,
        _ => return Err(Code::Invalid.because("the body must be a JSON object")),
    };
    serde_json::from_slice(text).map_err(|error| Code::Invalid.because(error))
}

fn form<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_html_form::from_bytes(bytes).map_err(|error| Code::Invalid.because(error))
}

/// The parameters in the path.
pub(crate) struct PathParams<T>(pub(crate) T);

impl<T: DeserializeOwned + Send> FromRequestParts<Shared> for PathParams<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self> {
        match Path::from_request_parts(parts, shared).await {
            Ok(Path(place)) => Ok(Self(place)),
            Err(rejection) => Err(Code::NotFound.because(rejection.body_text())),
        }
    }
}

/// The parameters in the query.
pub(crate) struct Params<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<Shared> for Params<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &Shared) -> Result<Self> {
        form(request.uri().query().unwrap_or_default().as_bytes()).map(Self)
    }
}

/// A body of JSON.
pub(crate) struct JsonBody<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<Shared> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self> {
        refuse_query(request.uri())?;
        json(&read(request.into_body(), shared.max_body).await?).map(Self)
    }
}

/// Refuses a query on a route that changes something. A parameter such as `?dry_run=true` must not be
/// silently ignored.
pub(crate) fn refuse_query(uri: &Uri) -> Result<()> {
    match uri.query() {
        None | Some("") => Ok(()),
        Some(_) => Err(Code::Invalid.because("this route takes no query")),
    }
}

/// The fields of a form.
pub(crate) struct FormBody<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<Shared> for FormBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self> {
        form(&read_form(request.into_body(), shared).await?).map(Self)
    }
}

pub(crate) async fn read_form(body: Body, shared: &Shared) -> Result<Bytes> {
    read(body, shared.max_body.saturating_mul(FORM_GROWTH)).await
}
