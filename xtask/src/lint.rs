//! `cargo xtask lint`.

use anyhow::{Result, ensure};

use crate::cargo::{self, cargo};
use crate::fuzz;
use crate::peers::Peers;

/// Runs every check even after one has failed, so that one pass shows all there is to fix.
pub(crate) fn run() -> Result<()> {
    let rustfmt = cargo("fmt --all --check");
    let clippy = cargo("clippy --workspace --all-targets --all-features -- --deny warnings");
    let mut rustdoc = cargo("doc --workspace --all-features --no-deps");
    rustdoc.env("RUSTDOCFLAGS", "--deny warnings");

    let mut checks = vec![
        ("rustfmt", rustfmt),
        ("clippy", clippy),
        ("rustdoc", rustdoc),
    ];
    checks.extend(fuzz::lints()?);
    if let Some(peers) = Peers::find()? {
        checks.extend(peers.lints()?);
    }

    let mut failed = Vec::new();
    for (name, mut check) in checks {
        if let Err(error) = cargo::run(&mut check) {
            eprintln!("{error:#}");
            failed.push(name);
        }
    }
    ensure!(
        failed.is_empty(),
        "these checks failed: {}",
        failed.join(", ")
    );
    Ok(())
}
