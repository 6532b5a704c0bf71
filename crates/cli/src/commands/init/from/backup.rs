//! Private copies of hosts' files from before they were rewritten, each with a record of that rewrite.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stepgate_core::Digest;

use crate::commands::init::files::{PRIVATE, add_to_gitignore, create, create_folder_of};
use crate::document::read_value;
use crate::exit::{Failure, Result};
use crate::folders::user_config;

const RECORD_ENDING: &str = "rewrite";

/// What a rewrite did to one list.
#[derive(Deserialize, Serialize)]
pub(super) struct Swap {
    pub(super) keys: Vec<String>,
    pub(super) proxy: String,
    pub(super) servers: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Backup {
    /// The host's file.
    pub(super) file: PathBuf,
    pub(super) copy: PathBuf,
    pub(super) swap: Swap,
    /// The digest of the text that took its place.
    rewritten: Digest,
}

impl Backup {
    pub(super) fn keep(file: &Path, before: &str, after: &str, swap: Swap) -> Result<Self> {
        let folder = folder()?;
        create_folder_of(&folder)?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        add_to_gitignore(&folder)?;
        let last = numbered_files(&folder)?.last().map_or(0, |it| it.0);
        let name = file.file_name().unwrap_or_default().display();
        let backup = Self {
            file: file.to_owned(),
            copy: folder.join(format!("{}-{name}", last + 1)),
            swap,
            rewritten: Digest::of(after.as_bytes()),
        };
        create(&backup.copy, before, PRIVATE)?;
        let record = serde_json::to_string_pretty(&backup).map_err(Failure::error)?;
        create(&backup.record(), &record, PRIVATE)?;
        Ok(backup)
    }

    /// The backups whose rewrites have not been taken back, newest first.
    pub(super) fn all() -> Result<Vec<Self>> {
        let is_record = |path: &PathBuf| path.extension().is_some_and(|it| it == RECORD_ENDING);
        let read = |path: PathBuf| {
            Self::deserialize(read_value(&path)?).map_err(|error| Failure::bad_file(&path, error))
        };
        let files = numbered_files(&folder()?)?.into_iter().rev();
        files
            .map(|(_, path)| path)
            .filter(is_record)
            .map(read)
            .collect()
    }

    /// Whether `text` is still what the rewrite wrote.
    pub(super) fn was_followed_by(&self, text: &str) -> bool {
        self.rewritten == Digest::of(text.as_bytes())
    }

    /// Removes the record, once its rewrite has been taken back. The copy stays.
    pub(super) fn retire(&self) -> Result<()> {
        Ok(fs::remove_file(self.record())?)
    }

    /// Removes the backup of a rewrite that did not happen.
    pub(super) fn discard(self) -> Result<()> {
        self.retire()?;
        Ok(fs::remove_file(self.copy)?)
    }

    fn record(&self) -> PathBuf {
        let mut name = self.copy.clone().into_os_string();
        name.push(format!(".{RECORD_ENDING}"));
        name.into()
    }
}

/// It is beside the user's own config wherever the proxy's is, so that `--undo` works from any folder.
fn folder() -> Result<PathBuf> {
    let own = user_config().ok_or_else(|| Failure::usage("backups need HOME to be set"))?;
    Ok(own.with_file_name("backups"))
}

/// The files whose names begin with a number, in its order.
fn numbered_files(folder: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let mut files = Vec::new();
    if folder.exists() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let number = name.split('-').next().and_then(|it| it.parse().ok());
            files.extend(number.map(|number| (number, entry.path())));
        }
    }
    files.sort();
    Ok(files)
}
