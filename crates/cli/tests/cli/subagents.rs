//! Sub-agents under `run`, `resume` and a worker.

use serde_json::{Value, json};

use crate::support::{Latch, Project, Terminal, say};

/// A lead that spawns `count` payers at once, each of which refunds 40.
fn team(count: usize, tables: &str) -> Project {
    let spawn = json!({"tool": "spawn_agent", "args": {"agent": "payer", "task": "Refund it."}});
    let project = Project::scripted(&[json!({"calls": vec![spawn; count]}), say("All paid.")]);
    let own = "[agent]\nsubagents = 'agents'\n[models.small]\nprovider = 'scripted'\nscript = 'payer.toml'";
    project.append(&format!("{own}\n{tables}"));
    project.write(
        "agents/payer.md",
        "---\nname: payer\nmodel: small\ntools: refund\n---\nYou pay.",
    );
    let refund = "[[reply]]\ncalls = [{ tool = 'refund', args = { amount = 40 } }]";
    project.write("payer.toml", format!("{refund}\n[[reply]]\ntext = 'Paid.'"));
    project
}

const ALLOW: &str = "[policy]\nremote_mutation = 'allow'\n";

fn approve(project: &Project, asked: &Value) {
    let (run, hash) = (
        asked["run"].as_str().unwrap(),
        asked["hash"].as_str().unwrap(),
    );
    project
        .run(&format!("approve {run} --hash {hash}"))
        .exits(0)
        .tells("resume r1\n");
}

#[test]
fn their_approvals_are_listed_with_their_parent_and_resuming_it_drives_them() {
    let project = team(2, "");
    let waiting = project.run("run --id r1 Pay --json").exits(3).json();
    assert_eq!(
        (&waiting["waiting_for"], &waiting["children"][1]["role"]),
        (&json!("child"), &json!("payer"))
    );
    assert_eq!(
        project
            .run("approvals --json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );

    approve(&project, &waiting["approvals"][0]);
    project.run("resume r1").exits(3).tells("payer │ ✓ refund");
    approve(&project, &project.show()["approvals"][0]);
    let done = project.run("resume r1 --json").exits(0).json();
    assert_eq!(
        (project.payments(), &done["children_usage"]["model_calls"]),
        (vec![40, 40], &json!(4))
    );
}

#[test]
fn on_a_terminal_they_are_asked_about_in_place() {
    let project = team(2, "");
    Terminal::open(&project.command("run Pay"))
        .answer("Approve refund?", "y")
        .answer("Approve refund?", "y")
        .expect("All paid.")
        .exits(0);
    assert_eq!(project.payments(), [40, 40]);
}

#[test]
fn a_worker_drives_them_too() {
    let project = team(3, ALLOW);
    project.run("run --id r1 --detach Pay").exits(0);
    project.run("worker --until-idle").exits(0);
    assert_eq!(
        (project.payments().len(), &project.show()["result"]),
        (3, &json!("All paid."))
    );
}

#[test]
fn a_cap_on_a_run_holds_across_its_sub_agents_and_begins_anew_with_the_next() {
    let cap = "[[policy.rule]]\nname = 'two'\ntool = 'refund'\noutcome = 'deny'\n\
               when = \"size(history.filter(c, c.tool == 'refund' && c.may_have_effect)) >= 2\"";
    let project = team(4, &format!("{ALLOW}{cap}"));
    for payments in [2, 4] {
        project.run("run Pay").exits(0);
        assert_eq!(project.payments().len(), payments);
    }
}

#[test]
fn ctrl_c_waits_for_a_sub_agents_payment_and_pauses_them_all() {
    let project = team(1, ALLOW);
    let latch = Latch::new(&project);
    let mut terminal = Terminal::open(&project.command("run --id r1 Pay"));
    latch.wait_for_payment();
    terminal.ctrl_c().expect("Pausing once refund has finished");
    latch.release();
    terminal.exits(3);

    project.run("worker --until-idle").exits(0);
    assert_eq!(project.show()["children"][0]["status"], "paused");
    project.run("resume r1").exits(0);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_kill_in_a_sub_agents_payment_leaves_one_payment_and_a_question() {
    let project = team(1, ALLOW).with("lease_ttl = '1s'");
    let latch = Latch::new(&project);
    let running = project.spawn("run --id r1 Pay");
    latch.wait_for_payment();
    running.kill();

    let waiting = project.run("resume r1 --json").exits(3).json();
    assert_eq!(waiting["approvals"][0]["kind"], "interrupted_side_effect");
    assert_eq!(project.payments(), [40]);
}

#[test]
fn check_lists_the_profiles_and_names_a_fault_by_its_file_and_line() {
    let project = team(1, "");
    assert_eq!(
        project.run("check --json").exits(0).json()["subagents"][0]["tools"],
        json!(["refund"])
    );
    project.edit("agents/payer.md", "small", "large");
    project
        .run("check")
        .exits(2)
        .tells("payer.md, line 3: there is no [models.large] table");
    project.edit("agents/payer.md", "tools: refund", "tools: refnud");
    project
        .run("run Pay")
        .exits(2)
        .tells("payer.md, line 4: no tool matches `refnud`");
}
