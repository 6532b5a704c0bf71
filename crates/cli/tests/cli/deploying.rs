//! `check --against-open`.

use serde_json::json;

use crate::support::{Project, call, refund};

#[test]
fn it_foresees_exactly_the_approvals_that_a_config_voids() {
    let rule = |outcome| {
        format!("[[policy.rule]]\nname = 'new'\ntool = 'refund'\noutcome = '{outcome}'\n[model]")
    };
    for (old, new, foreseen) in [
        (
            "Gives its arguments back.",
            "Another tool changed.".to_owned(),
            None,
        ),
        (
            "Adds a line to the ledger.",
            "Pays.".to_owned(),
            Some("refund would be asked about anew"),
        ),
        (
            "\"integer\"",
            "\"string\"".to_owned(),
            Some("refund would be invalid"),
        ),
        (
            "tools.refund",
            "tools.repay".to_owned(),
            Some("no such tool"),
        ),
        ("[model]", rule("allow"), None),
        (
            "[model]",
            rule("deny"),
            Some("refund would be denied (rule new)"),
        ),
    ] {
        let project = Project::refunding();
        project.start_waiting();
        project.approve();
        project.edit("stepgate.toml", old, &new);
        let events = project.run("events r1").stdout;
        let checked = project.run("check --against-open");
        match foreseen {
            Some(why) => checked.exits(1).prints("r1  void").prints(why),
            None => checked
                .exits(0)
                .prints("voids no approval and blocks nothing in 1 open run"),
        };
        assert_eq!(project.run("events r1").stdout, events);
        project.run("worker --until-idle").exits(0);
        assert_eq!(project.payments().is_empty(), foreseen.is_some(), "{new}");
    }
}

#[test]
fn a_run_that_no_worker_could_take_is_stranded() {
    let project = Project::refunding().with("agent.name = 'clerk'");
    project
        .run("check --against-open")
        .exits(1)
        .tells("there is no database");
    project.start_waiting();
    project.edit("stepgate.toml", "clerk", "teller");
    let open = project.run("check --against-open --json").exits(1).json()["open"].take();
    assert_eq!(
        (&open["harms"][0]["run"], &open["harms"][0]["kind"]),
        (&json!("r1"), &json!("stranded"))
    );
    project
        .run("check --against-open --other-agent clerk")
        .exits(0);

    project.edit("stepgate.toml", "teller", "clerk");
    project
        .database()
        .execute_batch("UPDATE events SET at = 0 WHERE position = 2")
        .unwrap();
    project
        .run("check --against-open")
        .exits(1)
        .prints("stranded  the hash chain is broken");
}

#[test]
fn open_calls_are_judged_on_the_configs_window_of_their_scope() {
    let rule = "[[policy.rule]]\nname = 'cut'\ntool = 'refund'\nwhen = 'size(history) > 5'\noutcome = 'deny'";
    let look = |order| call("lookup", json!({"order": order}));
    let project = Project::scripted(&[look(1), look(2), refund(40)]).with("agent.scope = 'shop'");
    project.append(rule);
    project.start_waiting();
    project.run("check --against-open").exits(0);

    let project = project.with("scope_window = 1");
    project.run("check --against-open").exits(1).prints("void");
    project.run("run goal").tells("refund denied");
}
