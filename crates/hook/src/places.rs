//! The folders that matter to a session: its project, where scratch files go, and Stepgate's own.

use std::path::{Path, PathBuf};

use stepgate_text::follow_links;

use crate::repository;
use crate::shell::{Variables, is_among};

const TEMPORARY: [&str; 5] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/var/folders",
    "/dev/shm",
];
/// Folders in the home that hold caches, or the hosts' notes and plans.
const SCRATCH_AT_HOME: [&str; 12] = [
    ".cache",
    "Library/Caches",
    "Library/Developer/Xcode/DerivedData",
    ".cargo/registry",
    ".gradle/caches",
    ".m2/repository",
    ".npm",
    ".claude/plans",
    ".claude/projects",
    ".claude/todos",
    ".codex/memories",
    ".gemini/tmp",
];
const HARMLESS_DEVICES: &str = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    Project,
    /// Nothing is kept there on purpose.
    Scratch,
    Outside,
}

/// Every path in it has had its links followed.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub(crate) project: PathBuf,
    home: Option<PathBuf>,
    /// The other folders that count as the project's.
    others: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
    pub(crate) guarded: Vec<PathBuf>,
}

/// The project of a session that starts in `folder`: its repository, or else the folder itself.
pub fn project_of(folder: &Path, variables: &Variables) -> PathBuf {
    let (folder, home) = (real(folder), home(variables));
    // A repository of dotfiles does not make all of the home one project.
    let is_narrow = |top: &&Path| !home.as_ref().is_some_and(|home| home.starts_with(top));
    let top = repository::top_of(&folder).filter(is_narrow);
    top.unwrap_or(&folder).to_owned()
}

fn home(variables: &Variables) -> Option<PathBuf> {
    let home = Path::new(variables.get("HOME")?);
    home.is_absolute().then(|| real(home))
}

pub(crate) fn real(path: &Path) -> PathBuf {
    follow_links(path).unwrap_or_else(|| path.to_owned())
}

/// As [`real`], but a link at the end stands for itself, as it does for `rm`.
pub(crate) fn real_but_last(path: &Path) -> PathBuf {
    let is_followed = ["/", "/."].map(|end| path.to_string_lossy().ends_with(end));
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if is_followed == [false; 2] => real(folder).join(name),
        _ => real(path),
    }
}

/// Whether writing to `path` changes no file.
pub(crate) fn is_harmless_device(path: &str) -> bool {
    let folders = ["/dev/fd/", "/proc/self/fd/", "/dev/tcp/", "/dev/udp/"];
    is_among(path, HARMLESS_DEVICES) || folders.iter().any(|folder| path.starts_with(folder))
}

impl Places {
    pub(crate) fn new(
        project: &Path,
        others: &[PathBuf],
        guarded: &[PathBuf],
        variables: &Variables,
    ) -> Self {
        let stated = variables
            .get("TMPDIR")
            .map(Path::new)
            .filter(|it| it.is_absolute());
        let temporary = TEMPORARY.iter().map(Path::new).chain(stated);
        let guarded = guarded.iter().map(|file| real_but_last(file));
        let guarded = guarded.flat_map(|file| [file.is_symlink().then(|| real(&file)), Some(file)]);
        Self {
            project: project.to_owned(),
            home: home(variables),
            others: others.iter().map(|folder| real(folder)).collect(),
            temporary: temporary
                .map(real)
                .filter(|it| it.parent().is_some())
                .collect(),
            guarded: guarded.flatten().collect(),
        }
    }

    pub(crate) fn zone(&self, path: &Path) -> Zone {
        let mut own = [&self.project].into_iter().chain(&self.others);
        if own.any(|folder| path.starts_with(folder) && folder.parent().is_some()) {
            return Zone::Project;
        }
        let at_home = self
            .home
            .as_ref()
            .and_then(|home| path.strip_prefix(home).ok());
        let is_inside =
            |folder: &&str| at_home.is_some_and(|it| it.starts_with(folder) && it != *folder);
        // If the project itself is in a temporary folder, what lies beside it is no scratch.
        let is_temporary = |root: &PathBuf| {
            let first = path
                .strip_prefix(root)
                .ok()
                .and_then(|rest| rest.iter().next());
            let is_at_home = at_home.is_some() && !self.home.iter().any(|it| root.starts_with(it));
            first.is_some_and(|first| !is_at_home && !self.holds_the_work(&root.join(first)))
        };
        if SCRATCH_AT_HOME.iter().any(is_inside) || self.temporary.iter().any(is_temporary) {
            Zone::Scratch
        } else {
            Zone::Outside
        }
    }

    pub(crate) fn is_temporary_root(&self, path: &Path) -> bool {
        self.temporary.iter().any(|root| root == path)
    }

    /// Whether `folder` is the project or the home, or is above one of them.
    pub(crate) fn holds_the_work(&self, folder: &Path) -> bool {
        self.project.starts_with(folder) || self.home.iter().any(|home| home.starts_with(folder))
    }

    /// `path` as rules and people see it: from the project, from `~`, or else whole.
    pub(crate) fn shown(&self, path: &Path) -> String {
        let at_home = self
            .home
            .as_ref()
            .and_then(|home| path.strip_prefix(home).ok());
        let is_wide = self.home.iter().any(|home| home.starts_with(&self.project));
        match (path.strip_prefix(&self.project), at_home) {
            (Ok(inside), _) if !is_wide && inside == "" => ".".to_owned(),
            (Ok(inside), _) if !is_wide => inside.display().to_string(),
            (_, Some(inside)) if inside == "" => "~".to_owned(),
            (_, Some(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }
}
