//! What a mocked model answers, and a model that is nothing but a mock.

use std::time::Duration;

use serde_json::Value;
use stepgate_core::model::{
    Attempt, Failure, Message, Model, ModelError, ModelInfo, ModelReply, ModelRequest, Price,
    Rejection,
};
use stepgate_core::{ProposedCall, async_trait};

use super::tool::synthesise;

/// One answer to a request to a model.
#[derive(Clone, Debug)]
pub struct ModelAnswer {
    source: Source,
    pub(super) delay: Duration,
}

#[derive(Clone, Debug)]
enum Source {
    Fixed(Result<ModelReply, ModelError>),
    Echo,
    CallOf(String),
    Real,
}

impl ModelAnswer {
    /// Gives this reply. If it states no usage, it is given an estimate.
    pub fn reply(reply: ModelReply) -> Self {
        Self::new(Source::Fixed(Ok(reply)))
    }

    /// Says `text`, and calls nothing.
    pub fn text(text: impl Into<String>) -> Self {
        Self::reply(ModelReply::new(text, []))
    }

    /// Asks for one tool.
    pub fn call(tool: impl Into<String>, args: Value) -> Self {
        Self::reply(ModelReply::new("", [ProposedCall::new(tool, args)]))
    }

    /// Fails in one of the ways that decide whether a request is retried and charged.
    pub fn failed(failure: Failure) -> Self {
        Self::error(ModelError::new(
            failure,
            format!("a mock failed the request as {failure:?}"),
        ))
    }

    /// Answers with any error.
    pub fn error(error: ModelError) -> Self {
        Self::new(Source::Fixed(Err(error)))
    }

    /// Says the request's last message back.
    pub fn echo() -> Self {
        Self::new(Source::Echo)
    }

    /// Asks for `tool`, with arguments that fit the schema which the request offers for it.
    pub fn synthesised_call(tool: impl Into<String>) -> Self {
        Self::new(Source::CallOf(tool.into()))
    }

    /// Sends the request to the agent's own model, which may be a scripted one.
    pub fn real() -> Self {
        Self::new(Source::Real)
    }

    /// Answers after `delay` on the mocks' clock.
    #[must_use]
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            delay: Duration::ZERO,
        }
    }

    /// The outer error is a fault in the mock, and the inner one the model's answer.
    pub(super) async fn give(
        &self,
        model: &dyn Model,
        attempt: Attempt<'_>,
    ) -> Result<Result<ModelReply, ModelError>, String> {
        let request = attempt.request();
        let reply = match &self.source {
            Source::Real => return Ok(model.send(attempt).await),
            Source::Fixed(Err(error)) => return Ok(Err(error.clone())),
            Source::Fixed(Ok(reply)) => reply.clone(),
            Source::Echo => {
                ModelReply::new(request.messages.last().map(text_of).unwrap_or_default(), [])
            }
            Source::CallOf(tool) => ModelReply::new("", [any_call(request, tool, attempt.step())?]),
        };
        Ok(Ok(stepgate_agent::ScriptedModel::deliver(reply, &attempt)))
    }
}

fn any_call(request: &ModelRequest, tool: &str, step: usize) -> Result<ProposedCall, String> {
    let offer = request.tools.iter().find(|offer| offer.name == tool);
    let offer = offer.ok_or_else(|| format!("the request offers no tool `{tool}`"))?;
    Ok(ProposedCall::raw(
        tool,
        synthesise(&offer.schema, step, 0)?.as_str(),
    ))
}

pub(crate) fn text_of(message: &Message) -> String {
    match message {
        Message::User(text) => text.clone(),
        Message::Assistant(said) => said.text.clone(),
        Message::Result(result) => result.output.to_text(),
    }
}

/// A model that is only a name and a price, for a rule to answer.
#[derive(Clone, Debug)]
pub struct MockModel(ModelInfo);

impl MockModel {
    /// A free model.
    pub fn new(name: &str) -> Self {
        Self(ModelInfo::new("mock", name).with_price(Price::FREE))
    }

    /// Gives it a price, to try out a cost limit.
    #[must_use]
    pub fn with_price(self, price: Price) -> Self {
        Self(self.0.with_price(price))
    }
}

#[async_trait]
impl Model for MockModel {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn send(&self, _: Attempt<'_>) -> Result<ModelReply, ModelError> {
        Err(refusal(
            "the model exists only as a mock: give it a rule with an answer of its own",
        ))
    }
}

/// An error that is neither retried nor waited out.
pub(super) fn refusal(message: &str) -> ModelError {
    ModelError::new(Failure::RefusedForGood(Rejection::Request), message)
}
