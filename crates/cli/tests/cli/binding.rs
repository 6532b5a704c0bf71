//! An approval is for the command or server that it was asked about, whatever its secrets are.

use serde_json::json;

use crate::support::{Project, Upstream, call, say};

/// Whether the call that was approved before `change` runs after it. `check` must foresee which.
#[track_caller]
fn runs_after(project: Project, change: impl FnOnce(Project) -> Project) -> bool {
    project.start_waiting();
    project.approve();
    let project = change(project);
    let is_foreseen =
        project.run("check --against-open --json").json()["open"]["harms"] == json!([]);
    let has_run = project.run("resume r1 --json").json()["status"] == "completed";
    assert_eq!(is_foreseen, has_run);
    assert_eq!(project.show()["waiting_for"] == "approval", !has_run);
    has_run
}

fn editing(old: &str, new: &str) -> impl FnOnce(Project) -> Project {
    move |project| {
        project.edit("stepgate.toml", old, new);
        project
    }
}

#[test]
fn a_command_tool_that_has_changed_is_asked_about_again() {
    for (old, new, runs) in [
        ("'--live'", "'--test'", false),
        ("REGION = 'eu'", "REGION = 'us'", false),
        ("['BANK']", "['BANK', 'OTHER']", false),
        ("STRIPE_KEY = 'one'", "STRIPE_KEY = 'two'", true),
        ("'--token', 'one'", "'--token', 'two'", true),
    ] {
        let project = Project::refunding().with_variable("BANK", "one");
        let keys = "['sh', 'refund.sh', '--token', 'one', '--live']\ninherit_env = ['BANK']\n\
                    env = { REGION = 'eu', STRIPE_KEY = 'one' }";
        project.edit("stepgate.toml", r#"["sh", "refund.sh"]"#, keys);
        let change = |project| editing(old, new)(project).with_variable("BANK", "two");
        assert_eq!(runs_after(project, change), runs, "{new}");
    }
}

#[test]
fn a_server_that_has_changed_is_asked_about_again() {
    let (upstream, other) = (Upstream::new(), Upstream::new());
    let project = |keys: &str| {
        let project = Project::scripted(&[call("s_pay", json!({"amount": 40})), say("Paid.")]);
        let url = upstream.url().split('\'').nth(1).unwrap().to_owned();
        upstream.add_to(
            project
                .with_variable("LOGIN", "one")
                .with_variable("URL", url),
            keys,
        )
    };
    let rotated = |project: Project| project.with_variable("LOGIN", "two");
    let by_command = upstream.command("") + "\nenv = { REGION = 'eu', ACCESS = '${LOGIN}' }";
    let by_url = upstream.url() + "\nbearer_token_env = 'LOGIN'\nheaders = { x-user = '${LOGIN}' }";
    assert!(runs_after(project(&by_command), rotated) && runs_after(project(&by_url), rotated));

    assert!(!runs_after(project(&by_command), editing("'eu'", "'us'")));
    assert!(!runs_after(
        project(&by_command),
        editing(&upstream.command(""), &other.command(""))
    ));
    assert!(!runs_after(
        project(&by_url),
        editing(&upstream.url(), &other.url())
    ));
    let elsewhere = other.url().split('\'').nth(1).unwrap().to_owned();
    assert!(!runs_after(project("url = '${URL}'"), |it| it
        .with_variable("URL", elsewhere)));
    assert_eq!((upstream.calls().len(), other.calls().len()), (2, 0));
}
