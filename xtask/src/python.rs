//! Python's virtual environments.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo;

pub(crate) struct Venv(PathBuf);

impl Venv {
    /// The one in `folder`, which is made if it is not there.
    pub(crate) fn at(folder: PathBuf) -> Result<Self> {
        let venv = Self(folder);
        if !venv.program("pip").exists() {
            cargo::run(Command::new("python3").args(["-m", "venv"]).arg(&venv.0))
                .context("install Python 3.11 or later, with its venv module")?;
        }
        Ok(venv)
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.0.join("bin").join(name)
    }

    /// `pip install`, with what to install still to be added.
    pub(crate) fn install(&self) -> Command {
        let mut install = Command::new(self.program("pip"));
        install.args(["install", "--quiet", "--disable-pip-version-check"]);
        install
    }

    pub(crate) fn with_requirements(self, file: &Path) -> Result<Self> {
        cargo::run(self.install().arg("-r").arg(file)).map(|()| self)
    }
}
