//! What becomes of each server of a list, and the entry that stands for them in the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::host::Host;
use super::list::ServerList;
use super::server::{HostServer, Left, is_proxy};
use crate::terminal::{self, Line, Tone};

/// Codex waits 10 seconds for a server to start. The proxy waits 60 for each of its own.
const CODEX_STARTUP_SECONDS: u32 = 70;

pub(super) struct Plan {
    pub(super) list: ServerList,
    pub(super) servers: Vec<HostServer>,
    left: Vec<(String, Left)>,
}

impl Plan {
    /// A plan for each of `lists`. `neighbours` are any other lists that their hosts read.
    pub(super) fn for_each(lists: Vec<ServerList>, neighbours: &[ServerList]) -> Vec<Self> {
        let read = |list: &ServerList| {
            let (mut servers, mut left) = (Vec::new(), Vec::new());
            for (name, entry) in list.entries.iter().filter(|(_, it)| !is_proxy(it)) {
                let server = HostServer::read(name, entry, list).and_then(|server| {
                    check_place(name, list, lists.iter().chain(neighbours))?;
                    Ok(server)
                });
                match server {
                    Ok(server) => servers.push(server),
                    Err(why) => left.push((name.clone(), why)),
                }
            }
            (servers, left)
        };
        let sorted: Vec<_> = lists.iter().map(read).collect();
        let plan = |(list, (servers, left))| Self {
            list,
            servers,
            left,
        };
        lists.into_iter().zip(sorted).map(plan).collect()
    }

    /// Leaves out the servers that could change one of `files`.
    pub(super) fn guard(&mut self, files: &[PathBuf]) {
        self.servers.retain(|server| {
            let Some(file) = server.reaches(files) else {
                return true;
            };
            let why = format!(
                "an argument leads to {}, so an agent could change its own rules. Give the server \
                 a narrower folder, or put the config elsewhere with --config",
                file.display()
            );
            self.left.push((server.name.clone(), why.into()));
            false
        });
    }

    pub(super) fn has_proxy(&self) -> bool {
        self.list.entries.values().any(is_proxy)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.servers.iter().map(|it| it.name.as_str()).collect()
    }

    /// Shows its servers, and all that is not carried over. `number` is what a person chooses it by.
    pub(super) fn show(&self, number: Option<usize>) {
        let servers = match self.names().join(", ") {
            names if !names.is_empty() => names,
            _ if self.has_proxy() => "already has the proxy".to_owned(),
            _ => "nothing to carry over".to_owned(),
        };
        let number = number.map(|number| format!("{number}  "));
        terminal::tell([Line::default()
            .optional(Tone::Command, "", number)
            .with(Tone::Strong, self.list.host)
            .faint(format!(" ({})", self.list.title()))
            .plain(format!(": {servers}"))]);
        for (server, why) in &self.left {
            match why {
                Left::Off(why) => terminal::remark(format!("`{server}` is left out: {why}")),
                Left::Ungoverned(why) => terminal::warn(format!(
                    "`{server}` is left out, and stays in the host's file, ungoverned: {why}"
                )),
            }
        }
        for server in self.servers.iter().filter(|it| !it.dropped.is_empty()) {
            let (name, keys) = (&server.name, server.dropped.join("`, `"));
            terminal::warn(format!(
                "`{name}` is taken without its `{keys}`: the config alone says how its tools are offered"
            ));
        }
    }

    /// The name and the entry of the proxy for `config`. An entry that the host has already is added to.
    pub(super) fn proxy_entry(&self, program: &Path, config: &Path) -> (String, Value) {
        let entries = &self.list.entries;
        let is_for_config = |entry: &Value| config_of(entry).is_some_and(|own| own == config);
        let (name, mut entry) = match entries.iter().find(|(_, entry)| is_for_config(entry)) {
            Some((name, entry)) => (name.clone(), entry.clone()),
            None => {
                let name = unused(self.list.proxy_name(), |name| entries.contains_key(name));
                (name, self.new_entry(program, config))
            }
        };
        for (variable, reference) in self.servers.iter().flat_map(|it| &it.references) {
            if entry["env"].is_null() || entry["env"].is_object() {
                entry["env"][variable] = reference.as_str().into();
            }
        }
        self.pass_variables(&mut entry);
        self.extend_timeout(&mut entry);
        (name, entry)
    }

    fn new_entry(&self, program: &Path, config: &Path) -> Value {
        let args = ["--config", &config.to_string_lossy(), "proxy"];
        let mut entry = json!({"command": program.to_string_lossy(), "args": args});
        match self.list.host {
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
    fn pass_variables(&self, entry: &mut Value) {
        let mut needed = BTreeSet::new();
        for server in &self.servers {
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
    fn extend_timeout(&self, entry: &mut Value) {
        let (host, key) = (self.list.host, self.list.host.timeout_key());
        let present = entry[key].as_f64().and_then(|number| host.timeout(number));
        let slowest = self.servers.iter().max_by_key(|server| server.timeout);
        if let Some(server) = slowest
            && let Some(stated) = &server.stated_timeout
            && server.timeout > present.unwrap_or(host.usual_timeout())
        {
            entry[key] = stated.clone().into();
        }
    }
}

/// Refuses a server whose move would change which servers the host starts.
fn check_place<'a>(
    name: &str,
    list: &ServerList,
    mut lists: impl Iterator<Item = &'a ServerList>,
) -> Result<(), String> {
    let proxy = list.proxy_name();
    if list.switches.shut_out(proxy) {
        return Err(format!(
            "the host would not start the proxy: add `{proxy}` to `mcp.allowed` in your own settings"
        ));
    }
    let has_namesake = |other: &&ServerList| {
        let namesake = other.entries.get(name);
        list.is_read_with(other) && namesake.is_some_and(|entry| *entry != list.entries[name])
    };
    match lists.find(has_namesake) {
        Some(other) => Err(format!(
            "{} has another server of that name. One hides the other, and behind the proxy it would \
             not: rename one",
            other.title()
        )),
        None => Ok(()),
    }
}

/// The config that a proxy's entry names.
pub(super) fn config_of(entry: &Value) -> Option<&Path> {
    let args = entry["args"].as_array().filter(|_| is_proxy(entry))?;
    let flag = args.iter().position(|it| it == "--config" || it == "-c")?;
    args.get(flag + 1)?.as_str().map(Path::new)
}

/// `stem`, with a number after it if it is taken.
pub(super) fn unused(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    let mut names = [stem.to_owned()].into_iter().chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
