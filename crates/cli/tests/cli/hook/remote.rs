//! A hook that asks a server.

use super::*;
use crate::serve::Served;

#[test]
fn the_servers_rules_decide_and_its_people_approve() {
    let (office, home) = (Project::empty(), Home::new());
    let made = office.run("token laptop --role caller --json").json();
    office.write(
        "stepgate.toml",
        format!(
            "hook.off = ['publishing']\n{}",
            made["config"].as_str().unwrap()
        ),
    );
    let server = Served::by(office.spawn("serve --listen 0"));
    let config = format!(
        "[hook]\nurl = 'http://{}'\ntoken_file = 'token'\noff = ['uncommitted-work']",
        server.address
    );
    home.0.write(USER_CONFIG, config);
    home.0.write(".config/stepgate/token", "wrong");
    assert_has(&denial("codex", home.ask("codex", "ls")), "401");
    home.run("hook status codex")
        .exits(1)
        .prints("a caller's token");
    home.0.write(
        ".config/stepgate/token",
        format!("{}\n", made["token"].as_str().unwrap()),
    );
    home.run("hook install claude").exits(0);
    home.run("hook status claude").exits(0);

    home.tell("UserPromptSubmit", json!({"prompt": "Tidy up."}));
    home.work("touch new");
    assert_eq!(answer(home.ask("codex", "npm publish")), Value::Null);
    home.0.write(
        "project/stepgate.toml",
        "[[hook.rule]]\nname = 'x'\noutcome = 'deny'\ncommands = ['yarn']",
    );
    assert_has(
        &denial("codex", home.ask("codex", "yarn")),
        "The rule `x` matches",
    );
    let hook = home.ask("claude", "git reset --hard");
    let asked = eventually(|| office.run("approvals --json").json().get(0).cloned());
    assert_eq!(asked["presentation"]["the_user_said"], json!(["Tidy up."]));
    office
        .run(&format!(
            "approve {} --hash {}",
            asked["run"], asked["hash"]
        ))
        .exits(0);
    assert_eq!(answer(hook), Value::Null);
    office.run("verify").exits(0);
    assert!(!home.0.path(".config/stepgate/stepgate.db").exists());

    drop(server);
    assert_has(&denial("codex", home.ask("codex", "ls")), "UNAVAILABLE");
}
