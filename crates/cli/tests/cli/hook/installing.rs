//! `install`, `uninstall` and `status`.

use super::*;

const SETTINGS: &str = r#"{
    // Mine.
    "model": "large",
    "hooks": {
        "PreToolUse": [
            {"matcher": "Edit", "hooks": [{"type": "command", "command": "./format.sh"}]}
        ]
    }
}
"#;

#[test]
fn the_rest_of_the_settings_stays_as_it_is() {
    for settings in [
        SETTINGS.to_owned(),
        format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n")),
    ] {
        let home = Home::new();
        home.0.write("dotfiles/claude.json", &settings);
        home.sh("mkdir ../.claude; ln -s ../dotfiles/claude.json ../.claude/settings.json");
        home.run("hook status claude")
            .exits(1)
            .prints("not installed");
        home.run("hook install claude")
            .exits(0)
            .prints("approvals --watch");
        let installed = home.0.read("dotfiles/claude.json");
        assert_has(&installed, r#""onFailure": "block""#);
        home.run("hook install claude").exits(0).prints("already");
        assert_eq!(home.0.read("dotfiles/claude.json"), installed);
        home.run("hook uninstall claude").exits(0);
        assert_eq!(home.0.read("dotfiles/claude.json"), settings);
    }
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    for settings in [
        "{\"hooks\": ",
        "{\"hooks\": []}",
        "{\"hooks\": {\"Stop\": {}}}",
        "[]",
    ] {
        let home = Home::new();
        home.0.write(".codex/hooks.json", settings);
        home.run("hook install codex").exits(2).tells("hooks.json");
        assert_eq!(home.0.read(".codex/hooks.json"), settings);
    }
}

#[test]
fn the_installed_command_fails_closed_before_a_call_and_never_refuses_a_stop() {
    let home = Home::new();
    home.0.write("my config's.toml", "");
    home.run(r#"-c "../my config's.toml" hook install gemini --project"#)
        .exits(0);
    let settings: Value =
        serde_json::from_str(&home.0.read("project/.gemini/settings.json")).unwrap();
    for (event, code) in [("BeforeTool", 2), ("AfterAgent", 1)] {
        let command = settings["hooks"][event][0]["hooks"][0]["command"]
            .as_str()
            .unwrap();
        let crashing = command.replace(env!("CARGO_BIN_EXE_stepgate"), "sh -c 'kill -9 $$'");
        let done = Process::spawn(Command::new("sh").args(["-c", &crashing])).finish();
        assert_eq!(done.exits(code).stdout, "");
    }
    home.run(r#"-c "../my config's.toml" hook install claude"#)
        .exits(0);
    let status = home.run("hook status claude --json").json();
    assert_has(status["config"].as_str().unwrap(), "my config's.toml");
}

#[test]
fn status_says_what_keeps_the_hook_from_firing_and_when_it_has() {
    let home = Home::new();
    home.run("hook install codex")
        .exits(0)
        .prints("type /hooks");
    home.run("hook status codex").exits(1);
    let key = format!(
        "{}:pre_tool_use:0:0",
        home.0.path(".codex/hooks.json").display()
    );
    home.0.write(
        ".codex/config.toml",
        format!("hooks.state.'{key}'.trusted_hash = 'sha256:0'"),
    );
    home.run("hook status codex").exits(0).prints("not since");
    answer(home.ask("codex", "ls"));
    home.run("hook status codex").exits(0).prints(" ago");

    home.run("hook install gemini")
        .exits(0)
        .prints("not trusted");
    home.0.write(
        ".gemini/trustedFolders.json",
        json!({home.project().to_str().unwrap(): "TRUST_FOLDER"}).to_string(),
    );
    home.run("hook status gemini").exits(0);

    home.run("hook install claude").exits(0);
    home.0.write(
        "project/.claude/settings.json",
        r#"{"disableAllHooks": true}"#,
    );
    home.run("hook status claude")
        .exits(1)
        .prints("disableAllHooks");
}

#[test]
fn the_printed_rules_are_a_config() {
    let home = Home::new();
    let rules = home.run("hook rules").exits(0).stdout;
    let copies = rules.replace("\nname = \"", "\nname = \"my-");
    home.0.write(
        USER_CONFIG,
        format!("[hook]\noff = ['own-approvals']\n{copies}"),
    );
    home.run("check").exits(0);
    assert_has(
        &denial("claude", home.ask("claude", "stepgate approve 3f2a")),
        "Only a person",
    );
}
