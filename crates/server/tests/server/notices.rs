//! Webhooks that go out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use stepgate_server::webhook::{Endpoint, Secret, Topic};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::support::*;

/// It passes on each notice that is properly signed, with its id.
struct Receiver {
    endpoint: Endpoint,
    /// What it answers. With zero, it never does.
    status: Arc<AtomicU16>,
    notices: mpsc::UnboundedReceiver<(String, Value)>,
}

impl Receiver {
    async fn start(w: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (secret, status) = (Secret::generate().unwrap(), Arc::new(AtomicU16::new(200)));
        let url = format!("http://{}/private-path", listener.local_addr().unwrap());
        let endpoint = Endpoint::new("chat", &url, secret.clone()).unwrap();
        let ((sender, notices), clock, answer) =
            (mpsc::unbounded_channel(), w.clock.clone(), status.clone());
        let receive = async move |headers: HeaderMap, body: String| {
            let id = secret
                .verify(&headers, body.as_bytes(), clock.now())
                .unwrap();
            let status = StatusCode::from_u16(answer.load(Ordering::SeqCst));
            sender.send((id.to_owned(), body.parse().unwrap())).unwrap();
            match status {
                Ok(status) => status,
                Err(_) => std::future::pending().await,
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Self {
            endpoint,
            status,
            notices,
        }
    }

    async fn next(&mut self) -> (String, Value) {
        tokio::time::timeout(PATIENCE, self.notices.recv())
            .await
            .unwrap()
            .unwrap()
    }

    async fn expect(&mut self, topic: &str, run: &str) -> Value {
        let (_, mut notice) = self.next().await;
        let operation = &stepgate_server::openapi()["webhooks"]["notice"]["post"];
        assert_fits(
            &operation["requestBody"]["content"]["application/json"]["schema"],
            &notice,
        );
        assert_eq!(
            (&notice["type"], &notice["data"]["run"]["id"]),
            (&json!(topic), &json!(run))
        );
        notice["data"].take()
    }
}

struct Sender(Server, JoinHandle<()>);

impl Sender {
    async fn start(server: ServerBuilder, endpoint: &Endpoint) -> Self {
        let server = server
            .url("https://ops.example/gate")
            .webhook(endpoint.clone())
            .build()
            .await
            .unwrap();
        Self(
            server.clone(),
            tokio::spawn(async move { server.send_webhooks().await }),
        )
    }

    async fn stop(self) {
        self.0.stop();
        self.1.await.unwrap();
    }
}

#[tokio::test]
async fn each_wait_pause_and_end_from_the_first_start_on_is_told_with_a_link() {
    let w = World::new().await;
    w.waiting("old").await;
    let mut chat = Receiver::start(&w).await;
    let sender = Sender::start(w.builder(), &chat.endpoint).await;

    let answer = w.waiting("pay").await;
    let told = chat.expect("run.waiting", "pay").await;
    assert_eq!(
        told["url"],
        "https://ops.example/gate/runs/pay/approvals/ap_0_0"
    );
    assert_eq!(told["approval"]["hash"], answer["hash"]);
    assert!(!told.to_string().contains(CVC));
    w.start("wire", &wiring()).await;
    assert_eq!(
        chat.expect("run.waiting", "wire").await["approval"]["kind"],
        "interrupted_side_effect"
    );
    w.start("ask", &asking()).await;
    assert_eq!(
        chat.expect("run.waiting", "ask").await["question"],
        json!({"step": 0, "text": "Which?"})
    );
    w.gate.operator().pause(&id("ask"), "admin").await.unwrap();
    chat.expect("run.paused", "ask").await;
    w.gate.operator().cancel(&id("ask"), "admin").await.unwrap();
    assert_eq!(
        chat.expect("run.ended", "ask").await["run"]["status"],
        "cancelled"
    );
    sender.stop().await;
    assert!(chat.notices.is_empty());
}

#[tokio::test]
async fn a_refused_notice_comes_again_under_its_id_after_a_restart() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    chat.status.store(500, Ordering::SeqCst);
    let (report, mut troubles) = mpsc::unbounded_channel();
    let server = w
        .builder()
        .on_trouble(move |trouble| report.send(trouble.to_string()).unwrap());
    let first = Sender::start(server, &chat.endpoint).await;
    w.waiting("r").await;
    let refused = chat.next().await;
    first.stop().await;
    let trouble = troubles.try_recv().unwrap();
    assert!(
        trouble.contains("500") && !trouble.contains("private-path"),
        "{trouble}"
    );

    chat.status.store(204, Ordering::SeqCst);
    w.clock.advance(Duration::from_secs(5));
    let second = Sender::start(w.builder(), &chat.endpoint).await;
    assert_eq!(chat.next().await, refused);
    second.stop().await;
    let owed = store::RowQuery::between("webhook/chat/due/", "webhook/chat/due0");
    assert!(w.gate.store().rows(&owed).await.unwrap().is_empty());
}

#[tokio::test]
async fn two_servers_tell_once_of_what_happened_while_none_was_running() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    Sender::start(w.builder(), &chat.endpoint)
        .await
        .stop()
        .await;
    for run in 0..60 {
        w.waiting(&format!("r{run}")).await;
    }
    let (one, other) = tokio::join!(
        Sender::start(w.builder(), &chat.endpoint),
        Sender::start(w.builder(), &chat.endpoint)
    );
    let mut ids = BTreeSet::new();
    while ids.len() < 60 {
        assert!(ids.insert(chat.next().await.0));
    }
    tokio::join!(one.stop(), other.stop());
    assert!(chat.notices.is_empty());
}

