//! Names for people to read.

use std::path::Path;

use super::host::home;

/// `path`, with `~` for the home folder.
pub(super) fn shortened(path: &Path) -> String {
    match home().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// `stem`, with a number after it if it is taken.
pub(super) fn unused(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    let mut names = [stem.to_owned()].into_iter().chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
