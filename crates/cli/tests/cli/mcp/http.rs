//! The sessions and connections of `proxy --http`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{add_caller, proxied};
use crate::support::{Process, Project, eventually};

struct Served {
    process: Process,
    address: String,
    /// More lines for the head of each request.
    headers: String,
}

impl Served {
    fn of(project: &Project) -> Self {
        Self::by(project.spawn("proxy --http 0 --no-token"))
    }

    fn by(process: Process) -> Self {
        process.expect("/mcp");
        let said = process.stderr();
        let address = said.split("http://").nth(1).unwrap().split('/').next();
        Self {
            address: address.unwrap().to_owned(),
            headers: String::new(),
            process,
        }
    }

    fn connect(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn post(&self, session: Option<&str>, method: &str, params: &Value) -> TcpStream {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.send(session, &request)
    }

    fn send(&self, session: Option<&str>, message: &Value) -> TcpStream {
        let body = message.to_string();
        let session = session.map_or(String::new(), |id| format!("Mcp-Session-Id: {id}\r\n"));
        self.connect(&format!(
            "POST /mcp HTTP/1.0\r\nHost: localhost\r\n{session}{}Content-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        ))
    }

    fn begin_session(&self) -> String {
        self.begin_session_offering(json!({}))
    }

    fn begin_session_offering(&self, offer: Value) -> String {
        let own = json!({"name": "host", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": offer, "clientInfo": own});
        let answer = all_of(self.post(None, "initialize", &hello));
        let id = answer
            .split_once("mcp-session-id: ")
            .unwrap()
            .1
            .lines()
            .next();
        id.unwrap().to_owned()
    }
}

fn all_of(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn held_call() -> Value {
    json!({"name": "s_write", "arguments": {"then": "hold"}})
}

#[test]
fn a_call_in_flight_at_sigterm_is_answered() {
    let (upstream, project) = proxied("");
    for round in 0..3 {
        let (served, mut call) = (Served::of(&project), held_call());
        call["arguments"]["amount"] = round.into();
        let waiting = served.post(Some(&served.begin_session()), "tools/call", &call);
        upstream.await_calls(round + 1);
        served.process.signal(Signal::TERM);
        upstream.release();

        let answer = all_of(waiting);
        assert!(answer.contains("did {"), "{answer}");
        served.process.finish().exits(0);
    }
}

#[test]
fn past_the_limit_on_sessions_the_idlest_is_ended_and_never_one_that_is_in_a_call() {
    let (upstream, project) = proxied("");
    let served = Served::of(&project);
    let waiting = served.post(Some(&served.begin_session()), "tools/call", &held_call());
    upstream.await_calls(1);
    let status = |id: &str| all_of(served.post(Some(id), "ping", &json!({})))[9..12].to_owned();
    let sessions = Vec::from_iter((1..256).map(|_| served.begin_session()));
    assert_eq!(status(&sessions[0]), "200");

    served.begin_session();
    assert_eq!(
        [0, 1, 2].map(|at| status(&sessions[at])),
        ["200", "404", "200"]
    );
    upstream.release();
    assert!(all_of(waiting).contains("did {"));
}

#[test]
fn a_connection_that_says_nothing_more_is_closed() {
    let (_upstream, project) = proxied("");
    let served = Served::of(&project);
    let texts = [
        "",
        "POST /mcp HTTP/1.1\r\n",
        "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ];
    let idle = texts.map(|text| served.connect(text));
    served.begin_session();
    let answers = idle.map(all_of);
    assert!(answers[2].starts_with("HTTP/1.1 404"), "{answers:?}");
}

#[test]
fn headers_say_whose_call_it_is_only_beside_a_callers_token() {
    let (upstream, project) = proxied("");
    let token = add_caller(&project);
    let mut served = Served::of(&project);
    let (session, call) = (
        served.begin_session(),
        json!({"name": "s_write", "arguments": {}}),
    );
    served.headers = "Stepgate-Key: A17\r\nStepgate-Labels: {\"tenant\": \"acme\"}\r\n".to_owned();
    assert!(all_of(served.post(Some(&session), "tools/call", &call)).contains("INVALID"));

    served.headers += &format!("Authorization: Bearer {token}\r\n");
    for _ in 0..2 {
        assert!(all_of(served.post(Some(&session), "tools/call", &call)).contains("did {"));
    }
    assert_eq!(upstream.calls().len(), 1);
    project.run("runs --label tenant=acme").prints("s_write");
}

#[test]
fn a_reverse_proxys_name_is_taken_once_it_is_allowed() {
    let is_refused = |keys, host: &str| {
        let (_upstream, project) = proxied(keys);
        let served = Served::of(&project);
        let request = format!("DELETE /mcp HTTP/1.0\r\nHost: {host}\r\n\r\n");
        let answer = all_of(served.connect(&request));
        answer.starts_with("HTTP/1.0 403") && answer.contains("add that name to `allowed_hosts`")
    };
    let allowed = "allowed_hosts = ['stepgate.svc']";
    assert!(is_refused("", "stepgate.svc"));
    assert!(!is_refused(allowed, "stepgate.svc:8750"));
    assert!(!is_refused(allowed, "localhost"));
    assert!(is_refused(allowed, "other.svc"));
}

#[test]
fn health_and_metrics_need_no_token_and_show_nothing_that_a_host_wrote() {
    let (upstream, project) = proxied("");
    let served = Served::by(project.spawn("proxy --http 0"));
    let token = served.process.stderr();
    let token = token
        .split_once("ends: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let served = Served {
        headers: format!("Authorization: Bearer {token}\r\n"),
        ..served
    };
    let get = |path: &str| all_of(served.connect(&format!("GET {path} HTTP/1.0\r\n\r\n")));
    assert!(get("/healthz").starts_with("HTTP/1.0 200"));
    eventually(|| get("/readyz").starts_with("HTTP/1.0 200").then_some(()));

    let session = served.begin_session();
    let call = |name, args| {
        served.post(
            Some(&session),
            "tools/call",
            &json!({"name": name, "arguments": args}),
        )
    };
    all_of(call("s_read", json!({})));
    all_of(call("made_up", json!({})));
    let metrics = get("/metrics");
    for line in [
        r#"stepgate_proxy_calls_total{tool="s_read",state="done",code=""} 1"#,
        r#"stepgate_proxy_calls_total{tool="",state="refused",code="invalid"} 1"#,
        "stepgate_store_up 1",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }

    let _running = call("s_write", json!({"then": "hold"}));
    upstream.await_calls(2);
    served.process.signal(Signal::TERM);
    eventually(|| get("/readyz").ends_with("stopping\n").then_some(()));
}

#[test]
fn a_question_waits_until_only_one_hosts_call_can_have_caused_it() {
    let (upstream, project) = proxied("");
    let served = Served::of(&project);
    let hold = |amount: usize| {
        let session = served.begin_session_offering(json!({"elicitation": {}}));
        let args = json!({"then": "hold", "amount": amount});
        let call = served.post(
            Some(&session),
            "tools/call",
            &json!({"name": "s_read", "arguments": args}),
        );
        upstream.await_calls(amount);
        call
    };
    let (first, second) = (hold(1), hold(2));
    upstream.send(r#""id":1,"method":"elicitation/create","params":{"message":"Whose?"}"#);
    upstream.send(r#""id":2,"method":"ping""#);
    assert_eq!(upstream.reply()["id"], 2);
    upstream.release();
    assert!(!all_of(first).contains("Whose?"));
    let mut lines = BufReader::new(second).lines();
    assert!(lines.any(|line| line.unwrap().contains("Whose?")));
}

#[test]
fn a_question_is_refused_if_the_request_that_may_have_caused_it_is_cancelled() {
    let (upstream, project) = proxied("");
    project.edit("stepgate.toml", "[mcp.s]", "[mcp.s]\nresources = true");
    let served = Served::of(&project);
    let [first, second] =
        [(); 2].map(|()| served.begin_session_offering(json!({"elicitation": {}})));
    let _read = served.post(
        Some(&first),
        "resources/read",
        &json!({"uri": "note://never"}),
    );
    let call = json!({"name": "s_read", "arguments": {"then": "hold"}});
    let _call = served.post(Some(&second), "tools/call", &call);
    upstream.await_calls(2);
    upstream.send(r#""id":1,"method":"elicitation/create","params":{"message":"Whose?"}"#);
    upstream.send(r#""id":2,"method":"ping""#);
    assert_eq!(upstream.reply()["id"], 2);

    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    all_of(served.send(Some(&first), &cancel));
    assert!(upstream.reply()["error"].is_object());
}

#[test]
fn a_question_that_its_host_leaves_open_does_not_keep_a_later_call_from_asking() {
    let (upstream, project) = proxied("");
    let served = Served::of(&project);
    let mut open = Vec::new();
    for count in 1..=2 {
        let session = served.begin_session_offering(json!({"elicitation": {}}));
        let call = json!({"name": "s_read", "arguments": {"then": "hold", "amount": count}});
        let mut lines = BufReader::new(served.post(Some(&session), "tools/call", &call)).lines();
        upstream.await_calls(count);
        upstream.send(&format!(
            r#""id":{count},"method":"elicitation/create","params":{{"message":"Question {count}"}}"#
        ));
        let asked = lines.find(|line| line.as_ref().unwrap().contains("Question"));
        assert!(
            asked
                .unwrap()
                .unwrap()
                .contains(&format!("Question {count}"))
        );
        open.push(lines);
    }
}
