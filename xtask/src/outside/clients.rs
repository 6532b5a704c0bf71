//! What a newcomer does first in Python and in TypeScript: the programs of the guides.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::origin::{Origin, Supplier};
use super::uses::expect;
use crate::cargo;
use crate::clients::{Clients, Profile};
use crate::python::Venv;

pub(super) fn python(supplier: &Supplier<'_>) -> Result<String> {
    let project = TempDir::new()?;
    let venv = Venv::at(project.path().join("venv"))?;
    let mut install = venv.install();
    match supplier.origin {
        Origin::Packages(_) => install.arg("--no-index").arg(packages(supplier)?.wheel),
        Origin::Repository { url } => building(&mut install, supplier)
            .env("MATURIN_PEP517_ARGS", "--profile dev")
            .arg(format!("git+{url}#subdirectory=clients/python")),
    };
    cargo::quietly(&mut install)?;
    fs::write(
        project.path().join("refund.py"),
        in_guide(supplier, "python", "python")?,
    )?;
    let (python, stepgate) = (venv.program("python"), venv.program("stepgate"));
    refund_once(project.path(), &python, "refund.py", &stepgate)
}

pub(super) fn typescript(supplier: &Supplier<'_>) -> Result<String> {
    let project = TempDir::new()?;
    fs::write(project.path().join("package.json"), "{}")?;
    let mut install = Command::new("npm");
    install.args(["install", "--no-audit", "--no-fund", "zod@4"]);
    match supplier.origin {
        Origin::Packages(_) => install.arg("--ignore-scripts").arg(packages(supplier)?.npm),
        // Otherwise it makes an optimised build.
        Origin::Repository { url } => install
            .env("STEPGATE_BIN", supplier.install(project.path())?)
            .arg(format!("git+{url}")),
    };
    cargo::quietly(install.current_dir(&project))?;
    fs::write(
        project.path().join("refund.mjs"),
        in_guide(supplier, "typescript", "ts")?,
    )?;
    let stepgate = project.path().join("node_modules/.bin/stepgate");
    refund_once(project.path(), Path::new("node"), "refund.mjs", &stepgate)
}

fn packages(supplier: &Supplier<'_>) -> Result<Clients> {
    let workspace = supplier.workspace;
    Clients::build(
        workspace,
        Profile::Debug,
        &workspace.target.join("outside/clients"),
    )
}

fn building<'a>(command: &'a mut Command, supplier: &Supplier<'_>) -> &'a mut Command {
    cargo::building_into(
        cargo::outside_this_package(command),
        &supplier.workspace.target,
    )
}

fn in_guide(supplier: &Supplier<'_>, name: &str, language: &str) -> Result<String> {
    let path = format!("docs/guides/{name}.md");
    let guide = fs::read_to_string(supplier.workspace.root.join(&path))?;
    let mut blocks = guide.split("```").skip(1).step_by(2);
    let code = blocks.find_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    Ok((code.with_context(|| format!("{path} has no program in {language}"))?).to_owned())
}

/// Runs the program three times, and approves its call after the first.
fn refund_once(folder: &Path, interpreter: &Path, file: &str, stepgate: &Path) -> Result<String> {
    let run = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).current_dir(folder).env_clear();
        let path = std::env::var_os("PATH").unwrap_or_default();
        cargo::quietly(command.env("PATH", path).env("HOME", folder))
    };
    expect(&run(interpreter, &[file])?, &["Waiting for"])?;
    let waiting: Value = serde_json::from_str(&run(stepgate, &["approvals", "--json"])?)?;
    let field = |name| {
        waiting[0][name]
            .as_str()
            .context("no approval was asked for")
    };
    let (id, hash) = (field("run")?, field("hash")?);
    run(stepgate, &["approve", id, "--hash", hash, "--by", "xtask"])?;
    expect(&run(interpreter, &[file])?, &["Paying 40", "Refunded"])?;
    expect(&run(interpreter, &[file])?, &["Refunded"])?;
    run(stepgate, &["verify"])?;
    Ok("a refund waited, was approved, was paid once in three runs, and verifies".to_owned())
}
