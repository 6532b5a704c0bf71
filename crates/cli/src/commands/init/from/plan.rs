//! What becomes of each server of a list, and the entry that stands for them in the host.

use std::path::PathBuf;

use super::command_line;
use super::host::Scope;
use super::list::ServerList;
use super::naming::shortened;
use super::private::PrivateFile;
use super::proxy_entry::{config_of, has_lost_its_program, is_proxy};
use super::server::HostServer;
use super::switches::Left;
use crate::terminal::{self, Line, Tone};

pub(super) struct Plan {
    pub(super) list: ServerList,
    pub(super) servers: Vec<HostServer>,
    left: Vec<(String, Left)>,
    warnings: Vec<String>,
}

impl Plan {
    /// A plan for each of `lists`. `neighbours` are any other lists that their hosts read.
    pub(super) fn for_each(lists: Vec<ServerList>, neighbours: &[ServerList]) -> Vec<Self> {
        let read = |list: &ServerList| {
            let (mut servers, mut left) = (Vec::new(), Vec::new());
            for (name, entry) in list.entries.iter().filter(|(_, it)| !is_proxy(it)) {
                let server = HostServer::read(name, entry, list).and_then(|server| {
                    check_place(name, list, lists.iter().chain(neighbours))
                        .map_err(Left::Ungoverned)?;
                    Ok(server)
                });
                match server {
                    Ok(server) => servers.push(server),
                    Err(why) => left.push((name.clone(), why)),
                }
            }
            let mut warnings = foreign_configs(list);
            for server in &servers {
                warnings.extend(losses(server, list));
                warnings.extend(twin(&server.name, list, lists.iter().chain(neighbours)));
            }
            (servers, left, warnings)
        };
        let sorted: Vec<_> = lists.iter().map(read).collect();
        let plan = |(list, (servers, left, warnings))| Self {
            list,
            servers,
            left,
            warnings,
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
            self.left.push((server.name.clone(), Left::Ungoverned(why)));
            false
        });
    }

    pub(super) fn has_proxy(&self) -> bool {
        self.list.entries.values().any(is_proxy)
    }

    /// Whether the entry of its own proxy names a program that is gone.
    pub(super) fn needs_repair(&self) -> bool {
        let mut broken = self
            .list
            .entries
            .values()
            .filter(|it| has_lost_its_program(it));
        broken.any(|entry| {
            let private = config_of(entry).and_then(PrivateFile::beside);
            private.is_some_and(|private| private.is_of(&self.list))
        })
    }

    pub(super) fn has_work(&self) -> bool {
        !self.servers.is_empty() || self.needs_repair()
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.servers.iter().map(|it| it.name.as_str()).collect()
    }

    /// Shows its servers, and all that is not carried over. `number` is what a person chooses it by.
    pub(super) fn show(&self, number: Option<usize>) {
        let servers = match self.names().join(", ") {
            names if !names.is_empty() => names,
            _ if self.needs_repair() => "the proxy's program is gone".to_owned(),
            _ if self.has_proxy() => "already has the proxy".to_owned(),
            _ => "nothing to carry over".to_owned(),
        };
        let number = number.map(|number| format!("{number}  "));
        terminal::tell([Line::default()
            .optional(Tone::Command, "", number)
            .with(Tone::Strong, self.list.host)
            .faint(format!(" ({})", self.list.title()))
            .plain(format!(": {servers}"))]);
        // A project's file may be a stranger's.
        if matches!(self.list.scope, Scope::Project(_)) {
            for server in &self.servers {
                let line = format!("{}: {}", server.name, command_line::shown(&server.entry));
                terminal::tell([Line::new(Tone::Faint, line).indented(2)]);
            }
        }
        for (server, why) in &self.left {
            match why {
                Left::Off(why) => terminal::remark(format!("`{server}` is left out: {why}")),
                Left::Ungoverned(why) => terminal::warn(format!(
                    "`{server}` is left out, and stays in the host's file, ungoverned: {why}"
                )),
            }
        }
        self.warnings.iter().for_each(terminal::warn);
    }
}

/// The host's settings for `server` that are not carried over.
fn losses(server: &HostServer, list: &ServerList) -> Vec<String> {
    let (name, mut losses) = (&server.name, Vec::new());
    if !server.dropped.is_empty() {
        let keys = server.dropped.join("`, `");
        losses.push(format!(
            "`{name}` is taken without its `{keys}`: the config alone says how its tools are offered"
        ));
    }
    let lapsing = Vec::from_iter(list.switches.guards.lapsing(name)).join(", ");
    if !lapsing.is_empty() {
        losses.push(format!(
            "the host will know the tools of `{name}` as `{name}_TOOL` of the server `{}`, so these \
             settings stop applying to them: {lapsing}",
            list.proxy_name()
        ));
    }
    losses
}

/// Warns if another list that the host reads has this server too. The host ran it only once.
fn twin<'a>(
    name: &str,
    list: &ServerList,
    mut lists: impl Iterator<Item = &'a ServerList>,
) -> Option<String> {
    let has_it = |other: &ServerList| {
        let configs = other.entries.values().filter_map(config_of);
        let mut moved = configs.filter_map(PrivateFile::beside);
        other.entries.contains_key(name) || moved.any(|it| it.source.names.contains_key(name))
    };
    let other = lists.find(|other| list.is_read_with(other) && has_it(other))?;
    Some(format!(
        "{} has `{name}` too, and the host will offer the tools of both: remove one",
        other.title()
    ))
}

/// Warns of each proxy in `list` whose config is gone or is another list's, as in a project that was moved
/// or copied.
fn foreign_configs(list: &ServerList) -> Vec<String> {
    let problem = |config: &std::path::Path| {
        let problem = match PrivateFile::beside(config) {
            Some(private) if private.is_of(list) => return None,
            Some(private) => format!(
                "has the servers and folders of {}",
                shortened(&private.source.file)
            ),
            None if config.is_absolute() && !config.exists() => "is gone".to_owned(),
            None => return None,
        };
        Some(format!(
            "its proxy's config, {}, {problem}. To set it up afresh, run `init --undo --from {}` first",
            shortened(config),
            shortened(&list.file)
        ))
    };
    list.entries
        .values()
        .filter_map(config_of)
        .filter_map(problem)
        .collect()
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
