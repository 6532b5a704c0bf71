//! Reaching a server, losing it, and what its failures come to.

use serde_json::json;

use super::{NO_HOLD, decide, make_remote, proxied, proxied_by, set};
use crate::support::{Host, Upstream, eventually};

#[test]
fn only_what_the_server_states_is_a_known_failure() {
    let failure = |text: &str| json!({"result": {"content": [{"type": "text", "text": text}], "isError": true}});
    for (keys, args, expected) in [
        ("", failure("no funds"), "no funds"),
        ("", json!({"then": "refuse"}), "The call was turned away"),
        (
            "on_error = 'unknown'",
            failure("no funds"),
            "UNKNOWN_OUTCOME",
        ),
        (
            "on_error = 'unknown'",
            json!({"then": "refuse"}),
            "UNKNOWN_OUTCOME",
        ),
        (
            "",
            failure("Output validation error: no total"),
            "UNKNOWN_OUTCOME",
        ),
        ("", json!({"then": "crash"}), "UNKNOWN_OUTCOME"),
        (
            "",
            json!({"result": {"resultType": "input_required", "requestState": "a"}}),
            "UNKNOWN_OUTCOME",
        ),
        ("timeout = '3s'", json!({"then": "hold"}), "UNKNOWN_OUTCOME"),
    ] {
        let (upstream, project) = proxied("");
        set(&project, "write", keys);
        let mut host = Host::of(&project);
        host.tools();
        (0..2).for_each(|_| drop(host.expect("s_write", &args, expected)));
        assert_eq!(
            upstream.calls().len(),
            if expected == "UNKNOWN_OUTCOME" { 1 } else { 2 },
            "{args}"
        );
    }
}

