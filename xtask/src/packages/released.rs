//! Versions that are out: in the registry, under a Git tag `NAME-vVERSION`, or at the released commit.

use std::fs;

use anyhow::{Context, Result};
use semver::{Version, VersionReq};
use serde::Deserialize;
use tempfile::TempDir;

use super::{Package, PackageCache, Source, files};
use crate::cargo::{self, cargo};

/// How Cargo says that the registry has no such crate, and no such version. Any other failure, such
/// as a registry that is down, is an error: the tree would otherwise stand in for a release.
const ABSENT: [&str; 2] = [
    "no matching package",
    "failed to select a version for the requirement",
];

/// A package that depends on one crate, with Cargo's choice of version in its lock file.
struct Probe {
    folder: TempDir,
    version: Version,
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: Version,
}

impl PackageCache<'_> {
    /// That version from the registry, else from its tag, else from the released commit.
    pub(crate) fn release(&self, name: &str, version: &Version) -> Result<Option<Package>> {
        let key = (name.to_owned(), version.clone());
        if let Some(known) = self.releases.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = match probe(name, &format!("={version}"))? {
            Some(probe) => {
                let package = self.place(name, version, Source::Registry);
                let vendor = "vendor --versioned-dirs --respect-source-config";
                cargo::quietly(cargo(vendor).current_dir(&probe.folder))?;
                let vendored = probe.folder.path().join(format!("vendor/{name}-{version}"));
                files::copy(&vendored, &package.folder)?;
                Some(package)
            }
            None if self.tagged(name)?.contains(version) => Some(self.pack_tag(name, version)?),
            None => self.pack_released_commit(name, version)?,
        };
        self.releases.borrow_mut().insert(key, found.clone());
        Ok(found)
    }

    /// The latest release that is older than `version`.
    pub(crate) fn release_before(&self, name: &str, version: &Version) -> Result<Option<Package>> {
        let published = probe(name, &format!("<{version}"))?.map(|found| found.version);
        let committed = self.version_at_released_commit(name).cloned();
        let versions = (self.tagged(name)?.into_iter().chain(published)).chain(committed);
        let latest = versions.filter(|older| older < version).max();
        latest.map_or(Ok(None), |latest| self.release(name, &latest))
    }

    fn tagged(&self, name: &str) -> Result<Vec<Version>> {
        let tags = cargo::read(self.workspace.git().arg("tag"))?;
        let prefix = format!("{name}-v");
        let version = |tag: &str| tag.strip_prefix(&prefix)?.parse().ok();
        Ok(tags.lines().filter_map(version).collect())
    }

    fn version_at_released_commit(&self, name: &str) -> Option<&Version> {
        let mut members = self.released.as_ref()?.publishable();
        Some(&members.find(|member| member.name == name)?.version)
    }

    fn pack_released_commit(&self, name: &str, version: &Version) -> Result<Option<Package>> {
        let is_there = self.version_at_released_commit(name) == Some(version);
        let Some(released) = self.released.as_ref().filter(|_| is_there) else {
            return Ok(None);
        };
        let package = self.place(name, version, Source::Commit);
        self.pack(&released.root, &package)?;
        Ok(Some(package))
    }

    fn pack_tag(&self, name: &str, version: &Version) -> Result<Package> {
        let tree = TempDir::new()?;
        (self.workspace).export(&format!("refs/tags/{name}-v{version}"), tree.path())?;
        let package = self.place(name, version, Source::Tag);
        (self.pack(tree.path(), &package))
            .with_context(|| format!("the tag {name}-v{version} does not give {name} {version}"))?;
        Ok(package)
    }
}

/// Has Cargo find the latest version that meets `requirement`, in whichever registry or mirror it
/// is set up for.
fn probe(name: &str, requirement: &str) -> Result<Option<Probe>> {
    let probe = TempDir::new()?;
    let manifest = format!(
        "[package]\nname = 'release-probe'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n\
         [dependencies]\n{name} = '{requirement}'\n[workspace]\n"
    );
    fs::write(probe.path().join("Cargo.toml"), manifest)?;
    fs::write(probe.path().join("lib.rs"), "")?;
    let is_absent = |error: &anyhow::Error| {
        let said = error.to_string();
        let is_of_it = said.contains(&format!("`{name}`")) || said.contains(&format!("`{name} = "));
        // Otherwise it is there, and something that it needs is not.
        let is_direct = !said.contains("which satisfies dependency");
        is_of_it && is_direct && ABSENT.iter().any(|words| said.contains(words))
    };
    match cargo::quietly(cargo("generate-lockfile --color never").current_dir(&probe)) {
        Err(error) if is_absent(&error) => return Ok(None),
        other => other.with_context(|| format!("cannot ask the registry for {name}"))?,
    };
    let lock: Lock = toml::from_str(&fs::read_to_string(probe.path().join("Cargo.lock"))?)?;
    let requirement: VersionReq = requirement.parse()?;
    let versions = (lock.package.into_iter())
        .filter(|locked| locked.name == name && requirement.matches(&locked.version));
    let version = versions.map(|locked| locked.version).max();
    Ok(version.map(|version| Probe {
        folder: probe,
        version,
    }))
}
