//! A server that takes calls, on a virtual clock.

use stepgate_calls::{Calls, Repeats};
use stepgate_testkit::VirtualClock;

use crate::support::*;

pub(super) const LEASE: Duration = Duration::from_secs(30);
pub(super) const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) struct Desk {
    store: SqliteStore,
    pub(super) clock: VirtualClock,
    pub(super) calls: Calls,
    pub(super) bot: Caller,
}

impl Desk {
    pub(super) async fn new() -> Self {
        let clock = VirtualClock::new();
        let store = SqliteStore::in_memory().await.unwrap();
        Self::over(store.with_lease_clock(clock.clone()), clock).await
    }

    /// Another server of the same store, which knows nothing of this one.
    pub(super) async fn restarted(&self) -> Self {
        Self::over(self.store.clone(), self.clock.clone()).await
    }

    /// An `amount` above 100 needs approval, and one above 900 is denied. The config says that `wipe` is
    /// destructive, which is denied too.
    async fn over(store: SqliteStore, clock: VirtualClock) -> Self {
        let policy = policy_fn("amounts", |request| {
            Ok(match request.args().value()["amount"].as_u64() {
                _ if request.tool().effect() == Effect::Destructive => Verdict::deny("Never."),
                Some(901..) => Verdict::deny("Too much."),
                Some(101..) => Verdict::require_approval(),
                _ => Verdict::allow(),
            })
        });
        let gate = Gate::builder(store.clone())
            .clock(clock.clone())
            .policy(policy)
            .limits(Limits::default().with_approval_ttl(HOUR))
            .callers_tool(
                ToolSpec::new("wipe", "", Effect::Destructive, json!({})).with_secret("cvc"),
            );
        let calls = Calls::builder(gate).max_pending(2);
        let calls = calls.repeats_of("tip", Repeats::within(Duration::ZERO));
        let calls = calls.build().unwrap();
        let identities = [
            Identity::new("bot", Role::Caller),
            Identity::new("rival", Role::Caller).confined_to("tenant", "acme"),
            Identity::new("lead", Role::Approver),
            Identity::new("acme", Role::Approver).confined_to("tenant", "acme"),
        ];
        let mut server = Server::builder(calls.gate().clone()).takes_calls(calls.clone());
        for identity in identities {
            let digest = Digest::of(token(identity.name()).as_bytes());
            server = server.operator(identity, digest);
        }
        Self {
            bot: Caller::of(server).await.named("bot"),
            store,
            clock,
            calls,
        }
    }

    pub(super) async fn begin(&self, call: &Value) -> Value {
        let answer = self.bot.post("calls", call).await.ok();
        assert_fits(&json!({"$ref": "#/components/schemas/CallAnswer"}), &answer);
        answer
    }

    /// The answer's state, and its code if it has one.
    pub(super) async fn state(&self, call: &Value) -> String {
        state_of(&self.begin(call).await)
    }

    pub(super) async fn finish(&self, go: &Value, outcome: &str, result: Value) -> String {
        let body = json!({"ticket": go["ticket"], "outcome": outcome, "result": result});
        state_of(&self.bot.post(&route(go, "/finish"), &body).await.ok())
    }

    /// Makes a call that must get `go`, and reports that it succeeded.
    pub(super) async fn run(&self, call: &Value) -> Value {
        let go = self.begin(call).await;
        assert_eq!(go["state"], "go", "{go}");
        assert_eq!(self.finish(&go, "succeeded", json!("paid")).await, "done");
        go
    }

    pub(super) async fn question(&self, answer: &Value) -> Value {
        let run = format!("runs/{}", answer["id"].as_str().unwrap());
        let shown = self.bot.named("lead").get(&run).await.ok();
        shown["approvals"][0].clone()
    }

    pub(super) async fn decide(&self, answer: &Value, verb: &str, body: Value) {
        let asked = self.question(answer).await;
        let [run, id] = ["run", "id"].map(|field| asked[field].as_str().unwrap());
        let body = with(&body, "hash", asked["hash"].clone());
        let route = format!("runs/{run}/approvals/{id}/{verb}");
        self.bot.named("lead").post(&route, &body).await.ok();
    }

    pub(super) async fn permit_repeat(&self, answer: &Value) -> Run {
        let run = id(answer["id"].as_str().unwrap());
        let permit = stepgate_calls::permit_repeat(self.calls.gate(), &run, "lead");
        permit.await.unwrap()
    }

    pub(super) async fn prune(&self, answer: &Value) {
        let (run, operator) = (
            id(answer["id"].as_str().unwrap()),
            self.calls.gate().operator(),
        );
        operator.prune(&run, "lead").await.unwrap().unwrap();
    }
}

/// A payment in the conversation `chat`.
pub(super) fn pay(key: &str, amount: u64) -> Value {
    json!({"tool": "pay", "args": {"amount": amount}, "key": key, "conversation": "chat"})
}

pub(super) fn elsewhere(call: &Value) -> Value {
    with(call, "conversation", "another")
}

pub(super) fn route(answer: &Value, rest: &str) -> String {
    format!("calls/{}{rest}", answer["id"].as_str().unwrap())
}

pub(super) fn state_of(answer: &Value) -> String {
    let words = [&answer["state"], &answer["code"]].map(Value::as_str);
    Vec::from_iter(words.into_iter().flatten()).join(" ")
}
