//! A gate with four tools, a clock, a model that keeps what it is sent, and checks on that.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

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

/// What a strict provider demands: each call is followed at once by its one result, in order.
pub(crate) fn assert_acceptable(run: &Run) {
    assert_paired(run, &render(run));
}

pub(crate) fn assert_paired(run: &Run, messages: &[Message]) {
    let mut awaited = Vec::new();
    let mut seen = BTreeSet::new();
    for message in messages {
        match message {
            Message::Result(result) => {
                assert_eq!(awaited.pop(), Some(result.call), "{messages:#?}");
                if run.call(result.call).unwrap().status() == CallStatus::Unknown {
                    assert!(!result.is_error && result.output.to_text().contains("unknown"));
                }
            }
            _ if !awaited.is_empty() => panic!("a call has no result: {messages:#?}"),
            Message::Assistant(said) => {
                assert!(!said.text.is_empty() || !said.calls.is_empty());
                for call in said.calls.iter().rev() {
                    assert!(seen.insert(call.id) && call.args.value().is_object());
                    assert!(!call.tool.is_empty() && !call.tool.contains(' '));
                    awaited.push(call.id);
                }
            }
            Message::User(text) => assert!(!text.is_empty()),
        }
    }
    assert_eq!(awaited, []);
}

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A clock that stands still until it is moved on by two hours.
#[derive(Default)]
pub(crate) struct Hours(AtomicI64);

impl Hours {
    pub(crate) fn advance(&self) {
        self.0.fetch_add(2, Ordering::SeqCst);
    }
}

impl Clock for Hours {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.0.load(Ordering::SeqCst) * 3_600_000_000)
    }
}