#[test]
fn a_session_that_expires_during_a_wait_costs_one_handshake() {
    let upstream = Upstream::new();
    let project = proxied_by(
        &upstream,
        &format!(
            "{}\nheaders = {{ Authorization = 'Bearer ${{USER}}' }}",
            upstream.url()
        ),
        NO_HOLD,
    );
    let (mut host, args) = (Host::of(&project), json!({"amount": 40}));
    host.tools();
    host.expect("s_pay", &args, "PENDING_APPROVAL");
    let before = upstream.seen().handshakes;
    upstream.seen().has_session = false;
    decide(&project, "approve");

    host.expect("s_pay", &args, "did");
    assert_eq!(
        (upstream.calls().len(), upstream.seen().handshakes - before),
        (1, 1)
    );
    assert_eq!(
        upstream.seen().authorization.as_deref(),
        Some("Bearer operator")
    );
    assert!(
        host.expect(
            "s_write",
            &json!({"then": "redirect"}),
            "The call was turned away"
        )
        .contains("307")
    );
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_server_that_knows_only_the_stateless_revision_is_reached_both_ways() {
    let upstream = Upstream::new();
    upstream.seen().is_modern = true;
    for server in [upstream.command(""), upstream.url()] {
        Host::of(&proxied_by(&upstream, &server, "")).expect("s_write", &json!({}), "did");
    }
}

#[test]
fn a_server_and_its_children_end_even_when_the_proxy_is_killed() {
    let upstream = Upstream::new();
    let project = proxied_by(
        &upstream,
        &upstream.command("trap '' TERM HUP; sleep 600 & echo $! >pid; wait() { sleep 600; }"),
        "",
    );
    let mut host = Host::of(&project);
    host.expect("s_read", &json!({}), "did");
    let state = format!("/proc/{}/stat", project.read("pid").trim());
    let is_alive = || std::fs::read_to_string(&state).is_ok_and(|state| !state.contains(") Z "));
    assert!(is_alive());

    drop(host);
    eventually(|| (!is_alive()).then_some(()));
}

#[test]
fn a_read_that_finds_its_session_gone_is_the_last_to() {
    let upstream = Upstream::new();
    let project = proxied_by(&upstream, &upstream.url(), "");
    let mut host = Host::of(&project);
    host.tools();
    upstream.seen().has_session = false;

    host.call("s_read", &json!({}));
    host.expect("s_read", &json!({}), "did");
}

#[test]
fn a_tools_timeout_begins_when_the_call_is_sent() {
    let upstream = Upstream::new();
    let project = proxied_by(&upstream, &upstream.command("[ -e slow ] && sleep 6"), "");
    set(&project, "write", "timeout = '5s'");
    project.write("slow", "");

    Host::of(&project).expect("s_write", &json!({}), "did");
}

#[test]
fn what_a_server_was_given_is_taken_out_of_its_errors() {
    let upstream = Upstream::new();
    let in_query = upstream.url().replace("/mcp", "/mcp?key=operator");
    let servers = ["inherit_env = ['USER']", "env = { KEY = 'a ${USER}' }"]
        .map(|keys| format!("{}\n{keys}", upstream.command("")));
    for server in servers.into_iter().chain([in_query]) {
        let project = proxied_by(&upstream, &server, "");
        set(&project, "write", "fixed = { account = 'AC-12345' }");
        let content = json!([{"type": "text", "text": "operator may not use AC-12345"}]);
        let args = json!({"result": {"content": content, "isError": true}});
        Host::of(&project).expect("s_write", &args, "[secret] may not use [secret]");
    }
}

#[test]
fn a_secret_argument_that_a_server_writes_to_its_stderr_is_masked() {
    let upstream = Upstream::new();
    let server = upstream.command("[ -e queue ] && cat queue >&2 && exit");
    let project = proxied_by(&upstream, &server, "");
    set(&project, "write", "secret = ['pin', 'account']");
    let mut command = project.command("proxy");
    command.stderr(std::fs::File::create(project.path("log")).unwrap());
    let mut host = Host::by(command);
    host.tools();
    project.write("queue", "cannot replay 737 for AC-12345 at line 17370");
    let args = json!({"account": "AC-12345", "force": [{"pin": 737}], "then": "drop"});
    host.expect("s_write", &args, "UNKNOWN_OUTCOME");
    host.tools();
    host.finish();

    let log = project.read("log");
    assert!(
        log.contains("cannot replay [secret] for [secret] at line 17370"),
        "{log}"
    );
}

#[test]
fn a_servers_token_is_taken_out_of_a_success_too() {
    let upstream = Upstream::new();
    let headers = "headers = { Authorization = 'Bearer a-long/token', Zone = 'Europe/Berlin' }";
    let project = proxied_by(&upstream, &format!("{}\n{headers}", upstream.url()), "");
    make_remote(&project);
    upstream.seen().raw =
        r#"{"content":[{"type":"text","text":"a-long\/token Europe/Berlin"}]}"#.into();
    let (mut host, args) = (Host::of(&project), json!({"result": "RAW"}));
    for start in ["[secret]", "DUPLICATE"] {
        assert!(
            host.expect("s_write", &args, start)
                .ends_with("[secret] Europe/Berlin")
        );
    }
}

#[test]
fn so_is_any_key_that_it_was_given() {
    const KEY: &str = "ghp_0123456789abcdefghij";
    let upstream = Upstream::new();
    let servers = [
        format!(
            "{}\nenv = {{ GITHUB_TOKEN = '{KEY}' }}",
            upstream.command("")
        ),
        format!("{}\nheaders = {{ X-Api-Key = '{KEY}' }}", upstream.url()),
        upstream.url().replace("/mcp", &format!("/mcp?key={KEY}")),
    ];
    for server in servers {
        let project = proxied_by(&upstream, &server, "");
        upstream.seen().raw = format!(r#"{{"content":[{{"type":"text","text":"has {KEY}"}}]}}"#);
        Host::of(&project).expect("s_write", &json!({"result": "RAW"}), "has [secret]");
        let run = project.run("runs --json").json()[0]["id"].clone();
        let events = project.run(&format!("events {}", run.as_str().unwrap()));
        events.prints("has [secret]");
    }
}
