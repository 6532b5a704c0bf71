//! What must hold of a database that some release has filled.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::approve;
use crate::support::{Host, Project, Terminal};

/// Each run that has ended, and why.
const ENDED: [(&str, &str); 7] = [
    ("cancelled", "operator_cancelled"),
    ("debugged", "goal_completed"),
    ("delegated", "goal_completed"),
    ("edited", "goal_completed"),
    ("expired", "approval_expired"),
    ("rejected", "approval_rejected"),
    ("resolved", "goal_completed"),
];

/// Each open run, its config, how it stands, and how many approvals and payments it has yet to see.
const OPEN: [(&str, &str, &str, usize, usize); 11] = [
    ("queued", "stepgate.toml", "queued", 1, 1),
    ("pending", "stepgate.toml", "waiting approval", 1, 1),
    ("granted", "stepgate.toml", "queued", 0, 1),
    ("unknown", "stepgate.toml", "waiting outcome", 0, 0),
    ("at-limit", "stepgate.toml", "paused limit_steps", 1, 1),
    ("paused", "stepgate.toml", "paused", 0, 1),
    ("orphaned", "stepgate.toml", "running", 0, 0),
    ("asking", "asking.toml", "waiting reply", 1, 1),
    ("parent", "team.toml", "waiting", 1, 1),
    ("planning", "planned.toml", "waiting approval", 3, 1),
    ("planned", "planned.toml", "waiting approval", 2, 1),
];

/// Returns the kinds of event that it holds.
pub(super) fn open_verify_and_resume(project: &Project) -> BTreeSet<String> {
    let verified = project
        .run("verify --against checkpoint --json")
        .exits(0)
        .json();
    assert_eq!(
        (&verified["runs"], &verified["pruned"]),
        (&json!(23), &json!(1))
    );
    let kinds = every_field_is_understood(project);
    for (run, reason) in ENDED {
        assert_eq!(show(project, run)["reason"], reason, "{run}");
    }
    project.run("recheck edited").exits(0);
    let plan = project.run("plan planned --json").exits(0).json();
    assert_eq!(plan["slices"][0]["tasks"][0]["state"], "doing");
    assert_eq!(
        (&plan["replans"], &plan["restored"][0]["tried"]),
        (&json!(1), &json!("remove"))
    );
    assert_eq!(
        project.run("import transcript.jsonl --json").json()["already"],
        1
    );

    for (run, config, standing, approvals, payments) in OPEN {
        let (shown, paid) = (show(project, run), project.payments().len());
        let words = ["status", "need", "reason"].map(|key| shown[key].as_str());
        assert_eq!(
            Vec::from_iter(words.into_iter().flatten()).join(" "),
            standing,
            "{run}"
        );
        assert_eq!(see_through(project, config, run), approvals, "{run}");
        assert_eq!(project.payments().len() - paid, payments, "{run}");
    }
    Terminal::open(&project.command("resume at-breakpoint"))
        .answer("Stopped before refund", "c")
        .exits(0);
    a_proxys_call_is_taken_up(project);

    project.run("verify --against checkpoint").exits(0);
    assert_eq!(project.run("approvals --json").json(), json!([]));
    kinds
}

fn show(project: &Project, run: &str) -> Value {
    project.run(&format!("show {run} --json")).exits(0).json()
}

/// Where a run has a secret, each event is decoded and written anew for its mask. A field that
/// decoding has dropped, such as a limit under a name that has changed, is then missing.
fn every_field_is_understood(project: &Project) -> BTreeSet<String> {
    let config = project.read("stepgate.toml") + "secret = ['no_such_field']";
    project.write("masking.toml", config);
    let mut kinds = BTreeSet::new();
    for run in project.run("runs --json").json().as_array().unwrap() {
        let events = |flags| {
            project
                .run(&format!("{flags} events {} --json", run["id"]))
                .exits(0)
                .json_lines()
        };
        let (stored, decoded) = (events(""), events("-c masking.toml"));
        assert_eq!(stored.len(), decoded.len());
        for (stored, decoded) in stored.iter().zip(&decoded) {
            assert!(is_within(stored, decoded), "{stored}\n{decoded}");
            kinds.insert(stored["kind"].as_str().unwrap().to_owned());
        }
    }
    kinds
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, field)| is_within(field, &whole[key])),
        Value::Array(items) => {
            (items.iter().enumerate()).all(|(at, item)| is_within(item, &whole[at]))
        }
        _ => part == whole,
    }
}

/// Does what a person would until the run completes, and counts the approvals that this takes.
fn see_through(project: &Project, config: &str, run: &str) -> usize {
    let mut approvals = 0;
    for _ in 0..6 {
        let resumed = project.run(&format!("-c {config} resume {run} --wait --json"));
        if resumed.code == Some(0) {
            return approvals;
        }
        match resumed.exits(3).json()["need"].as_str() {
            Some("outcome") => drop(project.run(&format!("resolve {run} --happened")).exits(0)),
            Some("reply") => drop(project.run(&format!("reply {run} Yes")).exits(0)),
            _ => {
                approve(project, run, "");
                approvals += 1;
            }
        }
    }
    panic!("{run} does not complete");
}

/// The same call finds its run only if its key is worked out as it was.
fn a_proxys_call_is_taken_up(project: &Project) {
    let waiting = project.run("approvals --json").json()[0]["run"].take();
    approve(project, waiting.as_str().unwrap(), "");
    Host::of(project).expect("refund", &json!({"amount": 7}), "paid");
    assert_eq!(project.payments().last(), Some(&7));
}
