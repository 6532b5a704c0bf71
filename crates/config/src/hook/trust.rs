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

/// The config of a project.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProjectConfig {
    /// Where it is, or was.
    pub path: PathBuf,
    /// As the user has trusted it, if they have.
    pub trusted: Option<Config>,
    /// As it is now, unless that is what they have trusted.
    pub untrusted: Option<Config>,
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

    /// The first config among `places`. One that was trusted comes before any other, so that a new file
    /// cannot hide it.
    pub fn find(&self, places: &[PathBuf]) -> Result<Option<ProjectConfig>, ConfigError> {
        let is_trusted = |path: &&PathBuf| self.copy_of(path).exists();
        let found =
            (places.iter().find(is_trusted)).or_else(|| places.iter().find(|path| path.exists()));
        let Some(path) = found else {
            return Ok(None);
        };
        let copy = is_trusted(&path).then(|| Source::open(&self.copy_of(path)));
        let trusted = copy
            .map(|copy| Config::parse(copy?.with_path(path)))
            .transpose()?;
        let now = path.is_file().then(|| Source::open(path)).transpose()?;
        let is_new = |now: &Source| {
            trusted
                .as_ref()
                .is_none_or(|it| it.source.text() != now.text())
        };
        Ok(Some(ProjectConfig {
            untrusted: now.filter(is_new).map(Config::parse).transpose()?,
            path: path.clone(),
            trusted,
        }))
    }
}

impl ProjectConfig {
    /// What the user should know about it, if anything.
    pub fn notice(&self) -> Option<String> {
        let path = self.path.display();
        let state = match (&self.trusted, &self.untrusted) {
            (None, Some(config)) if config.is_about_coding_agents() => {
                "is not trusted, so it can only make the rules stricter, and its checks do not run"
            }
            (Some(_), Some(_)) => {
                "has changed since you trusted it, and the changes can only make the rules stricter"
            }
            (Some(_), None) if !self.path.exists() => {
                return Some(format!(
                    "Stepgate: {path} is gone, and still counts as you trusted it. To end that, run `stepgate hook trust --revoke` in its folder."
                ));
            }
            _ => return None,
        };
        Some(format!(
            "Stepgate: {path} {state}. Read it, and then run `stepgate hook trust` in its folder."
        ))
    }
}
