//! Asking Git about a repository. Nothing here changes one.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The top folder of the repository that `path` is in.
pub(crate) fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_top(folder))
}

pub(crate) fn is_top(folder: &Path) -> bool {
    let own = folder.join(".git");
    own.is_file() || own.join("HEAD").exists()
}

/// The other worktree of the repository at `project` that `path` is in, if there is one.
pub(crate) fn worktree_of<'a>(path: &'a Path, project: &Path) -> Option<&'a Path> {
    let top = top_of(path).filter(|top| *top != project)?;
    let link = std::fs::read_to_string(top.join(".git")).ok()?;
    let store = stepgate_text::follow_links(&top.join(link.strip_prefix("gitdir:")?.trim()))?;
    store
        .starts_with(project.join(".git/worktrees"))
        .then_some(top)
}

/// How a file differs from the last commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Modified,
    /// It is new, and has been staged.
    Added,
    Untracked,
    Ignored,
}

/// A commit, with the files that it changes.
#[derive(Debug, Default)]
pub(crate) struct Commit {
    pub(crate) id: String,
    /// When it was first written, in seconds. A rebase keeps this.
    pub(crate) authored_at: u64,
    pub(crate) subject: String,
    pub(crate) files: Vec<PathBuf>,
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.7} \"{:.60}\"", self.id, self.subject)
    }
}

/// Git, in one folder of a repository. Each method gives `None` if Git fails.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    folder: PathBuf,
    pub(crate) top: PathBuf,
}

impl Git {
    pub(crate) fn at(folder: &Path) -> Option<Self> {
        Some(Self {
            top: top_of(folder).filter(|_| folder.is_dir())?.to_owned(),
            folder: folder.to_owned(),
        })
    }

    pub(crate) fn ask(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<String> {
        let done = Command::new("git")
            // The agent's own `git` must not find the index locked, and a monitor is a program.
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args([
                "-c",
                "core.quotePath=false",
                "-c",
                "log.showSignature=false",
            ])
            .args(args)
            .current_dir(&self.folder)
            .env("LC_ALL", "C")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        (done.status.success()).then(|| String::from_utf8_lossy(&done.stdout).into_owned())
    }

    /// What is not as in the last commit, among `pathspecs` or else in the whole repository. A folder
    /// that is ignored, or is a repository of its own, is one entry.
    pub(crate) fn status(&self, pathspecs: &[String]) -> Option<Vec<(PathBuf, Status)>> {
        let args = "status --porcelain -z --no-renames --untracked-files=all --ignored=matching --";
        let listed = self.ask(args.split(' ').chain(pathspecs.iter().map(String::as_str)))?;
        let entries = listed.split('\0').filter_map(|entry| {
            let (code, path) = entry.split_at_checked(3)?;
            let status = match code.as_bytes() {
                b"?? " => Status::Untracked,
                b"!! " => Status::Ignored,
                [b'A', ..] | b" A " => Status::Added,
                _ => Status::Modified,
            };
            Some((self.top.join(path.trim_end_matches('/')), status))
        });
        Some(entries.collect())
    }

    /// The id of the commit that `name` stands for.
    pub(crate) fn commit(&self, name: &str) -> Option<String> {
        let name = format!("{name}^{{commit}}");
        let id = self.ask([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &name,
        ])?;
        Some(id.trim().to_owned())
    }

    /// The newest commits that these arguments of `git log` select.
    pub(crate) fn log(&self, selection: &[&str]) -> Option<Vec<Commit>> {
        let args = [
            "log",
            "-n200",
            "--name-only",
            "--no-renames",
            "--format=%x00%H %at %s",
        ];
        let listed = self.ask(args.iter().chain(selection).chain(&["--"]))?;
        let commits = listed.split('\0').skip(1).map(|commit| {
            let mut lines = commit.lines().filter(|line| !line.is_empty());
            let mut fields = lines.next()?.splitn(3, ' ');
            Some(Commit {
                id: fields.next()?.to_owned(),
                authored_at: fields.next()?.parse().ok()?,
                subject: fields.next().unwrap_or_default().to_owned(),
                files: lines.map(|file| self.top.join(file)).collect(),
            })
        });
        commits.collect()
    }

    /// Where it keeps `name`, such as `objects`.
    pub(crate) fn own_path(&self, name: &str) -> Option<PathBuf> {
        let path = self.ask(["rev-parse", "--git-path", name])?;
        Some(self.folder.join(path.trim_end()))
    }

    pub(crate) fn current_branch(&self) -> Option<String> {
        Some(
            self.ask(["symbolic-ref", "--short", "HEAD"])?
                .trim()
                .to_owned(),
        )
    }

    /// Whether there are `files`, and they are the same in both `commits`, or in one and the working tree.
    pub(crate) fn agree_on(&self, commits: &[&str], files: &[PathBuf]) -> bool {
        let files = Vec::from_iter(
            files
                .iter()
                .map(|file| format!(":(literal){}", file.display())),
        );
        let args = ["diff", "--quiet", "--no-ext-diff"]
            .iter()
            .chain(commits)
            .chain(&["--"])
            .copied();
        !files.is_empty()
            && self
                .ask(args.chain(files.iter().map(String::as_str)))
                .is_some()
    }
}
