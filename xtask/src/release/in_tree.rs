//! The checks of what is not a published crate, which run in the workspace itself.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use semver::Version;
use serde::Deserialize;

use super::checks::Finding;
use crate::cargo::{self, cargo};
use crate::workspace::{BINARY, Workspace};

type Check = fn(&Workspace) -> Result<Finding>;

pub(super) const IN_TREE: [(&str, Check); 2] = [("clients", clients), ("examples", examples)];

#[derive(Deserialize)]
struct NpmManifest {
    version: Version,
}

/// The wheel takes its version from the binary's crate, so only npm's can differ.
fn clients(workspace: &Workspace) -> Result<Finding> {
    let settings = workspace.settings();
    if settings.clients.is_empty() {
        return Ok(Finding::DoesNotApply);
    }
    let version = workspace.binary_version()?;
    for path in &settings.npm_manifests {
        let text = fs::read_to_string(workspace.root.join(path))?;
        let stated = serde_json::from_str::<NpmManifest>(&text)?.version;
        ensure!(
            stated == *version,
            "{} has the version {stated}, and the binary that it holds has {version}",
            path.display()
        );
    }
    let mut build = cargo("build --locked --package");
    cargo::quietly(build.arg(BINARY).current_dir(&workspace.root))?;
    for folder in &settings.clients {
        eprintln!("clients: {}", folder.display());
        let mut tests = Command::new(workspace.root.join(folder).join("run"));
        cargo::quietly(tests.arg(workspace.target.join("debug").join(BINARY)))?;
    }
    Ok(Finding::Sound)
}

fn examples(workspace: &Workspace) -> Result<Finding> {
    let examples = workspace.settings().examples;
    for args in &examples {
        eprintln!("examples: cargo {}", args.join(" "));
        cargo::quietly(cargo("--locked").args(args).current_dir(&workspace.root))?;
    }
    Ok(match examples.len() {
        0 => Finding::DoesNotApply,
        _ => Finding::Sound,
    })
}
