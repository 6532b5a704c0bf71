//! The lists of servers in a host's file. Each list gets a config and a proxy of its own, so that no server
//! reaches a host or a project that did not have it.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::host::{Host, HostFile, Scope};
use super::naming::shortened;
use super::switches::Switches;
use crate::document::{member, read_value};
use crate::exit::{Failure, Result};

/// Where in a file servers may be, and which host that shows the file to be of.
const PLACES: [(&[&str], Host); 5] = [
    (&["mcpServers"], Host::Other),
    (&["servers"], Host::VsCode),
    (&["mcp", "servers"], Host::VsCode),
    (&["context_servers"], Host::Zed),
    (&["mcp_servers"], Host::Codex),
];

pub(super) struct ServerList {
    pub(super) host: Host,
    pub(super) file: PathBuf,
    pub(super) scope: Scope,
    /// The keys that lead to it in its file.
    pub(super) keys: Vec<String>,
    pub(super) entries: Map<String, Value>,
    pub(super) switches: Switches,
}

impl ServerList {
    /// The lists of `file` that are not empty.
    pub(super) fn all_in(file: &HostFile) -> Result<Vec<Self>> {
        let content = read_value(&file.path)?;
        let mut places = Vec::new();
        for (keys, shown) in PLACES {
            let is_gemini = ["allowed", "excluded"].map(|key| content["mcp"][key].is_array());
            let host = match file.host {
                Host::Other if is_gemini.contains(&true) => Host::Gemini,
                Host::Other => shown,
                known => known,
            };
            places.push((host, keys.to_vec(), file.scope.clone()));
        }
        for project in content["projects"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
        {
            let keys = vec!["projects", project, "mcpServers"];
            places.push((Host::ClaudeCode, keys, Scope::Local(project.into())));
        }

        let mut lists = Vec::new();
        for (host, keys, scope) in places {
            let entries = match member(&content, &keys) {
                Value::Object(entries) if !entries.is_empty() => entries.clone(),
                Value::Array(items) if !items.is_empty() => {
                    let why = format!("its `{}` must map names to servers", keys.join("."));
                    return Err(Failure::bad_file(&file.path, why));
                }
                _ => continue,
            };
            lists.push(Self {
                host,
                file: file.path.clone(),
                switches: Switches::read(host, &scope, &content)?,
                scope,
                keys: keys.into_iter().map(str::to_owned).collect(),
                entries,
            });
        }
        Ok(lists)
    }

    /// The name for its proxy's entry. A project's entry hides the user's of the same name, so each scope has
    /// its own. They are short, because hosts put them before each tool's name and limit the length of that.
    pub(super) fn proxy_name(&self) -> &'static str {
        match (&self.scope, self.host) {
            (Scope::User | Scope::Loose(_), _) => "stepgate",
            (Scope::Local(_), _) => "sg-local",
            (Scope::Project(_), Host::ClaudeCode) => "sg-repo",
            (Scope::Project(_), _) => "sg-proj",
        }
    }

    /// Whether one session of a host reads both lists, so that an entry of one hides its namesake.
    pub(super) fn is_read_with(&self, other: &Self) -> bool {
        let projects = self.scope.project().zip(other.scope.project());
        let is_same_file = self.file == other.file;
        let is_whole_file = |list: &Self| is_same_file && matches!(list.scope, Scope::Loose(_));
        self.host == other.host
            && self.scope != other.scope
            && (projects.is_none_or(|(own, other)| own == other)
                || is_whole_file(self)
                || is_whole_file(other))
    }

    /// Which list it is, for a person.
    pub(super) fn title(&self) -> String {
        let file = shortened(&self.file);
        match &self.scope {
            Scope::Local(project) => format!("{file}, for {}", shortened(project)),
            _ => file,
        }
    }
}
