//! A store with a virtual clock, a server over it, and its callers.

use std::sync::{Arc, Mutex};
pub(crate) use std::time::Duration;

use axum::Router;
use axum::body::{Body, BodyDataStream, to_bytes};
use axum::http::{HeaderMap, Request};
use axum::response::Response;
use futures_util::StreamExt;
pub(crate) use serde_json::{Value, json};
pub(crate) use stepgate_core::*;
pub(crate) use stepgate_server::{Identity, Role, Server, ServerBuilder};
use stepgate_testkit::{ScriptedAgent, VirtualClock};
use tower::ServiceExt;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
/// Only a test that is failing waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const ORIGIN: &str = "http://localhost";
pub(crate) const CVC: &str = "cvc-31415";

pub(crate) struct World {
    pub(crate) clock: VirtualClock,
    pub(crate) gate: Gate,
    /// The arguments of each payment that was made.
    pub(crate) paid: Arc<Mutex<Vec<Value>>>,
}

impl World {
    pub(crate) async fn new() -> Self {
        Self::over(SqliteStore::in_memory().await.unwrap())
    }

    /// `pay` needs approval, and `wire` never answers.
    pub(crate) fn over(store: SqliteStore) -> Self {
        let (clock, paid) = (VirtualClock::new(), Arc::<Mutex<Vec<Value>>>::default());
        let schema = json!({"type": "object", "properties": {"amount": {"type": "integer"}}, "maxProperties": 2});
        let spec =
            |name, effect| ToolSpec::new(name, "", effect, schema.clone()).with_secret("cvc");
        let ledger = paid.clone();
        let pay = dynamic_tool(spec("pay", Effect::RemoteMutation), move |call| {
            ledger.lock().unwrap().push(call.args().value().clone());
            async { Ok("paid") }
        });
        let wire = dynamic_tool(spec("wire", Effect::LocalMutation), async |_| {
            Err::<String, _>(ToolError::from(std::io::Error::other("cut off")))
        });
        let gate = Gate::builder(store.with_lease_clock(clock.clone()))
            .clock(clock.clone())
            .limits(Limits::default().with_approval_ttl(HOUR))
            .tools([pay, wire]);
        Self {
            gate: gate.build().unwrap(),
            clock,
            paid,
        }
    }

    /// Its operators are named after their roles, and `acme` is an admin of that tenant alone.
    pub(crate) fn builder(&self) -> ServerBuilder {
        let roles = [Role::Viewer, Role::Approver, Role::Admin];
        let all = roles.map(|role| Identity::new(role.to_string(), role));
        let acme = Identity::new("acme", Role::Admin).confined_to("tenant", "acme");
        let server = Server::builder(self.gate.clone())
            .starts_runs(|run, _| Ok(run.agent(AgentId::new("clerk", "1"))));
        all.into_iter()
            .chain([acme])
            .fold(server, |server, identity| {
                let digest = Digest::of(token(identity.name()).as_bytes());
                server.operator(identity, digest)
            })
    }

    pub(crate) async fn caller(&self, name: &str) -> Caller {
        Caller::of(self.builder()).await.named(name)
    }

    /// Drives a run of the tenant whose name begins its id, as far as it goes.
    pub(crate) async fn start(&self, run: &str, script: &[Decision]) -> Run {
        let tenant = run.split('-').next().unwrap();
        let run = NewRun::new("goal").id(id(run)).label("tenant", tenant);
        self.clock.advance(Duration::from_millis(1));
        self.driver(script).start(run).await.unwrap()
    }

    /// A run that waits to pay, and the body that answers it.
    pub(crate) async fn waiting(&self, run: &str) -> Value {
        answer_to(&self.start(run, &paying()).await)
    }

    pub(crate) async fn resume(&self, run: &str, script: &[Decision]) -> Run {
        self.driver(script).resume(&id(run)).await.unwrap()
    }

    fn driver(&self, script: &[Decision]) -> Driver {
        Driver::new(self.gate.clone(), ScriptedAgent::new(script.to_vec()))
    }

    pub(crate) async fn events(&self, run: &str) -> u64 {
        self.gate.reader().verify(&id(run)).await.unwrap().events
    }
}

pub(crate) fn id(run: &str) -> RunId {
    RunId::new(run).unwrap()
}

pub(crate) fn token(name: &str) -> String {
    format!("{name:-<32}")
}

pub(crate) fn paying() -> [Decision; 2] {
    [
        Decision::call("pay", json!({"amount": 40, "cvc": CVC})),
        Decision::complete("Paid."),
    ]
}

pub(crate) fn wiring() -> [Decision; 2] {
    [
        Decision::call("wire", json!({})),
        Decision::complete("Wired."),
    ]
}

pub(crate) fn asking() -> [Decision; 3] {
    [
        Decision::ask("Which?"),
        Decision::ask("Sure?"),
        Decision::complete("Done."),
    ]
}

pub(crate) fn answer_to(run: &Run) -> Value {
    json!({"hash": run.pending_approvals().next().unwrap().hash()})
}

pub(crate) fn with(body: &Value, key: &str, value: impl Into<Value>) -> Value {
    let mut body = body.clone();
    body[key] = value.into();
    body
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) server: Server,
    pub(crate) router: Router,
    headers: HeaderMap,
}

