//! A small world to run agents in: four tools, two virtual clocks, and a store that can misbehave.
//!
//! In every test, each commit is followed by a fresh load, which must verify and must equal the
//! live state.

mod clock;
mod crew;
mod model;
mod probe;
mod stored;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use serde_json::{Value, json};
use stepgate_core::journal::AttemptEnd;
pub(crate) use stepgate_core::journal::{Entry, Event};
pub(crate) use stepgate_core::store::Page;
pub(crate) use stepgate_core::*;
use tokio::sync::Semaphore;

pub(crate) use clock::VirtualClock;
pub(crate) use crew::{Log, eventually, named};
pub(crate) use model::{Asker, FakeModel};
pub(crate) use probe::{Mishap, Probe};
pub(crate) use stored::{Stored, damage};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct World {
    pub(crate) store: Arc<Probe>,
    pub(crate) clock: Arc<VirtualClock>,
    pub(crate) lease_clock: Arc<VirtualClock>,
    pub(crate) outside: Arc<Outside>,
}

/// What the tools touch.
pub(crate) struct Outside {
    /// The tool, arguments and idempotency key of every attempt.
    attempts: Mutex<Vec<(String, Json, String)>>,
    entered: Semaphore,
    released: Semaphore,
}

impl Outside {
    /// Blocks until the test calls [`World::release`].
    pub(crate) async fn hold(&self) {
        self.entered.add_permits(1);
        self.released.acquire().await.unwrap().forget();
    }
}

impl World {
    pub(crate) async fn new() -> Self {
        let lease_clock = VirtualClock::new();
        Self::on(crate::new_store(lease_clock.clone()).await, lease_clock)
    }

    fn on(store: impl store::Store, lease_clock: Arc<VirtualClock>) -> Self {
        Self {
            store: Probe::new(Arc::new(store)),
            clock: VirtualClock::new(),
            lease_clock,
            outside: Arc::new(Outside {
                attempts: Mutex::default(),
                entered: Semaphore::new(0),
                released: Semaphore::new(0),
            }),
        }
    }

    /// A gate with no tools.
    pub(crate) fn bare(&self) -> GateBuilder {
        Gate::builder(self.store.clone())
            .clock(self.clock.clone())
            .observer(self.store.clone())
    }

    /// A gate with a tool of each effect: `look`, `write`, `pay` and `wipe`.
    pub(crate) fn gate(&self) -> GateBuilder {
        self.bare().tools([
            self.tool("look", Effect::ReadOnly),
            self.tool("write", Effect::LocalMutation),
            self.tool("pay", Effect::RemoteMutation),
            self.tool("wipe", Effect::Destructive),
        ])
    }

    /// A tool that echoes its arguments. Their `first` says what its first attempt does instead,
    /// and `always` what every attempt does.
    pub(crate) fn tool(&self, name: &str, effect: Effect) -> FnTool {
        let schema = json!({"type": "object", "properties": {"amount": {"type": "number"}}});
        let (outside, tool) = (self.outside.clone(), name.to_owned());
        dynamic_tool(ToolSpec::new(name, "", effect, schema), move |call| {
            let attempt = (
                tool.clone(),
                call.args().clone(),
                call.idempotency_key().to_owned(),
            );
            outside.attempts.lock().unwrap().push(attempt);
            let outside = outside.clone();
            async move {
                let args = call.args().value();
                let first = args["first"].as_str().filter(|_| call.attempt() == 1);
                match first.or(args["always"].as_str()) {
                    Some("hold") => outside.hold().await,
                    Some("fail") => return Err(ToolError::failed("out of stock")),
                    Some("abort") => return Err(ToolError::abort("account frozen")),
                    Some("error") => Err(std::io::Error::other("connection reset"))?,
                    Some("panic") => panic!("in the tool"),
                    _ => {}
                }
                Ok(Output::json(call.args().clone()))
            }
        })
    }

    pub(crate) fn driver(&self, script: impl IntoIterator<Item = Decision>) -> Driver {
        drive(self.gate(), script)
    }

    /// An operator that shares nothing with any gate but the database.
    pub(crate) fn operator(&self) -> Operator {
        Operator::new(self.store.clone()).with_clock(self.clock.clone())
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader::new(self.store.clone())
    }

    pub(crate) async fn load(&self) -> Run {
        self.reader().run(&id()).await.unwrap()
    }

