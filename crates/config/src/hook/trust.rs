//! A project's config counts for hooks only as the user has trusted it, since anybody may have written a
//! repository. A copy of the trusted text is kept, and stays in force whatever becomes of the file.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use stepgate_core::Digest;

use crate::source::Source;
use crate::{Config, ConfigError};

const CONFIG: &str = "stepgate.toml";

/// The folder with the copies of the configs that the user has trusted.
#[derive(Clone, Debug)]
pub struct TrustedConfigs(PathBuf);

/// The configs of a project.
#[derive(Debug, Default)]
pub struct ProjectConfigs {
    /// The nearest one that the user has trusted, as it was then.
    pub(super) trusted: Option<Config>,
    /// Those that are not as the user has trusted them, and are about coding agents.
    pub(super) untrusted: Vec<Config>,
    /// Why one of them cannot be read. No call can then be judged, but the trusted checks still run.
    pub(super) fault: Option<String>,
}

impl TrustedConfigs {
    /// The copies that are kept in Stepgate's `state` folder.
    pub fn within(state: &Path) -> Self {
        Self(state.join("trusted"))
    }

    fn copy_of(&self, config: &Path) -> PathBuf {
        let folder = config
            .parent()
            .and_then(|it| Path::new(".").join(it).canonicalize().ok());
        let whole = folder
            .unwrap_or_default()
            .join(config.file_name().unwrap_or_default());
        let name = Digest::of(whole.as_os_str().as_encoded_bytes());
        self.0.join(format!("{name:.32}.toml"))
    }

    /// Lets hooks follow `config` as it is now.
    pub fn add(&self, config: &Config) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        let text = config.source.text().as_bytes();
        stepgate_text::file::replace(&self.copy_of(config.path()), 0o600, |it| it.write_all(text))
    }

    /// Takes that back, and says whether the config at `path` was trusted.
    pub fn remove(&self, path: &Path) -> io::Result<bool> {
        match fs::remove_file(self.copy_of(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// The places where a session that began in `start` looks for the config of `project`, nearest first.
    pub fn places(start: &Path, project: &Path) -> Vec<PathBuf> {
        let folders = start
            .ancestors()
            .take_while(|folder| folder.starts_with(project));
        folders.map(|folder| folder.join(CONFIG)).collect()
    }

    /// The configs among `places`.
    pub fn find(&self, places: &[PathBuf]) -> Result<ProjectConfigs, ConfigError> {
        let mut found = ProjectConfigs::default();
        for path in places {
            let copy = self.copy_of(path);
            let is_governing = found.trusted.is_none() && copy.exists();
            if is_governing {
                found.trusted = Some(Config::parse(Source::open(&copy)?.with_path(path))?);
            }
            if !path.is_file() {
                continue;
            }
            let trusted = found.trusted.as_ref().filter(|_| is_governing);
            let now = Source::open(path).and_then(|now| match trusted {
                Some(trusted) if trusted.source.text() == now.text() => Ok(None),
                _ => Config::parse(now).map(Some),
            });
            match now {
                Ok(now) => (found.untrusted)
                    .extend(now.filter(|it| is_governing || it.is_about_coding_agents())),
                Err(error) => found.fault = Some(error.to_string()),
            }
        }
        Ok(found)
    }
}

impl ProjectConfigs {
    /// What the user should know about them, if anything.
    pub(super) fn notice(&self) -> Option<String> {
        let trusted = self.trusted.as_ref().map(Config::path);
        let Some(path) = self.untrusted.first().map(Config::path) else {
            let gone = trusted.filter(|path| !path.exists())?.display();
            return Some(format!(
                "Stepgate: {gone} is gone, and still counts as you trusted it. To end that, run `stepgate hook trust --revoke` in its folder."
            ));
        };
        let state = if trusted == Some(path) {
            "has changed since you trusted it, and the changes can only make the rules stricter"
        } else {
            "can only make the rules stricter here, and its checks do not run"
        };
        Some(format!(
            "Stepgate: {} {state}. To trust it, read it and run `stepgate hook trust` in its folder.",
            path.display()
        ))
    }
}
