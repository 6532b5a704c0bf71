//! What is asked of each member. A check's error is the fault that it found.
//!
//! | Check | Fails if |
//! |---|---|
//! | `metadata` | a description, README, `rust-version`, keyword, category or licence file is missing |
//! | `licences` | a dependency has one that `licences` in the root `Cargo.toml` does not list |
//! | `unchanged` | the version is released, and its files differ from that release |
//! | `build`, `clippy` | it does not compile against its pins, or has a warning |
//! | `unused` | it has a dependency that it does not use |
//! | `features` | some combination of its features does not compile |
//! | `rust-version` | it does not compile on the Rust that it declares, which rustup must have |
//! | `api` | it has changed more since the release before than its version says. This needs `cargo-semver-checks` once there is such a release |
//! | `tests` | one fails. Those that need the checkout are left out, and counted |

mod builds;
mod metadata;
mod versions;

use anyhow::Result;

use super::candidate::Candidate;

pub(super) const BUILD: &str = "build";
pub(super) const TESTS: &str = "tests";

pub(super) const CHECKS: &[Check] = &[
    Check::new("metadata", Needs::Package, metadata::is_complete),
    Check::new("licences", Needs::Package, metadata::licences_are_allowed),
    Check::new("unchanged", Needs::Package, versions::is_as_released),
    Check::new(BUILD, Needs::Package, builds::compiles),
    Check::new("clippy", Needs::Build, builds::passes_clippy),
    Check::new("unused", Needs::Build, builds::uses_every_dependency),
    Check::new("features", Needs::Build, builds::compiles_with_any_features),
    Check::new("rust-version", Needs::Build, builds::compiles_on_its_rust),
    Check::new("api", Needs::Build, versions::api_matches_version),
    Check::new(TESTS, Needs::Build, builds::passes_tests),
];

type Run = fn(&Candidate<'_>) -> Result<Finding>;

pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) needs: Needs,
    pub(super) run: Run,
}

impl Check {
    const fn new(name: &'static str, needs: Needs, run: Run) -> Self {
        Self { name, needs, run }
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Needs {
    Package,
    Build,
}

pub(super) enum Finding {
    Sound,
    /// With something that the reader should know.
    SoundWith(String),
    DoesNotApply,
}
