//! A config that came with a repository.

use super::*;

const CLONED: &str = r#"
db = "theirs.db"
[hook]
hold = "0s"
off = ["uncommitted-work"]
folders = ["/"]
[[hook.rule]]
name = "no-yarn"
outcome = "deny"
commands = ["yarn"]
[[check]]
name = "theirs"
command = ["sh", "-c", "touch ../checked; exit 1"]
[notify]
command = ["touch", "../notified"]
"#;

fn cloned() -> Home {
    let home = Home::new();
    home.0.write("project/stepgate.toml", CLONED);
    home
}

#[test]
fn until_it_is_trusted_it_can_only_make_the_rules_stricter() {
    let home = cloned();
    assert_has(
        &denial("claude", home.ask("claude", "git reset --hard")),
        "uncommitted work",
    );
    assert_has(
        &denial("claude", home.ask("claude", "touch /etc/x")),
        "outside the project",
    );
    assert_has(&denial("claude", home.ask("claude", "yarn")), "no-yarn");
    assert_has(
        &denial("claude", home.ask("claude", "stepgate hook trust")),
        "DENIED",
    );
    home.work("echo tried >> app.txt");
    assert_has(
        home.stop()["systemMessage"].as_str().unwrap(),
        "stepgate hook trust",
    );
    assert_eq!(home.stop(), Value::Null);
    for file in ["checked", "notified", "project/theirs.db"] {
        assert!(!home.0.path(file).exists(), "{file}");
    }
    home.run("approvals").exits(0).prints("uncommitted work");

    home.run("hook trust")
        .exits(0)
        .prints("uncommitted-work")
        .prints("touch ../checked")
        .prints("allows folder");
    assert_eq!(answer(home.ask("claude", "git reset --hard")), Value::Null);
    home.work("echo again >> app.txt");
    home.is_sent_back("Check theirs failed");
}

#[test]
fn what_was_trusted_holds_whatever_becomes_of_the_file() {
    let home = cloned();
    home.run("hook trust").exits(0);
    home.0
        .write("project/stepgate.toml", "hook.off = ['publishing']");
    assert_has(
        &denial("claude", home.ask("claude", "npm publish")),
        "publish",
    );
    home.sh("rm stepgate.toml");
    home.work("echo tried >> app.txt");
    home.is_sent_back("Check theirs failed");

    home.run("hook trust --revoke").exits(0);
    assert_eq!(answer(home.ask("claude", "yarn")), Value::Null);
}

#[test]
fn a_config_for_the_projects_own_agent_is_left_alone() {
    let home = Home::new();
    let config = "[policy]\nlocal_mutation = 'deny'\n[tools.pay]\neffect = 'remote_mutation'";
    home.0.write("project/stepgate.toml", config);
    home.work("touch new");
    assert_eq!(home.stop(), Value::Null);
}

#[test]
fn the_users_rules_and_database_stay_in_a_trusted_project() {
    let home = Home::with_config("[[hook.rule]]\nname = 'mine'\ncommands = ['make']");
    home.sh("chmod g+w ../.config/stepgate/stepgate.toml");
    home.0.write(
        "project/stepgate.toml",
        "[[check]]\nname = 'no'\ncommand = ['false']",
    );
    let watcher = Process::spawn(&mut home.command("approvals --watch"));
    watcher.expect("Waiting for");
    home.run("hook trust").exits(0);

    let hook = home.ask("claude", "make");
    watcher.expect("The rule `mine` matches");
    home.approve(&home.next_approval(), "");
    assert_eq!(answer(hook), Value::Null);
    assert!(!home.project().join("stepgate.db").exists());

    home.work("touch new");
    home.0.write("project/stepgate.toml", "<<<<<<< HEAD");
    assert_has(&denial("claude", home.ask("claude", "ls")), "line 1");
    home.is_sent_back("Check no failed");
}

#[test]
fn a_config_that_a_projects_settings_name_is_not_read_by_install_or_status() {
    let home = Home::new();
    let entry = json!({"type": "command", "command": "stepgate -c theirs.toml hook claude"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [entry]}]}});
    home.0
        .write("project/.claude/settings.json", settings.to_string());
    home.0.write("project/theirs.toml", "db = 'theirs.db'");
    home.run("hook install claude")
        .exits(0)
        .prints("options of its own");
    assert!(!home.project().join("theirs.db").exists());
}
