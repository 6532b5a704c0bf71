//! Checks that neither other users nor the agent can change the files that govern the agent.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::group;

const WRITABLE_BY_GROUP: u32 = 0o020;
const WRITABLE_BY_ALL: u32 = 0o002;
/// In a sticky folder such as `/tmp`, only a file's owner may replace it.
const STICKY: u32 = 0o1000;
const ROOT: u32 = 0;
/// The owner of system folders, as seen from a sandbox with a user namespace.
const UNMAPPED: u32 = 65534;

/// Says how somebody else could change `file`, which need not exist yet. No group may write to it, not even a
/// private one. The store has the same rule for a database.
pub(crate) fn exposure(file: &Path) -> Option<String> {
    exposure_by(file, |_| true)
}

/// The same, but a group with no other member may write to the file, as a umask of 002 lets it. This is for
/// a hook, whose refusal would stop every call of an agent in the middle of its work.
pub(crate) fn exposure_beyond_own_group(file: &Path) -> Option<String> {
    exposure_by(file, |group| !group::is_private(group))
}

fn exposure_by(file: &Path, is_shared: fn(u32) -> bool) -> Option<String> {
    // A symbolic link in the path can be replaced too, so check the folders of the path as written.
    let written = std::path::absolute(file).ok()?;
    let places: Vec<_> = written.ancestors().filter_map(resolved).collect();
    let file = places.first()?;
    let mut folders = places
        .iter()
        .flat_map(|place| place.ancestors())
        .filter(|folder| folder != file);
    file_exposure(file, is_shared).or_else(|| {
        let how = folders.find_map(folder_exposure)?;
        Some(format!("others can replace {}: {how}", file.display()))
    })
}

fn file_exposure(file: &Path, is_shared: fn(u32) -> bool) -> Option<String> {
    let (found, name) = (file.metadata().ok()?, file.display());
    let has = |bit| found.mode() & bit != 0;
    if has(WRITABLE_BY_ALL) || (has(WRITABLE_BY_GROUP) && is_shared(found.gid())) {
        return Some(format!(
            "others can write to {name}: run `chmod go-w` on it"
        ));
    }
    (!is_trusted(found.uid())).then(|| format!("{name} belongs to another user"))
}

fn folder_exposure(folder: &Path) -> Option<String> {
    let (found, name) = (folder.metadata().ok()?, folder.display());
    if !is_trusted(found.uid()) && found.uid() != UNMAPPED {
        return Some(format!("{name} belongs to another user"));
    }
    let has = |bit| found.mode() & bit != 0;
    let is_shared =
        has(WRITABLE_BY_ALL) || (has(WRITABLE_BY_GROUP) && !group::is_private(found.gid()));
    (is_shared && !has(STICKY)).then(|| format!("run `chmod go-w` on {name}"))
}

fn is_trusted(owner: u32) -> bool {
    owner == ROOT || owner == rustix::process::geteuid().as_raw()
}

/// The first of `files` that `argument` names, directly or through a parent folder. A relative argument
/// starts at `folder`.
pub fn reached_by<'a>(argument: &str, folder: &Path, files: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let place = |text: &str| resolved(&place(text, folder));
    // As in `--root=/srv`, `file:///srv` and `/srv:/data`.
    let pieces = argument
        .split(['=', ':', ','])
        .filter(|piece| *piece != "//");
    let texts = [argument].into_iter().chain(pieces);
    let places = Vec::from_iter(texts.filter(|text| !text.is_empty()).filter_map(place));
    files.iter().find(|file| {
        resolved(file).is_some_and(|file| places.iter().any(|place| file.starts_with(place)))
    })
}

/// What a program in `folder` takes `text` for, if that is a path.
pub(crate) fn place(text: &str, folder: &Path) -> PathBuf {
    match text.strip_prefix('~').zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest.trim_start_matches('/')),
        None => folder.join(text),
    }
}

/// The path without links or `..`. Its last parts need not exist.
pub(crate) fn resolved(path: &Path) -> Option<PathBuf> {
    stepgate_text::follow_links(&std::path::absolute(path).ok()?)
}
