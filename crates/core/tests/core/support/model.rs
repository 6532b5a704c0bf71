//! A model with queued outcomes, and an agent that asks it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use stepgate_core::model::*;

use super::*;

/// Input is free and output costs a cent for 100 tokens, so a cap of 800 reserves eight cents.
pub(crate) struct FakeModel {
    pub(crate) info: ModelInfo,
    outcomes: Mutex<VecDeque<Result<ModelReply, ModelError>>>,
    sent: AtomicUsize,
    /// When set, each request blocks there.
    pub(crate) holds_in: Option<Arc<Outside>>,
}

impl FakeModel {
    /// Once `outcomes` run out it answers "done", using 10 tokens in and 500 out.
    pub(crate) fn new(outcomes: impl IntoIterator<Item = Result<ModelReply, ModelError>>) -> Self {
        let price = Price::per_million(Money::ZERO, Money::from_cents(10_000));
        Self {
            info: ModelInfo::new("fake", "fake").with_price(price),
            outcomes: Mutex::new(outcomes.into_iter().collect()),
            sent: AtomicUsize::new(0),
            holds_in: None,
        }
    }

    pub(crate) fn holding(world: &World) -> Arc<Self> {
        Arc::new(Self {
            holds_in: Some(world.outside.clone()),
            ..Self::new([])
        })
    }

    pub(crate) fn sent(&self) -> usize {
        self.sent.load(Ordering::SeqCst)
    }

    pub(crate) fn request() -> ModelRequest {
        ModelRequest::new([Message::User("go".into())]).with_max_output_tokens(800)
    }
}

#[async_trait]
impl Model for FakeModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn send(&self, attempt: Attempt<'_>) -> Result<ModelReply, ModelError> {
        self.sent.fetch_add(1, Ordering::SeqCst);
        attempt.emit(Delta::Text("thinking aloud".into()));
        if let Some(outside) = &self.holds_in {
            outside.hold().await;
        }
        let next = self.outcomes.lock().unwrap().pop_front();
        next.unwrap_or_else(|| Ok(ModelReply::new("done", []).with_tokens(Tokens::new(10, 500))))
    }
}

/// Makes one request a step, and does what the reply says.
pub(crate) struct Asker(pub(crate) Arc<FakeModel>);

impl Asker {
    pub(crate) fn driver(gate: GateBuilder, model: &Arc<FakeModel>) -> Driver {
        Driver::new(gate.build().unwrap(), Self(model.clone()))
    }
}

#[async_trait]
impl Agent for Asker {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let reply = input.generate(&self.0, FakeModel::request()).await?;
        Ok(if reply.calls.is_empty() {
            Decision::complete(reply.text)
        } else {
            Decision::calls(reply.calls)
        })
    }
}
