//! A server's table in a config, kept in step with the host's entry.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use stepgate_config::HostEntry;
use stepgate_core::{Effect, ToolSpec};
use stepgate_mcp::Entry;
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::private::PrivateFile;
use super::server::HostServer;
use crate::commands::pin::edit::add_name;
use crate::terminal::{self, prose};

/// Variables that a host's servers take for granted, to open a window or to reach the network. A server
/// behind the proxy gets those that are set during `init`.
const SESSION_VARIABLES: [&str; 14] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
];

pub(super) fn new(server: &HostServer, config: &Path) -> Item {
    let private = PrivateFile::path(config);
    let from = private.file_name().unwrap_or_default().to_string_lossy();
    let mut table = toml_edit::table();
    table["from"] = value(&*from);
    let folder = server.folder.as_deref();
    if let Some(cwd) = folder.filter(|folder| config.parent() != Some(folder)) {
        table["cwd"] = value(&*cwd.to_string_lossy());
    }
    let is_set = |name: &&str| folder.is_some() && std::env::var_os(name).is_some();
    let inherited = server.inherited.iter().map(String::as_str);
    for name in inherited.chain(SESSION_VARIABLES.into_iter().filter(is_set)) {
        add_name(&mut table, "inherit_env", name);
    }
    if server.timeout != ToolSpec::DEFAULT_TIMEOUT {
        table["timeout"] = value(humantime::format_duration(server.timeout).to_string());
    }
    // The host had whichever of these the server has.
    table["resources"] = value(true);
    table["prompts"] = value(true);
    if !server.oauth.is_empty() {
        table["oauth"] = Item::Table(server.oauth.clone());
    }
    table
}

/// Carries over what the host's entry has changed since it was `earlier`. A person's other edits stay.
pub(super) fn update(table: &mut Item, server: &HostServer, earlier: &Value, config: &Path) {
    let (fresh, now) = (new(server, config), &server.entry);
    let is_other_kind = earlier["command"].is_null() != now["command"].is_null();
    let mut changed = vec!["cwd", "timeout", "oauth"];
    if is_other_kind {
        changed.push("inherit_env");
    } else {
        changed.retain(|key| earlier[key] != now[key]);
    }
    for key in changed {
        table[key] = fresh.get(key).cloned().unwrap_or_default();
    }
    if earlier["env_vars"] != now["env_vars"] {
        for name in &server.inherited {
            add_name(table, "inherit_env", name);
        }
    }
    follow_switches(table, server, earlier);
}

/// Skips the tools with entries that the host has switched off, and stops skipping those that it has
/// switched on again.
fn follow_switches(table: &mut Item, server: &HostServer, earlier: &Value) {
    let read = |entry| HostEntry::deserialize(entry).unwrap_or_default();
    let (before, now) = (read(earlier), read(&server.entry));
    let tools = Vec::from_iter(entries(table).map(|(tool, _)| tool.to_owned()));
    for tool in tools {
        if !now.offers(&tool) {
            add_name(table, "skip", &tool);
        } else if !before.offers(&tool)
            && let Some(skipped) = table["skip"].as_array_mut()
        {
            skipped.retain(|name| name.as_str() != Some(&tool));
        }
        if now.asks_before(&tool) && !before.asks_before(&tool) {
            terminal::warn(format!(
                "`{tool}` of `{}` has an entry already, so `permissions.ask` is not carried over for it: \
                 add a rule that asks",
                server.name
            ));
        }
    }
}

/// Removes a server's table, and the rules that are only about one of its tools.
pub(super) fn remove(document: &mut DocumentMut, key: &str) {
    let tables = document["mcp"].as_table_like_mut();
    let table = tables
        .and_then(|tables| tables.remove(key))
        .unwrap_or_default();
    let offered_name = |(tool, entry): (&str, &Item)| match entry.get("name").and_then(Item::as_str)
    {
        Some(name) => name.to_owned(),
        None => Entry::new(Effect::ReadOnly).offered_name(key, tool),
    };
    let offered: Vec<_> = entries(&table).map(offered_name).collect();
    let rules = document.get_mut("policy").and_then(|it| it.get_mut("rule"));
    if let Some(rules) = rules.and_then(Item::as_array_of_tables_mut) {
        rules.retain(|rule| {
            let tool = rule.get("tool").and_then(Item::as_str);
            let Some(tool) = tool.filter(|tool| offered.iter().any(|name| name == tool)) else {
                return true;
            };
            if rule.get("name").and_then(Item::as_str) != Some(&format!("ask-{tool}")) {
                terminal::warn(format!("your rule for `{tool}` goes with its server:"));
                terminal::tell(prose(&rule.to_string()));
            }
            false
        });
    }
}

fn entries(table: &Item) -> impl Iterator<Item = (&str, &Item)> {
    let tools = table.get("tools").and_then(Item::as_table_like);
    tools.into_iter().flat_map(TableLike::iter)
}
