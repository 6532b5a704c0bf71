//! Where this program is, for the settings of a host that is to run it.

use std::path::{Path, PathBuf, absolute};

/// This program's path as it was invoked or found on `PATH`. That is often a link which outlives an upgrade,
/// while the file behind it does not.
pub(crate) fn own_program() -> std::io::Result<PathBuf> {
    let invoked = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let candidates = if invoked.components().count() > 1 {
        vec![invoked]
    } else {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders)
            .map(|it| it.join(&invoked))
            .collect()
    };
    match candidates.into_iter().find(|path| is_this_program(path)) {
        Some(path) => absolute(path),
        None => std::env::current_exe(),
    }
}

pub(crate) fn is_this_program(path: &Path) -> bool {
    let own = std::env::current_exe().and_then(|own| own.canonicalize());
    own.is_ok_and(|own| path.canonicalize().is_ok_and(|other| other == own))
}
