//! A SQLite database that is removed, replaced or locked while commands use it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::serve::Served;
use crate::support::{Host, Project, eventually};

const ALL: &[&str] = &["stepgate.db", "stepgate.db-wal", "stepgate.db-shm"];
const GONE: &str = "was removed or replaced while it was in use";

fn paying() -> Project {
    Project::refunding().with("policy.remote_mutation = 'allow'")
}

fn remove(project: &Project, files: &[&str]) {
    for file in files {
        fs::remove_file(project.path(file)).unwrap();
    }
}

fn pay(host: &mut Host, amount: u32, answer: &str) {
    host.expect("refund", &json!({"amount": amount}), answer);
}

#[test]
fn a_proxy_starts_nothing_once_any_of_the_files_is_removed_or_replaced() {
    let replace = |project: &Project| {
        fs::copy(project.path("stepgate.db"), project.path("backup")).unwrap();
        fs::rename(project.path("backup"), project.path("stepgate.db")).unwrap();
    };
    let changes: [&dyn Fn(&Project); 5] = [
        &|project| remove(project, ALL),
        &|project| remove(project, &ALL[..1]),
        &|project| remove(project, &ALL[1..2]),
        &|project| remove(project, &ALL[2..]),
        &replace,
    ];
    for change in changes {
        let project = paying();
        let mut host = Host::of(&project);
        pay(&mut host, 1, "{");
        change(&project);
        pay(&mut host, 2, "UNAVAILABLE");
        assert_eq!(project.payments(), [1]);
    }
}

#[test]
fn what_a_removed_log_held_is_saved_and_no_other_process_starts_without_it() {
    let project = paying();
    let mut host = Host::of(&project);
    pay(&mut host, 1, "{");
    remove(&project, &ALL[1..]);

    let second = project.run("run goal");
    assert_eq!(project.payments(), [1]);
    second
        .exits(1)
        .tells("-wal is missing while another process has the database open");

    // A kill, so that nothing depends on how it closes the database.
    drop(host);
    pay(&mut Host::of(&project), 1, "DUPLICATE");
    assert_eq!(project.run("verify --json").exits(0).json()["runs"], 1);
}

#[test]
fn a_worker_says_what_is_gone_and_is_not_ready() {
    let project = paying();
    let worker = project.spawn("worker --listen 0");
    worker.expect("}\n");
    let started: Value = worker.stderr().lines().next().unwrap().parse().unwrap();
    let is_ready = || {
        let mut stream = TcpStream::connect(started["listen"].as_str().unwrap()).unwrap();
        write!(stream, "GET /readyz HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer.contains("200 OK")
    };
    assert!(is_ready());

    remove(&project, ALL);
    worker.expect(GONE);
    eventually(|| (!is_ready()).then_some(()));
}

#[test]
fn a_server_takes_no_run_that_nobody_would_find() {
    let project = paying();
    let server = Served::by(project.spawn("serve --listen 0"));
    remove(&project, ALL);
    assert_eq!(server.call("POST", "runs", r#"{"goal": "goal"}"#).0, 503);
    server.process.expect(GONE);
}

#[test]
fn a_command_says_which_lock_it_waits_for_and_then_goes_on() {
    let project = paying();
    project.run("run --detach --id r1 goal").exits(0);
    let holder = project.database();
    holder
        .execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        .unwrap();

    let commands = [
        "runs",
        "cancel r1",
        "run --detach goal",
        "worker --until-idle",
    ];
    let waiting = commands.map(|command| project.spawn(command));
    for process in &waiting {
        process.expect("another process to unlock ");
    }
    drop(holder);
    let [.., worker] = waiting.map(|process| process.finish().exits(0));
    assert!(worker.stderr.lines().all(|line| line.starts_with('{')));
}