impl Caller {
    /// With no credential.
    pub(crate) async fn of(server: ServerBuilder) -> Self {
        let server = server.build().await.unwrap();
        Self {
            router: server.router(),
            server,
            headers: HeaderMap::new(),
        }
        .with("host", "localhost")
    }

    pub(crate) fn named(&self, name: &str) -> Self {
        self.with("authorization", &format!("Bearer {}", token(name)))
    }

    pub(crate) fn with(&self, header: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.insert(header, value.parse().unwrap());
        caller
    }

    async fn open(&self, method: &str, path: &str, body: Body) -> Response {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .body(body)
            .unwrap();
        *request.headers_mut() = self.headers.clone();
        self.router.clone().oneshot(request).await.unwrap()
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Answered {
        let (parts, body) = self.open(method, path, body.into()).await.into_parts();
        let is_stream = parts
            .headers
            .get("content-type")
            .is_some_and(|kind| kind == "text/event-stream");
        let body = to_bytes(if is_stream { Body::empty() } else { body }, usize::MAX)
            .await
            .unwrap();
        Answered {
            status: parts.status.as_u16(),
            headers: parts.headers,
            text: String::from_utf8(body.into()).unwrap(),
        }
    }

    pub(crate) async fn page(&self, path: &str) -> Answered {
        self.send("GET", path, ()).await
    }

    pub(crate) async fn get(&self, route: &str) -> Answered {
        self.page(&format!("/api/v1/{route}")).await
    }

    pub(crate) async fn post(&self, route: &str, body: &Value) -> Answered {
        self.send("POST", &format!("/api/v1/{route}"), body.to_string())
            .await
    }

    /// Answers a run's first approval.
    pub(crate) async fn decide(&self, run: &str, verb: &str, body: &Value) -> Answered {
        self.post(&format!("runs/{run}/approvals/ap_0_0/{verb}"), body)
            .await
    }

    pub(crate) async fn stream(&self, path: &str) -> Stream {
        let response = self.open("GET", path, Body::empty()).await;
        assert_eq!(response.status(), 200);
        Stream {
            body: response.into_body().into_data_stream(),
            last_id: String::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Answered {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Answered {
    #[track_caller]
    pub(crate) fn ok(&self) -> Value {
        assert!(matches!(self.status, 200 | 201), "{self:?}");
        self.text.parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn refused(&self, status: u16, code: &str) -> Value {
        let problem: Value = self.text.parse().expect(&self.text);
        assert_eq!(
            (self.status, &problem["code"]),
            (status, &json!(code)),
            "{problem}"
        );
        problem
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

pub(crate) struct Stream {
    body: BodyDataStream,
    pub(crate) last_id: String,
}

impl Stream {
    /// The next event, with nothing added or taken, or none at the end.
    pub(crate) async fn frame(&mut self) -> Option<String> {
        let frame = tokio::time::timeout(PATIENCE, self.body.next())
            .await
            .unwrap()?;
        let frame = String::from_utf8(frame.unwrap().into()).unwrap();
        if let Some(id) = frame.lines().find_map(|line| line.strip_prefix("id: ")) {
            id.clone_into(&mut self.last_id);
        }
        Some(frame)
    }

    pub(crate) async fn take(&mut self, count: u64) -> Vec<Value> {
        let mut events = Vec::new();
        while (events.len() as u64) < count
            && let Some(frame) = self.frame().await
        {
            let data = frame.lines().find_map(|line| line.strip_prefix("data: "));
            events.extend(data.map(|data| data.parse::<Value>().unwrap()));
        }
        events
    }
}

/// One field of each item.
pub(crate) fn column(items: &Value, field: &str) -> Value {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

/// Each operation of the document that takes a person's token: its method, its path on `run`, and itself.
pub(crate) fn operations(run: &str) -> Vec<(String, String, Value)> {
    let mut all = Vec::new();
    for (path, methods) in stepgate_server::openapi()["paths"].as_object().unwrap() {
        let path = path.replace("{run}", run).replace("{approval}", "ap_0_0");
        for (method, operation) in methods.as_object().unwrap() {
            let role = operation["security"][0]["token"][0].as_str();
            if role.is_some_and(|role| role != "caller") {
                all.push((
                    method.to_uppercase(),
                    format!("/api/v1{path}"),
                    operation.clone(),
                ));
            }
        }
    }
    assert!(all.len() >= 20);
    all
}

/// A body that the operation at `path` can read.
pub(crate) fn body_for(path: &str, answer: &Value) -> String {
    match path.rsplit('/').next().unwrap() {
        "approve" | "reject" => answer.clone(),
        "edit" => with(answer, "args", json!({"amount": 1})),
        "resolve" => with(answer, "happened", true),
        "reply" | "steer" => json!({"text": "hello"}),
        "runs" => json!({"goal": "hello"}),
        _ => json!({}),
    }
    .to_string()
}

#[track_caller]
pub(crate) fn assert_fits(schema: &Value, value: &Value) {
    let schema = with(
        schema,
        "components",
        stepgate_server::openapi()["components"].take(),
    );
    jsonschema::draft202012::validate(&schema, value).unwrap();
}
