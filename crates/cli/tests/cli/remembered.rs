//! Remembered approvals, and naming a task's tools, from the command line.

use serde_json::json;

use crate::support::{Project, Terminal, refund, say};

#[test]
fn an_approval_is_remembered_listed_named_and_revoked() {
    let project = Project::refunding();
    project.start_waiting();
    let approve = format!("approve r1 --hash {} --by ann", project.hash());
    project
        .run(&format!("{approve} --for 1h"))
        .exits(2)
        .tells("--remember");
    project
        .run(&format!("{approve} --remember args.amont"))
        .exits(1)
        .tells("no value for `amont`");
    project
        .run(&format!("{approve} --remember args.amount --for 1h"))
        .exits(0)
        .tells("`refund` where `amount` is 40");
    project.run("run --id r2 goal").exits(0);
    project
        .run("show r2")
        .prints("remembered: the approval that ann gave in run r1 (ap_0_0)");
    project
        .run("remembered")
        .exits(0)
        .prints("in every conversation")
        .prints("ann");

    project
        .run("revoke r1 --by bo")
        .exits(0)
        .prints("Revoked: `refund`");
    assert_eq!(project.events("approval_revoked").len(), 1);
    assert_eq!(project.run("remembered --json").json(), json!([]));
    project.run("run --id r3 goal").exits(3);
    project.run("verify").exits(0);
    project.run("recheck").exits(0);
}

#[test]
fn the_prompt_remembers_for_the_rest_of_a_run() {
    let project = Project::scripted(&[refund(40), refund(41), say("Done.")]);
    Terminal::open(&project.command("run --id r1 goal"))
        .answer("Approve refund?", "a")
        .expect("any call of `refund`")
        .answer("Allow which calls?", "3")
        .answer("For how long?", "c")
        .expect("in the conversation of that run")
        .exits(0);
    assert_eq!(project.payments(), [40, 41]);
    project.run("run goal").exits(3);
}

#[test]
fn a_run_that_names_its_tools_asks_about_any_other_mutation() {
    let project = Project::refunding();
    project.append("[policy]\nremote_mutation = 'allow'");
    project.run("run --task-tools refund goal").exits(0);
    project
        .run("run --task-tools refnud goal")
        .exits(2)
        .tells("matches no tool");
    let held = project
        .run("run --task-tools '' goal --json")
        .exits(3)
        .json();
    assert_eq!(held["approvals"][0]["rule"], "task-tools");
}
