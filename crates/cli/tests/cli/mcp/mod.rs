//! MCP servers under the gate, and the gate in front of a host, on real processes.

mod approvals;
mod bridge;
mod callers;
mod connections;
mod definitions;
mod doubts;
mod ending;
mod host_guards;
mod hosts;
mod http;
mod logins;
mod pinning;
mod questions;
mod reaching;
mod reloading;
mod repeats;
mod resources;
mod rewriting;
mod second_init;
mod serving;
mod setup;
mod several_lists;
#[cfg(target_os = "linux")]
mod sizes;
mod slow_tools;
mod verbatim;

use std::fs::File;
use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Upstream, eventually};

/// A project that has only the server `s`, over stdio. `proxy` are the keys of its `[proxy]`.
fn proxied(proxy: &str) -> (Upstream, Project) {
    let upstream = Upstream::new();
    let project = proxied_by(&upstream, &upstream.command(""), proxy);
    (upstream, project)
}

fn proxied_by(upstream: &Upstream, server: &str, proxy: &str) -> Project {
    let project = Project::empty();
    project.write("stepgate.toml", format!("[proxy]\n{proxy}"));
    upstream.add_to(project, server)
}

/// Gives `command` the run and the hash of the oldest approval, once there is one.
fn decide(project: &Project, command: &str) {
    let asked = eventually(|| project.run("approvals --json").json().get(0).cloned());
    project
        .run(&format!(
            "{command} {} --hash {}",
            asked["run"], asked["hash"]
        ))
        .exits(0);
}

/// Makes `s_write` a remote mutation that needs no approval.
fn make_remote(project: &Project) {
    project.edit("stepgate.toml", "'local_mutation'", "'remote_mutation'");
    project.append("[[policy.rule]]\nname = 'write'\ntool = '*_write'\noutcome = 'allow'");
}

/// Gives the project the caller `bot`, and returns its token.
fn add_caller(project: &Project) -> String {
    let made = project.run("token bot --role caller --json").json();
    project.append(made["config"].as_str().unwrap());
    made["token"].as_str().unwrap().to_owned()
}

/// Adds keys to the entry of one of `s`'s tools.
fn set(project: &Project, tool: &str, keys: &str) {
    let heading = format!("[mcp.s.tools.{tool}]");
    project.edit("stepgate.toml", &heading, &format!("{heading}\n{keys}"));
}

/// The project's proxy, with its stderr in the file `log`.
fn logging(project: &Project) -> Command {
    let mut command = project.command("proxy");
    command.stderr(File::create(project.path("log")).unwrap());
    command
}

/// Waits until `log` has said `text` this many times.
fn await_log(project: &Project, text: &str, times: usize) {
    eventually(|| (project.read("log").matches(text).count() >= times).then_some(()));
}

/// The calls of `tool` that are on record, oldest first.
fn recorded(project: &Project, tool: &str) -> Vec<Value> {
    let runs = project.run("runs --json").json();
    let runs = runs.as_array().unwrap().iter().rev();
    let call = |run: &Value| {
        let mut run = project.run(&format!("show {} --json", run["id"])).json();
        run["steps"][0]["calls"][0].take()
    };
    runs.filter(|run| run["goal"] == tool).map(call).collect()
}

const NO_HOLD: &str = "hold = '0s'";
