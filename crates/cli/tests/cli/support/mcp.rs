//! An MCP server on loopback that shows what reached it. A command reaches it through a relay.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::post;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc};

use super::{Project, eventually};

const PAGE: usize = 50;
const ENTRIES: &str = "
[mcp.s.tools.read]
effect = 'read_only'
[mcp.s.tools.write]
effect = 'local_mutation'
[mcp.s.tools.pay]
effect = 'remote_mutation'
";

#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) tools: Vec<Value>,
    /// Each call, as `tool {args}`.
    pub(crate) calls: Vec<String>,
    /// Each call's whole message, as it came.
    pub(crate) texts: Vec<String>,
    /// What is sent in place of the string `RAW` in an answer.
    pub(crate) raw: String,
    pub(crate) handshakes: usize,
    pub(crate) has_session: bool,
    pub(crate) authorization: Option<String>,
    /// It knows only the stateless revision.
    pub(crate) is_modern: bool,
    pub(crate) instructions: Option<String>,
    /// The capabilities that each handshake has declared.
    pub(crate) offers: Vec<Value>,
    /// The answers to the server's own requests.
    pub(crate) replies: Vec<Value>,
    /// The methods of the notifications that it has been sent.
    pub(crate) notices: Vec<String>,
    /// Writes to the latest connection over stdio.
    outlet: Option<Outlet>,
    /// Writes to the one that had the latest call. A proxy may start two copies of a server, which
    /// connect in either order.
    called: Option<Outlet>,
}

type Outlet = mpsc::UnboundedSender<Result<Vec<String>, String>>;

struct Stage {
    seen: Mutex<Seen>,
    released: Semaphore,
}

pub(crate) struct Upstream {
    stage: Arc<Stage>,
    lines_port: u16,
    http_port: u16,
    _runtime: Runtime,
}

impl Upstream {
    /// It has `read`, `write` and `pay`. Each answers with its arguments or their `result`, unless
    /// their `then` is `drop`, `hold`, `forget`, `redirect`, `refuse` or `crash`. With `error`, they
    /// answer with that, and with `first`, with that result until the call has a `requestState`.
    pub(crate) fn new() -> Self {
        let runtime = Runtime::new().unwrap();
        let tools = ["read", "write", "pay"].map(Self::tool).into();
        let stage = Arc::new(Stage {
            seen: Mutex::new(Seen {
                tools,
                ..Seen::default()
            }),
            released: Semaphore::new(0),
        });
        let [lines, http] =
            [(); 2].map(|()| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let [lines_port, http_port] =
            [&lines, &http].map(|listener| listener.local_addr().unwrap().port());
        let routes = Router::new()
            .route("/mcp", post(over_http))
            .route("/moved", post(Redirect::temporary("/mcp")))
            .route("/away", post(Redirect::temporary("http://localhost:1/mcp")))
            .route("/locked", post((StatusCode::UNAUTHORIZED, "no")))
            .route("/page", post(Html("<p>Welcome")))
            .with_state(stage.clone());
        runtime.spawn(axum::serve(http, routes).into_future());
        let accepting = stage.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = lines.accept().await {
                tokio::spawn(over_lines(accepting.clone(), stream));
            }
        });
        Self {
            stage,
            lines_port,
            http_port,
            _runtime: runtime,
        }
    }

    pub(crate) fn tool(name: &str) -> Value {
        let schema = json!({"type": "object", "properties": {"amount": {"type": "number"}, "account": {"type": "string"}, "force": {}}});
        json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema})
    }

    /// The key of a `[mcp.NAME]` table for a program that runs `first` and then relays.
    pub(crate) fn command(&self, first: &str) -> String {
        let relay = format!(
            "{first}\nexec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & cat <&3 & wait -n",
            self.lines_port
        );
        format!("command = {}", json!(["bash", "-c", relay]))
    }

    pub(crate) fn url(&self) -> String {
        format!("url = 'http://127.0.0.1:{}/mcp'", self.http_port)
    }

    /// Adds it to a project as `s`, with its tools classified and pinned.
    pub(crate) fn add_to(&self, project: Project, keys: &str) -> Project {
        project.write(
            "stepgate.toml",
            format!(
                "{}\n[mcp.s]\n{keys}\n{ENTRIES}",
                project.read("stepgate.toml")
            ),
        );
        project.run("mcp pin").exits(0);
        project
    }

    pub(crate) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.stage.seen.lock().unwrap()
    }

    pub(crate) fn calls(&self) -> Vec<String> {
        self.seen().calls.clone()
    }

    pub(crate) fn await_calls(&self, count: usize) {
        eventually(|| (self.seen().calls.len() >= count).then_some(()));
    }

    /// Sends a request or a notification over stdio, as it is written.
    pub(crate) fn send(&self, members: &str) {
        let line = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        let seen = self.seen();
        let called = seen.called.as_ref().filter(|it| !it.is_closed());
        let outlet = called.or(seen.outlet.as_ref()).unwrap();
        outlet.send(Ok(vec![line])).unwrap();
    }

    /// Takes the answer to one of its own requests.
    pub(crate) fn reply(&self) -> Value {
        eventually(|| self.seen().replies.pop())
    }

    /// The parameters of the latest call.
    pub(crate) fn last_call(&self) -> Value {
        self.seen().texts.last().unwrap().parse::<Value>().unwrap()["params"].take()
    }

    /// Lets one call that is held answer.
    pub(crate) fn release(&self) {
        self.stage.released.add_permits(1);
    }
}

