//! A store, a virtual clock, a few tools and a model.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepgate_core::model::*;
use stepgate_core::store::Record;
use stepgate_export::Follower;
use stepgate_otel::{OtelSink, Settings};
use stepgate_testkit::VirtualClock;
use tokio::sync::Notify;

use super::*;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
/// In every text that a user, a model or a tool writes.
pub(crate) const PRIVATE: &str = "PRIVATE";

pub(crate) struct World {
    pub(crate) store: SqliteStore,
    pub(crate) clock: VirtualClock,
    pub(crate) latch: Arc<Latch>,
    model: Arc<FakeModel>,
}

/// Where a tool or the model blocks until the test lets it go.
#[derive(Default)]
pub(crate) struct Latch {
    pub(crate) entered: Notify,
    pub(crate) released: Notify,
}

impl Latch {
    async fn hold(&self) {
        self.entered.notify_one();
        self.released.notified().await;
    }
}

impl World {
    pub(crate) async fn new() -> Self {
        let (clock, latch) = (VirtualClock::new(), Arc::<Latch>::default());
        let store = SqliteStore::in_memory().await.unwrap();
        let price = Price::per_million(Money::from_cents(100), Money::from_cents(1000));
        let model = FakeModel {
            info: ModelInfo::new("openai-responses", "m1").with_price(price),
            clock: clock.clone(),
            latch: latch.clone(),
            mishaps: Mutex::default(),
        };
        Self {
            store: store.with_lease_clock(clock.clone()),
            clock,
            latch,
            model: Arc::new(model),
        }
    }

    /// `look` reads, `pay` needs approval, `wipe` is denied, `slow` blocks and `delegate` starts a
    /// child.
    pub(crate) fn gate(&self) -> GateBuilder {
        let spec = |name, effect| ToolSpec::new(name, "", effect, json!({"type": "object"}));
        let echo = |name, effect| {
            let spec = spec(name, effect).with_secret("cvc");
            dynamic_tool(spec, async |call| Ok(Output::json(call.args().clone())))
        };
        let latch = self.latch.clone();
        let slow = dynamic_tool(spec("slow", Effect::LocalMutation), move |_| {
            let latch = latch.clone();
            async move {
                latch.hold().await;
                Ok("PRIVATE receipt")
            }
        });
        let delegate = dynamic_tool(spec("delegate", Effect::ReadOnly), async |_| {
            let note = Note::new("app", "memo", json!(PRIVATE));
            Ok(Reply::child(ChildRun::new("PRIVATE errand")).with_note(note))
        });
        Gate::builder(self.store.clone())
            .clock(self.clock.clone())
            .tools([
                echo("look", Effect::ReadOnly),
                echo("pay", Effect::RemoteMutation),
                echo("wipe", Effect::Destructive),
                slow,
                delegate,
            ])
    }

    pub(crate) fn driver(&self, script: &[Decision]) -> Driver {
        self.driver_on(self.gate(), script)
    }

    pub(crate) fn driver_on(&self, gate: GateBuilder, script: &[Decision]) -> Driver {
        let agent = Clerk(self.model.clone(), script.to_vec());
        Driver::new(gate.build().unwrap(), agent)
    }

    pub(crate) fn fail_next_request(&self) {
        self.model.mishaps.lock().unwrap().push_back(Mishap::Busy);
    }

    pub(crate) fn hold_next_request(&self) {
        self.model.mishaps.lock().unwrap().push_back(Mishap::Hold);
    }

    /// Drops `work` once it is blocked, as a crash would, and lets its lease run out.
    pub(crate) async fn crash(&self, work: impl Future<Output = Result<Run, Error>>) {
        tokio::select! {
            ended = work => panic!("it ended before it could crash: {ended:?}"),
            () = self.latch.entered.notified() => self.clock.advance(HOUR),
        }
    }

    pub(crate) fn operator(&self) -> Operator {
        Operator::new(self.store.clone()).with_clock(self.clock.clone())
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader::new(self.store.clone())
    }

    /// An answer to a run's first pending approval.
    pub(crate) async fn answer(&self, run: &RunId, by: &str) -> Answer {
        let pending = self.reader().approvals(Some(run), <_>::default()).await;
        Answer::new(by, pending.unwrap()[0].hash).with_note(PRIVATE)
    }

    pub(crate) async fn records(&self) -> Vec<(RunId, Record)> {
        let page = self.reader().follow(&<_>::default(), 1000).await.unwrap();
        assert!(page.records.len() < 1000, "there may be more");
        page.records
    }

    pub(crate) fn sink(&self, settings: Settings) -> OtelSink {
        OtelSink::new(self.reader(), settings).unwrap()
    }

    pub(crate) async fn export(&self, settings: Settings) {
        let mut follower = Follower::builder(self.reader()).open().await.unwrap();
        let mut sink = self.sink(settings);
        follower.catch_up(&mut sink, pending()).await.unwrap();
    }

    /// What a new backend gets from an export of everything.
    pub(crate) async fn spans(&self, content: bool) -> Spans {
        let backend = Backend::start();
        self.export(backend.settings(&[]).with_content(content))
            .await;
        backend.spans()
    }
}

pub(crate) fn id(name: &str) -> RunId {
    RunId::new(name).unwrap()
}

pub(crate) fn goal(name: &str) -> NewRun {
    NewRun::new("PRIVATE goal").id(id(name))
}

enum Mishap {
    Busy,
    Hold,
}

/// Takes two seconds, 100 tokens in and 20 out, which costs 300 millionths of a dollar.
struct FakeModel {
    info: ModelInfo,
    clock: VirtualClock,
    latch: Arc<Latch>,
    mishaps: Mutex<VecDeque<Mishap>>,
}

#[async_trait]
impl Model for FakeModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn send(&self, _: Attempt<'_>) -> Result<ModelReply, ModelError> {
        self.clock.advance(Duration::from_secs(2));
        let mishap = self.mishaps.lock().unwrap().pop_front();
        match mishap {
            Some(Mishap::Busy) => return Err(ModelError::new(Failure::RefusedForNow, PRIVATE)),
            Some(Mishap::Hold) => self.latch.hold().await,
            None => {}
        }
        Ok(ModelReply::new(PRIVATE, []).with_tokens(Tokens::new(100, 20).with_cache(60, 30)))
    }
}

/// Asks the model once a step, then makes the next decision of its script, or else completes.
struct Clerk(Arc<FakeModel>, Vec<Decision>);

#[async_trait]
impl Agent for Clerk {
    fn id(&self) -> AgentId {
        AgentId::new("clerk", "1")
    }

    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let request = ModelRequest::new([Message::User(PRIVATE.into())]);
        let reply = (input.generate(&self.0, request.with_max_output_tokens(50))).await?;
        let next = self.1.get(input.step()).cloned();
        Ok(next.unwrap_or_else(|| Decision::complete(reply.text)))
    }
}

pub(crate) fn followed(records: &[(RunId, Record)]) -> stepgate_core::store::Followed {
    stepgate_core::store::Followed::new(records.to_vec(), Default::default())
}
