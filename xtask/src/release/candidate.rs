//! A member that is packaged and ready to be checked.

use anyhow::Result;

use crate::packages::{Dependencies, Package, Pinned, Shelf, Stage};
use crate::workspace::Member;

pub(super) struct Candidate<'a> {
    pub(super) member: &'a Member,
    pub(super) package: Package,
    /// Without its tests' dependencies, which could raise a pin or turn a feature on.
    pub(super) for_users: Build,
    pub(super) for_tests: Build,
}

pub(super) struct Build {
    pub(super) stage: Stage,
    pub(super) siblings: Vec<Pinned>,
}

impl<'a> Candidate<'a> {
    pub(super) fn prepare(member: &'a Member, shelf: &Shelf<'_>) -> Result<Self> {
        let package = shelf.of_tree(member)?;
        Ok(Self {
            member,
            for_users: Build::prepare(&package, Dependencies::OfUsers, shelf)?,
            for_tests: Build::prepare(&package, Dependencies::OfTests, shelf)?,
            package,
        })
    }
}

impl Build {
    pub(super) fn prepare(
        package: &Package,
        dependencies: Dependencies,
        shelf: &Shelf<'_>,
    ) -> Result<Self> {
        let siblings = shelf.pinned(package, dependencies)?;
        let packages = siblings.iter().map(|sibling| &sibling.package);
        let stage = shelf.stage(package, dependencies, packages)?;
        Ok(Self { stage, siblings })
    }
}
