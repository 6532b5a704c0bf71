//! Several lists of servers on one machine, each with its own config.

use serde_json::{Value, json};

use super::hosts::{CONFIG, Machine, assert_left_out};
use crate::support::Process;

const CURSOR: &str = ".cursor/mcp.json";
const PROJECT: &str = "shop/.mcp.json";

fn on_the_shop(machine: &Machine) -> Value {
    let mut entry = machine.local("");
    entry["args"]
        .as_array_mut()
        .unwrap()
        .push(machine.path("shop").into());
    json!({"mcpServers": {"files": entry}})
}

#[test]
fn a_server_that_reaches_another_lists_config_is_left_out_from_any_folder() {
    let machine = Machine::new();
    machine.write(PROJECT, json!({"mcpServers": {"s": machine.remote()}}));
    machine.run("init --from .mcp.json --yes").exits(0);
    assert!(machine.home.path("shop/stepgate.toml").exists());

    machine.write(CURSOR, on_the_shop(&machine));
    machine.home.write("blog/readme", "");
    for folder in ["shop", "blog"] {
        let mut init = machine.command("init --from --yes");
        let done = Process::spawn(init.current_dir(machine.path(folder))).finish();
        assert_left_out(&done, "files", "shop/stepgate.toml");
    }
}

#[test]
fn a_config_is_not_put_where_another_lists_server_reaches() {
    let machine = Machine::new();
    machine.write(CURSOR, on_the_shop(&machine));
    machine.run("init --from --yes").exits(0);
    machine.write(PROJECT, json!({"mcpServers": {"s": machine.remote()}}));
    machine.run("init --from .mcp.json --yes").exits(0);
    assert!(!machine.home.path("shop/stepgate.toml").exists());
}

#[test]
fn a_server_that_needs_the_hosts_roots_gets_a_config_outside_them() {
    let machine = Machine::new();
    let args = ["-y", "@modelcontextprotocol/server-filesystem"];
    let files = json!({"command": "npx", "args": args});
    machine.write(PROJECT, json!({"mcpServers": {"files": files}}));
    machine.run("init --from .mcp.json").exits(0);
    assert!(!machine.home.path("shop/stepgate.toml").exists());
    assert!(machine.home.path(CONFIG).exists());
}

#[test]
fn commands_find_the_servers_of_every_config() {
    let machine = Machine::new();
    machine.write(
        ".claude.json",
        json!({"mcpServers": {"s": machine.remote()}}),
    );
    machine.write(CURSOR, json!({"mcpServers": {"t": machine.remote()}}));
    machine.run("init --from").exits(0);

    let count = |args: &str| {
        machine.run(args).exits(0).json()["servers"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(count("mcp pin t --json"), 1);
    assert_eq!(count(&format!("-c ../{CONFIG} mcp pin --json")), 1);
    assert_eq!(count("mcp pin --yes --json"), 2);
    let other = machine.read(".config/stepgate/hosts/cursor/stepgate.toml");
    assert!(other["mcp"]["t"]["tools"]["pay"].is_object());
    machine.run("mcp pin u").exits(2).tells("no [mcp.u]");
    machine
        .run("mcp logout t")
        .exits(0)
        .prints("not signed in to t");
    machine
        .run("check")
        .exits(0)
        .tells("hosts/cursor/stepgate.toml");
}

#[test]
fn a_server_that_two_lists_of_one_host_have_is_warned_of() {
    let machine = Machine::new();
    let list = json!({"mcpServers": {"s": machine.remote()}});
    machine.write(".claude.json", list.clone());
    machine.run("init --from --yes").exits(0);
    machine.write(PROJECT, list);
    machine
        .run("init --from --yes")
        .exits(0)
        .tells("has `s` too");
}
