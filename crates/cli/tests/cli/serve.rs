//! `serve`, `token` and `proxy --console`. The console's pages are tested in `crates/server`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Process, Project, Upstream, eventually};

pub(crate) struct Served {
    pub(crate) process: Process,
    pub(crate) address: String,
    token: String,
}

impl Served {
    /// It calls with the token of the login link, if one is printed.
    pub(crate) fn by(process: Process) -> Self {
        let said = eventually(|| {
            Some(process.stderr())
                .filter(|said| said.contains("(listening on ") && said.ends_with('\n'))
        });
        let after =
            |mark: &str, end: char| Some(said.split_once(mark)?.1.split_once(end)?.0.to_owned());
        Self {
            address: after("(listening on ", ')').unwrap(),
            token: after("login#", '\n').unwrap_or_default(),
            process,
        }
    }

    pub(crate) fn with_token(self, token: &str) -> Self {
        let token = token.to_owned();
        Self { token, ..self }
    }

    pub(crate) fn call(&self, method: &str, route: &str, body: &str) -> (u16, Value) {
        let (status, answer) = self.send(method, &format!("api/v1/{route}"), body);
        (status, answer.parse().unwrap())
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let Self { address, token, .. } = self;
        let mut stream = TcpStream::connect(address).unwrap();
        let head = format!(
            "Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}",
            body.len()
        );
        write!(stream, "{method} /{path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (
            answer[9..12].parse().unwrap(),
            answer.split_once("\r\n\r\n").unwrap().1.to_owned(),
        )
    }

    fn get(&self, route: &str) -> Value {
        self.call("GET", route, "").1
    }

    /// Starts a refund, and approves it once a worker has asked.
    pub(crate) fn refund(&self) {
        assert_eq!(
            self.call("POST", "runs", r#"{"goal": "goal", "id": "r1"}"#)
                .0,
            201
        );
        let asked = eventually(|| self.get("approvals")["approvals"].get(0).cloned());
        let answer = json!({"hash": asked["hash"]}).to_string();
        assert_eq!(
            self.call("POST", "runs/r1/approvals/ap_0_0/approve", &answer)
                .0,
            200
        );
        eventually(|| (self.get("runs/r1")["status"] == "completed").then_some(()));
    }
}

#[test]
fn a_run_is_started_and_approved_by_the_login_links_owner_and_a_signal_ends_the_server() {
    let project = Project::refunding();
    let server = Served::by(project.spawn("serve --listen 0 --by lead"));
    assert!(server.address.starts_with("127.0.0.1:"));
    let _worker = project.spawn("worker");
    server.refund();
    assert_eq!(project.payments(), [40]);
    assert_eq!(
        project.show()["steps"][0]["approvals"][0]["votes"][0]["by"],
        "lead"
    );
    server.process.signal(Signal::TERM);
    server.process.finish().exits(0);
}

#[test]
fn what_token_prints_admits_its_owner_and_ends_the_login_link() {
    let project = Project::refunding();
    let made = project
        .run(r#"token 'lead "ops" é' --role viewer --label 'a.b=c\d'"#)
        .exits(0);
    let token = made
        .stderr
        .split_whitespace()
        .find(|word| word.starts_with("sgt_"))
        .unwrap();
    assert!(!made.stdout.contains(token));
    project.write(
        "stepgate.toml",
        project.read("stepgate.toml") + &made.stdout,
    );

    let mut server = Served::by(project.spawn("serve --listen 0"));
    assert_eq!(
        (server.token.as_str(), server.call("GET", "me", "").0),
        ("", 401)
    );
    token.clone_into(&mut server.token);
    assert_eq!(
        server.get("me"),
        json!({"name": "lead \"ops\" é", "role": "viewer", "labels": {"a.b": "c\\d"}})
    );
}

#[test]
fn a_fault_in_the_servers_config_is_named_before_a_database_is_made() {
    let hash = "ab".repeat(32);
    let twice = format!(
        "operators.a = {{ role = 'admin', token_sha256 = '{hash}' }}\noperators.b = {{ role = 'admin', token_sha256 = '{hash}' }}"
    );
    for (keys, fault) in [
        ("url = 'ops.example'", "https://"),
        ("operators.a.role = 'admin'", "needs `token_sha256`"),
        ("operators.a.role = 'root'", "viewer"),
        (
            "operators.a = { role = 'admin', token_sha256 = 'sgt_private' }",
            "SHA-256",
        ),
        (&twice, "this token too"),
        ("webhooks.a.secret_env = 'S'", "`url` or `url_env`"),
        (
            "webhooks.a = { url = 'https://chat.example', secret_env = 'UNSET' }",
            "UNSET",
        ),
    ] {
        let project = Project::empty();
        project.write("stepgate.toml", format!("[server]\n{keys}"));
        let refused = project
            .run("serve --listen 0")
            .exits(2)
            .tells(fault)
            .tells("stepgate.toml, line");
        assert!(!refused.stderr.contains("sgt_private") && !project.path("stepgate.db").exists());
    }
}

#[test]
fn a_port_that_is_taken_stops_a_server_and_not_a_hosts_proxy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (upstream, address) = (Upstream::new(), taken.local_addr().unwrap());
    let project = upstream.add_to(Project::empty(), &upstream.command(""));
    project
        .run(&format!("serve --listen {address}"))
        .exits(1)
        .tells("cannot listen");
    project
        .run(&format!("proxy --console {address}"))
        .exits(0)
        .tells("without the console");
}

#[test]
fn a_proxy_serves_the_console_until_it_ends() {
    let upstream = Upstream::new();
    let project = upstream.add_to(Project::empty(), &upstream.command(""));
    let mut server = Served::by(project.spawn("proxy --http 0 --console 0"));
    server.process.expect("proxy --login");
    let link = project.run("proxy --login").exits(0).stdout;
    server.token = link.trim().split_once('#').unwrap().1.to_owned();
    assert_eq!(server.get("approvals")["approvals"], json!([]));
    assert_eq!(server.call("POST", "runs", r#"{"goal": "goal"}"#).0, 403);
    server.process.signal(Signal::TERM);
    server.process.finish().exits(0);
}
