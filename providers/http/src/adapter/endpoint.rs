//! One model at one server, and one attempt at it.

use serde::Serialize;
use stepgate_core::model::{
    Attempt, Capability, Category, Declaration, Failure, Level, ModelError, ModelInfo, ModelReply,
    Price, Rejection,
};

use super::refused::Withheld;
use super::{Conversation, Draft, advise, draft};
use crate::Transport;

/// One model at one server.
#[derive(Debug)]
pub struct Endpoint {
    info: ModelInfo,
    transport: Transport,
    streams: bool,
    shows_images: bool,
    issuer: String,
    withheld: Withheld,
}

impl Endpoint {
    pub(super) fn new(info: ModelInfo, transport: Transport, streams: bool, images: bool) -> Self {
        Self {
            issuer: format!("{} {}", info.provider, transport.origin()),
            info,
            transport,
            streams,
            shows_images: images,
            withheld: Withheld::default(),
        }
    }

    /// Gives it `price` unless it has one.
    #[must_use]
    pub fn or_price(mut self, price: Option<Price>) -> Self {
        self.info.price = self.info.price.or(price);
        self
    }

    /// Which model this is and what it costs.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// The way to its server.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Whether requests ask for a stream.
    pub fn streams(&self) -> bool {
        self.streams
    }

    /// What marks opaque data as this server's. Many vendors share a protocol, and none can read
    /// another's signatures.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// What an adapter at `level` declares if it has all that a model API can have.
    pub fn declaration(&self, level: Level) -> Declaration {
        use Capability::{Generation, SeveralCalls, Streaming, StructuredOutput, ToolCalls, Usage};
        Declaration::new(Category::ModelApi, level)
            .with_all([Generation, ToolCalls, SeveralCalls, StructuredOutput, Usage])
            .with(Streaming, self.streams)
    }

    /// The attempt's messages, as this server may be sent them.
    pub fn conversation<'a>(&'a self, attempt: &Attempt<'a>) -> Conversation<'a> {
        let mut from = self.withheld.of(attempt.run_id());
        if !self.shows_images {
            from.images = usize::MAX;
        }
        Conversation::new(attempt.request(), &self.issuer, from)
    }

    /// Posts `body` to `path` once, and reads the reply into `draft`.
    ///
    /// If the server objects to a schema, an image or its own earlier reasoning, the attempt fails as one
    /// to retry, and the run's later [conversations](Self::conversation) go without.
    pub async fn exchange(
        &self,
        attempt: &Attempt<'_>,
        path: &str,
        body: &(impl Serialize + Sync),
        draft: impl Draft,
    ) -> Result<ModelReply, ModelError> {
        match self.transport.post(path, body).await {
            Ok(response) => draft::read(self, response, draft, attempt).await,
            Err(error) => {
                let sent = self.conversation(attempt);
                let error = self.withheld.learn(attempt.run_id(), &sent, error);
                Err(self.explain(error, path))
            }
        }
    }

    /// Vendors differ on whether `/v1` is part of the base URL, which cannot itself be quoted.
    fn explain(&self, error: ModelError, path: &str) -> ModelError {
        let is_missing = error.failure() == Failure::RefusedForGood(Rejection::NoSuchModel);
        if is_missing && !error.to_string().contains(&self.info.name) {
            let advice = format!("this adapter adds /{path} to the base URL");
            return advise(&error, advice);
        }
        error
    }
}
