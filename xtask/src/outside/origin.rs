//! The two ways to get Stepgate: its packages, and its Git repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use toml::{Table, Value, toml};

use crate::cargo::{self, cargo_in};
use crate::packages::{Dependencies, Package, PackageCache};
use crate::workspace::{BINARY, Member, Workspace, git};

#[derive(derive_more::Display)]
pub(super) enum Origin<'a> {
    #[display("the packages")]
    Packages(PackageCache<'a>),
    #[display("a Git URL")]
    Repository { url: String },
}

impl Origin<'_> {
    /// Commits the tree as it stands to a repository of its own. The same files give the same URL
    /// and commit, so Cargo keeps one clone and what it has built from it.
    pub(super) fn repository(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.target.join("outside/repository");
        workspace.copy_to(&folder)?;
        for args in [
            "init --initial-branch main",
            "add --all",
            "commit --message Snapshot",
        ] {
            let mut git = git(&folder);
            git.envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
            ]);
            for role in ["AUTHOR", "COMMITTER"] {
                git.env(format!("GIT_{role}_NAME"), "xtask");
                git.env(format!("GIT_{role}_EMAIL"), "xtask@localhost");
                git.env(format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
            }
            cargo::quietly(git.args(args.split(' ')))?;
        }
        Ok(Self::Repository {
            url: format!("file://{}", folder.display()),
        })
    }
}

pub(super) struct Supplier<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) origin: &'a Origin<'a>,
    pub(super) is_locked: bool,
}

impl Supplier<'_> {
    /// A new project whose `main.rs` is the library example of that name.
    pub(super) fn project(&self, example: &str, crates: &[&str]) -> Result<TempDir> {
        let mut dependencies = toml! {
            schemars = "1"
            serde = { version = "1", features = ["derive"] }
            serde_json = "1"
            tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
        };
        for name in crates {
            let entry = match self.origin {
                Origin::Packages(_) => self.member(name)?.version.to_string().into(),
                Origin::Repository { url } => Value::from(toml! { git = (url.as_str()) }),
            };
            dependencies.insert((*name).to_owned(), entry);
        }
        let manifest: Table = toml! {
            package = { name = "newcomer", edition = "2024" }
            dependencies = dependencies
        };

        let (project, root) = (TempDir::new()?, &self.workspace.root);
        let folder = project.path();
        fs::write(folder.join("Cargo.toml"), manifest.to_string())?;
        fs::create_dir(folder.join("src"))?;
        let source = root.join(format!("examples/library/examples/{example}.rs"));
        fs::write(folder.join("src/main.rs"), fs::read(source)?)?;
        if self.is_locked {
            fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        }
        if let Origin::Packages(cache) = self.origin {
            cache.supply(folder, &self.packages(cache)?)?;
        }
        Ok(project)
    }

    /// Runs `cargo install` into `root`, without optimisation, and gives the binary's path.
    pub(super) fn install(&self, root: &Path) -> Result<PathBuf> {
        let mut install = self.cargo(root, "install --debug --root");
        install.arg(root).args(self.is_locked.then_some("--locked"));
        match self.origin {
            Origin::Repository { url } => cargo::quietly(install.args(["--git", url, BINARY]))?,
            Origin::Packages(cache) => {
                let (binary, all) = (cache.of_tree(self.member(BINARY)?)?, self.packages(cache)?);
                let siblings = all.iter().filter(|package| package.name != BINARY);
                let stage = cache.stage(&binary, Dependencies::OfUsers, siblings)?;
                // Cuts the workspace's lock file down to the package's, as publishing does.
                cargo::quietly(&mut stage.cargo("update --workspace"))?;
                cargo::quietly(install.arg("--path").arg(stage.folder()))?
            }
        };
        Ok(root.join("bin").join(BINARY))
    }

    pub(super) fn cargo(&self, folder: &Path, args: &str) -> Command {
        cargo_in(folder, &self.workspace.target, args)
    }

    fn member(&self, name: &str) -> Result<&Member> {
        (self.workspace.member(name)).with_context(|| format!("{name} is not in the workspace"))
    }

    fn packages(&self, cache: &PackageCache<'_>) -> Result<Vec<Package>> {
        let members = self.workspace.publishable();
        members.map(|member| cache.of_tree(member)).collect()
    }
}
