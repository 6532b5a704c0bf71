//! Creating the files that `init` writes.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::exit::{Failure, Result};

/// File modes. Neither lets others write, whatever the umask, because a proxy would refuse such a
/// config.
pub(super) const SHARED: u32 = 0o644;
pub(super) const PRIVATE: u32 = 0o600;

/// Writes a file that does not exist yet.
pub(super) fn create(path: &Path, text: &str, mode: u32) -> Result<()> {
    create_folder_of(path)?;
    let mut options = File::options();
    let file = options.write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        file.sync_all()
    })
    .map_err(|error| unwritable(path, &error))
}

/// Creates the folder that `path` is in, and returns it without symbolic links.
pub(super) fn create_folder_of(path: &Path) -> Result<PathBuf> {
    let create = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(&folder)?;
        folder.canonicalize()
    };
    create().map_err(|error| unwritable(path, &error))
}

/// Adds `file` to the `.gitignore` beside it, even if the folder is not in a repository yet.
pub(super) fn add_to_gitignore(file: &Path) -> Result<()> {
    let list = file.with_file_name(".gitignore");
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let escaped = name
        .chars()
        .flat_map(|c| r"\*?[".contains(c).then_some('\\').into_iter().chain([c]));
    let line = format!("/{}", String::from_iter(escaped));
    let add = || {
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&list)?;
        let mut known = Vec::new();
        file.read_to_end(&mut known)?;
        if String::from_utf8_lossy(&known).lines().any(|it| it == line) {
            return Ok(());
        }
        let is_cut = known.last().is_some_and(|last| *last != b'\n');
        writeln!(file, "{}{line}", if is_cut { "\n" } else { "" })
    };
    add().map_err(|error| unwritable(&list, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::error(format!("cannot write {}: {error}", path.display()))
}
