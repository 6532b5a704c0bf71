//! Changing the config under `serve` and `worker`, and a group's members under an approval.

use serde_json::json;

use crate::callers::{make, served, unconfigured};
use crate::serve::Served;
use crate::support::{Project, eventually};

#[test]
fn a_server_takes_up_rules_and_tokens_at_once_and_keeps_the_last_config_that_worked() {
    let project = unconfigured();
    let server = served(&project);
    let touch =
        |file: &str| json!({"tool": "touch", "effect": "local_mutation", "args": {"file": file}});
    assert_eq!(make(&server, &touch("a"), ""), "go");
    project.append("[[policy.rule]]\nname = 'no'\ntool = 'touch'\noutcome = 'deny'");
    assert_eq!(make(&server, &touch("b"), ""), "refused");

    project.edit("stepgate.toml", "name = 'no'", "nmae = 'no'");
    assert_eq!(make(&server, &touch("c"), ""), "refused");
    server.process.expect("the earlier settings stay in force");
    assert!(
        server
            .send("GET", "metrics", "")
            .1
            .contains("stepgate_server_reload_failed 1")
    );

    project.write("stepgate.toml", "");
    assert_eq!(server.call("POST", "calls", &touch("d").to_string()).0, 401);
    assert!(
        server
            .send("GET", "metrics", "")
            .1
            .contains("stepgate_server_reload_failed 0")
    );
    assert_eq!(server.send("GET", "readyz", ""), (200, "ok\n".to_owned()));
}

#[test]
fn a_removed_token_ends_though_the_rest_of_the_config_is_refused() {
    let project = unconfigured();
    let server = served(&project);
    project.write("stepgate.toml", "not a config");
    assert_eq!(server.call("GET", "me", "").0, 401);
}

#[test]
fn the_printed_login_does_not_come_back_once_the_config_has_had_a_token() {
    let project = Project::refunding();
    let (before, server) = (
        project.read("stepgate.toml"),
        Served::by(project.spawn("serve --listen 0")),
    );
    assert_eq!(server.call("GET", "me", "").0, 200);
    project.append(&project.run("token ann").stdout);
    assert_eq!(server.call("GET", "me", "").0, 401);
    project.write("stepgate.toml", before);
    assert_eq!(server.call("GET", "me", "").0, 401);
}

#[test]
fn a_token_is_not_appended_to_a_config_that_has_its_operator() {
    let project = Project::refunding();
    let append = || {
        let config = std::fs::File::options()
            .append(true)
            .open(project.path("stepgate.toml"));
        project
            .command("token ann")
            .stdout(config.unwrap())
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!([append(), append()], [Some(0), Some(2)]);
    project.run("check").exits(0);
}

#[test]
fn a_worker_goes_on_under_a_changed_policy() {
    let project = Project::refunding();
    let worker = project.spawn("worker");
    worker.expect("started");
    let sound = project.read("stepgate.toml");
    project.append("[mcp.dead]\ncommand = ['sh', '-c', 'exit 1']");
    worker.expect("config_refused");
    project.write(
        "stepgate.toml",
        sound + "\n[policy]\nremote_mutation = 'allow'",
    );
    eventually(|| (worker.stderr().matches("\"started\"").count() == 3).then_some(()));
    project.run("run --id r1 --detach goal");
    eventually(|| (project.show()["status"] == "completed").then_some(()));
    assert_eq!(project.payments(), [40]);
}

fn two_of_finance() -> Project {
    let project = Project::refunding();
    project.append(
        "[policy.groups]\nfinance = ['ann', 'bo']\n\
         [[policy.rule]]\nname = 'two'\ntool = 'refund'\noutcome = 'require_approval'\napprovers = 2\ngroup = 'finance'",
    );
    project.start_waiting();
    project
}

#[test]
fn a_new_member_voids_no_approval_and_may_give_it() {
    let project = two_of_finance();
    let approve = format!("approve r1 --approval ap_0_0 --hash {}", project.hash());
    project.run(&format!("{approve} --by ann")).exits(0);
    project.run(&format!("{approve} --by cy")).exits(1);
    project.edit("stepgate.toml", "'bo']", "'bo', 'cy']");
    project.run(&format!("{approve} --by cy")).exits(0);
    project.edit("stepgate.toml", "'cy']", "'cy', 'di']");
    project.run("resume r1").exits(0);
    assert_eq!(
        (
            project.payments(),
            project.events("approval_requested").len()
        ),
        (vec![40], 1)
    );
    project.run("verify").exits(0);
}

#[test]
fn the_vote_of_a_member_who_has_left_stops_counting_also_after_the_grant() {
    for leaves_after_the_grant in [false, true] {
        let project = two_of_finance();
        let approve = format!("approve r1 --approval ap_0_0 --hash {}", project.hash());
        let leave = || project.edit("stepgate.toml", "['ann',", "['cy',");
        project.run(&format!("{approve} --by ann")).exits(0);
        if !leaves_after_the_grant {
            leave();
        }
        project.run(&format!("{approve} --by bo")).exits(0);
        if leaves_after_the_grant {
            leave();
        }
        project.run("resume r1").exits(3);
        project.run(&format!("{approve} --by ann")).exits(1);
        assert!(project.payments().is_empty());
        project.run(&format!("{approve} --by cy")).exits(0);
        project.run("resume r1").exits(0);
        assert_eq!(project.payments(), [40]);
        project.run("verify").exits(0);
    }
}

#[test]
fn a_voter_who_joins_a_second_group_grants_nothing_until_somebody_votes() {
    for (answer, paid) in [("reject --by lee", vec![]), ("approve --by ann", vec![40])] {
        let project = Project::refunding();
        let rule = |group| {
            format!(
                "[[policy.rule]]\nname = '{group}'\ntool = 'refund'\noutcome = 'require_approval'\ngroup = '{group}'\n"
            )
        };
        project.append(&format!(
            "[policy.groups]\nfinance = ['ann']\nlegal = ['lee']\n{}{}",
            rule("finance"),
            rule("legal")
        ));
        project.start_waiting();
        let of_it = format!("r1 --hash {}", project.hash());
        project.run(&format!("approve --by ann {of_it}")).exits(0);
        project.edit("stepgate.toml", "['lee']", "['lee', 'ann']");
        project.run(&format!("{answer} {of_it}")).exits(0);
        project.run("resume r1");
        assert_eq!(project.payments(), paid);
    }
}
