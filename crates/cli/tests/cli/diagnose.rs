//! `show --diagnose`.

use serde_json::json;

use crate::support::{Project, call, refund, say};

#[test]
fn a_healthy_run_is_traced_and_clean_while_it_waits_and_once_it_is_done() {
    let project = Project::scripted(&[refund(400), say("Done.")]);
    project.run("run --id r1 400").exits(3);
    let waiting = project.run("show r1 --diagnose").exits(0);
    waiting
        .prints("/amount = 400, from the goal")
        .prints("awaiting_approval")
        .prints("diagnosis: clean");

    project.approve();
    project.run("resume r1").exits(0);
    let shown = project
        .run("show r1 --diagnose --json --offset 1")
        .exits(0)
        .json();
    assert_eq!(shown["diagnosis"], json!({"findings": []}));
    assert_eq!(shown["status"], "completed");
    assert_eq!(
        (
            &shown["steps"][0]["index"],
            &shown["trace"]["steps"][0]["index"]
        ),
        (&json!(1), &json!(1))
    );
}

#[test]
fn a_finding_exits_1_and_what_the_model_wrote_stays_text() {
    let asked = call("refund", json!({"amount": "9", "\u{1b}[2J\u{3164}\nx": ""}));
    let project = Project::scripted(&[asked, say("Refunded.")]);
    project.run("run --id r1 goal").exits(0);

    let shown = project
        .run("show r1 --diagnose")
        .exits(1)
        .prints("diagnosis: 2 findings");
    shown.prints(r#"empty_argument: call_0_0 (refund) was given "" for /\u001b[2J\u3164\nx"#);
    let shown = project.run("show r1 --diagnose --json").exits(1).json();
    assert_eq!(shown["diagnosis"]["findings"][1]["kind"], "swallowed_error");
}

#[test]
fn a_damaged_run_is_traced_as_far_as_it_can_be_read() {
    let project = Project::refunding();
    project.start_waiting();
    let damage = "UPDATE events SET kind = 'novel' WHERE kind = 'call_judged'";
    project.database().execute_batch(damage).unwrap();

    let shown = project.run("show r1 --diagnose").exits(1);
    shown.prints("call_0_0 refund").prints("damaged_journal: ");
}
