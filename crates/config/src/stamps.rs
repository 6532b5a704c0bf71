//! Noticing that a config's files have changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::lock_path;

/// What changes whenever a file is written, replaced, or given another mode.
type Stamp = Option<(u64, u64, i64, i64)>;

/// How some files stood at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamps(BTreeMap<PathBuf, Stamp>);

impl Stamps {
    /// Those of a config and its lock file. Take them before the files are read, so that no change is missed.
    pub fn of_config(config: &Path) -> Self {
        let mut stamps = Self(BTreeMap::new());
        stamps.add([config.to_owned(), lock_path(config)]);
        stamps
    }

    /// Adds the files that it does not have yet.
    pub fn add(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            self.0.entry(file).or_insert_with_key(|file| stamp(file));
        }
    }

    /// How the same files stand now.
    #[must_use]
    pub fn now(&self) -> Self {
        Self(
            self.0
                .keys()
                .map(|file| (file.clone(), stamp(file)))
                .collect(),
        )
    }

    /// Whether any file has changed since.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(file, then)| stamp(file) != *then)
    }
}

fn stamp(file: &Path) -> Stamp {
    let found = file.metadata().ok()?;
    Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}
