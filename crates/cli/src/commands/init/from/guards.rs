//! A host's own settings about tools. They know a tool by its server's name and its own, and behind the
//! proxy both of those change.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::host::Host;
use crate::document::names;

/// The keys of a host's settings that hold such guards.
const KEYS: [&str; 5] = ["permissions", "hooks", "tools", "excludeTools", "agent"];
/// The lists of tools that are not carried over. None of them switches a tool off.
const UNCARRIED_LISTS: [&[&str]; 2] = [&["permissions", "allow"], &["tools", "allowed"]];

pub(super) struct Guards {
    host: Host,
    settings: Vec<Value>,
}

impl Guards {
    pub(super) fn read<'a>(host: Host, settings: impl IntoIterator<Item = &'a Value>) -> Self {
        let part = |all: &Value| Value::from_iter(KEYS.map(|key| (key, all[key].clone())));
        let settings = settings.into_iter().map(part).collect();
        Self { host, settings }
    }

    /// The tools of `server` that any setting switches off. A name may hold `*`.
    pub(super) fn switched_off(&self, server: &str) -> BTreeSet<String> {
        match self.host {
            Host::ClaudeCode => self.ruled("deny", server),
            Host::Gemini => {
                let listed = [
                    self.listed(&["tools", "exclude"]),
                    self.listed(&["excludeTools"]),
                ];
                // A name with no server before it is that of any server's tool.
                let tool = |name| gemini_tool(name, server).unwrap_or(name).to_owned();
                listed.into_iter().flatten().map(tool).collect()
            }
            Host::Zed => self.zed_tools(server, false).map(str::to_owned).collect(),
            _ => BTreeSet::new(),
        }
    }

    /// The tools of `server` before which the host asks.
    pub(super) fn asked(&self, server: &str) -> BTreeSet<String> {
        self.ruled("ask", server)
    }

    /// The other settings that name `server` or its tools, and that stop applying.
    pub(super) fn lapsing(&self, server: &str) -> BTreeSet<String> {
        let mut lapsing = BTreeSet::new();
        for keys in UNCARRIED_LISTS {
            let rules = self
                .listed(keys)
                .into_iter()
                .filter(|it| mentions(it, server));
            lapsing.extend(rules.map(|rule| format!("`{rule}` in `{}`", keys.join("."))));
        }
        for settings in &self.settings {
            for (event, hooks) in members(&settings["hooks"]) {
                let hooks = hooks.as_array().into_iter().flatten();
                let matchers = hooks.filter_map(|hook| hook["matcher"].as_str());
                let matchers = matchers.filter(|it| mentions(it, server));
                lapsing.extend(matchers.map(|it| format!("the {event} hook for `{it}`")));
            }
            let tools = members(&settings["agent"]["tool_permissions"]["tools"]);
            let tools = tools.filter(|(tool, _)| tool.starts_with(&format!("mcp:{server}:")));
            lapsing.extend(tools.map(|(tool, _)| format!("`{tool}` in `agent.tool_permissions`")));
        }
        let switched_on = self.zed_tools(server, true);
        lapsing.extend(switched_on.map(|tool| format!("`{tool}` in `agent.profiles`")));
        lapsing
    }

    fn listed(&self, keys: &[&str]) -> Vec<&str> {
        self.settings
            .iter()
            .flat_map(|it| names(it, keys))
            .collect()
    }

    /// The tools of `server` in one of Claude Code's lists of permissions.
    fn ruled(&self, list: &str, server: &str) -> BTreeSet<String> {
        let rules = self.listed(&["permissions", list]).into_iter();
        let tools = rules.filter_map(|rule| claude_tool(rule, server));
        tools.map(str::to_owned).collect()
    }

    /// The tools of `server` that one of Zed's profiles switches on, or off.
    fn zed_tools(&self, server: &str, is_on: bool) -> impl Iterator<Item = &str> {
        let profiles = self
            .settings
            .iter()
            .flat_map(|it| members(&it["agent"]["profiles"]));
        let tools =
            profiles.flat_map(move |(_, it)| members(&it["context_servers"][server]["tools"]));
        tools
            .filter(move |(_, state)| **state == is_on)
            .map(|(tool, _)| tool.as_str())
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

/// A server's name as hosts put it into those of its tools.
fn spelled(server: &str) -> String {
    server.replace(|c| !is_in_name(c), "_")
}

/// The tool of `server` that a rule such as `mcp__notes__delete_*` is about. `*` is all of them.
fn claude_tool<'a>(rule: &'a str, server: &str) -> Option<&'a str> {
    let (rule, server) = (rule.strip_prefix("mcp__")?, spelled(server));
    if let Some(tool) = rule.strip_prefix(&format!("{server}__")) {
        return Some(tool);
    }
    let (servers, tool) = rule.split_once("__").unwrap_or((rule, "*"));
    let is_it = match servers.split_once('*') {
        Some((start, end)) => server.starts_with(start) && server.ends_with(end),
        None => servers == server,
    };
    is_it.then_some(tool)
}

/// The tool in one of Gemini CLI's names that begin with the server's.
fn gemini_tool<'a>(name: &'a str, server: &str) -> Option<&'a str> {
    let server = spelled(server);
    let prefixes = [format!("{server}__"), format!("mcp_{server}_")];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))
}

/// Whether a rule or a regular expression depends on the name of `server`, or on those of its tools.
fn mentions(pattern: &str, server: &str) -> bool {
    let is_about_it = |after_prefix: &str| {
        let (servers, tools) = after_prefix.split_once("__").unwrap_or((after_prefix, ""));
        let is_any_server = servers.contains(['*', '+']);
        let names_tools = tools.contains(|c: char| c.is_ascii_alphanumeric());
        let mut words = servers.split(|c| !is_in_name(c));
        words.any(|word| word == spelled(server)) || (is_any_server && names_tools)
    };
    let mut words = pattern.split(|c| !is_in_name(c));
    pattern.split("mcp__").skip(1).any(is_about_it)
        || words.any(|word| gemini_tool(word, server).is_some())
}
