//! A loopback server that plays the model's part in a recording.

use std::sync::Arc;

use axum::extract::{Json, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Router, routing};
use serde::Deserialize;
use serde_json::{Value, json};
use stepgate_sim::check_history;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::recording::{Recording, calls, content, requests};

/// What the model says once the recording has run out.
pub(super) const FAREWELL: &str = "Goodbye.";

pub(super) struct Provider {
    pub(super) url: String,
    task: JoinHandle<()>,
}

impl Provider {
    pub(super) async fn playing(recording: Arc<Recording>) -> Self {
        let routes = Router::new()
            .route("/v1/chat/completions", routing::post(answer))
            .with_state(recording);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let task = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, task }
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Deserialize)]
struct Asked {
    messages: Vec<Value>,
    stream: bool,
}

async fn answer(State(recording): State<Arc<Recording>>, Json(asked): Json<Asked>) -> Response {
    if let Err(fault) = check(&asked.messages, &recording) {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": fault}))).into_response();
    }
    let farewell = json!({"content": FAREWELL});
    let message = recording
        .messages
        .get(asked.messages.len())
        .unwrap_or(&farewell);
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    let finish_reason = if calls(message).is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    if !asked.stream {
        let choice = json!({"message": message, "finish_reason": finish_reason});
        return Json(json!({"choices": [choice], "usage": usage})).into_response();
    }
    let last = json!({"choices": [{"finish_reason": finish_reason}], "usage": usage});
    let chunks = deltas(message)
        .into_iter()
        .map(|delta| json!({"choices": [{"delta": delta}]}));
    let events: String = chunks
        .chain([last])
        .map(|chunk| format!("data: {chunk}\n\n"))
        .collect();
    (
        [(CONTENT_TYPE, "text/event-stream")],
        events + "data: [DONE]\n\n",
    )
        .into_response()
}

/// The history must be well formed and, ids and the spelling of JSON aside, the recorded one.
fn check(sent: &[Value], recording: &Recording) -> Result<(), String> {
    check_history(sent).map_err(|fault| fault.to_string())?;
    let gist = |message: &Value| {
        (
            message["role"].clone(),
            content(message).to_owned(),
            requests(message),
        )
    };
    for (at, message) in sent.iter().enumerate() {
        if recording.messages.get(at).map(gist) != Some(gist(message)) {
            return Err(format!("message {at} is not the recorded one: {message}"));
        }
    }
    Ok(())
}

fn deltas(message: &Value) -> Vec<Value> {
    let words = content(message).split_inclusive(' ');
    let mut deltas: Vec<_> = words.map(|word| json!({"content": word})).collect();
    for (index, call) in calls(message).iter().enumerate() {
        let function = &call["function"];
        let opening =
            json!({"index": index, "id": call["id"], "function": {"name": function["name"]}});
        let pieces = function["arguments"].as_str().unwrap().split_inclusive('"');
        let pieces = pieces.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend(
            [opening]
                .into_iter()
                .chain(pieces)
                .map(|call| json!({"tool_calls": [call]})),
        );
    }
    deltas
}
