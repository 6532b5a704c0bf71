//! A chat bot: it is told by webhook when a run waits, shows the request in its channel, and sends
//! back the decision, signed. It needs two secrets, and neither the store nor a token.
//!
//! Run it with `cargo run -p stepgate-examples --example chat_bot`. The channel is the terminal,
//! and the example presses the button itself.

use std::collections::HashSet;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde_json::{Value, json};
use stepgate_core::{
    BoxError, Decision, Driver, Effect, Gate, Output, SqliteStore, Timestamp, ToolSpec, Worker,
    dynamic_tool,
};
use stepgate_server::webhook::{Endpoint, Secret};
use stepgate_server::{Identity, Role, Server};
use stepgate_testkit::ScriptedAgent;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

/// Passes on the notices that are signed with `secret`, each with its id.
fn mailbox(secret: Secret, notices: mpsc::Sender<(String, Value)>) -> Router {
    let receive = async move |headers: HeaderMap, body: Bytes| {
        let id =
            (secret.verify(&headers, &body, Timestamp::now())).or(Err(StatusCode::UNAUTHORIZED))?;
        let notice = serde_json::from_slice(&body).or(Err(StatusCode::BAD_REQUEST))?;
        // A real bot stores it first, since a notice that was accepted is not sent again.
        (notices.send((id.to_owned(), notice)).await).or(Err(StatusCode::SERVICE_UNAVAILABLE))
    };
    Router::new().route("/", post(receive))
}

/// Answers until a run ends, and gives that run's status.
async fn bot(
    mut notices: mpsc::Receiver<(String, Value)>,
    url: &str,
    secret: Secret,
) -> Result<Value, BoxError> {
    let client = stepgate_http::client::builder(&url.parse()?)?.build()?;
    let mut seen = HashSet::new();
    while let Some((id, notice)) = notices.recv().await {
        let (run, asked) = (&notice["data"]["run"], &notice["data"]["approval"]);
        if !seen.insert(id.clone()) {
            continue;
        }
        if notice["type"] == "run.ended" {
            say(&format!("The run is {}.", run["status"]));
            return Ok(run["status"].clone());
        }
        // To approve an unknown outcome is to run its call again, which is left to the console.
        if asked.is_null() || asked["kind"] == "interrupted_side_effect" {
            say(&format!("A run needs you: {}", notice["data"]["url"]));
            continue;
        }
        say(&format!(
            "Run {} with {}? [Approve] [Reject] {}",
            asked["tool"], asked["args"], notice["data"]["url"]
        ));

        let answer = json!({"hash": asked["hash"], "note": "Approved in the channel."});
        let data = json!({"run": run["id"], "approval": asked["id"], "answer": answer});
        let body = json!({"type": "approval.approve", "data": data}).to_string();
        let mut request = client.post(format!("{url}/api/v1/webhooks/bot"));
        for (name, value) in secret.sign(&format!("answer_{id}"), Timestamp::now(), body.as_bytes())
        {
            request = request.header(name, value);
        }
        request.body(body).send().await?.error_for_status()?;
        say("Approved.");
    }
    Err("the mailbox closed".into())
}

/// A model wrote some of this, so it is escaped for where it is shown.
fn say(text: &str) {
    println!("#payments | {}", stepgate_visible::escape(text));
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (notice_secret, bot_secret) = (Secret::generate()?, Secret::generate()?);
    let (sender, notices) = mpsc::channel(16);
    let inbox = TcpListener::bind("127.0.0.1:0").await?;
    let endpoint = Endpoint::new(
        "chat",
        &format!("http://{}", inbox.local_addr()?),
        notice_secret.clone(),
    )?;
    tokio::spawn(axum::serve(inbox, mailbox(notice_secret, sender)).into_future());

    // The rest is what `stepgate serve` and `stepgate worker` do.
    let spec = ToolSpec::new(
        "refund",
        "Pay back",
        Effect::RemoteMutation,
        json!({"type": "object"}),
    );
    let refund = dynamic_tool(spec, async |_| {
        Ok(Output::json(json!({"receipt": "R-204"})))
    });
    let gate = Gate::builder(SqliteStore::in_memory().await?)
        .tool(refund)
        .build()?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let server = Server::builder(gate.clone())
        .url(&url)
        .webhook(endpoint)
        .signer(Identity::new("bot", Role::Approver), bot_secret.clone())
        .build()
        .await?;
    let script = [
        Decision::call("refund", json!({"cents": 4000})),
        Decision::complete("Refunded."),
    ];
    let driver = Driver::new(gate, ScriptedAgent::new(script));
    driver.enqueue("Refund order A17").await?;
    let worker = Worker::builder(driver).build()?;

    let chatting = async {
        let status = bot(notices, &url, bot_secret).await;
        server.stop();
        worker.interrupt().finish();
        status
    };
    let (status, served, worked) = tokio::join!(chatting, server.serve(listener), worker.run());
    assert_eq!(status?, "completed");
    served?;
    Ok(worked?)
}

#[test]
fn the_bots_approval_completes_the_run() {
    main().unwrap();
}
