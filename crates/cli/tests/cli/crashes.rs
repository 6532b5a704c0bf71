//! Processes that die, and databases that are changed behind their back.

use serde_json::json;

use crate::support::{Latch, Project, Provider, Terminal, call, refund, say};

/// A run whose process was killed after it paid and before it recorded that.
fn killed_after_paying() -> Project {
    let project = Project::refunding().with("lease_ttl = '2s'");
    project.start_waiting();
    project.approve();
    let latch = Latch::new(&project);
    let worker = project.spawn("resume r1");
    latch.wait_for_payment();
    worker.kill();
    std::fs::remove_file(project.path("latch")).unwrap();
    project
}

#[test]
fn a_kill_after_a_payment_leaves_one_payment_and_a_question() {
    let project = killed_after_paying();

    let run = project
        .run("resume r1 --wait --json")
        .exits(3)
        .tells("resolve r1")
        .json();
    assert_eq!(run["waiting_for"], "approval");
    assert_eq!(run["approvals"][0]["kind"], "interrupted_side_effect");
    assert_eq!(run["steps"][0]["calls"][0]["status"], "unknown");
    project.run("resume r1").exits(3);
    project.run("runs").prints("waiting (outcome unknown)");
    assert_eq!(project.payments(), [40]);

    project
        .run(r#"resolve r1 --happened --result '{"receipt": 7}' --by auditor"#)
        .exits(0);
    let run = project.run("resume r1 --json").exits(0).json();
    assert_eq!(run["steps"][0]["calls"][0]["result"], json!({"receipt": 7}));
    assert_eq!(project.events("call_resolved")[0]["by"], "auditor");
    assert_eq!(project.payments(), [40]);
    project.run("verify").exits(0);
}

#[test]
fn an_outcome_that_did_not_happen_is_a_failure_and_is_not_sent_again() {
    let project = killed_after_paying();
    project.run("resume r1 --wait").exits(3);
    project.run("resolve r1 --not-happened").exits(0);
    let run = project.run("resume r1 --json").exits(0).json();
    assert_eq!(run["steps"][0]["calls"][0]["status"], "failed");
    assert_eq!(project.payments(), [40]);
}

#[test]
fn arguments_edited_in_the_database_after_approval_run_nothing() {
    let project = Project::refunding();
    project.start_waiting();
    project.approve();
    let edit =
        "UPDATE events SET payload = CAST(replace(CAST(payload AS TEXT), ':40', ':4000') AS BLOB)
                WHERE kind = 'decided'";
    assert_eq!(project.database().execute(edit, []), Ok(1));

    project
        .run("resume r1")
        .exits(1)
        .tells("hash chain is broken");
    project
        .run("verify")
        .exits(1)
        .prints("hash chain is broken");
    assert_eq!(project.read("ledger"), "");

    project.run("show r1").prints("r1");
    project.run("cancel r1").exits(0);
    assert_eq!(
        project.run("runs --json").exits(0).json()[0]["status"],
        "cancelled"
    );
}

#[test]
fn three_waits_with_a_restart_at_each_repeat_no_effect_and_no_request() {
    let email = call("send_email", json!({"to": "customer"}));
    let provider = Provider::playing(&[email, refund(1), refund(2), refund(3), say("Done.")]);
    let project = provider.project("");
    project.start_waiting();
    for exit in [3, 3, 0] {
        project.approve();
        project.run("resume r1").exits(exit);
    }
    assert_eq!(project.read("outbox").lines().count(), 1);
    assert_eq!(project.payments(), [1, 2, 3]);
    assert_eq!(provider.requests().len(), 5);
}

#[test]
fn a_kill_while_half_a_step_waits_leaves_one_email_and_one_refund() {
    let both =
        json!({"calls": [{"tool": "send_email"}, {"tool": "refund", "args": {"amount": 40}}]});
    let project = Project::scripted(&[both, say("Done.")]);
    let mut terminal = Terminal::open(&project.command("run --id r1 goal"));
    terminal.expect("Approve refund?");
    drop(terminal);

    project.approve();
    project.run("resume r1").exits(0);
    assert_eq!(project.read("outbox").lines().count(), 1);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn an_unknown_outcome_is_settled_at_the_prompt_where_yes_is_no_answer() {
    let project = killed_after_paying();
    Terminal::open(&project.command("resume r1 --wait"))
        .expect("Outcome unknown")
        .answer("What became of refund?", "y")
        .answer("What became of refund?", "h")
        .exits(0);
    assert_eq!(project.payments(), [40]);
}
