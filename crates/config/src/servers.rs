//! The config's servers together with the lock file beside it.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use stepgate_core::ToolSpec;
use stepgate_mcp::{Bridge, Lock};
use stepgate_proxy::{STATUS_TOOL, passage_specs};
use toml::Spanned;

use crate::database::Database;
use crate::mcp::EntryTable;
use crate::oauth::token_folder;
use crate::own_files::{ArgumentGuard, RootGuard};
use crate::values::Variable;
use crate::{Config, ConfigError, custody};

const MAX_LOCK_MIB: u64 = 256;

const LOCK_FILE: &str = "stepgate.lock";

/// The config at `config`, its lock file, the folder of its tokens, and its database if that is a file.
pub fn governing_files(config: &Path, database: Option<&Path>) -> Vec<PathBuf> {
    let own = [config.to_owned(), lock_path(config), token_folder(config)];
    own.into_iter()
        .chain(database.map(Path::to_owned))
        .collect()
}

/// The file that pins the tools of the config at `config`.
pub fn lock_path(config: &Path) -> PathBuf {
    config.with_file_name(LOCK_FILE)
}

/// Whether a server's `env` may have this key.
pub fn is_variable_name(name: &str) -> bool {
    Variable::try_from(name.to_owned()).is_ok()
}

impl Config {
    pub(crate) fn check_servers(&self) -> Result<(), ConfigError> {
        for (name, server) in &self.file.mcp {
            server.check(name, &self.source)?;
        }
        let commands = self.file.tools.keys().map(|name| name.get_ref().clone());
        let mut taken: BTreeSet<_> = commands.chain([STATUS_TOOL.to_owned()]).collect();
        taken.extend(self.passage_specs().map(|spec| spec.name().to_owned()));
        for (name, written, _) in self.entries() {
            ToolSpec::check_name(&name).map_err(|error| self.source.error_at(written, error))?;
            if !taken.insert(name.clone()) {
                let cause = format!("another tool is offered as `{name}`: give this one a `name`");
                return Err(self.source.error_at(written, cause));
            }
        }
        Ok(())
    }

