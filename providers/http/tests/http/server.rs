//! A server that answers every request with the same bytes, well formed or not.

use std::future;
use std::sync::{Arc, Mutex};

use stepgate_core::model::ModelError;
use stepgate_http::{Transport, TransportBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// What the server does once it has written its answer.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    HangUp,
    FallSilent,
    RepeatForEver(&'static str),
}

pub(crate) struct Server {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<String>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// `head` is a status code, and any header lines.
    pub(crate) async fn answering(head: &str, body: &str) -> Self {
        let length = body.len();
        let answer = format!("HTTP/1.1 {head}\r\ncontent-length: {length}\r\n\r\n{body}");
        Self::writing(&answer, Then::HangUp).await
    }

    pub(crate) async fn writing(answer: &str, then: Then) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (answer, seen) = (answer.to_owned(), Arc::clone(&requests));
        let task = tokio::spawn(async move {
            loop {
                let (mut socket, _) = listener.accept().await.unwrap();
                let mut request = Vec::new();
                while !is_whole(&request) && socket.read_buf(&mut request).await.unwrap() > 0 {}
                seen.lock()
                    .unwrap()
                    .push(String::from_utf8_lossy(&request).into_owned());
                socket.write_all(answer.as_bytes()).await.unwrap();
                match then {
                    Then::HangUp => {}
                    Then::FallSilent => future::pending().await,
                    Then::RepeatForEver(more) => {
                        let more = more.repeat(8192);
                        while socket.write_all(more.as_bytes()).await.is_ok() {}
                    }
                }
            }
        });
        Self {
            url,
            requests,
            task,
        }
    }

    pub(crate) fn transport(&self) -> TransportBuilder {
        Transport::builder(&self.url)
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Every post here has `null` as its body. Anything else, such as a followed redirect or the start
/// of a TLS handshake, is answered at once.
fn is_whole(request: &[u8]) -> bool {
    match request {
        [] => false,
        [b'P', ..] => request.ends_with(b"null"),
        _ => true,
    }
}

/// Posts `null` and reads the whole reply.
pub(crate) async fn fetch(transport: TransportBuilder) -> Result<Vec<u8>, ModelError> {
    transport
        .build()
        .unwrap()
        .post("chat", &())
        .await?
        .bytes()
        .await
}
