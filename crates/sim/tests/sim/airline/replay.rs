//! Plays the customer, the approver and the tools in a recording, restarting at every wait.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;
use stepgate_agent::{ModelAgent, OnText};
use stepgate_core::{
    Answer, CallStatus, Driver, FnTool, Gate, Invocation, Operator, Reader, Run, SqliteStore,
    ToolSpec, WaitingFor, dynamic_tool,
};
use stepgate_openai::OpenAi;
use tempfile::TempDir;

use super::provider::{FAREWELL, Provider};
use super::recording::{Recording, Request, content};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) calls: usize,
    pub(super) approvals: usize,
}

/// Panics unless the run completes with exactly the recorded calls made, and an intact chain.
pub(super) async fn replay(recording: Recording, tools: &[ToolSpec], stream: bool) -> Tally {
    let folder = TempDir::new().unwrap();
    let recording = Arc::new(recording);
    let world = World {
        provider: Provider::playing(Arc::clone(&recording)).await,
        recording,
        database: folder.path().join("runs.db"),
        tools,
        stream,
        executed: Arc::default(),
    };
    let (run, approvals) = world.converse().await;

    let id = &world.recording.id;
    assert_eq!(
        run.result(),
        Some(&json!(FAREWELL).into()),
        "{id}: {:?}",
        run.detail()
    );
    assert_eq!(world.executed(), world.recording.requests(), "{id}");
    for call in run.calls() {
        assert_eq!(
            (call.status(), call.attempts()),
            (CallStatus::Succeeded, 1),
            "{id}"
        );
    }
    let replies = world.recording.by("assistant").count() as u64 + 1;
    assert_eq!(
        (run.usage().model_calls, run.usage().tokens()),
        (replies, replies * 110),
        "{id}"
    );

    let reader = Reader::new(SqliteStore::open_read_only(&world.database).await.unwrap());
    assert_eq!(
        reader.verify(run.id()).await.unwrap().events,
        run.revision(),
        "{id}"
    );
    Tally {
        calls: run.calls().count(),
        approvals,
    }
}

/// What outlasts a driver.
struct World<'a> {
    recording: Arc<Recording>,
    provider: Provider,
    database: PathBuf,
    tools: &'a [ToolSpec],
    stream: bool,
    executed: Arc<Mutex<Vec<Request>>>,
}

impl World<'_> {
    /// Returns the run once it waits no more, and how many approvals it took.
    async fn converse(&self) -> (Run, usize) {
        let mut customer = self.recording.by("user").map(content).peekable();
        let goal = customer.next().unwrap();
        let on_text = |next: Option<_>| next.map_or(OnText::Complete, |_: &str| OnText::Ask);
        let driver = self.driver(on_text(customer.peek().copied())).await;
        let mut run = driver.start(goal).await.unwrap();
        drop(driver);

        let mut approvals = 0;
        while let Some(wait) = run.waiting_for() {
            let operator = Operator::new(SqliteStore::open(&self.database).await.unwrap());
            if wait == WaitingFor::Reply {
                operator
                    .reply(run.id(), customer.next().unwrap(), "customer")
                    .await
                    .unwrap();
            } else {
                assert_eq!(
                    self.executed().len(),
                    run.calls().count() - 1,
                    "it ran unapproved"
                );
                let answer =
                    Answer::new("supervisor", run.pending_approvals().next().unwrap().hash());
                operator.approve(run.id(), &answer).await.unwrap();
                approvals += 1;
            }
            let driver = self.driver(on_text(customer.peek().copied())).await;
            run = driver.resume(run.id()).await.unwrap();
        }
        (run, approvals)
    }

    /// A driver that shares nothing with the last one but the database file.
    async fn driver(&self, on_text: OnText) -> Driver {
        let gate = Gate::builder(SqliteStore::open(&self.database).await.unwrap())
            .tools(self.tools.iter().map(|spec| self.tool(spec)))
            .build()
            .unwrap();
        let model = OpenAi::builder("recorded")
            .base_url(&self.provider.url)
            .stream(self.stream);
        let agent = ModelAgent::new(model.build().unwrap())
            .with_instructions(content(&self.recording.messages[0]))
            .with_on_text(on_text);
        Driver::new(gate, agent)
    }

    /// A tool that notes what it was asked, and gives the next recorded result.
    fn tool(&self, spec: &ToolSpec) -> FnTool {
        let name = spec.name().to_owned();
        let (recording, executed) = (Arc::clone(&self.recording), Arc::clone(&self.executed));
        dynamic_tool(spec.clone(), move |call: Invocation| {
            let mut executed = executed.lock().unwrap();
            let result = content(recording.by("tool").nth(executed.len()).unwrap()).to_owned();
            executed.push((name.clone(), call.args().clone()));
            async { Ok(result) }
        })
    }

    fn executed(&self) -> Vec<Request> {
        self.executed.lock().unwrap().clone()
    }
}
