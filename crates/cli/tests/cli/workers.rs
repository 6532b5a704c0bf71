//! `worker`, and the runs that are queued for it.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Latch, Process, Project, Provider, Terminal, eventually, refund, say};

fn logged(stderr: &str, event: &str) -> Vec<Value> {
    let lines = stderr
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).expect(line));
    lines.filter(|line| line["event"] == event).collect()
}

fn get(worker: &Process, path: &str) -> String {
    worker.expect("started");
    let address = logged(&worker.stderr(), "started")[0]["listen"].take();
    let mut stream = TcpStream::connect(address.as_str().unwrap()).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

/// A worker whose tool has paid and not yet answered.
fn in_a_payment(settings: &str) -> (Project, Latch, Process) {
    let project =
        Project::refunding().with(&format!("policy.remote_mutation = 'allow'\n{settings}"));
    let latch = Latch::new(&project);
    project.run("run --detach --id r1 goal").exits(0);
    let worker = project.spawn("worker --listen 0");
    latch.wait_for_payment();
    (project, latch, worker)
}

#[test]
fn a_run_that_is_queued_twice_is_one_run_which_a_worker_takes_through_its_approval() {
    let project = Project::refunding().with("notify.command = ['sh', '-c', 'cat >>told']");
    project
        .run("run --detach --id r1 goal")
        .exits(0)
        .prints("Created");
    project
        .run("run --detach --id r1 goal")
        .exits(0)
        .prints("Already created");
    for other in [
        "other",
        "goal --label a=b",
        "goal --context 1",
        "goal --scope s",
    ] {
        project
            .run(&format!("run --detach --id r1 {other}"))
            .exits(2)
            .tells("already exists");
    }

    let log = project.run("worker --until-idle").exits(0).stderr;
    assert_eq!(logged(&log, "left")[0]["waiting_for"], "approval");
    project.run("worker --until-idle").exits(0);
    assert_eq!(project.read("told").lines().count(), 1);
    project.approve();
    project.run("worker --until-idle").exits(0);
    assert_eq!(
        (project.payments(), project.show()["status"].take()),
        (vec![40], json!("completed"))
    );
}

#[test]
fn on_sigterm_it_finishes_the_call_in_flight_and_releases_the_run() {
    let (project, latch, worker) = in_a_payment("worker.grace = '0s'");
    assert!(get(&worker, "/readyz").contains("200 OK"));
    assert!(get(&worker, "/metrics").contains("\nstepgate_runs_in_hand 1\n"));
    worker.signal(Signal::TERM);
    worker.expect("waiting_for_mutations");
    assert!(get(&worker, "/readyz").contains("503") && get(&worker, "/healthz").contains("200 OK"));
    latch.release();
    worker.finish().exits(0);

    let run = project.show();
    assert_eq!(
        (&run["status"], &run["lease"]),
        (&json!("queued"), &Value::Null)
    );
    assert_eq!(run["steps"][0]["calls"][0]["status"], "succeeded");
    project.run("worker --until-idle").exits(0);
    assert_eq!(
        (project.payments(), project.show()["status"].take()),
        (vec![40], json!("completed"))
    );
}

#[test]
fn a_second_signal_abandons_the_call() {
    let (project, _latch, worker) = in_a_payment("");
    worker.signal(Signal::TERM);
    worker.expect("finishing");
    worker.signal(Signal::TERM);
    worker.finish().exits(0);
    assert_eq!(project.show()["steps"][0]["calls"][0]["status"], "unknown");
}

#[test]
fn a_killed_workers_run_is_taken_over_and_not_paid_again() {
    let (project, _latch, worker) = in_a_payment("lease_ttl = '1s'");
    worker.kill();
    let log = project.run("worker --until-idle").exits(0).stderr;
    assert_eq!(logged(&log, "took_over").len(), 1);
    assert_eq!(project.show()["steps"][0]["calls"][0]["status"], "unknown");
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_run_whose_tool_kills_its_worker_is_parked() {
    let project = Project::scripted(&[crate::support::call("poison", json!({}))]).with(
        "lease_ttl = '1s'\nworker.max_crashes = 2\n[tools.poison]\ncommand = ['sh', '-c', 'kill -9 $PPID']\n\
         description = 'Kills its caller.'\neffect = 'read_only'\nschema = {}",
    );
    project.run("run --detach --id r1 goal").exits(0);
    let codes = [(); 3].map(|()| project.run("worker --until-idle").code);
    assert_eq!(codes, [None, None, Some(0)]);
    project
        .run("show r1")
        .exits(0)
        .prints("repeated_crashes")
        .prints("2 holders in a row");
}

#[test]
fn metrics_count_what_it_did() {
    let (_project, latch, worker) = in_a_payment("");
    latch.release();
    worker.expect("completed");
    let metrics = get(&worker, "/metrics");
    for line in [
        r#"stepgate_runs_taken_total{status="queued"} 1"#,
        r#"stepgate_runs_left_total{status="completed",reason="goal_completed"} 1"#,
        r#"stepgate_calls_total{tool="refund",end="succeeded"} 1"#,
        "stepgate_queue_wait_seconds_count 1",
        "stepgate_runs_in_hand 0",
        "# EOF",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "no {line} in {metrics}"
        );
    }
}

#[test]
fn runs_that_an_outage_paused_go_on_by_themselves_unless_a_person_paused_them() {
    let provider = Provider::demanding("right", &[say("Done.")]);
    let project = provider
        .project("api_key_env = 'KEY'")
        .with("worker.probe_after = '10ms'");
    let with_key = |key, args: &str| Process::spawn(project.command(args).env("KEY", key));
    for run in ["--id r1", "--id r2", "--id r3 --label hold=yes"] {
        with_key("wrong", &format!("run {run} goal"))
            .finish()
            .exits(3);
    }
    project
        .run("pause --label hold=yes")
        .exits(0)
        .tells("Paused 1 run");

    let worker = with_key("right", "worker");
    let count = |status| {
        project
            .run(&format!("runs --json --status {status}"))
            .json()
            .as_array()
            .unwrap()
            .len()
    };
    eventually(|| (count("completed") == 2).then_some(()));
    assert_eq!(
        (logged(&worker.stderr(), "probing").len(), count("paused")),
        (1, 1)
    );
}

#[test]
fn a_scopes_budget_holds_across_runs_until_the_config_raises_it() {
    let provider = Provider::playing(&[say("Done.")]);
    let project = provider
        .project("price = { input = 0, output = 1000 }\nmax_output_tokens = 100")
        .with("limits.scope_budget = { max_cost = 0.10, per = 'total' }")
        .with("limits.on_limit = 'pause'");
    project.run("run goal").exits(2).tells("needs a scope");
    project.run("run --scope team goal").exits(0);
    project.run("run --scope other goal").exits(0);
    project
        .run("run --scope team --id r1 goal")
        .exits(3)
        .tells("scope's budget")
        .tells("resume r1\n");
    project.edit("stepgate.toml", "0.10", "1");
    project.run("resume r1").exits(0);
}

#[test]
fn what_a_worker_cannot_work_with_is_refused_before_a_database_is_made() {
    for (settings, fault) in [
        ("agent.name = 'proxy'", "reserved for the proxy's runs"),
        ("agent.scope = 'a b'", "scope"),
        ("worker.concurrency = 0", "line 1"),
        (
            "limits.scope_budget = { max_cost = 1, per = 'week' }",
            "month",
        ),
    ] {
        let project = Project::scripted(&[refund(1)]).with(settings);
        project.run("worker").exits(2).tells(fault);
        assert!(!project.path("stepgate.db").exists());
    }
}

#[test]
fn a_run_that_had_to_be_skipped_is_no_success() {
    let project = Project::refunding();
    project.run("run --detach --id r1 goal").exits(0);
    project
        .database()
        .execute_batch("UPDATE events SET at = 0")
        .unwrap();
    project
        .run("worker --until-idle")
        .exits(1)
        .tells(r#""undone":1"#);
}

#[test]
fn a_person_at_a_prompt_sees_the_end_of_a_run_that_a_worker_has_taken() {
    let project = Project::refunding().with("worker.poll = '5ms'");
    let latch = Latch::new(&project);
    let worker = project.spawn("worker");
    worker.expect("started");
    let mut terminal = Terminal::open(&project.command("run --id r1 goal"));
    terminal.expect("Approve refund?");
    // Somebody else decides, which the worker notices long before the prompt does.
    project.approve();
    latch.wait_for_payment();
    std::thread::sleep(std::time::Duration::from_millis(500));
    latch.release();
    terminal.exits(0);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_server_that_is_named_amiss_is_refused_without_its_password() {
    let project = Project::refunding();
    for args in [
        "--db 'host=127.0.0.1 password=hunter2' worker --until-idle",
        "--db postgres:/me:hunter2@127.0.0.1/app runs",
        "copy postgres://me:hunter2@127.0.0.1/app",
        "postgres://me:hunter2@127.0.0.1/app",
    ] {
        let refused = project.run(args).exits(2);
        assert!(!format!("{refused:?}").contains("hunter2"), "{args}");
    }
}
