//! MCP servers under the gate, and the gate in front of a host, on real processes.

mod approvals;
mod bridge;
mod callers;
mod connections;
mod doubts;
mod hosts;
mod http;
mod pinning;
mod repeats;
mod rewriting;
mod serving;
mod setup;
#[cfg(target_os = "linux")]
mod sizes;
mod verbatim;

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

const NO_HOLD: &str = "hold = '0s'";
