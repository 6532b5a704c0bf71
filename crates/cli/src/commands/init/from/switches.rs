//! What a host switches off by a server's name, outside that server's entry. Behind the proxy a server has
//! no name of its own, so these settings would stop applying.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::guards::Guards;
use super::host::{Host, Scope, claude_file, claude_folder, gemini_folder, zed_file};
use super::naming::shortened;
use crate::document::{names, read_value};
use crate::exit::Result;

/// Gemini CLI starts only the servers that are named here, if any are.
pub(super) const ALLOWED: [&str; 2] = ["mcp", "allowed"];

/// Why a server is not carried over. It never quotes a value.
pub(super) enum Left {
    /// The host does not run it either.
    Off(String),
    /// The host goes on running it by itself.
    Ungoverned(String),
}

/// The settings that bear on one list of servers.
pub(super) struct Switches {
    /// The list's own file, without its servers.
    own: Value,
    others: Vec<Settings>,
    pub(super) guards: Guards,
}

struct Settings {
    content: Value,
    /// The one project in which they apply, if the list is read elsewhere too.
    only_in: Option<PathBuf>,
}

impl From<Value> for Settings {
    fn from(content: Value) -> Self {
        Self {
            content,
            only_in: None,
        }
    }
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
            Host::Zed if *scope != Scope::User => vec![read_if_any(zed_file())?.into()],
            _ => Vec::new(),
        };
        let all = others.iter().map(|it| &it.content).chain([content]);
        let guards = Guards::read(host, all);
        Ok(Self {
            own,
            others,
            guards,
        })
    }

    /// Why `server` stays in the host, if a setting keeps the host from starting it anywhere.
    pub(super) fn against(&self, server: &str) -> Option<Left> {
        let everywhere = self.others.iter().filter(|it| it.only_in.is_none());
        let mut everywhere = everywhere.map(|it| &it.content).chain([&self.own]);
        if let Some(setting) = everywhere.find_map(|it| setting_against(it, server)) {
            return Some(Left::Off(format!("it is disabled by `{setting}`")));
        }
        self.others.iter().find_map(|settings| {
            let project = shortened(settings.only_in.as_ref()?);
            let setting = setting_against(&settings.content, server)?;
            Some(Left::Ungoverned(format!(
                "`{setting}` switches it off in {project}, and behind the proxy it would run there"
            )))
        })
    }

    /// Whether the proxy must be added to [`ALLOWED`] in the list's own file.
    pub(super) fn has_allow_list(&self) -> bool {
        is_restricted(&self.own)
    }

    /// Whether [`ALLOWED`] in another file would keep the host from starting `proxy`.
    pub(super) fn shut_out(&self, proxy: &str) -> bool {
        let lacks_it = |it: &Value| is_restricted(it) && names(it, &ALLOWED).all(|it| it != proxy);
        self.others.iter().map(|it| &it.content).any(lacks_it)
    }

    /// Zed's timeout for the servers that have none.
    pub(super) fn common_timeout(&self) -> Option<f64> {
        self.own["context_server_timeout"].as_f64()
    }
}

fn setting_against(settings: &Value, server: &str) -> Option<String> {
    let is_it = |name: &str| name.trim().eq_ignore_ascii_case(server);
    let lists: [&[&str]; 3] = [
        &["mcp", "excluded"],
        &["disabledMcpServers"],
        &["disabledMcpjsonServers"],
    ];
    if let Some(keys) = lists.iter().find(|keys| names(settings, keys).any(is_it)) {
        return Some(keys.join("."));
    }
    if is_restricted(settings) && !names(settings, &ALLOWED).any(is_it) {
        return Some(ALLOWED.join("."));
    }
    if settings["enablement"][server.to_lowercase()]["enabled"] == false {
        return Some("gemini mcp disable".to_owned());
    }
    let denied = Guards::read(Host::ClaudeCode, [settings]).switched_off(server);
    denied
        .iter()
        .any(|tool| tool == "*")
        .then(|| "permissions.deny".to_owned())
}

fn is_restricted(settings: &Value) -> bool {
    names(settings, &ALLOWED).next().is_some()
}

fn of_claude_code(scope: &Scope, content: &Value) -> Result<Vec<Settings>> {
    let state = match scope {
        Scope::Project(_) => &read_if_any(claude_file())?,
        _ => content,
    };
    let only = match scope {
        Scope::Project(project) | Scope::Local(project) => Some(project.as_path()),
        Scope::User | Scope::Loose(_) => None,
    };
    let known = state["projects"].as_object().into_iter().flatten();
    let projects = match only {
        Some(project) => vec![project],
        None => known.map(|(project, _)| Path::new(project)).collect(),
    };
    let user = claude_folder().map(|folder| folder.join("settings.json"));
    let mut settings = vec![Settings::from(read_if_any(user)?)];
    for project in projects {
        let choices = state["projects"][&*project.to_string_lossy()].clone();
        // Claude Code passes over a settings file that it cannot read, too.
        let files = [".claude/settings.json", ".claude/settings.local.json"];
        let files = files
            .iter()
            .filter_map(|name| read_value(&project.join(name)).ok());
        settings.extend(files.chain([choices]).map(|content| Settings {
            content,
            only_in: only.is_none().then(|| project.to_owned()),
        }));
    }
    if !matches!(scope, Scope::Project(_)) {
        // That key is only about the servers of a `.mcp.json`.
        for keys in settings
            .iter_mut()
            .filter_map(|it| it.content.as_object_mut())
        {
            keys.remove("disabledMcpjsonServers");
        }
    }
    Ok(settings)
}

fn of_gemini(scope: &Scope) -> Result<Vec<Settings>> {
    let file = |name| gemini_folder().map(|folder| folder.join(name));
    let enablement = read_if_any(file("mcp-server-enablement.json"))?;
    let mut settings = vec![json!({"enablement": enablement}).into()];
    if matches!(scope, Scope::Project(_)) {
        settings.push(read_if_any(file("settings.json"))?.into());
    } else {
        // The project in this folder may exclude a server of the user's, or its tools.
        let here = std::env::current_dir()?;
        let project = read_if_any(Some(here.join(".gemini/settings.json")))?;
        let mcp = json!({"excluded": project["mcp"]["excluded"]});
        settings.push(Settings {
            content: json!({"mcp": mcp, "tools": project["tools"], "hooks": project["hooks"]}),
            only_in: Some(here),
        });
    }
    Ok(settings)
}

fn read_if_any(path: Option<PathBuf>) -> Result<Value> {
    let existing = path.filter(|path| path.exists());
    existing.map_or(Ok(Value::Null), |path| read_value(&path))
}
