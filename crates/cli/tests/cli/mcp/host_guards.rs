//! A host's own settings about the tools that `init --from` moves.

use serde_json::json;

use super::hosts::{Machine, assert_left_out, with};
use crate::support::Terminal;

#[test]
fn claude_codes_patterns_and_questions_carry_over_and_its_hooks_are_named() {
    let machine = Machine::new();
    machine.write(
        ".claude.json",
        json!({"mcpServers": {"s": machine.remote()}}),
    );
    let hooks = [
        "mcp__s__write",
        "mcp__.*__read",
        "mcp__.*",
        "mcp__sql__write",
    ];
    let settings = json!({
        "permissions": {"deny": ["mcp__s__p*"], "ask": ["mcp__s__read"], "allow": ["mcp__s"]},
        "hooks": {"PreToolUse": hooks.map(|matcher| json!({"matcher": matcher}))},
    });
    machine.write(".claude/settings.json", settings);
    Terminal::open(&machine.command("init --from"))
        .expect("`mcp__s` in `permissions.allow`, the PreToolUse hook for `mcp__.*__read`, the PreToolUse hook for `mcp__s__write`")
        .answer("Start", "")
        .answer("Accept?", "set s r")
        .answer("Accept?", "")
        .answer("Rewrite", "")
        .exits(0);

    let mut host = machine.host(&machine.read(".claude.json")["mcpServers"]["stepgate"]);
    assert_eq!(host.tools(), ["s_read", "s_write", "gate_status"]);
    host.expect("s_read", &json!({}), "PENDING_APPROVAL");
    host.expect("s_write", &json!({}), "did");
}

#[test]
fn a_tool_that_zed_or_gemini_switches_off_is_not_offered() {
    let profile = json!({"context_servers": {"s": {"tools": {"pay": false, "write": false}}}});
    for (file, key, settings) in [
        (
            ".config/zed/settings.json",
            "context_servers",
            json!({"agent": {"profiles": {"write": profile}}}),
        ),
        (
            ".gemini/settings.json",
            "mcpServers",
            json!({"tools": {"exclude": ["pay", "s__write", "t__read"]}}),
        ),
    ] {
        let machine = Machine::new();
        machine.write(file, with(settings, json!({key: {"s": machine.remote()}})));
        machine.run("init --from --yes").exits(0);
        let mut host = machine.host(&machine.read(file)[key]["stepgate"]);
        assert_eq!(host.tools(), ["s_read", "gate_status"], "{file}");
    }
}

#[test]
fn a_server_that_is_off_in_one_project_is_said_to_be_ungoverned() {
    let machine = Machine::new();
    let servers = json!({"s": machine.remote(), "t": machine.remote()});
    let projects = json!({machine.path("shop"): {"disabledMcpServers": ["t"]}});
    machine.write(
        ".claude.json",
        json!({"mcpServers": servers, "projects": projects}),
    );
    let done = machine.run("init --from").exits(0);
    assert_left_out(&done, "t", "ungoverned");
    assert_left_out(&done, "t", "in ~/shop");
}

#[test]
fn a_projects_commands_are_shown_without_their_secrets() {
    let machine = Machine::new();
    let args = [
        "-y",
        "@modelcontextprotocol/files",
        "ghp_hunter2hunter2hunter2",
        "--token",
        "hunter2",
        "--api-key=hunter2",
        "db://u:hunter2@db/x?k=hunter2",
    ];
    let server = json!({"command": "npx", "args": args, "env": {"KEY": "hunter2"}});
    machine.write("shop/.mcp.json", json!({"mcpServers": {"s": server}}));
    let done = machine.run("init --from").exits(0);
    let done = done.tells(
        "s: KEY=… npx -y @modelcontextprotocol/files ghp_[secret] \
         --token [secret] --api-key=[secret] db://db/x",
    );
    assert!(!done.stderr.contains("hunter2"));
}
