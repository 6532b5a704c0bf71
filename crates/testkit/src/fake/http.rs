//! What a fake server is sent and what it answers, as plain values.

use std::sync::OnceLock;

use axum::body::Bytes;
use axum::http::request::Parts;
use serde_json::Value;

/// A request that a fake server was sent.
#[derive(Clone, Debug)]
pub struct HttpRequest {
    head: Parts,
    body: Bytes,
    json: OnceLock<Value>,
    pub(super) index: usize,
}

impl HttpRequest {
    pub(super) fn new(head: Parts, body: Bytes) -> Self {
        Self {
            head,
            body,
            json: OnceLock::new(),
            index: 0,
        }
    }

    /// How many requests the server had before this one.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its method, such as `POST`.
    pub fn method(&self) -> &str {
        self.head.method.as_str()
    }

    /// Its path, without the query.
    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// Its query, without the question mark.
    pub fn query(&self) -> Option<&str> {
        self.head.uri.query()
    }

    /// The first header called `name`, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// Its body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Its body as JSON, or null if it is not JSON.
    pub fn json(&self) -> &Value {
        (self.json).get_or_init(|| serde_json::from_slice(&self.body).unwrap_or_default())
    }
}

/// A status, headers and a body in chunks, served exactly as given.
///
/// ```
/// use stepgate_testkit::fake::HttpAnswer;
///
/// let stalls = HttpAnswer::new(200, "text/event-stream", "data: {}\n\n")
///     .with_header("x-request-id", "r1")
///     .in_chunks_of(3)
///     .then_hang();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HttpAnswer {
    /// With none, not even a status is sent.
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) chunks: Vec<Bytes>,
    pub(super) close: Close,
}

/// What follows the last chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Close {
    Cleanly,
    Never,
    Abruptly,
}

impl HttpAnswer {
    /// An answer with no headers and no body.
    pub fn status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::silence()
        }
    }

    /// An answer whose body is one chunk.
    pub fn new(status: u16, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::status(status)
            .with_header("content-type", media_type)
            .with_chunk(body)
    }

    /// An answer whose body is JSON.
    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// No answer at all: the connection stays open until the client hangs up.
    pub fn silence() -> Self {
        Self {
            status: None,
            headers: Vec::new(),
            chunks: Vec::new(),
            close: Close::Cleanly,
        }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a chunk to the body.
    pub fn with_chunk(self, chunk: impl Into<Vec<u8>>) -> Self {
        self.with_repeated_chunk(chunk, 1)
    }

    /// Adds a chunk many times over, for the memory of one.
    pub(super) fn with_repeated_chunk(mut self, chunk: impl Into<Vec<u8>>, times: usize) -> Self {
        let chunk = Bytes::from(chunk.into());
        self.chunks.extend(std::iter::repeat_n(chunk, times));
        self
    }

    /// Cuts the body anew every `bytes` bytes, even inside a character.
    pub fn in_chunks_of(self, bytes: usize) -> Self {
        self.cut(|| bytes)
    }

    /// Cuts the body anew into short chunks, the same for the same `seed`.
    pub fn in_random_chunks(self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        self.cut(|| random.usize(1..48))
    }

    /// Says nothing more after the last chunk, and leaves the body open.
    pub fn then_hang(mut self) -> Self {
        self.close = Close::Never;
        self
    }

    /// Drops the connection after the last chunk, without ending the body.
    pub fn then_break_off(mut self) -> Self {
        self.close = Close::Abruptly;
        self
    }

    fn cut(mut self, mut length: impl FnMut() -> usize) -> Self {
        let mut rest = Bytes::from(std::mem::take(&mut self.chunks).concat());
        while !rest.is_empty() {
            let length = length().clamp(1, rest.len());
            self.chunks.push(rest.split_to(length));
        }
        self
    }
}
