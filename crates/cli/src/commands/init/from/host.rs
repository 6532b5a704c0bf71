//! The hosts that are known, and where they keep their servers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use derive_more::Display;

use crate::document::is_toml;

const MINUTE: Duration = Duration::from_secs(60);

/// The files that hosts read in a project's folder.
const PROJECT_FILES: [(Host, &str); 7] = [
    (Host::ClaudeCode, ".mcp.json"),
    (Host::Codex, ".codex/config.toml"),
    (Host::Cursor, ".cursor/mcp.json"),
    (Host::Gemini, ".gemini/settings.json"),
    (Host::Other, ".roo/mcp.json"),
    (Host::VsCode, ".vscode/mcp.json"),
    (Host::Zed, ".zed/settings.json"),
];

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub(super) enum Host {
    #[display("Claude Code")]
    ClaudeCode,
    #[display("Claude Desktop")]
    ClaudeDesktop,
    Codex,
    #[display("Copilot CLI")]
    Copilot,
    Cursor,
    #[display("Gemini CLI")]
    Gemini,
    #[display("VS Code")]
    VsCode,
    Windsurf,
    Zed,
    #[display("Host")]
    Other,
}

impl Host {
    /// How long it waits for a call if the server's entry does not say.
    pub(super) fn usual_timeout(self) -> Duration {
        match self {
            Self::ClaudeCode => 30 * MINUTE,
            Self::Gemini => 10 * MINUTE,
            _ => MINUTE,
        }
    }

    /// The key of an entry that holds its timeout.
    pub(super) fn timeout_key(self) -> &'static str {
        match self {
            Self::Codex => "tool_timeout_sec",
            _ => "timeout",
        }
    }

    /// What it means by a timeout of `number`, or `None` if it ignores that.
    pub(super) fn timeout(self, number: f64) -> Option<Duration> {
        // Cline and Roo Code count seconds, up to an hour. A greater number is in milliseconds.
        const MOST_SECONDS: f64 = 3600.0;
        let seconds = match self {
            Self::Codex | Self::Zed => number,
            Self::ClaudeCode | Self::Copilot | Self::Gemini => number / 1000.0,
            _ if number <= MOST_SECONDS => number,
            _ => number / 1000.0,
        };
        let timeout = Duration::try_from_secs_f64(seconds.ceil()).ok();
        timeout.filter(|_| seconds >= 1.0)
    }
}

/// Which sessions of a host read a list of servers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// All of the user's.
    User,
    /// Those in this project, from a file in the project.
    Project(PathBuf),
    /// Those in this project, from a file of the user's.
    Local(PathBuf),
    /// It is not known: the file is in this folder, where no known host looks.
    Loose(PathBuf),
}

impl Scope {
    pub(super) fn project(&self) -> Option<&Path> {
        match self {
            Self::User => None,
            Self::Project(folder) | Self::Local(folder) | Self::Loose(folder) => Some(folder),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct HostFile {
    pub(super) host: Host,
    pub(super) path: PathBuf,
    pub(super) scope: Scope,
}

impl HostFile {
    /// The files that exist for this user, and for the project in `here`.
    pub(super) fn find_all(here: &Path) -> Vec<Self> {
        let of_project = PROJECT_FILES.map(|(host, name)| Self {
            host,
            path: here.join(name),
            scope: Scope::Project(here.to_owned()),
        });
        let mut found: Vec<Self> = Vec::new();
        for file in user_files().into_iter().chain(of_project) {
            // In the home folder, the user's files look like a project's too.
            if file.path.is_file() && !found.iter().any(|known| known.is(&file.path)) {
                found.push(file);
            }
        }
        found
    }

    /// Tells from a file's place and name whose it is.
    pub(super) fn at(path: &Path) -> std::io::Result<Self> {
        if let Some(known) = user_files().into_iter().find(|known| known.is(path)) {
            return Ok(known);
        }
        let folder = std::path::absolute(path)?.with_file_name("");
        let folder = folder.canonicalize()?;
        let path = folder.join(path.file_name().unwrap_or_default());
        let in_project = PROJECT_FILES.iter().find(|(_, name)| path.ends_with(name));
        let (host, scope) = if let Some((host, name)) = in_project {
            let project = path.ancestors().nth(Path::new(name).iter().count());
            (*host, Scope::Project(project.unwrap_or(&folder).to_owned()))
        } else if path.ends_with(".claude.json") {
            (Host::ClaudeCode, Scope::Loose(folder))
        } else if is_toml(&path) {
            (Host::Codex, Scope::Loose(folder))
        } else {
            (Host::Other, Scope::Loose(folder))
        };
        Ok(Self { host, path, scope })
    }

    fn is(&self, path: &Path) -> bool {
        let own = self.path.canonicalize();
        own.is_ok_and(|own| path.canonicalize().is_ok_and(|other| other == own))
    }
}

pub(super) fn home() -> Option<PathBuf> {
    folder_in("HOME")
}

/// Claude Code's file of servers and projects.
pub(super) fn claude_file() -> Option<PathBuf> {
    let folder = folder_in("CLAUDE_CONFIG_DIR").or_else(home)?;
    Some(folder.join(".claude.json"))
}

/// The folder of Claude Code's settings.
pub(super) fn claude_folder() -> Option<PathBuf> {
    folder_in("CLAUDE_CONFIG_DIR").or_else(|| Some(home()?.join(".claude")))
}

pub(super) fn gemini_folder() -> Option<PathBuf> {
    Some(folder_in("GEMINI_CLI_HOME").or_else(home)?.join(".gemini"))
}

pub(super) fn zed_file() -> Option<PathBuf> {
    let zed = user_files().into_iter().find(|file| file.host == Host::Zed);
    zed.map(|file| file.path)
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os(variable)?);
    folder.is_absolute().then_some(folder)
}

fn user_files() -> Vec<HostFile> {
    let Some(home) = home() else {
        return Vec::new();
    };
    let moved_by = |variable, usual| folder_in(variable).unwrap_or_else(|| home.join(usual));
    let configs = moved_by("XDG_CONFIG_HOME", ".config");
    let codex = moved_by("CODEX_HOME", ".codex");
    let copilot = moved_by("COPILOT_HOME", ".copilot");

    let mut files = Vec::from_iter(claude_file().map(|path| (Host::ClaudeCode, path)));
    for apps in [&configs, &home.join("Library/Application Support")] {
        let desktop = apps.join("Claude/claude_desktop_config.json");
        files.push((Host::ClaudeDesktop, desktop));
        for edition in ["Code", "Code - Insiders"] {
            let user = apps.join(edition).join("User");
            files.extend(["mcp.json", "settings.json"].map(|name| (Host::VsCode, user.join(name))));
        }
    }
    files.extend(gemini_folder().map(|folder| (Host::Gemini, folder.join("settings.json"))));
    files.extend([
        (Host::Codex, codex.join("config.toml")),
        (Host::Copilot, copilot.join("mcp-config.json")),
        (Host::Cursor, home.join(".cursor/mcp.json")),
        (
            Host::Windsurf,
            home.join(".codeium/windsurf/mcp_config.json"),
        ),
        (Host::Zed, configs.join("zed/settings.json")),
    ]);
    let of_user = |(host, path)| HostFile {
        host,
        path,
        scope: Scope::User,
    };
    files.into_iter().map(of_user).collect()
}
