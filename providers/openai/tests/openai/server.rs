//! A loopback server, and the replies that tests have it give.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Json;
use axum::response::Response;
use axum::{Router, routing};
use futures_util::stream;
use serde_json::{Value, json};
use stepgate_openai::{OpenAi, OpenAiBuilder};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, &'static str)>,
    /// Each goes out as one chunk of the HTTP body.
    pub(crate) pieces: Vec<Vec<u8>>,
}

impl Answer {
    pub(crate) fn new(status: u16, media_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: vec![("content-type", media_type)],
            pieces: vec![body.into()],
        }
    }

    pub(crate) fn error(status: u16, code: &str, message: &str) -> Self {
        let body = json!({"error": {"code": code, "message": message}});
        Self::new(status, "application/json", body.to_string())
    }

    /// A reply in one piece, which used 20 and 5 tokens.
    pub(crate) fn whole(message: Value, finish_reason: &str) -> Self {
        let choice = json!({"message": message, "finish_reason": finish_reason});
        let usage = json!({"prompt_tokens": 20, "completion_tokens": 5});
        let body = json!({"choices": [choice], "usage": usage});
        Self::new(200, "application/json", body.to_string())
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::whole(json!({"content": text}), "stop")
    }

    /// A stream of `deltas`, followed by the events in `ending`.
    pub(crate) fn stream(deltas: &[Value], ending: &[&str]) -> Self {
        let deltas = deltas
            .iter()
            .map(|delta| json!({"choices": [{"delta": delta}]}).to_string());
        let events = deltas.chain(ending.iter().map(ToString::to_string));
        let body: String = events.map(|data| format!("data: {data}\n\n")).collect();
        Self::new(200, "text/event-stream; charset=utf-8", body)
    }

    pub(crate) fn cut_at_random(mut self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let body = std::mem::take(&mut self.pieces).concat();
        let mut rest = body.as_slice();
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(random.usize(1..48).min(rest.len()));
            self.pieces.push(piece.to_vec());
            rest = after;
        }
        self
    }

    fn into_response(self) -> Response {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let pieces = stream::iter(self.pieces.into_iter().map(Ok::<_, Infallible>));
        response.body(Body::from_stream(pieces)).unwrap()
    }
}

pub(crate) const STOP: &str = r#"{"choices": [{"delta": {}, "finish_reason": "stop"}]}"#;
pub(crate) const DONE: &str = "[DONE]";

/// A message or a delta that asks for the `refund` tool.
pub(crate) fn refund(arguments: Value) -> Value {
    json!({"tool_calls": [{"id": "", "function": {"name": "refund", "arguments": arguments}}]})
}

pub(crate) struct Server {
    url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// Gives `answers` in order, and then the last one again.
    pub(crate) async fn giving(answers: impl Into<Vec<Answer>>) -> Self {
        let answers = answers.into();
        Self::deciding(move |count, _| answers[count.min(answers.len() - 1)].clone()).await
    }

    /// Calls `answer` with the number of earlier requests and the new one.
    pub(crate) async fn deciding(
        answer: impl Fn(usize, &Value) -> Answer + Clone + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let handle = move |Json(request): Json<Value>| async move {
            let mut seen = seen.lock().unwrap();
            let answer = answer(seen.len(), &request);
            seen.push(request);
            answer.into_response()
        };
        let routes = Router::new().route("/v1/chat/completions", routing::post(handle));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let task = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self {
            url,
            requests,
            task,
        }
    }

    pub(crate) fn model(&self) -> OpenAiBuilder {
        OpenAi::builder("small").base_url(&self.url)
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
