//! Going on with a session, beyond what the conformance suite asks of every adapter.

use serde_json::json;
use stepgate_core::CallStatus;
use stepgate_plan::{Mode, Planning};

use crate::support::{
    CHECK, Driven, FIX, SESSION, Site, assert_refused, checking, result, ruling, script,
};

#[tokio::test]
async fn work_that_was_cut_short_is_verified_when_its_session_ends_well() {
    let site = Site::new();
    let mut run = site.run().await;
    let first = run.delegate(&format!("{FIX}; exit 1")).await;
    assert_eq!(ruling(&first), "failed: The CLI exited with code 1.");
    assert_eq!(result(&first)["resume"], json!(first.id()));

    let second = run.resume(&first, "").await;
    assert_eq!(ruling(&second), "verified: Check works passed.");
    let expected = format!("--sandbox=workspace-write\nresume\n{SESSION}\n-\n");
    assert!(site.read("args").ends_with(&expected));
}

#[tokio::test]
async fn what_the_checks_leave_behind_does_not_count_as_moving_on() {
    let site = Site::new();
    let verifier = checking(site.workspace(), &format!(": >check.log; {CHECK}"));
    let mut run = site.run_under(verifier).await;
    let first = run.delegate("echo half >work.txt").await;
    assert_eq!(result(&first)["verdict"], "unverified");
    assert_eq!(
        result(&run.resume(&first, FIX).await)["verdict"],
        "verified"
    );
}

#[tokio::test]
async fn only_the_last_call_of_a_session_can_be_resumed() {
    let site = Site::new();
    let mut run = site.run().await;
    let first = run.delegate("").await;
    run.resume(&first, FIX).await;
    site.shell("git checkout work.txt");
    assert_refused(
        &run.resume(&first, "").await,
        "call_1_0 has gone on with it",
    );
}

#[tokio::test]
async fn a_session_that_broke_a_rule_is_not_resumed() {
    let site = Site::new();
    let mut run = site.run().await;
    let first = run.delegate("git checkout -qb other").await;
    assert_refused(&run.resume(&first, FIX).await, "as it must not");
}

#[tokio::test]
async fn the_agent_can_name_only_a_call_of_this_tool_and_never_a_session() {
    let site = Site::new();
    let reader = script(site.root(), "reader").read_only(true);
    let delegates = [script(site.root(), "coder"), reader];
    let mut run = Driven::new(site.root(), checking(site.workspace(), CHECK), delegates).await;
    let naming = |resume| json!({"prompt": "Go on.", "resume": resume});

    let by_session = run.call("coder", naming(SESSION), "").await;
    assert_eq!(by_session.status(), CallStatus::Invalid);
    assert_refused(&run.resume(&by_session, "").await, "no delegate's session");
    let read = run.call("reader", json!({"prompt": "Look."}), "").await;
    assert_refused(&run.resume(&read, "").await, "a call of reader");
}

#[tokio::test]
async fn a_session_keeps_its_task() {
    let site = Site::after(r"git init -q; printf -- '- [ ] One\n- [ ] Two\n' >TASKS.md");
    let planning = Planning::new(Mode::Automatic).from_checklist("TASKS.md");
    let verifier = checking(site.workspace(), CHECK).planning(planning);
    let mut run = site.run_under(verifier).await;
    for task in ["t1", "t2"] {
        let begin = json!({"task": task, "state": "doing"});
        run.call("plan_task", begin, "").await;
    }
    let args = json!({"prompt": "Fix it.", "task": "t1"});
    let first = run.call("coder", args, "").await;

    let other = json!({"prompt": "Go on.", "task": "t2", "resume": first.id()});
    assert_refused(&run.call("coder", other, FIX).await, "for another task");
    assert_eq!(result(&run.resume(&first, FIX).await)["task"], "t1");
    assert_eq!(site.read("repo/TASKS.md"), "- [x] One\n- [ ] Two\n");
}
