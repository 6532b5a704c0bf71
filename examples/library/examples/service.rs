//! A service for several tenants. Customers chat with an agent, each tenant's staff approve its
//! refunds in a console behind the service's own authentication, and it shuts down cleanly.
//!
//! Run it with `cargo run -p stepgate-examples --example service`. It plays its own visitors.

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use serde_json::{Value, json};
use stepgate_core::{
    BoxError, Decision, Driver, Effect, Error, Gate, Invocation, NewRun, RunId, SqliteStore,
    Worker, tool_with_invocation,
};
use stepgate_server::{Identity, Role, Server};
use stepgate_testkit::ScriptedAgent;
use tokio::net::TcpListener;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u32,
}

fn driver(store: SqliteStore) -> Result<Driver, Error> {
    let refund = async |args: Refund, call: Invocation| {
        // The tenant comes from the run, and never from what a model wrote.
        let tenant = call.run().labels().get("tenant").cloned();
        Ok(json!({"cents": args.cents, "from": tenant}))
    };
    let refund = tool_with_invocation("refund", "Pay back", Effect::RemoteMutation, refund);
    let agent = ScriptedAgent::new([
        Decision::ask("Which order was it?"),
        Decision::call("refund", json!({"cents": 4000})),
        Decision::complete("It is refunded."),
    ]);
    Ok(Driver::new(
        Gate::builder(store).tool(refund).build()?,
        agent,
    ))
}

#[derive(Clone)]
struct Tenant(&'static str);

/// Stands for the service's own sessions. Only staff get an [`Identity`], so only they reach `/ops`.
async fn authenticate(mut request: Request, next: Next) -> Response {
    let key = request.headers().get("x-session").map(|key| key.as_bytes());
    let (tenant, staff) = match key {
        Some(b"acme-customer") => ("acme", None),
        Some(b"acme-staff") => ("acme", Some("finance@acme")),
        Some(b"globex-staff") => ("globex", Some("finance@globex")),
        _ => return StatusCode::UNAUTHORIZED.into_response(),
    };
    request.extensions_mut().insert(Tenant(tenant));
    if let Some(name) = staff {
        let identity = Identity::new(name, Role::Approver).confined_to("tenant", tenant);
        request.extensions_mut().insert(identity);
    }
    next.run(request).await
}

/// A conversation is a run. Its first message starts it, and each later one answers its question.
async fn chat(
    State(driver): State<Driver>,
    Extension(Tenant(tenant)): Extension<Tenant>,
    Path(conversation): Path<u32>,
    text: String,
) -> StatusCode {
    let taken = async {
        let id = RunId::new(format!("{tenant}-{conversation}"))?;
        let run = NewRun::new(&text).id(id.clone()).label("tenant", tenant);
        match driver.enqueue(run).await {
            Err(Error::AlreadyExists(_)) => driver
                .gate()
                .operator()
                .reply(&id, &text, "customer")
                .await
                .map(drop),
            started => started.map(drop),
        }
    };
    match taken.await {
        Ok(()) => StatusCode::ACCEPTED,
        Err(Error::Invalid(_)) => StatusCode::BAD_REQUEST,
        Err(Error::Refused(_)) => StatusCode::CONFLICT,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Serves until `shutdown`, which in a real service is a signal.
async fn serve(
    listener: TcpListener,
    driver: Driver,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<(), BoxError> {
    let url = format!("http://{}/ops", listener.local_addr()?);
    let ops = Server::builder(driver.gate().clone())
        .url(url)
        .build()
        .await?;
    let app = Router::new()
        .route("/chat/{conversation}", post(chat))
        .nest("/ops", ops.router())
        .layer(middleware::from_fn(authenticate))
        .with_state(driver.clone());
    let worker = Worker::builder(driver).build()?;
    let interrupt = worker.interrupt();
    let serving = axum::serve(listener, app).with_graceful_shutdown(async move {
        shutdown.await;
        // Open streams end. Calls in flight finish, and their runs are left to the next worker.
        ops.stop();
        interrupt.finish();
    });
    let (served, worked) = tokio::join!(serving, worker.run());
    served?;
    Ok(worked?)
}

struct Visitor(reqwest::Client, String, &'static str);

impl Visitor {
    async fn post(&self, path: &str, body: impl ToString) -> Result<u16, BoxError> {
        let request = self
            .0
            .post(format!("{}{path}", self.1))
            .body(body.to_string());
        Ok(request
            .header("x-session", self.2)
            .send()
            .await?
            .status()
            .as_u16())
    }

    async fn wait_for(&self, path: &str, field: &str, value: &str) -> Result<Value, BoxError> {
        loop {
            let request = self
                .0
                .get(format!("{}{path}", self.1))
                .header("x-session", self.2);
            let found: Value = request
                .send()
                .await?
                .error_for_status()?
                .text()
                .await?
                .parse()?;
            if found[field] == value {
                return Ok(found);
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }
}

/// Gives the statuses of three attempts to approve.
async fn visit(url: String) -> Result<Vec<u16>, BoxError> {
    const RUN: &str = "/ops/api/v1/runs/acme-1";
    let client = stepgate_http::client::builder(&url.parse()?)?.build()?;
    let [customer, stranger, staff] = ["acme-customer", "globex-staff", "acme-staff"]
        .map(|session| Visitor(client.clone(), url.clone(), session));

    customer.post("/chat/1", "My chair arrived broken.").await?;
    staff.wait_for(RUN, "waiting_for", "reply").await?;
    customer.post("/chat/1", "Order A17.").await?;
    let run = staff.wait_for(RUN, "waiting_for", "approval").await?;

    let asked = &run["approvals"][0];
    let approve = format!(
        "{RUN}/approvals/{}/approve",
        asked["id"].as_str().ok_or("no id")?
    );
    let mut statuses = Vec::new();
    for visitor in [&customer, &stranger, &staff] {
        let status = visitor
            .post(&approve, json!({"hash": asked["hash"]}))
            .await?;
        println!("{} approves {}: {status}", visitor.2, asked["args"]);
        statuses.push(status);
    }
    println!(
        "{}",
        staff.wait_for(RUN, "status", "completed").await?["result"]
    );
    Ok(statuses)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let driver = driver(SqliteStore::open(folder.path().join("runs.db")).await?)?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let service = tokio::spawn(serve(listener, driver, async { drop(stopped.await) }));

    let statuses = visit(url).await;
    drop(stop);
    service.await??;
    assert_eq!(statuses?, [401, 404, 200]);
    Ok(())
}

#[test]
fn only_the_tenants_own_staff_can_approve() {
    main().unwrap();
}