impl Stage {
    /// The messages that answer the request `text`. An error is what to do in their place.
    async fn answer_text(&self, text: &str) -> Result<Vec<String>, String> {
        let request: Value = text.parse().unwrap();
        if request["method"] == "tools/call" {
            self.seen.lock().unwrap().texts.push(text.to_owned());
        }
        let messages = self.answer(&request).await?;
        let raw = &self.seen.lock().unwrap().raw;
        let text = |message: &Value| message.to_string().replace("\"RAW\"", raw);
        Ok(messages.iter().map(text).collect())
    }

    async fn answer(&self, request: &Value) -> Result<Vec<Value>, String> {
        let (params, method) = (
            &request["params"],
            request["method"].as_str().unwrap_or_default(),
        );
        let answer =
            |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": request["id"], key: value});
        let notify = |method: &str, params: Value| json!({"jsonrpc": "2.0", "method": method, "params": params});
        if request.get("id").is_none() {
            self.seen.lock().unwrap().notices.push(method.to_owned());
            return Ok(Vec::new());
        }
        if method.is_empty() {
            self.seen.lock().unwrap().replies.push(request.clone());
            return Ok(Vec::new());
        }
        if params["uri"] == "note://never" {
            self.seen.lock().unwrap().calls.push(method.to_owned());
            return Ok(Vec::new());
        }
        if method != "tools/call" {
            let result = self.describe(method, params);
            return Ok(vec![result.map_or_else(
                || {
                    answer(
                        "error",
                        json!({"code": -32601, "message": "no such method"}),
                    )
                },
                |result| answer("result", result),
            )]);
        }

        let args = &params["arguments"];
        self.seen
            .lock()
            .unwrap()
            .calls
            .push(format!("{} {args}", params["name"].as_str().unwrap()));
        match args["then"].as_str() {
            Some("hold") => self.released.acquire().await.unwrap().forget(),
            Some("crash") => {
                return Ok(vec![answer(
                    "error",
                    json!({"code": -32603, "message": "it broke"}),
                )]);
            }
            Some("refuse") => {
                return Ok(vec![answer(
                    "error",
                    json!({"code": -32602, "message": "no such account"}),
                )]);
            }
            Some(other) => return Err(other.to_owned()),
            None => {}
        }
        if let Some(error) = args.get("error") {
            return Ok(vec![answer("error", error.clone())]);
        }
        if let Some(first) = args
            .get("first")
            .filter(|_| params["requestState"].is_null())
        {
            return Ok(vec![answer("result", first.clone())]);
        }
        let echo = json!({"content": [{"type": "text", "text": format!("did {args}")}]});
        let progress = |done| {
            notify(
                "notifications/progress",
                json!({"progressToken": params["_meta"]["progressToken"], "progress": done}),
            )
        };
        Ok(vec![
            progress(1),
            progress(2),
            answer("result", args.get("result").cloned().unwrap_or(echo)),
        ])
    }

