//! What a config says that bears on the entries to suggest for its servers' tools.

use std::path::PathBuf;

use stepgate_core::{Effect, Outcome};

use crate::{Config, ConfigError, HostEntry};

impl Config {
    /// The outcomes that its `[policy]` gives to classes. A class that is left to the default is missing.
    pub fn stated_outcomes(&self) -> Vec<(Effect, Outcome)> {
        let file: toml::Table = self.source.parse_toml().unwrap_or_default();
        let policy = file.get("policy").and_then(toml::Value::as_table);
        let stated = |(key, value): (&String, &toml::Value)| {
            let effect = toml::Value::from(key.as_str()).try_into().ok()?;
            Some((effect, value.clone().try_into().ok()?))
        };
        policy.into_iter().flatten().filter_map(stated).collect()
    }

    /// Whether the `skip` of `server` has `tool`.
    pub fn skips(&self, server: &str, tool: &str) -> bool {
        let table = self.file.mcp.get(server);
        table.is_some_and(|table| table.skip.iter().any(|name| name == tool))
    }

    /// The folder that the program of `server` runs in.
    pub fn server_folder(&self, server: &str) -> Option<PathBuf> {
        self.file.mcp.get(server)?.folder(&self.source).ok()
    }

    /// The host's entry that a server's `from` leads to, if it has one.
    pub fn host_entry(&self, server: &str) -> Result<Option<HostEntry>, ConfigError> {
        let file = self.file.mcp.get(server).and_then(|it| it.from.as_ref());
        let read = |file| HostEntry::read(server, file, &self.source);
        file.map(read).transpose()
    }
}
