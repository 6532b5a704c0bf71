//! The workspace that a task is run in, as Cargo describes it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use semver::Version;
use serde::Deserialize;

use crate::cargo;

/// The name of the program, and of its crate.
pub(crate) const BINARY: &str = "stepgate";

#[derive(Deserialize)]
pub(crate) struct Workspace {
    #[serde(rename = "workspace_root")]
    pub(crate) root: PathBuf,
    #[serde(rename = "target_directory")]
    pub(crate) target: PathBuf,
    packages: Vec<Member>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    xtask: Option<Settings>,
}

/// The table `workspace.metadata.xtask`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Settings {
    /// The commit of the latest release. Every member's version there counts as released.
    pub(crate) released: Option<String>,
    /// The folder of each client, with a script `run` that tests it against a binary.
    pub(crate) clients: Vec<PathBuf>,
    /// The `package.json` files whose version must be that of the binary.
    pub(crate) npm_manifests: Vec<PathBuf>,
    /// The arguments of each Cargo command that `release-check` runs in the tree.
    pub(crate) examples: Vec<Vec<String>>,
    /// The licences that a dependency may have.
    pub(crate) licences: Vec<String>,
    /// The folder of the fuzz targets.
    pub(crate) fuzz: Option<PathBuf>,
    /// The folder of the programs that benchmark other runtimes.
    pub(crate) peers: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) version: Version,
    pub(crate) description: Option<String>,
    pub(crate) license: Option<String>,
    pub(crate) readme: Option<String>,
    pub(crate) rust_version: Option<String>,
    pub(crate) keywords: Vec<String>,
    pub(crate) categories: Vec<String>,
    pub(crate) features: BTreeMap<String, Vec<String>>,
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Workspace {
    pub(crate) fn find() -> Result<Self> {
        Self::at(Path::new("."))
    }

    /// The workspace that `folder` is in.
    pub(crate) fn at(folder: &Path) -> Result<Self> {
        let mut metadata = cargo::cargo("metadata --no-deps --format-version 1");
        let metadata = cargo::read(metadata.current_dir(folder))?;
        Ok(serde_json::from_str(&metadata)?)
    }

    /// Writes the files of `revision` to `folder`.
    pub(crate) fn export(&self, revision: &str, folder: &Path) -> Result<()> {
        let archive = tempfile::NamedTempFile::new()?;
        let mut export = self.git();
        export.args(["archive", "--output"]).arg(archive.path());
        cargo::quietly(export.args(["--format=tar", revision]))?;
        fs::create_dir_all(folder)?;
        let mut unpack = Command::new("tar");
        cargo::quietly(unpack.arg("-xmf").arg(archive.path()).current_dir(folder)).map(drop)
    }

    pub(crate) fn settings(&self) -> Settings {
        let settings = self.metadata.as_ref().and_then(|all| all.xtask.clone());
        settings.unwrap_or_default()
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Member> {
        self.packages.iter().find(|member| member.name == name)
    }

    /// The version of the program, which the clients share.
    pub(crate) fn binary_version(&self) -> Result<&Version> {
        let binary = self.member(BINARY);
        Ok(&binary.context("this workspace has no binary")?.version)
    }

    pub(crate) fn publishable(&self) -> impl Iterator<Item = &Member> {
        let may_publish =
            |member: &&Member| member.publish.as_ref().is_none_or(|to| !to.is_empty());
        self.packages.iter().filter(may_publish)
    }

    pub(crate) fn git(&self) -> Command {
        git(&self.root)
    }

    /// Replaces `copy` with the files that a commit of everything would hold.
    pub(crate) fn copy_to(&self, copy: &Path) -> Result<()> {
        if copy.exists() {
            fs::remove_dir_all(copy)?;
        }
        let list = "ls-files -z --cached --others --exclude-standard".split(' ');
        let files = cargo::read(self.git().args(list))?;
        for file in files.split('\0') {
            let (from, to) = (self.root.join(file), copy.join(file));
            if from.is_file() {
                fs::create_dir_all(to.parent().unwrap_or(copy))?;
                // Not `fs::copy`, which may keep the time that Cargo goes by.
                fs::write(to, fs::read(from)?)?;
            }
        }
        Ok(())
    }
}

/// Git, on the repository at `folder` even when a hook has named another.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for variable in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        git.env_remove(variable);
    }
    git.current_dir(folder);
    git
}

impl Member {
    pub(crate) fn library(&self) -> Option<&str> {
        self.targets_of("lib").next()
    }

    pub(crate) fn binaries(&self) -> impl Iterator<Item = &str> {
        self.targets_of("bin")
    }

    fn targets_of(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        let targets = self.targets.iter();
        let matching = targets.filter(move |target| target.kind.iter().any(|its| its == kind));
        matching.map(|target| target.name.as_str())
    }
}