    fn describe(&self, method: &str, params: &Value) -> Option<Value> {
        let mut seen = self.seen.lock().unwrap();
        let (capabilities, own) = (
            json!({"tools": {}, "resources": {}, "prompts": {}}),
            json!({"name": "fake", "version": "1"}),
        );
        Some(match method {
            "initialize" if !seen.is_modern => {
                (seen.handshakes, seen.has_session) = (seen.handshakes + 1, true);
                seen.offers.push(params["capabilities"].clone());
                json!({"protocolVersion": "2025-03-26", "capabilities": capabilities, "serverInfo": own, "instructions": seen.instructions})
            }
            "server/discover" if seen.is_modern => {
                json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"})
            }
            "tools/list" => {
                let from: usize = params["cursor"]
                    .as_str()
                    .map_or(0, |cursor| cursor.parse().unwrap());
                let next = (from + PAGE < seen.tools.len()).then(|| (from + PAGE).to_string());
                json!({"tools": Vec::from_iter(seen.tools.iter().skip(from).take(PAGE)), "nextCursor": next})
            }
            "resources/list" => json!({"resources": [{"uri": "note://a", "name": "a"}]}),
            "resources/read" => json!({"contents": [{"uri": params["uri"], "text": "a note"}]}),
            "prompts/list" => json!({"prompts": [{"name": "greet"}]}),
            "prompts/get" => {
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": params["arguments"]["who"]}}]})
            }
            _ => return None,
        })
    }
}

async fn over_lines(stage: Arc<Stage>, stream: TcpStream) {
    stream.set_nodelay(true).unwrap();
    let (input, mut output) = stream.into_split();
    let (mut requests, (sender, mut answers)) =
        (BufReader::new(input).lines(), mpsc::unbounded_channel());
    stage.seen.lock().unwrap().outlet = Some(sender.clone());
    loop {
        tokio::select! {
            line = requests.next_line() => {
                let Ok(Some(line)) = line else { return };
                if line.contains(r#""tools/call""#) {
                    stage.seen.lock().unwrap().called = Some(sender.clone());
                }
                let (stage, sender) = (stage.clone(), sender.clone());
                tokio::spawn(async move { sender.send(stage.answer_text(&line).await) });
            }
            Some(answer) = answers.recv() => {
                let Ok(messages) = answer else { return };
                // Half an emoji, as JavaScript writes it, which no Rust string can hold.
                let lines: String = messages.iter().map(|message| format!("a log line\n{message}\n").replace("HALF", "\\ud83d")).collect();
                let _ = output.write_all(lines.as_bytes()).await;
            }
        }
    }
}

async fn over_http(State(stage): State<Arc<Stage>>, headers: HeaderMap, body: String) -> Response {
    {
        let mut seen = stage.seen.lock().unwrap();
        seen.authorization = headers
            .get("authorization")
            .map(|value| value.to_str().unwrap().to_owned());
        if let Some(stale) = seen
            .authorization
            .as_ref()
            .filter(|token| token.contains("revoked"))
        {
            return (StatusCode::BAD_REQUEST, format!("{stale} is no good")).into_response();
        }
        if headers.contains_key("mcp-session-id") && !seen.has_session {
            return StatusCode::NOT_FOUND.into_response();
        }
    }
    let headers = |media_type| [("content-type", media_type), ("mcp-session-id", "one")];
    match stage
        .answer_text(&body)
        .await
        .as_deref()
        .map_err(String::as_str)
    {
        Ok([]) => StatusCode::ACCEPTED.into_response(),
        Ok([only]) => (headers("application/json"), only.clone()).into_response(),
        Ok(several) => (
            headers("text/event-stream"),
            String::from_iter(several.iter().map(|message| format!("data: {message}\n\n"))),
        )
            .into_response(),
        Err("forget") => StatusCode::NOT_FOUND.into_response(),
        Err("redirect") => (StatusCode::TEMPORARY_REDIRECT, [("location", "/mcp")]).into_response(),
        Err(_) => {
            let broken =
                futures_util::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("dropped"))]);
            (headers("text/event-stream"), Body::from_stream(broken)).into_response()
        }
    }
}
