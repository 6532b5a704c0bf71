//! `--break` and `--step` on a real pseudo-terminal, and `debug` over MCP.

use serde_json::{Value, json};

use crate::support::{Host, Project, Terminal, call, refund, say};

fn mailing() -> Project {
    Project::scripted(&[
        call("lookup", json!({"order": "A17"})),
        call("send_email", json!({"to": ""})),
        say("Sent."),
    ])
}

fn open(project: &Project, args: &str) -> Terminal {
    Terminal::open(&project.command(args))
}

#[test]
fn a_person_stops_before_a_call_looks_and_puts_its_arguments_right() {
    let project = mailing();
    open(&project, "run --id r1 --break send_email goal")
        .answer("Stopped before send_email (step 1, breakpoint 1)", "")
        .answer("remove all breakpoints", "inspect")
        .answer("Arguments", "trace")
        .answer("call_0_0 lookup", "edit {")
        .answer("not JSON", "edit")
        .answer("write it as: edit JSON", "note app tier \"gold\"")
        .answer("still stopped", "message Be brief.")
        .answer("still stopped", "b after:send_email")
        .answer("breakpoint 2", r#"e {"to": "a@shop.example"}"#)
        .answer("Stopped after send_email", "override \"queued\"")
        .expect("(injected)")
        .exits(0);

    assert_eq!(project.read("outbox"), "{\"to\":\"a@shop.example\"}\n");
    assert_eq!(project.show()["steps"][1]["calls"][0]["result"], "queued");
    assert_eq!(
        (
            project.events("noted").len(),
            project.events("steered").len()
        ),
        (1, 1)
    );
    project.run("verify").exits(0);
}

#[test]
fn stepping_visits_each_point_until_the_person_detaches() {
    let project = mailing();
    open(&project, "run --id r1 --step goal")
        .answer("Stopped before the model", "s")
        .answer("Stopped after the model", "s")
        .answer("Stopped before lookup", "fail no such order")
        .answer("Stopped before the model", "break *")
        .answer("breakpoint 1", "c")
        .answer("Stopped before send_email", "skip")
        .exits(0);
    let statuses = [0, 1].map(|step| project.show()["steps"][step]["calls"][0]["status"].take());
    assert_eq!(statuses, ["failed", "skipped"]);

    open(&project, "run --step --break '*' goal")
        .answer("Stopped before the model", "detach")
        .exits(0);
    assert_eq!(project.read("outbox").lines().count(), 1);
}

#[test]
fn a_breakpoint_comes_after_the_approval_and_an_edit_asks_again() {
    let project = Project::refunding();
    open(&project, "run --break refund goal")
        .answer("Approve refund?", "y")
        .answer("Stopped before refund", r#"edit {"amount": 900}"#)
        .expect("900")
        .answer("Approve refund?", "n")
        .exits(1);
    assert!(project.payments().is_empty());
}

#[test]
fn leaving_or_dying_at_a_breakpoint_loses_neither_it_nor_the_payment() {
    let project = Project::refunding().with("lease_ttl = '1s'\npolicy.remote_mutation = 'allow'");
    let mut first = open(
        &project,
        "run --id r1 --break refund --break after:refund goal",
    );
    first
        .expect("Stopped before refund")
        .expect("› ")
        .ctrl_c()
        .exits(3);
    assert_eq!(
        (project.show()["status"].take(), project.payments()),
        (json!("paused"), vec![])
    );

    let mut second = open(&project, "resume r1");
    second
        .answer("Stopped before refund", "c")
        .expect("Stopped after refund");
    drop(second);
    open(&project, "resume r1 --wait")
        .answer("Stopped after refund", "c")
        .exits(0);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_cancel_from_elsewhere_closes_the_prompt() {
    let project = mailing();
    let mut terminal = open(&project, "run --id r1 --break send_email goal");
    terminal.expect("Stopped before").expect("› ");
    project.run("cancel r1").exits(0);
    terminal.expect("stopped elsewhere").exits(1);
    assert!(!project.path("outbox").exists());
}

#[test]
fn a_breakpoint_that_nobody_could_answer_or_that_names_no_tool_starts_nothing() {
    let project = mailing();
    project
        .run("run --break lookup goal")
        .exits(2)
        .tells("need a terminal");
    open(&project, "run --break lokup goal")
        .expect("no tool matches")
        .exits(2);
    assert_eq!(project.run("runs --json").json(), json!([]));
}

fn ask(host: &mut Host, tool: &str, args: &Value) -> Value {
    host.call(tool, args)["structuredContent"].take()
}

#[test]
fn a_request_that_is_not_json_is_answered_and_the_next_is_served() {
    let project = Project::refunding();
    let mut host = Host::of_command(&project, "debug");
    let answer = host.call_verbatim("test_run", r#"{"goal":NaN}"#);
    assert!(answer.contains(r#""code":-32700"#), "{answer}");
    assert!(host.tools().contains(&"test_run".to_owned()));
}

#[test]
fn a_stored_run_is_forked_under_another_policy_or_prompt_and_is_left_as_it_was() {
    let project = Project::scripted(&[call("lookup", json!({})), refund(40), say("Refunded.")])
        .with("policy.remote_mutation = 'allow'");
    let mut host = Host::of_command(&project, "debug");
    let fork = json!({"run": "r1", "step": 1});
    assert_eq!(
        ask(&mut host, "test_run", &json!({"fork": fork}))["error"]["code"],
        "no_such_run"
    );
    project.run("run --id r1 goal").exits(0);
    let before = project.run("events r1 --json").stdout;

    let denied = ask(
        &mut host,
        "test_run",
        &json!({"fork": fork, "policy": "[policy]\nremote_mutation = 'deny'"}),
    );
    let step = ask(
        &mut host,
        "test_step",
        &json!({"session": denied["session"], "step": 1}),
    );
    assert_eq!(step["step"]["calls"][0]["status"], "denied");

    let start =
        json!({"fork": fork, "model": "default", "instructions": "Be brief.", "stepping": true});
    let own = json!({"session": ask(&mut host, "debug_start", &start)["session"]});
    assert_eq!(
        ask(&mut host, "debug_wait", &own)["pause"]["request"]["instructions"],
        "Be brief."
    );
    ask(
        &mut host,
        "debug_release",
        &json!({"session": own["session"], "action": "detach"}),
    );
    assert_eq!(
        ask(&mut host, "debug_wait", &own)["run"]["result"],
        "Refunded."
    );

    for (start, code) in [
        (json!({"attach": "r1"}), "not_allowed"),
        (
            json!({"fork": fork, "policy": "[policy]\nread_only = 'maybe'"}),
            "setup_failed",
        ),
        (json!({"fork": fork, "model": "other"}), "setup_failed"),
    ] {
        let refused = host.call("debug_start", &start);
        assert_eq!(
            (
                &refused["isError"],
                &refused["structuredContent"]["error"]["code"]
            ),
            (&json!(true), &json!(code))
        );
    }
    project.edit("stepgate.toml", "[tools.lookup]", "[tool.lookup]");
    assert_eq!(
        ask(&mut host, "test_trace", &json!({"run": "r1"}))["error"]["code"],
        "setup_failed"
    );
    project.edit("stepgate.toml", "[tool.lookup]", "[tools.lookup]");
    host.finish();
    assert_eq!(
        (project.payments(), project.run("events r1 --json").stdout),
        (vec![40], before)
    );
}

#[test]
fn a_live_debugger_finds_its_durable_breakpoint_again_after_a_restart() {
    let project = mailing();
    project.run("run --detach --id r1 goal").exits(0);
    for breakpoints in [
        json!([{"at": "after_call", "tool": "send_email", "durable": true}]),
        json!([]),
    ] {
        let mut host = Host::of_command(&project, "debug --live");
        let started = ask(
            &mut host,
            "debug_start",
            &json!({"attach": "r1", "breakpoints": breakpoints}),
        );
        let stopped = ask(
            &mut host,
            "debug_wait",
            &json!({"session": started["session"]}),
        );
        assert_eq!(stopped["pause"]["call"]["status"], "succeeded", "{stopped}");
        host.finish();
    }
    project.run("resume r1").exits(0);
    assert_eq!(project.read("outbox").lines().count(), 1);
}
