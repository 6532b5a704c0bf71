//! Where a key may go, and where it must never show.

use stepgate_core::model::{Failure, Rejection};
use stepgate_http::{ApiKey, ConfigError, Transport};

use crate::server::{Server, Then, fetch};

const KEY: &str = "sk-planted/secret";

/// Building makes no connection.
fn build(url: &str, key: &str) -> Result<Transport, ConfigError> {
    Transport::builder(url).api_key(key).build()
}

#[tokio::test]
async fn a_key_is_sent_as_a_bearer_token_and_only_if_there_is_one() {
    let server = Server::answering("200", "").await;
    let by_name = Transport::builder(server.url.replace("127.0.0.1", "localhost"));
    fetch(by_name.api_key(ApiKey::new(format!("{KEY}\n"))))
        .await
        .unwrap();
    fetch(server.transport()).await.unwrap();
    let requests = server.requests();
    assert!(requests[0].contains(&format!("authorization: Bearer {KEY}\r\n")));
    assert!(!requests[1].contains("authorization"));
}

#[test]
fn a_key_goes_over_plain_http_only_to_loopback() {
    for host in [
        "localhost:1",
        "127.0.0.1",
        "127.8.9.1",
        "[::1]:1",
        "[::ffff:127.0.0.1]",
    ] {
        assert!(build(&format!("http://{host}"), KEY).is_ok(), "{host}");
    }
    for host in [
        "example.invalid",
        "localhost.invalid",
        "127.0.0.1.invalid",
        "192.0.2.1",
    ] {
        let url = format!("http://{host}");
        let error = build(&url, KEY).unwrap_err();
        assert!(matches!(error, ConfigError::KeyInTheClear { host: named, .. } if named == host));
        assert!(Transport::builder(url).build().is_ok());
    }
}

#[test]
fn a_key_that_could_not_be_one_is_refused() {
    for key in ["", " \n", "a\r\nx-other: b", "Bearer abc", "a\u{200b}b"] {
        assert_eq!(
            build("http://127.0.0.1", key).unwrap_err(),
            ConfigError::MalformedKey
        );
    }
}

#[test]
fn a_wrong_url_is_refused_without_being_repeated() {
    for url in [
        "http://me:secret@127.0.0.1",
        "ftp://127.0.0.1/secret",
        "localhost:1/secret",
        "secret",
    ] {
        let error = build(url, KEY).unwrap_err();
        assert!(
            !format!("{error} {error:?}").contains("secret"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn debug_output_shows_no_credential() {
    let server = Server::answering(&format!("200\r\nx-echo: {KEY}"), "").await;
    let builder = Transport::builder(format!("{}/?key=secret", server.url)).api_key(KEY);
    let transport = builder.clone().build().unwrap();
    let events = transport.post("chat", &()).await.unwrap().events();
    let shown = format!(
        "{:?} {builder:?} {transport:?} {events:?}",
        ApiKey::new(KEY)
    );
    assert!(!shown.contains("secret"), "{shown}");
}

#[tokio::test]
async fn a_key_that_the_server_repeats_is_taken_out() {
    let at_the_cut = format!("{}{}", "x".repeat(4000), KEY.repeat(20));
    for body in [
        r#"{"error": {"message": "bad key sk-planted/secret"}}"#,
        r#"{"headers": {"authorization": "Bearer \u0073k-planted\/secret"}}"#,
        r#"not quite JSON: "sk-planted\/secret""#,
        "<a href='/login?key=sk-planted%2Fsecret'>",
        &at_the_cut,
    ] {
        let server = Server::answering("401", body).await;
        let transport = server.transport().api_key(KEY);
        let refused = fetch(transport.clone()).await.unwrap_err();
        let reported = transport.build().unwrap().reported_error(body.as_bytes());
        let in_the_url = Transport::builder(format!("{}/?token={KEY}", server.url));
        let by_gateway = fetch(in_the_url).await.unwrap_err();
        for shown in [refused, reported, by_gateway].map(|error| format!("{error:?}")) {
            assert!(
                shown.contains("[redacted]") && !shown.contains("k-"),
                "{shown}"
            );
        }
    }
}

#[tokio::test]
async fn a_refusal_that_breaks_off_within_the_key_is_not_quoted() {
    let answer = "HTTP/1.1 401 No\r\ncontent-length: 99\r\n\r\nbad key sk-planted/secre";
    let server = Server::writing(answer, Then::HangUp).await;
    let error = fetch(server.transport().api_key(KEY)).await.unwrap_err();
    assert_eq!(
        error.failure(),
        Failure::RefusedForGood(Rejection::Credentials)
    );
    assert!(!error.to_string().contains("planted"), "{error}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::answering("200", "").await;
    for status in [301, 302, 307, 308] {
        let server =
            Server::answering(&format!("{status}\r\nlocation: {}", elsewhere.url), "").await;
        let error = fetch(server.transport().api_key(KEY)).await.unwrap_err();
        assert!(
            error.to_string().contains("redirects are not followed"),
            "{error}"
        );
    }
    assert!(elsewhere.requests().is_empty());
}
