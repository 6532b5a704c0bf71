//! The configs that hosts' proxies use already. No server of one list may reach another list's config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stepgate_config::{Config, DEFAULT_DATABASE, governing_files, reached_by};

use super::backup::Backup;
use super::folder;
use super::host::{HostFile, Scope};
use super::list::ServerList;
use super::private::PrivateFile;
use super::proxy_entry::config_of;

pub(super) struct Governed {
    configs: BTreeSet<PathBuf>,
}

impl Governed {
    /// Looks in `lists`, in the hosts' files for this folder, and in every file that `init` has rewritten.
    pub(super) fn find<'a>(lists: impl Iterator<Item = &'a ServerList>, here: &Path) -> Self {
        let rewritten = Backup::all().unwrap_or_default();
        let mut files = HostFile::find_all(here);
        files.extend(
            rewritten
                .iter()
                .filter_map(|it| HostFile::at(&it.file).ok()),
        );
        let mut configs: BTreeSet<_> = lists.flat_map(configs_in).collect();
        for list in files.iter().flat_map(ServerList::all_in).flatten() {
            configs.extend(configs_in(&list));
        }
        Self { configs }
    }

    /// The files that govern their agents.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.configs.iter().flat_map(|it| files_of(it)).collect()
    }

    /// Whether an argument of one of their servers leads to any of `files`.
    pub(super) fn reaches(&self, files: &[PathBuf]) -> bool {
        let mut configs = self.configs.iter().flat_map(Config::load);
        configs.any(|config| config.server_names().any(|it| reaches(&config, it, files)))
    }
}

/// The files that govern the agent of the config at `config`.
pub(super) fn files_of(config: &Path) -> Vec<PathBuf> {
    let mut files = governing_files(config, Some(&config.with_file_name(DEFAULT_DATABASE)));
    files.push(PrivateFile::path(config));
    files
}

fn configs_in(list: &ServerList) -> Vec<PathBuf> {
    let start = match &list.scope {
        Scope::User => Path::new(""),
        Scope::Project(folder) | Scope::Local(folder) | Scope::Loose(folder) => folder,
    };
    let configs = list.entries.values().filter_map(config_of);
    configs
        .map(|config| start.join(config))
        .filter(|config| config.exists())
        .collect()
}

fn reaches(config: &Config, server: &str, files: &[PathBuf]) -> bool {
    let (Ok(Some(entry)), Some(start)) = (config.host_entry(server), config.server_folder(server))
    else {
        return false;
    };
    let leads_there = |arg: &String| reached_by(&folder::expanded(arg), &start, files).is_some();
    entry.args().iter().any(leads_there)
}
