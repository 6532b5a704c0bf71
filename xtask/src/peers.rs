//! The tools and lints of the folder that `workspace.metadata.xtask.peers` names.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, cargo};
use crate::python::Venv;
use crate::workspace::Workspace;

/// The programs that give the benchmark's workload to other runtimes.
pub(crate) struct Peers {
    folder: PathBuf,
    /// Where whatever is built or installed for them goes.
    pub(crate) built: PathBuf,
}

impl Peers {
    pub(crate) fn find() -> Result<Option<Self>> {
        let workspace = Workspace::find()?;
        Ok(workspace.settings().peers.map(|name| Self {
            folder: workspace.root.join(name),
            built: workspace.target.join("bench"),
        }))
    }

    pub(crate) fn script(&self) -> PathBuf {
        self.folder.join("steps.py")
    }

    /// The script that times the Python client, and the folder from which it imports the client.
    pub(crate) fn client_script(&self) -> (PathBuf, PathBuf) {
        let sources = self.folder.join("../../clients/python/src");
        (self.folder.join("gated_calls.py"), sources)
    }

    /// Installs the Python peers, and returns the interpreter that has them.
    pub(crate) fn install_python(&self) -> Result<PathBuf> {
        Ok(self.venv("venv", "requirements.txt")?.program("python"))
    }

    /// The script that times the hook beside two guards.
    pub(crate) fn hooks_script(&self) -> PathBuf {
        self.folder.join("hooks.py")
    }

    /// Installs the guard that comes from npm, and returns its program.
    pub(crate) fn install_safety_net(&self) -> Result<PathBuf> {
        let folder = self.built.join("guards");
        let mut install = Command::new("npm");
        install.args([
            "install",
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
            "cc-safety-net@2.4.5",
        ]);
        cargo::run(install.arg("--prefix").arg(&folder))?;
        Ok(folder.join("node_modules/.bin/cc-safety-net"))
    }

    /// Builds the agentplane package, and returns its binary.
    pub(crate) fn build_agentplane(&self) -> Result<PathBuf> {
        cargo::run(&mut self.cargo("build --release --locked"))?;
        Ok(self.built.join("agentplane/release/agentplane-steps"))
    }

    /// Installs ruff and mypy, but none of the peers.
    pub(crate) fn lints(&self) -> Result<Vec<(&'static str, Command)>> {
        let tools = self.venv("lint-venv", "requirements-lint.txt")?;
        let tool = |name, args: &[&str]| {
            let mut command = Command::new(tools.program(name));
            command
                .args(args)
                .current_dir(&self.folder)
                .env("RUFF_NO_CACHE", "true")
                .env("MYPY_CACHE_DIR", self.built.join("mypy"));
            command
        };
        Ok(vec![
            ("ruff check", tool("ruff", &["check"])),
            ("ruff format", tool("ruff", &["format", "--check"])),
            ("mypy", tool("mypy", &[])),
            ("rustfmt of the agentplane peer", self.cargo("fmt --check")),
            (
                "clippy of the agentplane peer",
                self.cargo("clippy --locked --all-targets -- --deny warnings"),
            ),
        ])
    }

    fn venv(&self, name: &str, requirements: &str) -> Result<Venv> {
        Venv::at(self.built.join(name))?.with_requirements(&self.folder.join(requirements))
    }

    fn cargo(&self, args: &str) -> Command {
        let mut command = cargo(args);
        command
            .current_dir(self.folder.join("agentplane"))
            .env("CARGO_TARGET_DIR", self.built.join("agentplane"));
        command
    }
}
