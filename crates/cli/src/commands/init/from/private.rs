//! The private file beside a config. Any part of a host's entry may be a secret, so the entries go here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::list::ServerList;
use crate::commands::init::files::{PRIVATE, add_to_gitignore};
use crate::commands::mcp::configs::private_file;
use crate::document::read_value;
use crate::exit::Result;
use crate::replace::replace;

#[derive(Deserialize, Serialize)]
pub(super) struct PrivateFile {
    /// The entries, by the names that the config gives their servers.
    #[serde(rename = "mcpServers")]
    pub(super) entries: Map<String, Value>,
    pub(super) source: Source,
}

/// The list that the entries came from. It lets a later `init --from` add to the same config.
#[derive(Deserialize, Serialize)]
pub(super) struct Source {
    pub(super) file: PathBuf,
    keys: Vec<String>,
    /// Each server's name in the config, by its name in the host.
    pub(super) names: BTreeMap<String, String>,
}

impl PrivateFile {
    pub(super) fn new(list: &ServerList) -> Self {
        Self {
            entries: Map::new(),
            source: Source {
                file: list.file.clone(),
                keys: list.keys.clone(),
                names: BTreeMap::new(),
            },
        }
    }

    pub(super) fn path(config: &Path) -> PathBuf {
        private_file(config)
    }

    /// The one beside `config`, if `init` wrote both.
    pub(super) fn beside(config: &Path) -> Option<Self> {
        let content = read_value(&Self::path(config)).ok()?;
        Self::deserialize(content).ok().filter(|_| config.exists())
    }

    pub(super) fn is_of(&self, list: &ServerList) -> bool {
        self.source.file == list.file && self.source.keys == list.keys
    }

    pub(super) fn write_beside(&self, config: &Path) -> Result<()> {
        let path = Self::path(config);
        add_to_gitignore(&path)?;
        replace(&path, PRIVATE, |file| {
            serde_json::to_writer_pretty(&mut *file, self)?;
            writeln!(file)
        })
    }
}
