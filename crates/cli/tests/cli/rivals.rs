//! Several processes on one run, and on one database.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use stepgate_core::Timestamp;

use crate::support::{Latch, Process, Project, call, eventually, say};

/// A worker under a two-second lease, whose tool has paid and not yet answered.
fn held_in_a_payment() -> (Project, Latch, Process) {
    let project = Project::refunding().with("lease_ttl = '2s'\npolicy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let worker = project.spawn("run --id r1 goal");
    latch.wait_for_payment();
    (project, latch, worker)
}

#[test]
fn eight_processes_resuming_one_approved_run_pay_once() {
    let project = Project::refunding();
    project.start_waiting();
    project.approve();
    let workers = [(); 8].map(|()| project.spawn("resume r1"));
    for worker in workers.map(Process::finish) {
        assert!(matches!(worker.code, Some(0 | 4)), "{worker:?}");
    }
    assert_eq!(project.payments(), [40]);
    assert_eq!(project.show()["status"], "completed");
    project.run("verify").exits(0);
}

#[test]
fn a_tool_that_outlasts_several_leases_is_not_taken_over() {
    let (project, latch, first) = held_in_a_payment();
    let expiry = || -> Timestamp {
        project.show()["lease"]["expires_at"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap()
    };
    let long_after = expiry().plus(Duration::from_secs(7));
    project.run("resume r1").exits(4).tells("--wait");
    let second = project.spawn("resume r1 --wait");
    eventually(|| (expiry() > long_after).then_some(()));

    latch.release();
    first.finish().exits(0);
    second.finish().exits(0);
    assert_eq!(project.events("lease_taken").len(), 1);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_worker_that_was_stopped_and_replaced_cannot_advance_the_run() {
    let (project, latch, first) = held_in_a_payment();
    // A process that is stopped in the middle of a renewal would keep SQLite's write lock.
    let lock = project.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    first.freeze();
    drop(lock);

    let run = project.run("resume r1 --wait --json").exits(3).json();
    assert_eq!(run["steps"][0]["calls"][0]["status"], "unknown");

    latch.release();
    first.signal(Signal::CONT);
    first.finish().exits(4);
    let run = project.show();
    assert_eq!(run["status"], "waiting");
    assert_eq!(run["usage"]["model_calls"], 1);
    assert_eq!(run["steps"][0]["calls"][0]["status"], "unknown");
    assert_eq!(
        run["steps"][0]["calls"][0]["late_result"],
        json!({"paid": {"amount": 40}})
    );
    assert_eq!(project.payments(), [40]);
    project.run("verify").exits(0);
}

#[test]
fn eight_writers_an_approver_and_a_follower_share_a_new_database() {
    const STEPS: usize = 24;
    const RESULT_BYTES: u64 = 200_000;
    let mut replies: Vec<_> = (0..STEPS)
        .map(|page| call("fetch", json!({"page": page})))
        .collect();
    replies.push(say("Done."));
    let busy = Project::scripted(&replies).with(
        "[tools.fetch]\ncommand = ['cat', 'page']\ndescription = 'A page.'\neffect = 'read_only'\nschema = {}",
    );
    busy.write("page", "x".repeat(RESULT_BYTES as usize));
    let gated = Project::refunding();
    let database = gated.path("").canonicalize().unwrap().join("stepgate.db");

    let writers =
        [(); 8].map(|()| Process::spawn(busy.command("run goal").env("STEPGATE_DB", &database)));
    gated.start_waiting();
    let follower = gated.spawn("events r1 --follow --json");
    follower.expect("approval_requested");
    gated.approve();
    for writer in writers {
        writer.finish().exits(0);
    }

    // The follower has kept the file open, so the log is as large as it ever had to be.
    let log = gated.path("stepgate.db-wal").metadata().unwrap().len();
    assert!(
        log < 8 * STEPS as u64 * RESULT_BYTES / 2,
        "the log grew to {log} bytes"
    );
    gated.run("resume r1").exits(0);
    assert_eq!(
        follower.finish().exits(0).stdout,
        gated.run("events r1 --json").stdout
    );
    gated.run("verify").exits(0).prints("9 runs");
}

#[test]
fn a_pause_that_is_made_while_resume_waits_for_the_lease_stands() {
    let (project, latch, first) = held_in_a_payment();
    let second = project.spawn("resume r1 --wait");
    second.expect("Waiting");
    project.run("pause r1").exits(0);

    latch.release();
    first.finish().exits(3);
    second.finish().exits(3);
    assert_eq!(project.show()["status"], "paused");
}

#[test]
fn a_payment_that_lands_after_it_was_ruled_out_is_shown_as_having_happened() {
    let (project, latch, worker) = held_in_a_payment();
    project.run("cancel r1").exits(0);
    project
        .run("approvals")
        .exits(0)
        .prints("may still be running");
    project.run("resolve r1 --not-happened").exits(0);
    latch.release();
    worker.finish().exits(1);

    project
        .run("show r1")
        .exits(0)
        .prints("It did happen after all");
}
