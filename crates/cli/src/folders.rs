//! The user's own files, which are found from any folder.

use std::path::PathBuf;

use stepgate_config::DEFAULT_DATABASE;

pub(crate) const DEFAULT_CONFIG: &str = "stepgate.toml";

/// The path of the user's own config.
pub(crate) fn user_config() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join(DEFAULT_CONFIG))
}

/// The folder for what hooks remember.
pub(crate) fn user_state() -> Option<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state")
}

fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let folder = |variable| {
        std::env::var_os(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    Some(
        folder(variable)
            .or_else(|| Some(folder("HOME")?.join(usual)))?
            .join("stepgate"),
    )
}

/// The database that hooks use with no config, if they have made it.
pub(crate) fn user_database() -> Option<PathBuf> {
    let file = user_config()?
        .parent()?
        .canonicalize()
        .ok()?
        .join(DEFAULT_DATABASE);
    file.exists().then_some(file)
}
