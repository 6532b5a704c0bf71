//! A loopback server that plays a model over the OpenAI protocol.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::Project;

#[derive(Default)]
struct Stage {
    replies: Vec<Value>,
    key: Option<String>,
    requests: Mutex<Vec<Value>>,
}

pub(crate) struct Provider {
    stage: Arc<Stage>,
    url: String,
    _runtime: Runtime,
}

impl Provider {
    /// Answers with `replies`, in the form of a script's, one for each turn, and then never again.
    pub(crate) fn playing(replies: &[Value]) -> Self {
        Self::serve(Stage {
            replies: replies.to_vec(),
            ..Stage::default()
        })
    }

    /// Refuses any other key, and repeats it in the refusal as real providers do.
    pub(crate) fn demanding(key: &str, replies: &[Value]) -> Self {
        Self::serve(Stage {
            replies: replies.to_vec(),
            key: Some(format!("Bearer {key}")),
            ..Stage::default()
        })
    }

    fn serve(stage: Stage) -> Self {
        let stage = Arc::new(stage);
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let routes = Router::new().route("/v1/chat/completions", post(answer));
        runtime.spawn(axum::serve(listener, routes.with_state(stage.clone())).into_future());
        Self {
            stage,
            url,
            _runtime: runtime,
        }
    }

    /// The keys of a `[model]` that is this server.
    pub(crate) fn keys(&self) -> String {
        format!(
            "provider = 'openai'\nname = 'mock'\nbase_url = '{}'",
            self.url
        )
    }

    /// A project that uses this server, with more keys for `[model]`.
    pub(crate) fn project(&self, more: &str) -> Project {
        Project::with_model(&format!("{}\n{more}", self.keys()))
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.stage.requests.lock().unwrap().clone()
    }

    /// What the latest request says came of each call.
    pub(crate) fn results(&self) -> Vec<String> {
        let request = self.requests().pop().unwrap();
        let results = turns(&request, "tool").map(|turn| turn["content"].as_str().unwrap());
        results.map(str::to_owned).collect()
    }
}

fn turns<'a>(request: &'a Value, role: &'a str) -> impl Iterator<Item = &'a Value> {
    (request["messages"].as_array().unwrap().iter()).filter(move |turn| turn["role"] == role)
}

async fn answer(
    State(stage): State<Arc<Stage>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    stage.requests.lock().unwrap().push(request.clone());
    let key = headers
        .get(header::AUTHORIZATION)
        .map(|key| key.to_str().unwrap());
    if key != stage.key.as_deref() {
        let refusal = json!({"error": {"message": format!("Incorrect API key: {key:?}")}});
        return (StatusCode::UNAUTHORIZED, Json(refusal)).into_response();
    }

    let Some(reply) = stage.replies.get(turns(&request, "assistant").count()) else {
        return std::future::pending().await;
    };
    let text = reply["text"].as_str().unwrap_or_default();
    let calls: Vec<_> = (reply["calls"].as_array().into_iter().flatten().enumerate())
        .map(|(index, call)| {
            let function = json!({"name": call["tool"], "arguments": call["args"].to_string()});
            json!({"index": index, "id": format!("c{index}"), "type": "function", "function": function})
        })
        .collect();
    let usage = json!({"prompt_tokens": 200, "completion_tokens": 30});
    if request["stream"] != true {
        let message = json!({"role": "assistant", "content": text, "tool_calls": calls});
        let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
        return Json(json!({"choices": [choice], "usage": usage})).into_response();
    }

    // A character at a time, which splits every escape sequence and line ending.
    let pieces = text
        .chars()
        .map(|piece| json!({"choices": [{"index": 0, "delta": {"content": piece}}]}));
    let last = json!({"index": 0, "delta": {"tool_calls": calls}, "finish_reason": "stop"});
    let chunks = pieces.chain([json!({"choices": [last], "usage": usage})]);
    let body: String = chunks.map(|chunk| format!("data: {chunk}\n\n")).collect();
    (
        [(header::CONTENT_TYPE, "text/event-stream")],
        body + "data: [DONE]\n\n",
    )
        .into_response()
}