    /// Every attempt so far, as `tool {args}`.
    pub(crate) fn ran(&self) -> Vec<String> {
        let attempts = self.outside.attempts.lock().unwrap();
        attempts
            .iter()
            .map(|(tool, args, _)| format!("{tool} {args}"))
            .collect()
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        let attempts = self.outside.attempts.lock().unwrap();
        attempts.iter().map(|(_, _, key)| key.clone()).collect()
    }

    /// Waits until something is blocked in [`Outside::hold`].
    pub(crate) async fn entered(&self) {
        self.outside.entered.acquire().await.unwrap().forget();
    }

    pub(crate) fn release(&self) {
        self.outside.released.add_permits(1);
    }

    /// Drops `work` once it is blocked, as a crash would, and lets its lease run out.
    pub(crate) async fn crash<T: std::fmt::Debug>(&self, work: impl Future<Output = T>) {
        tokio::select! {
            ended = work => panic!("it ended before it could crash: {ended:?}"),
            () = self.entered() => self.lease_clock.advance(HOUR),
        }
    }

    /// How each request to a model ended.
    pub(crate) async fn attempt_ends(&self) -> Vec<AttemptEnd> {
        let entries = self.entries().await.into_iter();
        let ends = entries.filter_map(|entry| match entry.event {
            Event::AttemptSettled(settled) => Some(settled.end),
            _ => None,
        });
        ends.collect()
    }

    pub(crate) async fn pending(&self) -> Vec<ApprovalView> {
        self.reader()
            .approvals(Some(&id()), Page::default())
            .await
            .unwrap()
    }

    /// An answer to the first pending approval.
    pub(crate) async fn answer(&self, by: &str) -> Answer {
        Answer::new(by, self.pending().await[0].hash)
    }

    pub(crate) async fn approve(&self) -> RunSummary {
        self.operator()
            .approve(&id(), &self.answer("lead").await)
            .await
            .unwrap()
    }

    pub(crate) async fn entries(&self) -> Vec<Entry> {
        let records = self.reader().events(&id(), Page::default()).await.unwrap();
        records
            .iter()
            .map(|record| Entry::decode(record).unwrap())
            .collect()
    }

    /// The kinds of the run's events, in order, with spaces between.
    pub(crate) async fn kinds(&self) -> String {
        let entries = self.entries().await;
        let kinds: Vec<_> = entries.iter().map(|entry| entry.event.kind()).collect();
        kinds.join(" ")
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.store.assert_consistent();
        }
    }
}

/// The id of the run that a test is about.
pub(crate) fn id() -> RunId {
    RunId::new("r1").unwrap()
}

pub(crate) fn goal() -> NewRun {
    NewRun::new("Do the work").id(id())
}

pub(crate) fn drive(gate: GateBuilder, script: impl IntoIterator<Item = Decision>) -> Driver {
    Driver::new(gate.build().unwrap(), Script(script.into_iter().collect()))
}

/// Makes the given decisions in turn, and then completes.
pub(crate) struct Script(pub(crate) Vec<Decision>);

#[async_trait]
impl Agent for Script {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let next = self.0.get(input.step()).cloned();
        Ok(next.unwrap_or_else(|| Decision::complete("done")))
    }
}

pub(crate) fn call(tool: &str, args: Value) -> Decision {
    Decision::call(tool, args)
}

pub(crate) fn pay(amount: u64) -> Decision {
    call("pay", json!({"amount": amount}))
}

pub(crate) fn batch<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Decision {
    Decision::calls(
        calls
            .into_iter()
            .map(|(tool, args)| ProposedCall::new(tool, args)),
    )
}

/// The status of each call of the run, with spaces between.
pub(crate) fn statuses(run: &Run) -> String {
    let statuses: Vec<_> = run.calls().map(|call| call.status().as_str()).collect();
    statuses.join(" ")
}

pub(crate) fn first_call(run: &Run) -> &Call {
    run.calls().next().unwrap()
}

pub(crate) fn ending(run: &Run) -> (RunStatus, Option<Reason>) {
    (run.status(), run.reason())
}

pub(crate) fn amount(args: &Json) -> u64 {
    args.value()["amount"].as_u64().unwrap_or(0)
}

pub(crate) fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Refusal {
    match outcome {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

pub(crate) async fn turn(session: &mut Session) -> Turn<'_> {
    match session.step().await.unwrap() {
        Next::Turn(turn) => turn,
        Next::Stopped(run) => panic!("the run stopped as {}", run.status()),
    }
}

pub(crate) async fn stopped(session: &mut Session) -> Run {
    match session.step().await.unwrap() {
        Next::Stopped(run) => run,
        Next::Turn(_) => panic!("the run wants a decision"),
    }
}
