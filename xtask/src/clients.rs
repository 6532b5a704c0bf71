//! `cargo xtask package`: an archive of the binary, and the wheel and the npm package, which hold it too.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo;
use crate::python::Venv;
use crate::workspace::{BINARY, Workspace};

const MATURIN: &str = "maturin==1.17.3";

#[derive(Clone, Copy)]
pub(crate) enum Profile {
    Release,
    Debug,
}

impl Profile {
    /// Cargo's name for it, and the folder of what it builds.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Release => ("release", "release"),
            Self::Debug => ("dev", "debug"),
        }
    }
}

pub(crate) struct Clients {
    pub(crate) wheel: PathBuf,
    pub(crate) npm: PathBuf,
}

pub(crate) fn package(profile: Profile) -> Result<()> {
    let workspace = Workspace::find()?;
    let out = workspace.root.join("dist");
    let Clients { wheel, npm } = Clients::build(&workspace, profile, &out)?;
    for package in [archive_binary(&workspace, profile, &out)?, wheel, npm] {
        println!("{}", package.display());
    }
    Ok(())
}

/// The binary that the clients' build has left, with its licences.
fn archive_binary(workspace: &Workspace, profile: Profile, out: &Path) -> Result<PathBuf> {
    let version = workspace.binary_version()?;
    let archive = out.join(format!("{BINARY}-{version}-{OS}-{ARCH}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(&archive);
    let built = workspace.target.join(profile.names().1);
    tar.arg("-C").arg(built).arg(BINARY);
    tar.arg("-C").arg(&workspace.root);
    cargo::quietly(tar.args(["LICENSE-APACHE", "LICENSE-MIT"]))?;
    Ok(archive)
}

impl Clients {
    /// Builds both into `out`, in place of those of an earlier build.
    pub(crate) fn build(workspace: &Workspace, profile: Profile, out: &Path) -> Result<Self> {
        // Better to find out now than after minutes of building.
        cargo::read(Command::new("npm").arg("--version")).context("install Node 20 or later")?;
        fs::create_dir_all(out)?;
        for extension in ["whl", "tgz", "gz"] {
            while let Ok(earlier) = package_in(out, extension) {
                fs::remove_file(earlier)?;
            }
        }
        let (name, folder) = profile.names();
        build_wheel(workspace, name, out)?;
        pack_for_npm(workspace, &workspace.target.join(folder).join(BINARY), out)?;
        Ok(Self {
            wheel: package_in(out, "whl")?,
            npm: package_in(out, "tgz")?,
        })
    }
}

/// This builds the binary too.
fn build_wheel(workspace: &Workspace, profile: &str, out: &Path) -> Result<()> {
    let tools = Venv::at(workspace.target.join("package/venv"))?;
    cargo::run(tools.install().arg(MATURIN))?;
    let mut build = Command::new(tools.program("maturin"));
    build
        .args(["build", "--profile", profile, "--out"])
        .arg(out);
    let build = cargo::outside_this_package(&mut build);
    cargo::run(build.current_dir(workspace.root.join("clients/python")))
}

/// It works in a copy, so that the binary does not end up in the checkout.
fn pack_for_npm(workspace: &Workspace, binary: &Path, out: &Path) -> Result<()> {
    let copy = workspace.target.join("package/npm");
    workspace.copy_to(&copy)?;
    let npm = |args: &str| {
        let mut npm = Command::new("npm");
        npm.args(args.split(' ')).env("STEPGATE_BIN", binary);
        npm.current_dir(copy.join("clients/typescript"));
        npm
    };
    cargo::quietly(&mut npm("install --ignore-scripts --no-audit --no-fund"))?;
    cargo::quietly(&mut npm("run prepare"))?;
    // npm warns whoever installs a package that still has a script.
    cargo::quietly(&mut npm("pkg delete scripts devDependencies"))?;
    cargo::quietly(npm("pack --pack-destination").arg(out))?;
    // npm gives the package the same name on every system, and a release has them side by side.
    let packed = package_in(out, "tgz")?;
    let stem = packed.file_stem().unwrap_or_default().display();
    let named = out.join(format!("{stem}-{OS}-{ARCH}.tgz"));
    Ok(fs::rename(&packed, named)?)
}

fn package_in(folder: &Path, extension: &str) -> Result<PathBuf> {
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("stepgate") && path.extension().is_some_and(|its| its == extension)
    };
    let mut paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    (paths.find(is_ours)).with_context(|| format!("{} has no .{extension}", folder.display()))
}
