//! Reads a reply's body, whole, as server-sent events or as lines, within the size limit.

use std::fmt;
use std::num::NonZeroUsize;

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use sse_core::{SseDecoder, SseEvent};
use stepgate_core::model::{Failure, ModelError};

use crate::Transport;

/// A stream may wrap each byte of content in this many of its own.
const FRAMING_PER_BYTE: usize = 1024;

/// A reply whose body has yet to be read. Dropping it hangs up.
pub struct Response<'a> {
    transport: &'a Transport,
    inner: reqwest::Response,
    received: usize,
    /// How much of what a stream has sent is known to be content.
    content: usize,
}

impl<'a> Response<'a> {
    pub(crate) fn new(transport: &'a Transport, inner: reqwest::Response) -> Self {
        Self {
            transport,
            inner,
            received: 0,
            content: 0,
        }
    }

    /// Whether the server labels the body as `media_type`, such as `text/event-stream`.
    pub fn is(&self, media_type: &str) -> bool {
        (self.inner.headers().get(CONTENT_TYPE))
            .and_then(|label| label.to_str().ok()?.split(';').next())
            .is_some_and(|label| label.trim().eq_ignore_ascii_case(media_type))
    }

    /// Reads the whole body.
    pub async fn bytes(mut self) -> Result<Vec<u8>, ModelError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Reads the body as server-sent events.
    pub fn events(self) -> Events<'a> {
        let limit = NonZeroUsize::new(self.transport.max_reply_bytes);
        Events {
            response: self,
            decoder: SseDecoder::with_limit(limit.unwrap_or(NonZeroUsize::MIN)),
            unread: Bytes::new(),
            has_ended: false,
        }
    }

    /// Reads the body line by line, as newline-delimited JSON is read.
    pub fn lines(self) -> Lines<'a> {
        Lines {
            response: self,
            unread: Bytes::new(),
        }
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, ModelError> {
        // This is checked only now, since the last chunk's content has been counted meanwhile.
        let framing = self.content.saturating_mul(FRAMING_PER_BYTE);
        if self.received.saturating_sub(framing) > self.transport.max_reply_bytes {
            return Err(self.too_long());
        }
        let chunk = self.transport.with_idle_timeout(self.inner.chunk()).await?;
        self.received = (self.received).saturating_add(chunk.as_ref().map_or(0, Bytes::len));
        Ok(chunk)
    }

    fn count_content(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.content = self.content.max(bytes);
        if bytes > self.transport.max_reply_bytes {
            return Err(self.too_long());
        }
        Ok(())
    }

    fn too_long(&self) -> ModelError {
        let limit = self.transport.max_reply_bytes;
        let what = format!("sent a reply past the limit of {limit} bytes");
        self.transport.error(Failure::MaybeServed, what)
    }
}

/// Leaves out the headers, in which a server may repeat the key.
impl fmt::Debug for Response<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("status", &self.inner.status())
            .field("received", &self.received)
            .finish_non_exhaustive()
    }
}

/// One server-sent event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its type, which is `message` unless the server names one.
    pub name: String,
    /// Its data lines, joined.
    pub data: String,
}

/// The events of a streamed reply.
#[derive(derive_more::Debug)]
pub struct Events<'a> {
    response: Response<'a>,
    #[debug(skip)]
    decoder: SseDecoder,
    #[debug(skip)]
    unread: Bytes,
    #[debug(skip)]
    has_ended: bool,
}

impl Events<'_> {
    /// Says how many bytes of content there have been so far. The limit then holds for those.
    pub(crate) fn count_content(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.response.count_content(bytes)
    }

    /// The next event, or `None` at the end of the body. Only the protocol can tell whether that
    /// is also the end of the reply.
    pub async fn next(&mut self) -> Result<Option<Event>, ModelError> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) => {
                    return Ok(Some(Event {
                        name: event.event.into_owned(),
                        data: event.data,
                    }));
                }
                Some(Ok(SseEvent::Retry(_))) => {}
                Some(Err(_)) => return Err(self.response.too_long()),
                None if self.has_ended => return Ok(None),
                None => {
                    let chunk = self.response.chunk().await?;
                    self.has_ended = chunk.is_none();
                    // Some servers leave out the blank line after their last event.
                    self.unread = chunk.unwrap_or(Bytes::from_static(b"\n\n"));
                }
            }
        }
    }
}

/// The lines of a streamed reply.
#[derive(derive_more::Debug)]
pub struct Lines<'a> {
    response: Response<'a>,
    #[debug(skip)]
    unread: Bytes,
}

impl Lines<'_> {
    /// As [`Events::count_content`].
    pub(crate) fn count_content(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.response.count_content(bytes)
    }

    /// The next line that is not blank, or `None` at the end of the body. The last needs no line
    /// break, so only the protocol can tell whether it is whole.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, ModelError> {
        let mut line = Vec::new();
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                line.extend_from_slice(&self.unread.split_to(end + 1));
                if !line.trim_ascii().is_empty() {
                    return Ok(Some(line));
                }
                line.clear();
                continue;
            }
            line.extend_from_slice(&std::mem::take(&mut self.unread));
            if line.len() > self.response.transport.max_reply_bytes {
                return Err(self.response.too_long());
            }
            match self.response.chunk().await? {
                Some(chunk) => self.unread = chunk,
                None => return Ok((!line.trim_ascii().is_empty()).then_some(line)),
            }
        }
    }
}
