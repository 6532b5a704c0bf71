//! `init --undo`: giving hosts their own servers back.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::backup::Backup;
use super::list::shortened;
use super::rewrite::take_back;
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone};

/// Takes back every rewrite, or those of one host's file.
pub(crate) fn undo(only: Option<&Path>, context: &Context) -> Result<Exit> {
    let mut backups = Backup::all()?;
    if let Some(only) = only {
        let found = only.canonicalize();
        let only = found.map_err(|error| Failure::bad_file(only, error))?;
        backups.retain(|backup| backup.file.canonicalize().is_ok_and(|file| file == only));
    }
    if backups.is_empty() {
        return Err(Failure::error(
            "there is no rewrite of a host's file to take back",
        ));
    }
    let (mut restored, mut failed) = (Vec::new(), BTreeSet::new());
    for backup in &backups {
        // An earlier rewrite cannot be taken back from under a later one.
        if failed.contains(&backup.file) {
            continue;
        }
        match take_back(backup).and_then(|()| backup.retire()) {
            Ok(()) => restored.push(backup),
            Err(failure) => {
                let help = format!("the file as it was is in {}", backup.copy.display());
                failure.with_help(help).report();
                failed.insert(&backup.file);
            }
        }
    }
    let describe = |it: &&Backup| json!({"file": it.file, "servers": it.swap.servers});
    let line = |backup: &&Backup| {
        let (servers, file) = (backup.swap.servers.join(", "), shortened(&backup.file));
        Line::new(Tone::Good, "Restored ").plain(format!("{servers} in {file}."))
    };
    let json = json!({"restored": Vec::from_iter(restored.iter().map(describe)), "failed": failed});
    context.print(&json, || restored.iter().map(line))?;
    if !restored.is_empty() {
        terminal::remark("Restart the hosts. Stepgate's configs and its record are kept.");
    }
    Ok(Exit::done_if(failed.is_empty()))
}
