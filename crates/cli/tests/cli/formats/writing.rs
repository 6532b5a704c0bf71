//! Fills a database with every kind of event, and leaves a run in each state that waits.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::approve;
use crate::support::{Host, Latch, Project, Terminal, eventually};

pub(super) fn fill(project: &Project) {
    ended_runs(project);
    debugged_runs(project);
    waiting_runs(project);
    project.run("import transcript.jsonl").exits(0);
    project.run("verify --checkpoint checkpoint").exits(0);
    project.run("prune pruned").exits(0);
    fs::remove_file(project.path("ledger")).unwrap();
}

fn start(project: &Project, config: &str, id: &str) {
    let flags = r#"--label tenant=acme --context '{"plan": "gold"}' --by requester"#;
    let run = format!("-c {config} run --id {id} {flags} 'Refund order A17.'");
    project.run(&run).exits(3);
}

fn granted(project: &Project, id: &str) {
    start(project, "stepgate.toml", id);
    approve(project, id, "--note 'It is in order.'");
}

fn unknown(project: &Project, id: &str) {
    granted(project, id);
    lose_its_answer(project, id);
}

fn lose_its_answer(project: &Project, id: &str) {
    project.write("flaky", "");
    project.run(&format!("resume {id}")).exits(3);
    fs::remove_file(project.path("flaky")).unwrap();
}

/// Starts a run under a config in which one line is another.
fn start_under(project: &Project, id: &str, line: &str, other: &str) {
    project.edit("stepgate.toml", line, other);
    start(project, "stepgate.toml", id);
    project.edit("stepgate.toml", other, line);
}

fn ended_runs(project: &Project) {
    start(project, "stepgate.toml", "edited");
    approve(project, "edited", r#"--args '{"amount": 30}'"#);
    project.run("resume edited --max-steps 60").exits(0);

    let group = "[[policy.rule]]\nname = 'leads'\ntool = 'refund'\noutcome = 'require_approval'\ngroup = 'leads'\n\
                 [policy.groups]\nleads = ['ann']\n[proxy]";
    let larger = group.replace("'ann'", "'ann', 'bo'");
    start_under(project, "rejected", "[proxy]", group);
    project.edit("stepgate.toml", "[proxy]", &larger);
    project
        .run("reject rejected --note 'Too much.' --by bo")
        .exits(0);
    project.edit("stepgate.toml", &larger, "[proxy]");

    start(project, "stepgate.toml", "resolved");
    approve(project, "resolved", "--remember args.amount");
    project.run("revoke resolved").exits(0);
    lose_its_answer(project, "resolved");
    project
        .run(r#"resolve resolved --happened --result '{"receipt": 7}'"#)
        .exits(0);
    project.run("resume resolved").exits(0);

    start_under(
        project,
        "expired",
        r#"approval_ttl = "200years""#,
        r#"approval_ttl = "1s""#,
    );
    eventually(|| (project.run("resume expired").code == Some(1)).then_some(()));

    start(project, "team.toml", "delegated");
    approve(project, "delegated", "");
    project.run("-c team.toml resume delegated").exits(0);

    for id in ["cancelled", "pruned"] {
        project
            .run(&format!("run --detach --id {id} goal"))
            .exits(0);
        for command in ["pause", "resume --detach", "cancel"] {
            project.run(&format!("{command} {id}")).exits(0);
        }
    }
}

fn debugged_runs(project: &Project) {
    let mut terminal = Terminal::open(&project.command("run --id debugged --step goal"));
    terminal
        .answer("Stopped before the model", "s")
        .answer("Stopped after the model", "s")
        .expect("Stopped before lookup");
    // A shorter stay is not recorded.
    std::thread::sleep(Duration::from_millis(1100));
    terminal
        .answer("", r#"note app tier "gold""#)
        .answer("still stopped", "message Be brief.")
        .answer("still stopped", r#"override "Shipped.""#)
        .answer("Stopped before the model", r#"override "Nothing to do.""#)
        .exits(0);

    Terminal::open(&project.command("run --id at-breakpoint --break refund goal"))
        .answer("Approve refund?", "y")
        .expect("Stopped before refund")
        .expect("› ")
        .ctrl_c()
        .exits(3);
}

fn waiting_runs(project: &Project) {
    project.run("run --detach --id queued goal").exits(0);
    start(project, "stepgate.toml", "pending");
    granted(project, "granted");
    unknown(project, "unknown");
    start_under(project, "at-limit", "max_steps = 50", "max_steps = 1");
    granted(project, "paused");
    project.run("pause paused").exits(0);

    granted(project, "orphaned");
    let (latch, holder) = (Latch::new(project), project.spawn("resume orphaned"));
    latch.wait_for_payment();
    holder.kill();
    drop(latch);
    for file in ["latch", "reached"] {
        fs::remove_file(project.path(file)).unwrap();
    }

    start(project, "asking.toml", "asking");
    project.run("reply asking A17").exits(0);
    project.run("-c asking.toml resume asking").exits(3);
    start(project, "team.toml", "parent");
    start(project, "planned.toml", "planning");
    start(project, "planned.toml", "planned");
    approve(project, "planned", "");
    project.run("-c planned.toml resume planned").exits(3);

    let mut host = Host::of(project);
    host.expect("refund", &json!({"amount": 7}), "PENDING");
    host.finish();
}
