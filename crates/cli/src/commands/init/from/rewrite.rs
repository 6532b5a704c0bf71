//! Putting the proxy in place of the servers in a host's file, and taking that back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use super::backup::{Backup, Swap};
use super::list::ServerList;
use super::proxy_entry::ProxyEntry;
use super::switches::ALLOWED;
use crate::document::{Document, member, read_text};
use crate::exit::{Failure, Result};
use crate::replace::replace;
use crate::terminal;

const UNEDITABLE: &str = "it cannot be edited without changing something else in it";

/// Replaces `servers` with the proxy, after making a backup.
pub(super) fn rewrite(list: &ServerList, proxy: &ProxyEntry, servers: &[String]) -> Result<Backup> {
    let file = list.file.canonicalize()?;
    let swap = Swap {
        keys: list.keys.clone(),
        proxy: proxy.name.clone(),
        servers: servers.to_vec(),
    };
    // A host may have written to its file since it was first read.
    let before = read_text(&file)?;
    let after = swapped(&before, list, &proxy.content, &swap)
        .map_err(|why| Failure::bad_file(&file, why))?;
    let backup = Backup::keep(&list.file, &before, &after, swap)?;
    match overwrite(&file, &after) {
        Ok(()) => Ok(backup),
        Err(failure) => backup.discard().and(Err(failure)),
    }
}

/// Takes one rewrite back. Whatever has been edited since is kept.
pub(super) fn take_back(backup: &Backup) -> Result<()> {
    let found = backup.file.canonicalize();
    let file = found.map_err(|error| Failure::bad_file(&backup.file, error))?;
    let (now, before) = (read_text(&file)?, read_text(&backup.copy)?);
    if backup.was_followed_by(&now) {
        return overwrite(&file, &before);
    }
    let merged = unswapped(&now, &before, backup).map_err(|why| Failure::bad_file(&file, why))?;
    overwrite(&file, &merged)
}

fn swapped(text: &str, list: &ServerList, entry: &Value, swap: &Swap) -> Result<String, String> {
    let mut document = Document::parse(text, &list.file)?;
    let mut expected = document.value()?;
    let entries = member(&expected, &swap.keys);
    let is_as_read = |name: &String| entries.get(name) == list.entries.get(name);
    if !swap.servers.iter().chain([&swap.proxy]).all(is_as_read) {
        return Err("its servers have changed meanwhile: run `init --from` again".into());
    }

    let entries = swap
        .keys
        .iter()
        .try_fold(&mut expected, |it, key| it.get_mut(key));
    let entries = entries.and_then(Value::as_object_mut).ok_or(UNEDITABLE)?;
    if entries.get(&swap.proxy) != Some(entry) {
        let set = document.set(&swap.keys, &swap.proxy, entry);
        set.ok_or(UNEDITABLE)?;
        entries.insert(swap.proxy.clone(), entry.clone());
    }
    for name in &swap.servers {
        document.remove(&swap.keys, name).ok_or(UNEDITABLE)?;
        entries.remove(name);
    }
    if Document::parse(&document.text(), &list.file)?.value()? != expected {
        return Err(UNEDITABLE.into());
    }
    if list.switches.has_allow_list() {
        let listed = document.set_listed(&ALLOWED, &swap.proxy, true);
        listed.ok_or(UNEDITABLE)?;
    }
    Ok(document.text())
}

fn unswapped(now: &str, before: &str, backup: &Backup) -> Result<String, String> {
    let (
        file,
        Swap {
            keys,
            proxy,
            servers,
        },
    ) = (&backup.file, &backup.swap);
    let (mut document, original) = (Document::parse(now, file)?, Document::parse(before, file)?);
    let (present, earlier) = (document.value()?, original.value()?);
    for name in servers {
        if member(&present, keys).get(name).is_some() {
            terminal::remark(format!(
                "`{name}` has been added again, and is kept as it is."
            ));
        } else {
            document.copy(&original, keys, name).ok_or(UNEDITABLE)?;
        }
    }
    if member(&earlier, keys).get(proxy).is_none() {
        document.remove(keys, proxy).ok_or(UNEDITABLE)?;
        let allowed = member(&earlier, &ALLOWED).as_array();
        if allowed.is_some_and(|names| names.iter().all(|name| name != proxy.as_str())) {
            // The list itself may be gone by now.
            document.set_listed(&ALLOWED, proxy, false);
        }
    }
    let text = document.text();
    Document::parse(&text, file).or(Err(UNEDITABLE))?;
    Ok(text)
}

/// Replaces the file in one step, and keeps its mode.
fn overwrite(file: &Path, text: &str) -> Result<()> {
    let permissions = fs::metadata(file)?.permissions();
    if permissions.readonly() {
        return Err(Failure::error(format!("{} is read-only", file.display())));
    }
    replace(file, permissions.mode(), |it| it.write_all(text.as_bytes()))
}
