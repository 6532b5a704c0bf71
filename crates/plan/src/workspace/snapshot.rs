//! Files as they were at one moment, by their hashes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use stepgate_core::Digest;

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 4 << 30;
const REMEDY: &str = "leave some out with a .gitignore or an ignore pattern";

/// Some files of a [`Workspace`](crate::Workspace), each with a hash of its content and of whether it
/// is executable or a link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Snapshot(BTreeMap<String, Digest>);

/// What a symbolic link stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    /// Its own text, as in Git.
    Kept,
    /// What it leads to, which is what a check would read.
    Followed,
}

impl Links {
    fn metadata(self, path: &Path) -> io::Result<fs::Metadata> {
        match self {
            Self::Kept => path.symlink_metadata(),
            Self::Followed => path.metadata(),
        }
    }
}

impl Snapshot {
    pub(super) fn of(root: &Path, paths: Vec<PathBuf>, links: Links) -> io::Result<Self> {
        check_count(paths.len())?;
        let mut sizes = (paths.iter()).filter_map(|path| links.metadata(&root.join(path)).ok());
        let within = |sum: u64, file: fs::Metadata| {
            Some(sum.saturating_add(file.len())).filter(|sum| *sum <= MAX_BYTES)
        };
        if sizes.try_fold(0, within).is_none() {
            let problem = format!("it holds more than {} GiB: {REMEDY}", MAX_BYTES >> 30);
            return Err(io::Error::other(problem));
        }
        let mut files = BTreeMap::new();
        let mut buffer = vec![0; 64 << 10];
        for path in paths {
            // Escaped, two names that are not UTF-8 stay apart.
            let name = path.to_str().map_or_else(
                || path.as_os_str().as_bytes().escape_ascii().to_string(),
                str::to_owned,
            );
            match hash(&root.join(&path), links, &mut buffer) {
                Ok(digest) => _ = files.insert(name, digest),
                Err(error) if is_gone(&error) => {}
                Err(error) => return Err(io::Error::new(error.kind(), format!("{name}: {error}"))),
            }
        }
        Ok(Self(files))
    }

    /// One hash of all its names and contents.
    pub fn digest(&self) -> Digest {
        let mut hasher = Sha256::new();
        for (name, content) in &self.0 {
            hasher.update(name);
            hasher.update([0]);
            hasher.update(content.as_bytes());
        }
        Digest::from_bytes(hasher.finalize().into())
    }

    /// The files that were added, changed or removed since `earlier`, in order.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(earlier.0.keys()).collect();
        (names.into_iter())
            .filter(|name| self.0.get(*name) != earlier.0.get(*name))
            .cloned()
            .collect()
    }

    /// Takes the file of this name as `later` has it.
    pub fn accept(&mut self, name: &str, later: &Self) {
        self.0.remove(name);
        self.0
            .extend(later.0.get(name).map(|digest| (name.to_owned(), *digest)));
    }

    /// Each file's path and hash, in order.
    pub fn files(&self) -> impl ExactSizeIterator<Item = (&str, Digest)> {
        self.0.iter().map(|(name, digest)| (name.as_str(), *digest))
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) fn check_count(files: usize) -> io::Result<()> {
    if files > MAX_FILES {
        let problem = format!("it holds more than {MAX_FILES} files: {REMEDY}");
        return Err(io::Error::other(problem));
    }
    Ok(())
}

/// A file that vanishes while the folder is read is simply not there.
pub(super) fn is_gone(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

/// A pipe or a device is never opened, since reading one need not end.
fn hash(path: &Path, links: Links, buffer: &mut [u8]) -> io::Result<Digest> {
    let metadata = links.metadata(path)?;
    let mut hasher = Sha256::new();
    if metadata.is_symlink() {
        hasher.update(b"l");
        hasher.update(fs::read_link(path)?.as_os_str().as_bytes());
    } else if metadata.is_file() {
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        hasher.update(if is_executable { b"x" } else { b"f" });
        let mut file = File::open(path)?.take(metadata.len());
        while let read @ 1.. = file.read(buffer)? {
            hasher.update(&buffer[..read]);
        }
    }
    Ok(Digest::from_bytes(hasher.finalize().into()))
}
