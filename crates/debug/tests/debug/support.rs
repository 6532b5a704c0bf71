//! A store, tools that log what reaches them, and sessions over both.

pub(crate) use std::sync::{Arc, Mutex};
pub(crate) use std::time::Duration;

pub(crate) use serde_json::{Value, json};
use stepgate_agent::{ModelAgent, ScriptedModel};
pub(crate) use stepgate_core::model::ModelReply;
pub(crate) use stepgate_core::*;
pub(crate) use stepgate_debug::{
    Action, Breakpoint, Debugger, ErrorCode, Pause, Point, ReleasedBy, Session, Standing,
};
use stepgate_testkit::MemoryStore;

pub(crate) const CVC: &str = "cvc-31415";

/// Tokio's time, which a test can pause, as a gate's and a store's.
#[derive(Clone, Copy)]
pub(crate) struct TokioClock(tokio::time::Instant);

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(1_893_456_000_000_000).plus(self.0.elapsed())
    }
}

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) store: MemoryStore,
    pub(crate) clock: TokioClock,
    ran: Arc<Mutex<Vec<String>>>,
}

impl World {
    pub(crate) fn new() -> Self {
        let clock = TokioClock(tokio::time::Instant::now());
        Self {
            store: MemoryStore::new().with_lease_clock(clock),
            clock,
            ran: Arc::default(),
        }
    }

    /// `look` reads, `write` is allowed, `pay` needs approval, `finish` ends the run, and `delegate` starts
    /// a child. Each gives its arguments back, or fails if they say so.
    pub(crate) fn equip(&self, gate: GateBuilder) -> GateBuilder {
        let fields = json!({"n": {"type": "integer"}, "fail": {}, "cvc": {}, "email": {}});
        let schema = json!({"type": "object", "properties": fields, "additionalProperties": false});
        let spec = |name, effect| {
            ToolSpec::new(name, "", effect, schema.clone()).with_timeout(Duration::from_secs(5))
        };
        let tool = |spec: ToolSpec| {
            let (ran, name) = (self.ran.clone(), spec.name().to_owned());
            dynamic_tool(spec, move |call| {
                ran.lock().unwrap().push(format!("{name} {}", call.args()));
                async move {
                    match call.args().value().get("fail") {
                        Some(_) => Err(ToolError::failed("it broke")),
                        None => Ok(Output::json(call.args().clone())),
                    }
                }
            })
        };
        gate.renew_leases_on(tokio::runtime::Handle::current())
            .tools([
                tool(spec("look", Effect::ReadOnly)),
                tool(spec("write", Effect::LocalMutation)),
                tool(spec("pay", Effect::RemoteMutation).with_secret("cvc")),
                tool(spec("finish", Effect::LocalMutation).terminal()),
                dynamic_tool(spec("delegate", Effect::ReadOnly), async |_| {
                    Ok(Reply::child(ChildRun::new("Help").tools(["write"])))
                }),
            ])
    }

    pub(crate) fn gate(&self) -> GateBuilder {
        self.equip(Gate::builder(self.store.clone()).clock(self.clock))
    }

    pub(crate) fn operator(&self) -> Operator {
        Operator::new(self.store.clone()).with_clock(self.clock)
    }

    /// Takes up the run `r`, which is created if there is none.
    pub(crate) async fn debug_on(
        &self,
        gate: GateBuilder,
        script: &[ModelReply],
        breakpoints: Vec<Breakpoint>,
    ) -> Session {
        let debugger = Debugger::new();
        let driver = driver(gate.interceptor(debugger.interceptor()), script);
        let _ = driver.enqueue(goal()).await;
        Session::start(driver, debugger, &id(), breakpoints)
            .await
            .unwrap()
    }

    pub(crate) async fn debug(&self, script: &[ModelReply], breakpoints: &[&str]) -> Session {
        self.debug_on(
            self.gate(),
            script,
            breakpoints
                .iter()
                .map(|text| text.parse().unwrap())
                .collect(),
        )
        .await
    }

    pub(crate) async fn run(&self) -> Run {
        self.operator().reader().run(&id()).await.unwrap()
    }

    pub(crate) fn ran(&self) -> Vec<String> {
        self.ran.lock().unwrap().clone()
    }
}

pub(crate) fn id() -> RunId {
    RunId::new("r").unwrap()
}

pub(crate) fn goal() -> NewRun {
    NewRun::new("goal").id(id())
}

/// Its model gives the script's replies, and then says that it is done.
pub(crate) fn agent(script: &[ModelReply]) -> ModelAgent {
    ModelAgent::new(ScriptedModel::new(
        [script, &[ModelReply::new("Done.", [])]].concat(),
    ))
}

pub(crate) fn driver(gate: GateBuilder, script: &[ModelReply]) -> Driver {
    Driver::new(gate.build().unwrap(), agent(script))
}

pub(crate) fn call(tool: &str, args: Value) -> ModelReply {
    ModelReply::new("", [ProposedCall::new(tool, args)])
}

pub(crate) fn with_n(tool: &str, n: u32) -> ModelReply {
    call(tool, json!({"n": n}))
}

pub(crate) async fn paused(session: &Session) -> Arc<Pause> {
    match session.wait().await {
        Standing::Paused(pause) => pause,
        other => panic!("not paused: {other:?}"),
    }
}

pub(crate) async fn rested(session: &Session) -> Run {
    match session.wait().await {
        Standing::Resting(run) => *run,
        other => panic!("not resting: {other:?}"),
    }
}

pub(crate) async fn act(session: &Session, action: Action) {
    session
        .debugger()
        .act(paused(session).await.id, action)
        .await
        .unwrap();
}

/// Does `action` at every pause, and gives each as its point and step.
pub(crate) async fn stops(session: &Session, action: &Action) -> Vec<(Point, usize)> {
    let mut stops = Vec::new();
    while let Standing::Paused(pause) = session.wait().await {
        stops.push((pause.at, pause.step));
        act(session, action.clone()).await;
    }
    stops
}

pub(crate) fn first_call(run: &Run) -> CallView {
    run.view_call(run.calls().next().unwrap())
}
