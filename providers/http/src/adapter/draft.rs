//! Feeds a reply, streamed or not, to the protocol that can read it.

use stepgate_core::model::{Attempt, Delta, Failure, ModelError, ModelReply, Tokens};

use super::Endpoint;
use crate::{Response, Transport};

/// A reply so far, in the terms of one protocol. It does no I/O.
pub trait Draft: Send {
    /// What a reply is called, as in "a chat completion".
    const KIND: &str;
    /// How its stream is cut into pieces.
    const FRAMING: Framing;

    /// Takes in a reply that was not streamed.
    fn add_whole(&mut self, json: &[u8]) -> Result<(), Fault>;

    /// Takes in one piece of a stream, and passes on what observers should see of it.
    fn add_piece(&mut self, json: &[u8], emit: &dyn Fn(Delta)) -> Result<Flow, Fault>;

    /// Whether the reply is complete even if the stream ends now, without its final piece.
    fn may_stop(&self) -> bool {
        false
    }

    /// How many bytes of text, reasoning, calls and opaque data it has taken in. The limit on a reply
    /// counts these. While this gives zero, it counts the whole stream.
    fn content_bytes(&self) -> usize {
        0
    }

    /// Whether an error now would come before any work. Some servers open a stream first and
    /// check the request afterwards.
    fn may_be_refused(&self) -> bool {
        false
    }

    /// The reply, with its opaque data marked as `issuer`'s, or `None` if there was no message.
    fn finish(self, issuer: &str) -> Option<ModelReply>;
}

/// How a stream is cut into pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// Server-sent events.
    Events,
    /// One JSON value on each line.
    Lines,
}

/// Whether a stream goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// More pieces are due.
    More,
    /// That was the last.
    End,
}

/// Why a piece ends the attempt.
#[derive(Debug)]
#[non_exhaustive]
pub enum Fault {
    /// The server says that it failed.
    #[non_exhaustive]
    Reported {
        /// What it says that this used. A count from an earlier piece would be too low.
        tokens: Option<Tokens>,
    },
    /// It does not follow the protocol.
    Malformed(serde_json::Error),
}

impl Fault {
    /// A [`Reported`](Self::Reported).
    pub fn reported(tokens: Option<Tokens>) -> Self {
        Self::Reported { tokens }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

pub(super) async fn read<D: Draft>(
    endpoint: &Endpoint,
    response: Response<'_>,
    draft: D,
    attempt: &Attempt<'_>,
) -> Result<ModelReply, ModelError> {
    let mut reader = Reader {
        transport: endpoint.transport(),
        attempt,
        draft,
    };
    // A server that cannot stream answers a request for a stream in one piece.
    let is_whole = response.is("application/json") || response.is("text/html");
    let is_stream = response.is("text/event-stream") || response.is("application/x-ndjson");
    match D::FRAMING {
        _ if !is_stream && (is_whole || !endpoint.streams()) => reader.whole(response).await?,
        Framing::Events => reader.events(response).await?,
        Framing::Lines => reader.lines(response).await?,
    }
    let empty =
        || (endpoint.transport()).error(Failure::MaybeServed, "sent a reply with no message");
    reader.draft.finish(endpoint.issuer()).ok_or_else(empty)
}

struct Reader<'a, D> {
    transport: &'a Transport,
    attempt: &'a Attempt<'a>,
    draft: D,
}

impl<D: Draft> Reader<'_, D> {
    async fn whole(&mut self, response: Response<'_>) -> Result<(), ModelError> {
        let body = response.bytes().await?;
        (self.draft.add_whole(&body)).map_err(|fault| self.explain(fault, &body))
    }

    async fn events(&mut self, response: Response<'_>) -> Result<(), ModelError> {
        let mut events = response.events();
        while let Some(event) = events.next().await? {
            let data = event.data.trim().as_bytes();
            let flow = match (event.name.as_str(), data) {
                ("error", _) => return Err(self.explain(Fault::reported(None), data)),
                ("ping", _) | (_, []) => Flow::More,
                _ => self.piece(data)?,
            };
            events.count_content(self.draft.content_bytes())?;
            if flow == Flow::End {
                return Ok(());
            }
        }
        self.stopped()
    }

    async fn lines(&mut self, response: Response<'_>) -> Result<(), ModelError> {
        let mut lines = response.lines();
        while let Some(line) = lines.next().await? {
            let flow = self.piece(&line)?;
            lines.count_content(self.draft.content_bytes())?;
            if flow == Flow::End {
                return Ok(());
            }
        }
        self.stopped()
    }

    fn piece(&mut self, json: &[u8]) -> Result<Flow, ModelError> {
        let emit = |delta| match delta {
            Delta::Text(text) | Delta::Reasoning(text) if text.is_empty() => {}
            delta => self.attempt.emit(delta),
        };
        (self.draft.add_piece(json, &emit)).map_err(|fault| self.explain(fault, json))
    }

    fn stopped(&self) -> Result<(), ModelError> {
        if self.draft.may_stop() {
            return Ok(());
        }
        let what = "ended its stream before the reply was complete";
        Err(self.transport.error(Failure::MaybeServed, what))
    }

    fn explain(&self, fault: Fault, body: &[u8]) -> ModelError {
        match fault {
            Fault::Reported { tokens } if self.draft.may_be_refused() => {
                self.transport.early_error(body).with_tokens(tokens)
            }
            Fault::Reported { tokens } => self.transport.reported_error(body).with_tokens(tokens),
            Fault::Malformed(error) => {
                let (kind, body) = (D::KIND, String::from_utf8_lossy(body));
                let what = format!("sent what is not {kind} ({error}): {body}");
                self.transport.error(Failure::MaybeServed, what)
            }
        }
    }
}
