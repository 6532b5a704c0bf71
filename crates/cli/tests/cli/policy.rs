//! Rules and secrets in the config.

use serde_json::json;

use crate::support::{Project, call, refund, say};

fn with_rule(project: Project, keys: &str) -> Project {
    let config = project.read("stepgate.toml");
    project.write(
        "stepgate.toml",
        format!("{config}\n[[policy.rule]]\nname = 'large'\ntool = 'refund'\n{keys}\n"),
    );
    project
}

#[test]
fn a_typo_in_a_rule_is_reported_with_its_place_before_anything_starts() {
    let project = with_rule(
        Project::refunding(),
        "outcome = 'deny'\nwhen = 'args.ammount > 500'",
    );
    let line = project.read("stepgate.toml").lines().count();
    for command in ["check", "run Go", "recheck"] {
        project
            .run(command)
            .exits(2)
            .tells(&format!("stepgate.toml, line {line}, column 14:"))
            .tells("did you mean `amount`?");
    }
    assert!(!project.path("stepgate.db").exists());

    project.edit("stepgate.toml", "when", "wen");
    project
        .run("check")
        .exits(2)
        .tells("unknown key `wen`; did you mean `when`?");
}

#[test]
fn a_shadow_rule_is_shown_and_can_be_tried_before_it_is_turned_on() {
    let keys = "outcome = 'deny'\nwhen = 'args.amount > 500'\nmode = 'shadow'\n[policy]\nremote_mutation = 'allow'";
    let project = with_rule(
        Project::scripted(&[refund(40), refund(600), say("Done.")]),
        keys,
    );
    project.run("run --id r1 Go").exits(0);
    project
        .run("show r1")
        .exits(0)
        .prints("shadow rule large: deny");
    project.run("recheck").exits(0).tells("--enforce-shadow");
    let found = project
        .run("recheck --enforce-shadow --json")
        .exits(1)
        .json();
    assert_eq!(found["differences"][0]["args"], json!({"amount": 600}));

    project.edit("stepgate.toml", "mode = 'shadow'", "");
    project
        .run("run Go")
        .exits(0)
        .tells("refund denied (rule large)");
    assert_eq!(project.payments(), [40, 600, 40]);
}

#[test]
fn two_of_a_group_must_approve_and_neither_may_have_asked() {
    let keys = "outcome = 'require_approval'\napprovers = 2\ngroup = 'finance'\n[policy.groups]\nfinance = ['cfo', 'clerk', 'lead']";
    let project = with_rule(Project::refunding(), keys);
    project
        .run("run --id r1 --by lead Go")
        .exits(3)
        .tells("2 of cfo, clerk, lead (not lead)");
    let hash = project.hash();
    for (by, code) in [("lead", 1), ("intern", 1), ("cfo", 0), ("cfo", 1)] {
        project
            .run(&format!("approve r1 --hash {hash} --by {by}"))
            .exits(code);
    }
    project.run("resume r1").exits(3);
    project
        .run(&format!("approve r1 --hash {hash} --by clerk"))
        .exits(0);
    project.run("resume r1").exits(0);

    project
        .run("show r1")
        .exits(0)
        .prints("asked by")
        .prints("approved by cfo")
        .prints("approved by clerk");
    project.run("recheck").exits(0);
    project.edit("stepgate.toml", "approvers = 2", "approvers = 1");
    project.run("recheck").exits(1).prints("under another hash");
}

#[test]
fn a_secret_reaches_its_tool_and_no_command_prints_it() {
    let project = Project::scripted(&[
        call("refund", json!({"amount": 40, "card": {"cvc": "x737y"}})),
        say("Done."),
    ]);
    project.edit(
        "stepgate.toml",
        "[tools.refund]",
        "[tools.refund]\nsecret = ['cvc']",
    );
    let mut printed = Vec::new();
    let mut look = |first: &str| {
        for command in [
            first,
            "runs",
            "approvals",
            "show r1",
            "show r1 --diagnose",
            "events r1",
            "recheck",
        ] {
            for form in ["", " --json"] {
                let finished = project.run(&format!("{command}{form}"));
                printed.push(finished.stdout + &finished.stderr);
            }
        }
    };
    look("run --id r1 Go");
    project.approve();
    look("resume r1");
    project.edit("stepgate.toml", "secret = ['cvc']", "");
    look("recheck --specs current");

    assert!(project.read("ledger").contains("x737y"));
    assert!(
        printed
            .iter()
            .filter(|text| text.contains("[secret]"))
            .count()
            > 20
    );
    printed
        .iter()
        .for_each(|text| assert!(!text.contains("x737y"), "{text}"));

    project.edit(
        "stepgate.toml",
        "[tools.refund]",
        "[tools.refund]\nsecret = ['card.cvc']",
    );
    project.run("check").exits(2).tells("by its own name");
}

#[test]
fn recheck_points_to_current_specs_once_a_tool_has_changed() {
    let project = Project::refunding();
    project.start_waiting();
    let hints = |command| project.run(command).stderr.contains("--specs current");
    assert!(!hints("recheck"));
    project.edit("stepgate.toml", "remote_mutation", "destructive");
    assert!(hints("recheck"));
    assert!(!hints("recheck --specs current"));
}
