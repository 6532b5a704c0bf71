//! The entry that starts the proxy in a host's list.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::host::Host;
use super::list::ServerList;
use super::naming::unused;
use super::server::HostServer;
use crate::own_program::{is_this_program, own_program};

/// Codex waits 10 seconds for a server to start. The proxy waits 60 for each of its own.
const CODEX_STARTUP_SECONDS: u32 = 70;

pub(super) struct ProxyEntry {
    pub(super) name: String,
    pub(super) content: Value,
}

impl ProxyEntry {
    /// The entry for `servers` behind `config`. An entry that the host has already is added to.
    pub(super) fn new(
        list: &ServerList,
        servers: &[&HostServer],
        config: &Path,
    ) -> std::io::Result<Self> {
        let entries = &list.entries;
        let is_for_config = |entry: &Value| config_of(entry).is_some_and(|own| own == config);
        let (name, mut entry) = match entries.iter().find(|(_, entry)| is_for_config(entry)) {
            Some((name, entry)) => (name.clone(), entry.clone()),
            None => {
                let name = unused(list.proxy_name(), |name| entries.contains_key(name));
                (name, new_entry(list.host, &own_program()?, config))
            }
        };
        if has_lost_its_program(&entry) {
            entry["command"] = own_program()?.to_string_lossy().into();
        }
        for (variable, reference) in servers.iter().flat_map(|it| &it.references) {
            if entry["env"].is_null() || entry["env"].is_object() {
                entry["env"][variable] = reference.as_str().into();
            }
        }
        pass_variables(servers, &mut entry);
        extend_timeout(list.host, servers, &mut entry);
        if list.host == Host::Codex {
            extend_startup(servers, &mut entry);
        }
        Ok(Self {
            name,
            content: entry,
        })
    }

    /// The entry, under the keys that it has in the host's file.
    pub(super) fn snippet(&self, list: &ServerList) -> Value {
        let entry = json!({&self.name: self.content});
        list.keys
            .iter()
            .rev()
            .fold(entry, |inner, key| json!({key: inner}))
    }
}

/// Whether `entry` starts Stepgate itself.
pub(super) fn is_proxy(entry: &Value) -> bool {
    let command = command_of(entry);
    command.ends_with("stepgate") || (command.is_absolute() && is_this_program(command))
}

/// The config that a proxy's entry names.
pub(super) fn config_of(entry: &Value) -> Option<&Path> {
    let args = entry["args"].as_array().filter(|_| is_proxy(entry))?;
    let flag = args.iter().position(|it| it == "--config" || it == "-c")?;
    args.get(flag + 1)?.as_str().map(Path::new)
}

/// Whether a proxy's entry names a file that is gone, as after an upgrade.
pub(super) fn has_lost_its_program(entry: &Value) -> bool {
    let command = command_of(entry);
    command.is_absolute() && !command.exists()
}

fn command_of(entry: &Value) -> &Path {
    Path::new(entry["command"].as_str().unwrap_or_default())
}

fn new_entry(host: Host, program: &Path, config: &Path) -> Value {
    let args = ["--config", &config.to_string_lossy(), "proxy"];
    let mut entry = json!({"command": program.to_string_lossy(), "args": args});
    match host {
        Host::VsCode => entry["type"] = "stdio".into(),
        Host::Codex => entry["startup_timeout_sec"] = CODEX_STARTUP_SECONDS.into(),
        Host::Copilot => {
            entry["type"] = "local".into();
            entry["tools"] = json!(["*"]);
        }
        _ => {}
    }
    entry
}

/// Codex gives a program only the variables that its entry names.
fn pass_variables(servers: &[&HostServer], entry: &mut Value) {
    let mut needed = BTreeSet::new();
    for server in servers {
        needed.extend(server.inherited.iter().chain(&server.header_variables));
    }
    let mut passed = entry["env_vars"].as_array().cloned().unwrap_or_default();
    needed.retain(|name| passed.iter().all(|known| known != name.as_str()));
    if !needed.is_empty() {
        passed.extend(needed.into_iter().map(|name| name.as_str().into()));
        entry["env_vars"] = passed.into();
    }
}

/// The host must wait for the proxy as long as it waited for its slowest server.
fn extend_timeout(host: Host, servers: &[&HostServer], entry: &mut Value) {
    let key = host.timeout_key();
    let present = entry[key].as_f64().and_then(|number| host.timeout(number));
    let slowest = servers.iter().max_by_key(|server| server.timeout);
    if let Some(server) = slowest
        && let Some(stated) = &server.stated_timeout
        && server.timeout > present.unwrap_or(host.usual_timeout())
    {
        entry[key] = stated.clone().into();
    }
}

/// Likewise for the time that Codex gives a server to start.
fn extend_startup(servers: &[&HostServer], entry: &mut Value) {
    const KEY: &str = "startup_timeout_sec";
    for server in servers {
        if server.entry[KEY].as_f64() > entry[KEY].as_f64() {
            entry[KEY] = server.entry[KEY].clone();
        }
    }
}