#[tokio::test]
async fn an_endpoint_hears_only_of_its_topics_and_its_labels() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    let endpoint = chat
        .endpoint
        .clone()
        .only([Topic::Ended])
        .confined_to("tenant", "acme");
    let sender = Sender::start(w.builder(), &endpoint).await;
    w.waiting("acme-1").await;
    for run in ["globex-1", "acme-2"] {
        w.start(run, &paying()[1..]).await;
    }
    chat.expect("run.ended", "acme-2").await;
    sender.stop().await;
    assert!(chat.notices.is_empty());
}

#[test]
fn an_endpoint_off_this_machine_needs_tls_and_its_url_is_never_quoted() {
    for url in [
        "http://chat.example/private-path",
        "file:///private-path",
        "private-path",
    ] {
        let error = Endpoint::new("chat", url, Secret::generate().unwrap()).unwrap_err();
        assert!(!error.to_string().contains("private-path"));
    }
}

#[tokio::test]
async fn a_delivery_that_hangs_holds_up_no_other() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    chat.status.store(0, Ordering::SeqCst);
    let (report, mut troubles) = mpsc::unbounded_channel();
    let _sender = Sender::start(
        w.builder()
            .on_trouble(move |trouble| drop(report.send(trouble))),
        &chat.endpoint,
    )
    .await;
    for run in ["a", "b"] {
        w.waiting(run).await;
        chat.expect("run.waiting", run).await;
    }
    assert!(troubles.try_recv().is_err(), "the first had to time out");
}

#[tokio::test]
async fn a_notice_is_given_up_when_the_endpoint_is_gone_or_its_run_is() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    for (run, status) in [("pruned", 500), ("unwanted", 410)] {
        chat.status.store(status, Ordering::SeqCst);
        let sender = Sender::start(w.builder(), &chat.endpoint).await;
        w.start(run, &paying()[1..]).await;
        chat.expect("run.ended", run).await;
        sender.stop().await;
        w.gate.store().delete(&id("pruned")).await.unwrap();
        w.clock.advance(HOUR);
    }
    let owed = store::RowQuery::between("webhook/chat/due/", "webhook/chat/due0");
    assert!(w.gate.store().rows(&owed).await.unwrap().is_empty() && chat.notices.is_empty());
}

#[tokio::test]
async fn an_outage_is_told_of_once_however_often_the_run_is_tried() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    Sender::start(w.builder(), &chat.endpoint)
        .await
        .stop()
        .await;
    w.gate
        .enqueue(NewRun::new("goal").id(id("r")))
        .await
        .unwrap();
    for _ in 0..3 {
        let mut session = w.gate.attach(Attach::to(&id("r")).unpause()).await.unwrap();
        let Next::Turn(turn) = session.step().await.unwrap() else {
            panic!("no turn")
        };
        turn.give_up(model::ModelError::new(model::Failure::NotSent, "down").into())
            .await
            .unwrap();
        session.close().await.unwrap();
    }
    let sender = Sender::start(w.builder(), &chat.endpoint).await;
    chat.expect("run.paused", "r").await;
    w.waiting("next").await;
    chat.expect("run.waiting", "next").await;
    sender.stop().await;
}

#[tokio::test]
async fn a_decision_is_told_to_an_endpoint_that_asks_for_it() {
    let w = World::new().await;
    let mut chat = Receiver::start(&w).await;
    let endpoint = chat.endpoint.clone().only([Topic::Decided]);
    let sender = Sender::start(w.builder(), &endpoint).await;

    let (answer, approver) = (w.waiting("pay").await, w.caller("approver").await);
    approver.decide("pay", "approve", &answer).await.ok();
    let told = chat.expect("approval.decided", "pay").await;
    assert_eq!(
        (&told["decision"], &told["approval"]["hash"]),
        (&json!("approved"), &answer["hash"])
    );
    assert!(!told.to_string().contains(CVC));
    sender.stop().await;
}