    /// Every MCP tool's entry, with the name that it is offered under and its name on its server.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (String, &Spanned<String>, &EntryTable)> {
        self.file.mcp.iter().flat_map(|(server, table)| {
            table.tools.iter().map(|(tool, entry)| {
                let name = entry.entry().offered_name(server.get_ref(), tool.get_ref());
                (name, tool, entry)
            })
        })
    }

    /// The file that pins its MCP servers' tools.
    pub fn lock_path(&self) -> PathBuf {
        lock_path(self.source.path())
    }

    /// Reads the lock file. If there is none, nothing is pinned.
    pub fn lock(&self) -> Result<Lock, ConfigError> {
        if self.file.mcp.is_empty() {
            return Ok(Lock::default());
        }
        let path = self.lock_path();
        let read = match stepgate_text::file::read(&path, MAX_LOCK_MIB) {
            Ok(text) => text
                .parse()
                .map_err(|error: stepgate_core::InvalidInput| error.to_string()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Lock::default()),
            Err(error) => Err(error.to_string()),
        };
        read.map_err(|why| {
            let cause = format!("{why}; restore it, or remove it and pin again");
            ConfigError::of_file(&path, cause)
        })
    }

    /// The specs of the servers' tools as they are pinned. This starts no server.
    pub(crate) fn pinned_specs(&self) -> Result<Vec<ToolSpec>, ConfigError> {
        let lock = self.lock()?;
        let servers = self.file.mcp.iter();
        let specs = servers.flat_map(|(name, server)| server.specs(name, &lock, &self.source));
        Ok(specs.collect())
    }

    /// Where each of its servers' tools may start a relative path, by the name that it is offered under.
    pub(crate) fn server_folders(&self) -> Result<Vec<(String, Vec<PathBuf>)>, ConfigError> {
        let mut folders = Vec::new();
        for (server, table) in &self.file.mcp {
            let starts = table.starts_of_paths(server, &self.source)?;
            for (tool, entry) in table.entries() {
                folders.push((entry.offered_name(server.get_ref(), tool), starts.clone()));
            }
        }
        Ok(folders)
    }

    /// Placeholder specs, which accept any arguments, for the entries that `known` lacks. Without them,
    /// a rule that names a refused tool would be an error, and would stop every other tool.
    pub(crate) fn placeholder_specs(&self, known: &[ToolSpec]) -> Vec<ToolSpec> {
        let lacking = self
            .entries()
            .filter(|(name, ..)| known.iter().all(|spec| spec.name() != name));
        lacking
            .map(|(name, _, entry)| ToolSpec::new(name, "", entry.effect, json!({})))
            .collect()
    }

    /// The tools under whose names rules meet its servers' resources, prompts and questions.
    pub(crate) fn passage_specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.server_names().flat_map(passage_specs)
    }

    /// The names of its MCP servers.
    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.file.mcp.keys().map(|name| name.get_ref().as_str())
    }

    /// Whether `tool`, by its name on `server`, is classified.
    pub fn has_entry(&self, server: &str, tool: &str) -> bool {
        (self.file.mcp.get(server)).is_some_and(|table| table.tools.contains_key(tool))
    }

    /// One of its servers, not yet connected, whose arguments do not reach `database`.
    pub fn bridge(
        &self,
        name: &str,
        lock: &Lock,
        database: &Database,
    ) -> Result<Bridge, ConfigError> {
        let Some((name, table)) = self.file.mcp.get_key_value(name) else {
            return Err(self.source.error(format!("there is no [mcp.{name}] table")));
        };
        let guarded = self.governing_files(database);
        let server = table.build(name, &self.source, &guarded)?;
        if table.may_reach_config || !server.is_program() {
            return Ok(Bridge::new(server, table.entries(), lock));
        }
        let guard = Arc::new(ArgumentGuard::new(&guarded, table.folder(&self.source)?));
        let entries = table.entries().map(|(tool, entry)| {
            let guard = guard.clone();
            (
                tool,
                entry.guarding_files(move |args| guard.is_met_by(args)),
            )
        });
        Ok(Bridge::new(server, entries, lock))
    }

    /// A [bridge](Self::bridge) to each of its servers.
    pub fn bridges(&self, database: &Database) -> Result<Vec<Bridge>, ConfigError> {
        let lock = self.lock()?;
        self.server_names()
            .map(|name| self.bridge(name, &lock, database))
            .collect()
    }

    /// Those of [`governing_files`], and any that holds a server's entry.
    fn governing_files(&self, database: &Database) -> Vec<PathBuf> {
        let entries = self.file.mcp.values().flat_map(|server| &server.from);
        let mut files = governing_files(self.source.path(), database.file());
        files.extend(entries.map(|file| self.source.beside(file.get_ref())));
        files
    }

    /// Knows the roots through which a server could change the files that govern the agent.
    pub(crate) fn root_guard(&self, database: &Database) -> RootGuard {
        let is_exempt = |name: &&str| {
            self.file
                .mcp
                .get(*name)
                .is_some_and(|it| it.may_reach_config)
        };
        RootGuard {
            files: self.governing_files(database),
            exempt: self
                .server_names()
                .filter(is_exempt)
                .map(str::to_owned)
                .collect(),
        }
    }

    /// The config, its lock file, and the files that it names which have been asked for so far.
    pub fn files(&self) -> Vec<PathBuf> {
        let own = [self.source.path().to_owned(), self.lock_path()];
        own.into_iter().chain(self.source.named_files()).collect()
    }

    /// Refuses a config, lock file or database that somebody else could change.
    pub fn check_custody(&self, database: &Database) -> Result<(), ConfigError> {
        let mut files = self.governing_files(database);
        files.extend(database.side_files());
        let exposure = files.iter().find_map(|file| custody::exposure(file));
        exposure.map_or(Ok(()), |exposure| Err(self.source.error(exposure)))
    }

    /// Adds tables to the end of its file, if it still reads as a config with them.
    pub fn append(&self, tables: &str) -> Result<std::io::Result<()>, ConfigError> {
        let longer = Self::parse(self.source.followed_by(tables))?;
        // Follow any link, and replace the file atomically: a file that was cut between two tables would
        // still parse.
        Ok(self.source.path().canonicalize().and_then(|path| {
            let mode = path.metadata()?.permissions().mode();
            stepgate_text::file::replace(&path, mode, |file| {
                file.write_all(longer.source.text().as_bytes())
            })
        }))
    }
}
