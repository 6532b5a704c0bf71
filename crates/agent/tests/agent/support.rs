//! A gate with four tools, and a model that keeps what it is sent.

use std::sync::{Arc, Mutex};

pub(crate) use serde_json::json;
pub(crate) use stepgate_agent::*;
pub(crate) use stepgate_core::model::*;
pub(crate) use stepgate_core::*;

/// The tools echo their arguments, unless `end` says to fail or to lose the answer.
pub(crate) fn gate(store: &SqliteStore) -> GateBuilder {
    let effects = [
        ("look", Effect::ReadOnly),
        ("write", Effect::LocalMutation),
        ("pay", Effect::RemoteMutation),
        ("wipe", Effect::Destructive),
    ];
    Gate::builder(store.clone()).tools(effects.map(|(name, effect)| {
        dynamic_tool(
            ToolSpec::new(name, "", effect, json!({"type": "object"})),
            async |call| match call.args().value()["end"].as_str() {
                Some("fail") => Err(ToolError::failed("out of stock")),
                Some("lose") => Err(ToolError::unknown("connection reset")),
                _ => Ok(call.args().clone()),
            },
        )
    }))
}

pub(crate) async fn store() -> SqliteStore {
    SqliteStore::in_memory().await.unwrap()
}

pub(crate) fn calls<const N: usize>(calls: [(&str, &str); N]) -> ModelReply {
    ModelReply::new("", calls.map(|(tool, args)| ProposedCall::raw(tool, args)))
}

pub(crate) fn text(text: &str) -> ModelReply {
    ModelReply::new(text, [])
}

pub(crate) struct Spy {
    script: ScriptedModel,
    requests: Mutex<Vec<ModelRequest>>,
}

impl Spy {
    pub(crate) fn new(replies: impl IntoIterator<Item = ModelReply>) -> Arc<Self> {
        Arc::new(Self {
            script: ScriptedModel::new(replies),
            requests: Mutex::default(),
        })
    }

    pub(crate) fn requests(&self) -> Vec<ModelRequest> {
        self.requests.lock().unwrap().clone()
    }
}

#[async_trait]
impl Model for Spy {
    fn info(&self) -> &ModelInfo {
        self.script.info()
    }

    async fn send(&self, attempt: Attempt<'_>) -> Result<ModelReply, ModelError> {
        self.requests
            .lock()
            .unwrap()
            .push(attempt.request().clone());
        self.script.send(attempt).await
    }
}

/// One line for each message.
pub(crate) fn transcript(messages: &[Message]) -> Vec<String> {
    let line = |message: &Message| match message {
        Message::User(text) => format!("user: {text}"),
        Message::Assistant(said) => {
            let calls = said
                .calls
                .iter()
                .map(|call| format!("[{} {}]", call.tool, call.args));
            format!("assistant: {}{}", said.text, calls.collect::<String>())
        }
        Message::Result(result) => {
            let label = if result.is_error { "error" } else { "result" };
            format!("{label}: {}", result.output.to_text())
        }
    };
    messages.iter().map(line).collect()
}
