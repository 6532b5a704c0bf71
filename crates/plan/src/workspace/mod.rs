//! The folder that the work is done in, and which of its files count.

mod snapshot;

use std::io;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::WalkBuilder;
use stepgate_core::InvalidInput;

pub use snapshot::Snapshot;

/// Running tests is enough to change what is in these.
const NEVER_COUNTED: [&str; 2] = [".git", "__pycache__"];

/// A folder whose content evidence is about.
///
/// A pattern is a glob from the folder's top, such as `tests` or `**/*.lock`, and covers all that
/// lies below what it matches.
#[derive(Clone, Debug)]
pub struct Workspace {
    root: PathBuf,
    ignored: Patterns,
    protected: Patterns,
}

#[derive(Clone, Debug, Default)]
struct Patterns {
    written: Vec<String>,
    set: GlobSet,
}

impl Workspace {
    /// The folder `root`, less what the `.gitignore` files within it leave out. One above it is not
    /// heeded, since it may leave out the whole folder.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            ignored: Patterns::default(),
            protected: Patterns::default(),
        }
    }

    /// Leaves out what these patterns match too, such as a log.
    pub fn ignoring(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, InvalidInput> {
        self.ignored = self.ignored.and(patterns)?;
        Ok(self)
    }

    /// Leaves out `file` if it lies in the folder, and those beside it whose names begin with its
    /// name and a dash, as SQLite's do. Neither need exist yet.
    #[must_use]
    pub fn ignoring_file(self, file: &Path) -> Self {
        let within = || {
            let folder = std::path::absolute(file)
                .ok()?
                .parent()?
                .canonicalize()
                .ok()?;
            let inside = folder.strip_prefix(self.root.canonicalize().ok()?).ok()?;
            let name = globset::escape(inside.join(file.file_name()?).to_str()?);
            self.clone().ignoring([format!("{name}-*"), name]).ok()
        };
        within().unwrap_or(self)
    }

    /// Lets no gate pass while what these patterns match differs from how the run found it. They are
    /// for what the checks consist of, such as the tests.
    pub fn protecting(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, InvalidInput> {
        self.protected = self.protected.and(patterns)?;
        Ok(self)
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The files that count, as they are now.
    pub async fn snapshot(&self) -> io::Result<Snapshot> {
        self.read(|workspace| workspace.walk(&workspace.root, true))
            .await
    }

    /// Those of `paths`, which start at the folder, that exist and are not ignored by a pattern.
    pub async fn snapshot_of(&self, paths: Vec<PathBuf>) -> io::Result<Snapshot> {
        self.read(|workspace| {
            let counts = |path: &PathBuf| !workspace.ignored.cover(path);
            Ok(paths.into_iter().filter(counts).collect())
        })
        .await
    }

    /// The protected files as they are now. No `.gitignore` hides one, since an agent can write that.
    pub async fn protected(&self) -> io::Result<Snapshot> {
        self.read(|workspace| {
            let mut paths = Vec::new();
            for pattern in &workspace.protected.written {
                let top = workspace.root.join(fixed_part(pattern));
                if top.symlink_metadata().is_ok() {
                    paths.extend(workspace.walk(&top, false)?);
                }
            }
            paths.retain(|path| workspace.protected.cover(path));
            Ok(paths)
        })
        .await
    }

    pub(crate) fn protected_patterns(&self) -> &[String] {
        &self.protected.written
    }

    async fn read(
        &self,
        list: impl FnOnce(&Self) -> io::Result<Vec<PathBuf>> + Send + 'static,
    ) -> io::Result<Snapshot> {
        let workspace = self.clone();
        let read = move || {
            let root = &workspace.root;
            let snapshot = root
                .metadata()
                .and_then(|_| Snapshot::of(root, list(&workspace)?));
            snapshot.map_err(|error| {
                let problem = format!("cannot read the workspace {}: {error}", root.display());
                io::Error::new(error.kind(), problem)
            })
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// Every file and link at or below `top`. A link is not followed.
    fn walk(&self, top: &Path, heeds_gitignore: bool) -> io::Result<Vec<PathBuf>> {
        let (root, ignored) = (self.root.clone(), self.ignored.clone());
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false)
            .git_ignore(heeds_gitignore)
            .require_git(false)
            .filter_entry(move |entry| {
                let inside = entry.path().strip_prefix(&root).unwrap_or(entry.path());
                !NEVER_COUNTED.iter().any(|name| entry.file_name() == *name)
                    && !ignored.set.is_match(inside)
            });
        let mut paths = Vec::new();
        for entry in walk.build() {
            let entry = match entry {
                Err(error) if error.io_error().is_some_and(snapshot::is_gone) => continue,
                entry => entry.map_err(io::Error::other)?,
            };
            if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
                let inside = entry.path().strip_prefix(&self.root);
                paths.push(inside.map_err(io::Error::other)?.to_owned());
                snapshot::check_count(paths.len())?;
            }
        }
        Ok(paths)
    }
}

impl Patterns {
    fn and(self, more: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, InvalidInput> {
        let mut written = self.written;
        for pattern in more {
            written.push(tidy(pattern.as_ref())?);
        }
        let invalid = |error: globset::Error| InvalidInput::new(error.to_string());
        let mut set = GlobSetBuilder::new();
        for pattern in &written {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            set.add(glob.map_err(invalid)?);
        }
        let set = set.build().map_err(invalid)?;
        Ok(Self { written, set })
    }

    fn cover(&self, path: &Path) -> bool {
        path.ancestors().any(|place| self.set.is_match(place))
    }
}

/// Spellings such as `./tests/` and `/tests` would otherwise match nothing, and protect nothing.
fn tidy(pattern: &str) -> Result<String, InvalidInput> {
    let parts: Vec<_> = (pattern.split('/'))
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if parts.is_empty() || parts.contains(&"..") {
        return Err(InvalidInput::new(format!(
            "the pattern {pattern:?} names nothing within the workspace"
        )));
    }
    Ok(parts.join("/"))
}

/// The folders of `pattern` before its first wildcard, outside which it matches nothing.
fn fixed_part(pattern: &str) -> PathBuf {
    let is_fixed = |part: &Component<'_>| {
        !(part.as_os_str().to_string_lossy()).contains(['*', '?', '[', '{', '\\'])
    };
    Path::new(pattern)
        .components()
        .take_while(is_fixed)
        .collect()
}
