//! A host that has started `stepgate proxy`, and speaks to it line by line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{PATIENCE, Project, eventually};

pub(crate) struct Host {
    child: Child,
    lines: Receiver<String>,
    /// What has come and has not been asked for.
    pub(crate) backlog: Vec<Value>,
    pub(crate) instructions: String,
    sent: u64,
    /// What each request carries under the stateless revision.
    meta: Value,
}

impl Host {
    pub(crate) fn of(project: &Project) -> Self {
        Self::of_command(project, "proxy")
    }

    pub(crate) fn of_command(project: &Project, command: &str) -> Self {
        Self::by(project.command(command))
    }

    pub(crate) fn by(command: Command) -> Self {
        Self::offering(command, json!({}))
    }

    pub(crate) fn offering(command: Command, capabilities: Value) -> Self {
        let mut host = Self::silent(command, json!({}));
        let own = json!({"name": "host", "version": "1"});
        let agreed = host.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": own}),
        );
        host.instructions = agreed["result"]["instructions"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        assert_eq!(agreed["result"]["protocolVersion"], "2025-06-18");
        host.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        host
    }

    /// Has each later request carry `meta`.
    pub(crate) fn saying(&mut self, meta: Value) -> &mut Self {
        self.meta = meta;
        self
    }

    /// On the stateless revision, with the tasks extension.
    pub(crate) fn with_tasks(project: &Project) -> Self {
        Self::stateless(
            project,
            json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}),
        )
    }

    pub(crate) fn stateless(project: &Project, capabilities: Value) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "host", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        Self::silent(project.command("proxy"), meta)
    }

    fn silent(mut command: Command, meta: Value) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, (sender, lines)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            child,
            lines,
            backlog: Vec::new(),
            instructions: String::new(),
            sent: 0,
            meta,
        }
    }

    pub(crate) fn write(&mut self, message: &impl std::fmt::Display) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.sent += 1;
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = format!("p{}", self.sent).into();
        self.write(&json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}));
        self.sent
    }

    /// The first message that `is_wanted`. Every line on the way must be a message too.
    pub(crate) fn hear(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.backlog.iter().position(&is_wanted) {
                return self.backlog.remove(index);
            }
            let message: Value = self.lines.recv_timeout(PATIENCE).unwrap().parse().unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.backlog.push(message);
        }
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    fn response(&mut self, id: u64) -> Value {
        self.hear(|message| message["id"] == id && message["method"].is_null())
    }

    /// Answers the proxy's next request with `result`, and returns that request.
    pub(crate) fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.hear(|message| message["method"] == method);
        self.write(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        request
    }

    pub(crate) fn begin(&mut self, tool: &str, args: &Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": args}))
    }

    pub(crate) fn result(&mut self, id: u64) -> Value {
        let mut answer = self.response(id);
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    pub(crate) fn call(&mut self, tool: &str, args: &Value) -> Value {
        let id = self.begin(tool, args);
        self.result(id)
    }

    /// Makes a call whose text must begin with `start`, and returns that text.
    #[track_caller]
    pub(crate) fn expect(&mut self, tool: &str, args: &Value, start: &str) -> String {
        let text = text(&self.call(tool, args));
        assert!(text.starts_with(start), "{tool} {args}: {text}");
        assert!(!text.contains("stepgate"), "{text}");
        text
    }

    /// Makes a call with arguments as they are written, and returns the line that answers it.
    pub(crate) fn call_verbatim(&mut self, tool: &str, args: &str) -> String {
        self.write(&format!(
            r#"{{"method":"tools/call","params":{{"name":"{tool}","arguments":{args}}},"jsonrpc":"2.0","id":"verbatim"}}"#
        ));
        let mut lines = std::iter::repeat_with(|| self.lines.recv_timeout(PATIENCE).unwrap());
        lines
            .find(|line| line.contains(r#""id":"verbatim""#))
            .unwrap()
    }

    /// The most memory that the proxy has had at once.
    #[cfg(target_os = "linux")]
    pub(crate) fn peak_bytes(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        peak.unwrap().parse::<usize>().unwrap() << 10
    }

    pub(crate) fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        listed["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub(crate) fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) fn finish(mut self) {
        self.close_stdin();
        assert!(eventually(|| self.child.try_wait().unwrap()).success());
    }
}

/// Sends `SIGKILL`.
impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn text(result: &Value) -> String {
    let blocks = result["content"]
        .as_array()
        .unwrap_or_else(|| panic!("{result}"));
    Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
}
