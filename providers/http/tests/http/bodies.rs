//! Reading replies: limits, silence, broken connections and events.

use std::time::Duration;

use stepgate_core::model::{Failure, ModelError};
use stepgate_http::{Transport, TransportBuilder};
use tokio::net::TcpSocket;

use crate::server::{Server, Then, fetch};

const OPEN_ENDED: &str = "HTTP/1.1 200 OK\r\n\r\n";

async fn events(transport: TransportBuilder) -> Result<Vec<String>, ModelError> {
    let transport = transport.build().unwrap();
    let mut events = transport.post("chat", &()).await?.events();
    let mut all = Vec::new();
    while let Some(event) = events.next().await? {
        all.push(format!("{}={}", event.name, event.data));
    }
    Ok(all)
}

#[track_caller]
fn assert_served(error: &ModelError, expected: &str) {
    assert_eq!(error.failure(), Failure::MaybeServed, "{error}");
    assert!(error.to_string().contains(expected), "{error}");
}

#[tokio::test]
async fn the_path_goes_under_the_base_and_before_its_query() {
    for base in ["/v1?api-version=7", "/v1/?api-version=7"] {
        let server = Server::answering("200", "").await;
        fetch(Transport::builder(server.url.clone() + base))
            .await
            .unwrap();
        assert!(server.requests()[0].starts_with("POST /v1/chat?api-version=7 "));
    }
}

#[tokio::test]
async fn a_reply_may_be_as_long_as_the_limit_and_no_longer() {
    let server = Server::answering("200\r\nconnection: close", "12345").await;
    assert_eq!(
        fetch(server.transport().max_reply_bytes(5)).await.unwrap(),
        b"12345"
    );
    let error = fetch(server.transport().max_reply_bytes(4))
        .await
        .unwrap_err();
    assert_served(&error, "past the limit of 4 bytes");
}

#[tokio::test]
async fn an_endless_reply_is_given_up_at_sixteen_mebibytes() {
    let server = Server::writing(OPEN_ENDED, Then::RepeatForEver("x")).await;
    assert_served(
        &fetch(server.transport()).await.unwrap_err(),
        "limit of 16777216 bytes",
    );
}

#[tokio::test]
async fn the_limit_holds_for_a_stream_of_any_shape() {
    for flood in ["data: x\n\n", "data: x", ": keep-alive\n"] {
        let server = Server::writing(OPEN_ENDED, Then::RepeatForEver(flood)).await;
        let error = events(server.transport().max_reply_bytes(100_000))
            .await
            .unwrap_err();
        assert_served(&error, "past the limit");
    }
}

#[tokio::test]
async fn an_endless_refusal_is_classed_by_its_status() {
    let server = Server::writing("HTTP/1.1 503 Busy\r\n\r\n", Then::RepeatForEver("x")).await;
    let error = fetch(server.transport()).await.unwrap_err();
    assert_eq!(error.failure(), Failure::RefusedForNow);
}

#[tokio::test]
async fn silence_before_or_within_a_reply_ends_the_attempt() {
    for start in ["", "HTTP/1.1 200 OK\r\n\r\n{"] {
        let server = Server::writing(start, Then::FallSilent).await;
        let impatient = server.transport().idle_timeout(Duration::from_millis(100));
        assert_served(&fetch(impatient).await.unwrap_err(), "was silent for 100ms");
    }
}

#[tokio::test]
async fn a_connection_lost_after_sending_is_not_tried_again() {
    for start in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{"] {
        let server = Server::writing(start, Then::HangUp).await;
        assert_served(&fetch(server.transport()).await.unwrap_err(), "broke off");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_refused_connection_sent_nothing() {
    // Bound, so that nobody else can have the port, and not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let error = fetch(Transport::builder(&url)).await.unwrap_err();
    assert_eq!(error.failure(), Failure::NotSent);
    assert!(
        error
            .to_string()
            .starts_with(&format!("{url} cannot be reached")),
        "{error}"
    );
}

#[tokio::test]
async fn a_handshake_that_stalls_meets_the_connect_timeout_and_sent_nothing() {
    let server = Server::writing("", Then::FallSilent).await;
    let transport = Transport::builder(server.url.replace("http", "https"));
    let error = fetch(transport.connect_timeout(Duration::from_millis(100)))
        .await
        .unwrap_err();
    assert_eq!(error.failure(), Failure::NotSent, "{error}");
}

#[tokio::test]
async fn events_are_read_whatever_their_line_endings_and_without_a_last_blank_line() {
    let body =
        "\u{feff}: hello\r\nretry: 5\r\ndata:a\r\ndata: é\r\n\r\nevent: error\rdata: b\r\rdata: c";
    let server = Server::answering("200", body).await;
    let events = events(server.transport()).await.unwrap();
    assert_eq!(events, ["message=a\né", "error=b", "message=c"]);
}
