//! A packaged `Cargo.toml`, in which every dependency is a table with a version.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use semver::VersionReq;
use toml::{Table, Value};

const DEV: &str = "dev-dependencies";

/// Which of a crate's dependencies count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dependencies {
    /// Those that its users get.
    OfUsers,
    /// Those of its tests too.
    OfTests,
}

#[derive(PartialEq)]
pub(super) struct Manifest(Table);

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        Ok(Self(
            fs::read_to_string(folder.join("Cargo.toml"))?.parse()?,
        ))
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join("Cargo.toml"), self.0.to_string())?)
    }

    pub(super) fn keeping(mut self, dependencies: Dependencies) -> Self {
        if dependencies == Dependencies::OfUsers {
            self.0.remove(DEV);
            let targets = self.0.get_mut("target").and_then(Value::as_table_mut);
            for (_, target) in targets.into_iter().flatten() {
                target.as_table_mut().map(|target| target.remove(DEV));
            }
        }
        self
    }

    pub(super) fn extend(&mut self, tables: Table) {
        self.0.extend(tables);
    }

    /// Each crate that is depended on, for any platform, with what is asked of its version.
    pub(super) fn requirements(&self) -> Result<Vec<(String, VersionReq)>> {
        let targets = self.0.get("target").and_then(Value::as_table);
        let targets = (targets.into_iter().flatten()).filter_map(|(_, target)| target.as_table());
        let lists = [&self.0].into_iter().chain(targets).flat_map(|scope| {
            ["dependencies", "build-dependencies", DEV].map(|kind| scope.get(kind)?.as_table())
        });
        let entries = lists.flatten().flatten().map(|(key, entry)| {
            let text = |field| entry.get(field).and_then(Value::as_str);
            let version = text("version").with_context(|| format!("{key} has no version"))?;
            Ok((text("package").unwrap_or(key).to_owned(), version.parse()?))
        });
        entries.collect()
    }
}
