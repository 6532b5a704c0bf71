//! The workspace's crates as their users get them: packaged, and unpacked where there is no
//! workspace around them.

mod files;
mod manifest;
mod pins;
mod released;
mod stage;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use semver::Version;
use tempfile::TempDir;

use crate::cargo::{self, cargo};
use crate::workspace::{Member, Workspace};

pub(crate) use files::differences;
pub(crate) use manifest::Dependencies;
pub(crate) use pins::Pinned;
pub(crate) use stage::Stage;

/// Where a package's files came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub(crate) enum Source {
    #[display("the registry")]
    Registry,
    #[display("its tag")]
    Tag,
    #[display("the released commit")]
    Commit,
    #[display("the tree")]
    Tree,
}

/// One version of one crate, unpacked.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{name} {version} from {source}")]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: Version,
    pub(crate) source: Source,
    pub(crate) folder: PathBuf,
}

/// Fetches each package once, into a temporary folder.
pub(crate) struct PackageCache<'a> {
    workspace: &'a Workspace,
    folder: TempDir,
    /// The workspace at the released commit, if there is one.
    released: Option<Box<Workspace>>,
    releases: RefCell<BTreeMap<(String, Version), Option<Package>>>,
}

impl<'a> PackageCache<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Result<Self> {
        let folder = TempDir::new()?;
        let export = |commit: String| {
            let root = folder.path().join("released");
            let exported = workspace.export(&commit, &root);
            exported.context("the released commit is missing: fetch the whole history")?;
            Workspace::at(&root).map(Box::new)
        };
        Ok(Self {
            workspace,
            released: workspace.settings().released.map(export).transpose()?,
            folder,
            releases: RefCell::default(),
        })
    }

    /// The member as it stands, with changes that are not committed.
    pub(crate) fn of_tree(&self, member: &Member) -> Result<Package> {
        let package = self.place(&member.name, &member.version, Source::Tree);
        if !package.folder.exists() {
            self.pack(&self.workspace.root, &package)?;
        }
        Ok(package)
    }

    /// That version as it was released, else as the tree has it.
    pub(crate) fn at(&self, name: &str, version: &Version) -> Result<Package> {
        if let Some(release) = self.release(name, version)? {
            return Ok(release);
        }
        let member = (self.workspace.member(name)).filter(|member| member.version == *version);
        self.of_tree(member.with_context(|| {
            format!("{name} {version} is not in the registry, has no tag, and is not the version in the tree")
        })?)
    }

    fn place(&self, name: &str, version: &Version, source: Source) -> Package {
        let folder = self
            .unpacked()
            .join(format!("{source:?}/{name}-{version}").to_lowercase());
        Package {
            name: name.to_owned(),
            version: version.clone(),
            source,
            folder,
        }
    }

    fn unpacked(&self) -> PathBuf {
        self.folder.path().join("unpacked")
    }

    /// Has Cargo package the crate from the workspace at `root`, and unpacks that in its place.
    fn pack(&self, root: &Path, package: &Package) -> Result<()> {
        let Package { name, version, .. } = package;
        let output = self.folder.path().join("packed");
        // A lock file could only be made once the siblings are in the registry.
        let mut pack = cargo("package --allow-dirty --no-verify --exclude-lockfile --package");
        pack.arg(name).arg("--target-dir").arg(&output);
        cargo::quietly(pack.current_dir(root))?;
        let archive = output.join(format!("package/{name}-{version}.crate"));
        files::unpack(&archive, &package.folder)
    }
}
