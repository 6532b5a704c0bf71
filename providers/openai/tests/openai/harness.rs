//! Gates and agents through which tests reach the adapter.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use stepgate_core::model::{
    AssistantMessage, Delta, Message, ModelError, ModelReply, ModelRequest, RenderedCall,
    RetryPolicy, ToolResult,
};
use stepgate_core::{
    Agent, AgentError, AgentInput, Call, Clock, Decision, Driver, Effect, Gate, Invocation, Run,
    SqliteStore, SystemClock, Timestamp, ToolSpec, Update, async_trait, dynamic_tool,
};
use stepgate_openai::{OpenAi, OpenAiBuilder};

use crate::server::{Answer, Server};

pub(crate) fn greeting() -> ModelRequest {
    ModelRequest::new([Message::User("Hello.".into())])
}

/// What one attempt makes of `answer`.
pub(crate) async fn read(answer: Answer) -> Result<ModelReply, ModelError> {
    let server = Server::giving([answer]).await;
    ask(server.model(), greeting()).await
}

/// What observers see of `answer`.
pub(crate) async fn deltas(answer: Answer) -> Vec<Delta> {
    let server = Server::giving([answer]).await;
    attempt(server.model(), greeting()).await.1
}

pub(crate) async fn ask(
    model: OpenAiBuilder,
    request: ModelRequest,
) -> Result<ModelReply, ModelError> {
    attempt(model, request).await.0
}

async fn attempt(
    model: OpenAiBuilder,
    request: ModelRequest,
) -> (Result<ModelReply, ModelError>, Vec<Delta>) {
    let gate = Gate::builder(SqliteStore::in_memory().await.unwrap())
        .retry(RetryPolicy::default().with_max_retries(0))
        .build()
        .unwrap();
    let asker = Arc::new(Asker {
        model: model.build().unwrap(),
        request,
        outcome: Mutex::default(),
    });
    let mut handle = Driver::new(gate, Arc::clone(&asker))
        .spawn("Ask.")
        .await
        .unwrap();
    let mut deltas = Vec::new();
    while let Some(update) = handle.next().await {
        if let Update::Delta(delta) = update {
            deltas.push(delta);
        }
    }
    handle.wait().await.unwrap();
    (asker.outcome.lock().unwrap().take().unwrap(), deltas)
}

/// Sends one request and keeps the outcome.
struct Asker {
    model: OpenAi,
    request: ModelRequest,
    outcome: Mutex<Option<Result<ModelReply, ModelError>>>,
}

#[async_trait]
impl Agent for Asker {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let outcome = match input.generate(&self.model, self.request.clone()).await {
            Ok(reply) => Ok(reply),
            Err(AgentError::Model(error)) => Err(error),
            Err(other) => return Err(other),
        };
        *self.outcome.lock().unwrap() = Some(outcome);
        Ok(Decision::complete("Asked."))
    }
}

/// A store and a `refund` tool. Each drive gets a gate, an agent and an adapter of its own.
pub(crate) struct Desk {
    store: SqliteStore,
    effect: Effect,
    refunds: Arc<Mutex<Vec<u64>>>,
    clock: Hurried,
}

impl Desk {
    pub(crate) async fn open(effect: Effect) -> Self {
        Self {
            store: SqliteStore::in_memory().await.unwrap(),
            effect,
            refunds: Arc::default(),
            clock: Hurried::default(),
        }
    }

    pub(crate) async fn start(&self, model: OpenAiBuilder) -> Run {
        self.driver(model).start("Refund me.").await.unwrap()
    }

    pub(crate) async fn approve_and_resume(&self, run: &Run, model: OpenAiBuilder) {
        let driver = self.driver(model);
        let answer =
            stepgate_core::Answer::new("ada", run.pending_approvals().next().unwrap().hash());
        driver
            .gate()
            .operator()
            .approve(run.id(), &answer)
            .await
            .unwrap();
        driver.resume(run.id()).await.unwrap();
    }

    /// The amounts paid.
    pub(crate) fn refunds(&self) -> Vec<u64> {
        self.refunds.lock().unwrap().clone()
    }

    /// The waits between attempts.
    pub(crate) fn waits(&self) -> Vec<Duration> {
        self.clock.0.lock().unwrap().clone()
    }

    fn driver(&self, model: OpenAiBuilder) -> Driver {
        let schema = json!({"type": "object", "required": ["amount"]});
        let spec = ToolSpec::new("refund", "Refunds.", self.effect, schema);
        let refunds = Arc::clone(&self.refunds);
        let refund = dynamic_tool(spec, move |call: Invocation| {
            let amount = call.args().value()["amount"].as_u64().unwrap();
            refunds.lock().unwrap().push(amount);
            async { Ok("Paid.") }
        });
        let gate = Gate::builder(self.store.clone())
            .clock(self.clock.clone())
            .tool(refund);
        Driver::new(gate.build().unwrap(), Clerk(model.build().unwrap()))
    }
}

/// Notes each wait in place of sleeping.
#[derive(Clone, Default)]
struct Hurried(Arc<Mutex<Vec<Duration>>>);

#[async_trait]
impl Clock for Hurried {
    fn now(&self) -> Timestamp {
        SystemClock.now()
    }

    async fn sleep(&self, wait: Duration) {
        self.0.lock().unwrap().push(wait);
    }
}

/// The least agent that does what a model says.
struct Clerk(OpenAi);

#[async_trait]
impl Agent for Clerk {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let request = ModelRequest::new(conversation(input.run())).with_max_output_tokens(64);
        let reply = input.generate(&self.0, request).await?;
        if reply.calls.is_empty() {
            return Ok(Decision::complete(reply.text));
        }
        let decision = Decision::calls(reply.calls).with_opaque(reply.opaque);
        Ok(if reply.truncated {
            decision.with_flaw("Cut off.")
        } else {
            decision
        })
    }
}

fn conversation(run: &Run) -> Vec<Message> {
    let render = |call: &Call| {
        let args = call.args().cloned().unwrap_or_default();
        RenderedCall::new(call.id(), call.tool(), args, call.proposed().opaque.clone())
    };
    let result = |call: &Call| {
        let output = call.output().cloned().unwrap_or_default();
        Message::Result(ToolResult::new(call.id(), call.tool(), output, false))
    };
    let mut messages = vec![Message::User(run.goal().into())];
    for step in run.steps() {
        let calls = step.calls().iter().map(render).collect();
        let opaque = step.decision().opaque().cloned();
        messages.push(Message::Assistant(AssistantMessage::new("", calls, opaque)));
        messages.extend(step.calls().iter().map(result));
    }
    messages
}
