//! A proxy's scope, and what is kept around it: a lock file, a webhook's notices, an exporter's
//! cursor and a recording.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::inbox::Inbox;
use super::{Sample, approve};
use crate::support::{Host, Project, eventually};

pub(super) const SAMPLE: Sample = Sample {
    folder: "proxied",
    configs: &["stepgate.toml", "recording.toml", "replay.toml"],
    files: &["checkpoint", "cursor", "stepgate.lock", "recording.jsonl"],
    fill,
    go_on,
};

const GOAL: &str = "'Where is order A17?'";
/// The last of them is pruned.
const PAID: [(&str, u64); 4] = [
    ("refund", 10),
    ("bank_pay", 20),
    ("bank_pay", 25),
    ("refund", 30),
];
const GRANTED: [(&str, u64); 2] = [("refund", 61), ("bank_pay", 62)];
const PENDING: [(&str, u64); 2] = [("refund", 63), ("bank_pay", 64)];
/// What the cap of 500 leaves once all of those are paid.
const LEFT: u64 = 165;

#[track_caller]
fn pay(host: &mut Host, (tool, amount): (&str, u64), answer: &str) {
    host.expect(tool, &json!({"to": "AC-12", "amount": amount}), answer);
}

fn fill(project: &Project) {
    project.run("mcp pin").exits(0);
    let inbox = Inbox::accepting(&["run.ended"]);
    let server = inbox.served_by(project);
    project
        .run(&format!("-c recording.toml run --id recorded {GOAL}"))
        .exits(0);

    let mut host = Host::of(project);
    host.expect("lookup", &json!({"order": "A17"}), "{");
    assert_eq!(
        host.expect("bank_statement", &json!({}), "frozen").len(),
        6000
    );
    for call in PAID {
        pay(&mut host, call, "paid");
    }
    let last_paid = runs(project, "--limit 1").pop_first().unwrap();
    for call in GRANTED {
        pay(&mut host, call, "PENDING");
    }
    let granted = inbox.runs("run.waiting", GRANTED.len());
    for call in PENDING {
        pay(&mut host, call, "PENDING");
    }
    host.finish();
    inbox.runs("run.waiting", GRANTED.len() + PENDING.len());
    inbox.runs("run.ended", runs(project, "--status completed").len());
    server.signal(Signal::TERM);
    server.finish().exits(0);
    for run in granted {
        approve(project, &run, "");
    }

    let events = verified(project, "--checkpoint checkpoint")["events"].take();
    export(project, events.as_u64().unwrap());
    project.run(&format!("prune {last_paid}")).exits(0);
    std::fs::remove_file(project.path("ledger")).unwrap();
}

fn go_on(project: &Project) -> BTreeSet<String> {
    let before = verified(project, "--against checkpoint");
    assert_eq!(
        (&before["runs"], &before["pruned"]),
        (&json!(10), &json!(1))
    );
    project.run("mcp pin --dry-run").exits(0);
    let pending = runs(project, "--status waiting");
    let open = runs(project, "--status waiting --status queued");
    assert_eq!((pending.len(), open.len()), (2, 4));

    let inbox = Inbox::accepting(&["run.waiting", "run.ended"]);
    let server = inbox.served_by(project);
    assert_eq!(inbox.runs("run.waiting", open.len()), open);

    let mut host = Host::of(project);
    for call in &PAID[..3] {
        pay(&mut host, *call, "DUPLICATE");
    }
    for call in PENDING {
        pay(&mut host, call, "PENDING");
    }
    for run in &pending {
        approve(project, run, "");
    }
    for call in [GRANTED, PENDING].concat() {
        pay(&mut host, call, "paid");
    }
    for run in &open {
        let events = project.run(&format!("events {run} --json")).json_lines();
        let is_question = |event: &&Value| event["kind"] == "approval_requested";
        assert_eq!(events.iter().filter(is_question).count(), 1, "{run}");
    }
    assert_eq!(inbox.runs("run.ended", open.len()), open);
    server.kill();

    pay(&mut host, ("refund", LEFT + 1), "DENIED");
    pay(&mut host, ("refund", LEFT), "PENDING");
    host.finish();
    assert_eq!(project.payments(), [61, 62, 63, 64]);

    let replayed = project.run(&format!("-c replay.toml run --json {GOAL}"));
    assert_eq!(replayed.exits(0).json()["result"], "It has shipped.");

    let after = verified(project, "--against checkpoint");
    let events = |verified: &Value| verified["events"].as_u64().unwrap();
    export(project, events(&after) - events(&before));
    let exported = project.run("export jsonl").json_lines();
    exported
        .iter()
        .map(|event| event["kind"].as_str().unwrap().to_owned())
        .collect()
}

fn verified(project: &Project, flags: &str) -> Value {
    project
        .run(&format!("verify {flags} --json"))
        .exits(0)
        .json()
}

fn runs(project: &Project, filters: &str) -> BTreeSet<String> {
    let runs = project
        .run(&format!("runs {filters} --json"))
        .exits(0)
        .json();
    let id = |run: &Value| run["id"].as_str().unwrap().to_owned();
    runs.as_array().unwrap().iter().map(id).collect()
}

/// Exports from the cursor, which must give just so many events. On PostgreSQL, another test's
/// transaction can hold some back for a moment.
fn export(project: &Project, events: u64) {
    let mut exported = 0;
    eventually(|| {
        let export = project.run("export jsonl --cursor cursor").exits(0);
        exported += export.json_lines().len() as u64;
        (exported >= events).then_some(())
    });
    assert_eq!(exported, events);
}
