//! `init` again, after the host's file, the config, the program or the project has changed.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use super::hosts::{CONFIG, Machine, names, with};
use crate::support::Process;

const CURSOR: &str = ".cursor/mcp.json";

/// Goes back, and sets up again with `servers` in the host's file.
fn set_up_again(machine: &Machine, servers: Value) -> Vec<String> {
    machine.run("init --undo").exits(0);
    machine.write(CURSOR, json!({"mcpServers": servers}));
    machine.run("init --from --yes").exits(0);
    machine
        .host(&machine.read(CURSOR)["mcpServers"]["stepgate"])
        .tools()
}

#[test]
fn what_the_host_has_since_switched_off_is_no_longer_offered() {
    let machine = Machine::new();
    let both = json!({"s": machine.remote(), "t": machine.remote()});
    machine.write(CURSOR, json!({"mcpServers": both}));
    machine.run("init --from --yes").exits(0);

    let fewer = json!({
        "s": with(machine.remote(), json!({"disabledTools": ["pay"]})),
        "t": with(machine.remote(), json!({"disabled": true})),
    });
    assert_eq!(
        set_up_again(&machine, fewer),
        ["s_read", "s_write", "gate_status"]
    );
    assert_eq!(names(&machine.read(CONFIG)["mcp"]), ["s"]);
    assert_eq!(set_up_again(&machine, both).len(), 7);
}

#[test]
fn a_persons_edits_to_a_table_outlast_a_change_in_the_hosts_entry() {
    let machine = Machine::new();
    machine.write(CURSOR, json!({"mcpServers": {"s": machine.local("")}}));
    machine.run("init --from --yes").exits(0);
    let mut config = machine.read(CONFIG);
    config["mcp"]["s"]["resources"] = false.into();
    config["mcp"]["s"]["inherit_env"] = json!(["MINE"]);
    machine
        .home
        .write(CONFIG, toml::to_string(&config).unwrap());

    let changed = with(
        machine.local(""),
        json!({"env": {"A": "b"}, "timeout": 120}),
    );
    set_up_again(&machine, json!({"s": changed}));
    config["mcp"]["s"]["timeout"] = "2m".into();
    assert_eq!(machine.read(CONFIG), config);
}

#[test]
fn the_entry_has_the_program_as_it_was_invoked_and_is_repaired_once_that_is_gone() {
    let machine = Machine::new();
    machine.write(CURSOR, json!({"mcpServers": {"s": machine.remote()}}));
    let (link, program) = (machine.path("stepgate"), env!("CARGO_BIN_EXE_stepgate"));
    symlink(program, &link).unwrap();
    let mut init = machine.command("init --from --yes");
    init.arg0("stepgate").env("PATH", machine.path(""));
    Process::spawn(&mut init).finish().exits(0);
    let command = || machine.read(CURSOR)["mcpServers"]["stepgate"]["command"].clone();
    assert_eq!(command(), link);

    fs::remove_file(link).unwrap();
    machine
        .run("init --from --yes")
        .exits(0)
        .tells("program is gone");
    assert_eq!(command(), program);
    machine.run("init --undo").exits(0);
    assert_eq!(names(&machine.read(CURSOR)["mcpServers"]), ["s"]);
}

#[test]
fn a_copied_or_moved_project_is_noticed_and_can_be_taken_back() {
    for first in ["init --from --yes", "init --from .mcp.json --yes"] {
        let machine = Machine::new();
        let list = json!({"mcpServers": {"s": machine.remote()}});
        machine.write("shop/.mcp.json", list.clone());
        machine.run(first).exits(0);
        let run_in = |folder, args| {
            Process::spawn(machine.command(args).current_dir(machine.path(folder))).finish()
        };

        machine.write("copy/.mcp.json", machine.read("shop/.mcp.json"));
        run_in("copy", "init --from").tells("servers and folders of ~/shop/.mcp.json");
        run_in("copy", "init --undo --from .mcp.json").exits(0);
        assert_eq!(machine.read("copy/.mcp.json"), list);

        fs::rename(machine.path("shop"), machine.path("moved")).unwrap();
        run_in("moved", "init --undo").exits(0);
        assert_eq!(machine.read("moved/.mcp.json"), list);
    }
}
