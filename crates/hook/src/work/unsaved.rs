//! Finding the files that could not be had again: those that are in no commit, and that no build makes.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::repository::{self, Git, Status};

/// Tools make these, wherever they are.
const GENERATED: &str = "node_modules __pycache__ *.pyc *.pyo .pytest_cache .mypy_cache .ruff_cache \
    .hypothesis .tox .nox .venv .eggs *.egg-info .coverage .coverage.* htmlcov .nyc_output .next .nuxt \
    .svelte-kit .turbo .parcel-cache .angular .gradle .dart_tool .zig-cache .stack-work .eslintcache \
    *.tsbuildinfo *.o *.class *.swp .DS_Store nohup.out CMakeFiles CMakeCache.txt";
/// These are generated unless the repository keeps them, or may be meant to.
const GENERATED_IF_IGNORED: &str = "build build-* _build .build cmake-build-* dist dist-* out .output \
    target bin obj lib venv env vendor deps Pods DerivedData coverage cover site _site public gen \
    generated storybook-static test-results playwright-report tmp temp .tmp cache .cache *cache logs log \
    .terraform .vite .expo .docusaurus *.log *.tmp *.bak *.orig *.rej *.so *.a *.d *.dll *.dylib *.exe \
    *.jar *.whl *.map *.pid *.lock *-lock.* *.out *.prof *.lcov lcov.info coverage.* junit*.xml";
/// Of those, the ones that are generated even where there is no repository to say so.
const GENERATED_WITHOUT_GIT: &str = "build _build dist target venv coverage .cache *.log *.tmp";
/// After this many paths of one repository, Git is asked about all of it at once.
const MAX_SINGLE_QUESTIONS: usize = 3;

/// A file whose content is in no commit. It may also be a folder that was not looked into, or a `.git`.
#[derive(Clone, Debug)]
pub(crate) struct Unsaved {
    pub(crate) path: PathBuf,
    /// Whether a commit has an older version of it.
    pub(crate) is_tracked: bool,
}

type Entries = Vec<(PathBuf, Status)>;

#[derive(Debug)]
pub(crate) struct Finder {
    project: PathBuf,
    /// More names of what is generated, from the config.
    disposable: Vec<Pattern>,
    questions: usize,
    whole: HashMap<PathBuf, Option<Entries>>,
    /// How many more entries of folders the current search may read.
    budget: usize,
}

impl Finder {
    pub(crate) fn new(project: &Path, disposable: &[String]) -> Self {
        Self {
            project: project.to_owned(),
            disposable: disposable.iter().flat_map(|it| Pattern::new(it)).collect(),
            questions: 0,
            whole: HashMap::new(),
            budget: 0,
        }
    }

    /// All that is unsaved at or below `path`. After `budget` entries, folders are listed and not read.
    pub(crate) fn below(&mut self, path: &Path, budget: usize) -> Vec<Unsaved> {
        let mut found = Vec::new();
        self.budget = budget;
        if path.symlink_metadata().is_ok() && !self.is_generated(path, "") {
            self.search(path, &mut found);
        }
        found
    }

    /// The same, where Git has said what `path` is.
    pub(crate) fn of_entry(&mut self, path: &Path, status: Status, budget: usize) -> Vec<Unsaved> {
        let mut found = Vec::new();
        self.budget = budget;
        self.add(path, Some(status), &mut found);
        found
    }

    fn search(&mut self, path: &Path, found: &mut Vec<Unsaved>) {
        let start = if path.is_symlink() {
            path.parent()
        } else {
            Some(path)
        };
        let git = start.and_then(repository::top_of).and_then(Git::at);
        let Some(entries) = git.as_ref().and_then(|git| self.status(git, path)) else {
            return self.walk(path, None, found);
        };
        if git.is_some_and(|git| git.top == path) && path.join(".git").is_dir() {
            found.push(Unsaved::untracked(path.join(".git")));
        }
        for (entry, status) in entries {
            if entry.starts_with(path) {
                self.add(&entry, Some(status), found);
            } else if path.starts_with(&entry) {
                let mut between = path.ancestors().take_while(|it| it.starts_with(&entry));
                if !between.any(|it| self.is_generated(it, GENERATED_IF_IGNORED) || is_cache(it)) {
                    self.add(path, Some(status), found);
                }
            }
        }
    }

    fn status(&mut self, git: &Git, path: &Path) -> Option<Entries> {
        self.questions += 1;
        if path == git.top || self.questions > MAX_SINGLE_QUESTIONS {
            let whole = self.whole.entry(git.top.clone());
            let entries = whole.or_insert_with(|| git.status(&[])).iter().flatten();
            let near = entries.filter(|(it, _)| it.starts_with(path) || path.starts_with(it));
            let near = near.cloned().collect();
            return self.whole.get(&git.top)?.is_some().then_some(near);
        }
        git.status(&[format!(":(literal){}", path.display())])
    }

    fn add(&mut self, path: &Path, status: Option<Status>, found: &mut Vec<Unsaved>) {
        if self.budget > 0 && !path.is_symlink() && repository::is_top(path) {
            if !self.is_generated(path, "") {
                self.search(path, found);
            }
        } else {
            self.walk(path, status, found);
        }
    }

    fn walk(&mut self, path: &Path, status: Option<Status>, found: &mut Vec<Unsaved>) {
        let Ok(file) = path.symlink_metadata() else {
            return;
        };
        let is_tracked = status == Some(Status::Modified);
        let is_disposable = match status {
            Some(Status::Modified) => false,
            Some(Status::Ignored) => {
                let is_program = file.is_file() && file.permissions().mode() & 0o100 != 0;
                (is_program && path.extension().is_none())
                    || self.is_generated(path, GENERATED_IF_IGNORED)
            }
            Some(Status::Untracked | Status::Added) => self.is_generated(path, ""),
            None => self.is_generated(path, GENERATED_WITHOUT_GIT),
        };
        if is_disposable || (file.is_dir() && is_cache(path)) {
            return;
        }
        match path.read_dir() {
            Ok(entries) if file.is_dir() && self.budget > 0 => {
                for entry in entries.flatten() {
                    if self.budget == 0 {
                        return found.push(Unsaved::untracked(path.to_owned()));
                    }
                    self.budget -= 1;
                    self.add(&entry.path(), status, found);
                }
            }
            _ => found.push(Unsaved {
                path: path.to_owned(),
                is_tracked,
            }),
        }
    }

    /// Whether `path` has a name of `more`, or is in or below something that is always generated.
    fn is_generated(&self, path: &Path, more: &str) -> bool {
        let name = path.file_name().unwrap_or_default();
        let parts = path.strip_prefix(&self.project).unwrap_or(Path::new(name));
        let is_in = |names: &str, name: &str| names.split_whitespace().any(|it| fits(it, name));
        is_in(more, &name.to_string_lossy())
            || parts.iter().map(|part| part.to_string_lossy()).any(|part| {
                is_in(GENERATED, &part) || self.disposable.iter().any(|it| it.matches(&part))
            })
    }
}

/// For a pattern with one `*` at most, which is all that the lists above have.
fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// Whether a tool has marked `folder` as its own, as Cargo and Python's `venv` do.
fn is_cache(folder: &Path) -> bool {
    ["CACHEDIR.TAG", "pyvenv.cfg"]
        .iter()
        .any(|mark| folder.join(mark).exists())
}

impl Unsaved {
    pub(crate) fn untracked(path: PathBuf) -> Self {
        Self {
            path,
            is_tracked: false,
        }
    }

    pub(crate) fn is_repository(&self) -> bool {
        self.path.ends_with(".git")
    }
}
