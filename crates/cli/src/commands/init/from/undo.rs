//! `init --undo`: giving hosts their own servers back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::backup::Backup;
use super::host::HostFile;
use super::list::ServerList;
use super::naming::shortened;
use super::private::PrivateFile;
use super::proxy_entry::config_of;
use super::rewrite::take_back;
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone};

/// Takes back every rewrite, or those of one host's file.
pub(crate) fn undo(only: Option<&Path>, context: &Context) -> Result<Exit> {
    let mut backups = Backup::all()?;
    let files = match only {
        Some(only) => Vec::from_iter(HostFile::at(only)),
        None => HostFile::find_all(&std::env::current_dir()?),
    };
    // The backups whose own files still have the proxy.
    let mut lent = BTreeSet::new();
    for file in &files {
        let originals = originals_of(file);
        for backup in backups.iter_mut().filter(|it| originals.contains(&it.file)) {
            if backup.file.exists() {
                if only.is_none() {
                    continue;
                }
                lent.insert(backup.copy.clone());
            }
            backup.file.clone_from(&file.path);
        }
    }
    if let Some(only) = only {
        let found = only.canonicalize();
        let only = found.map_err(|error| Failure::bad_file(only, error))?;
        backups.retain(|backup| backup.file.canonicalize().is_ok_and(|file| file == only));
    }
    if backups.is_empty() {
        return Err(Failure::error(
            "no host's file has been rewritten, so there is nothing to undo",
        ));
    }
    let (mut restored, mut failed) = (Vec::new(), BTreeSet::new());
    for backup in &backups {
        // An earlier rewrite cannot be taken back from under a later one.
        if failed.contains(&backup.file) {
            continue;
        }
        let mut outcome = take_back(backup);
        if outcome.is_ok() && !lent.contains(&backup.copy) {
            outcome = backup.retire();
        }
        match outcome {
            Ok(()) => restored.push(backup),
            Err(failure) => {
                let help = format!("the original file is in {}", backup.copy.display());
                failure.with_help(help).report();
                failed.insert(&backup.file);
            }
        }
    }
    let describe = |it: &&Backup| json!({"file": it.file, "servers": it.swap.servers});
    let line = |backup: &&Backup| {
        let (mut servers, file) = (backup.swap.servers.join(", "), shortened(&backup.file));
        if servers.is_empty() {
            servers = "the proxy's earlier entry".to_owned();
        }
        Line::new(Tone::Good, "Restored ").plain(format!("{servers} in {file}."))
    };
    let json = json!({"restored": Vec::from_iter(restored.iter().map(describe)), "failed": failed});
    context.print(&json, || restored.iter().map(line))?;
    if !restored.is_empty() {
        terminal::remark("Restart the hosts. Stepgate's configs and its record are kept.");
    }
    Ok(Exit::done_if(failed.is_empty()))
}

/// The files that `file` was moved or copied from, going by the configs that its proxies name.
fn originals_of(file: &HostFile) -> BTreeSet<PathBuf> {
    let mut originals = BTreeSet::new();
    for list in ServerList::all_in(file).unwrap_or_default() {
        for config in list.entries.values().filter_map(config_of) {
            // A config that was in the project has moved with it.
            let moved = list.scope.project().zip(config.file_name());
            let moved = moved.map(|(project, name)| project.join(name));
            let private = PrivateFile::beside(config).or_else(|| PrivateFile::beside(&moved?));
            originals.extend(private.map(|private| private.source.file));
        }
    }
    // Another host's file may name the same config, and is no copy.
    originals
        .retain(|original| *original != file.path && original.file_name() == file.path.file_name());
    originals
}
