//! What a host switches off by a server's name, outside that server's entry. Behind the proxy a server has
//! no name of its own, so these settings would stop applying.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::document::{member, read_value};
use super::host::{Host, Scope, claude_file, claude_folder, gemini_folder};
use crate::exit::Result;

/// Gemini CLI starts only the servers that are named here, if any are.
pub(super) const ALLOWED: [&str; 2] = ["mcp", "allowed"];

/// The settings that bear on one list of servers.
pub(super) struct Switches {
    /// The list's own file, without its servers.
    own: Value,
    others: Vec<Value>,
}

impl Switches {
    /// `content` is that of the list's own file.
    pub(super) fn read(host: Host, scope: &Scope, content: &Value) -> Result<Self> {
        let own = json!({
            "mcp": {"allowed": content["mcp"]["allowed"], "excluded": content["mcp"]["excluded"]},
            "context_server_timeout": content["context_server_timeout"],
        });
        let others = match host {
            Host::ClaudeCode => of_claude_code(scope, content)?,
            Host::Gemini => of_gemini(scope)?,
            _ => Vec::new(),
        };
        Ok(Self { own, others })
    }

    /// The setting that keeps the host from starting `server`, anywhere that the list is read.
    pub(super) fn against(&self, server: &str) -> Option<String> {
        let is_it = |name: &str| name.trim().eq_ignore_ascii_case(server);
        let lists: [&[&str]; 3] = [
            &["mcp", "excluded"],
            &["disabledMcpServers"],
            &["disabledMcpjsonServers"],
        ];
        for settings in self.others.iter().chain([&self.own]) {
            if let Some(keys) = lists.iter().find(|keys| names(settings, keys).any(is_it)) {
                return Some(keys.join("."));
            }
            if is_restricted(settings) && !names(settings, &ALLOWED).any(is_it) {
                return Some(ALLOWED.join("."));
            }
            if settings["enablement"][server.to_lowercase()]["enabled"] == false {
                return Some("gemini mcp disable".to_owned());
            }
        }
        let denied = self.ruled_tools("deny", server);
        let is_wholly_denied = denied.iter().any(|tool| tool.contains('*'));
        is_wholly_denied.then(|| "permissions.deny".to_owned())
    }

    /// The tools of `server` in one of Claude Code's lists of permissions. A `*` stands for all of them.
    pub(super) fn ruled_tools(&self, list: &str, server: &str) -> Vec<String> {
        let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != '-';
        let prefix = format!("mcp__{}", server.replace(is_unfit, "_"));
        let tool = |rule: &str| match rule.strip_prefix(&prefix)? {
            "" => Some("*".to_owned()),
            rest => rest.strip_prefix("__").map(str::to_owned),
        };
        let keys = ["permissions", list];
        let rules = self.others.iter().flat_map(|it| names(it, &keys));
        rules.filter_map(tool).collect()
    }

    /// Whether the proxy must be added to [`ALLOWED`] in the list's own file.
    pub(super) fn has_allow_list(&self) -> bool {
        is_restricted(&self.own)
    }

    /// Whether [`ALLOWED`] in another file would keep the host from starting `proxy`.
    pub(super) fn shut_out(&self, proxy: &str) -> bool {
        let lacks_it = |it: &Value| is_restricted(it) && names(it, &ALLOWED).all(|it| it != proxy);
        self.others.iter().any(lacks_it)
    }

    /// Zed's timeout for the servers that have none.
    pub(super) fn common_timeout(&self) -> Option<f64> {
        self.own["context_server_timeout"].as_f64()
    }
}

fn is_restricted(settings: &Value) -> bool {
    names(settings, &ALLOWED).next().is_some()
}

fn names<'a>(settings: &'a Value, keys: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = member(settings, keys).as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}

fn of_claude_code(scope: &Scope, content: &Value) -> Result<Vec<Value>> {
    let state = match scope {
        Scope::Project(_) => &read_if_any(claude_file())?,
        _ => content,
    };
    let only = match scope {
        Scope::Project(project) | Scope::Local(project) => Some(project.as_path()),
        Scope::User | Scope::Loose(_) => None,
    };
    let user = claude_folder().map(|folder| folder.join("settings.json"));
    let mut settings = vec![read_if_any(user)?];
    let mut projects = Vec::from_iter(only);
    for (project, choices) in state["projects"].as_object().into_iter().flatten() {
        let project = Path::new(project);
        if only.is_none() {
            projects.push(project);
        }
        if only.is_none_or(|only| only == project) {
            settings.push(choices.clone());
        }
    }
    for project in projects {
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            // Claude Code passes over a settings file that it cannot read, too.
            settings.extend(read_value(&project.join(name)).ok());
        }
    }
    if !matches!(scope, Scope::Project(_)) {
        // That key is only about the servers of a `.mcp.json`.
        for settings in settings.iter_mut().filter_map(Value::as_object_mut) {
            settings.remove("disabledMcpjsonServers");
        }
    }
    Ok(settings)
}

fn of_gemini(scope: &Scope) -> Result<Vec<Value>> {
    let file = |name| gemini_folder().map(|folder| folder.join(name));
    let enablement = read_if_any(file("mcp-server-enablement.json"))?;
    let mut settings = vec![json!({"enablement": enablement})];
    if matches!(scope, Scope::Project(_)) {
        settings.push(read_if_any(file("settings.json"))?);
    } else {
        // The project in this folder may exclude a server of the user's.
        let project = read_if_any(Some(".gemini/settings.json".into()))?;
        settings.push(json!({"mcp": {"excluded": project["mcp"]["excluded"]}}));
    }
    Ok(settings)
}

fn read_if_any(path: Option<PathBuf>) -> Result<Value> {
    let existing = path.filter(|path| path.exists());
    existing.map_or(Ok(Value::Null), |path| read_value(&path))
}
