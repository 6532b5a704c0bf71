//! The folder that a host starts a local server in, and the paths that start there.

use std::path::{Path, PathBuf};

use stepgate_config::{HostEntry, STARTING_FOLDER};

use super::host::{Host, Scope, home};
use super::list::ServerList;

const SCRIPT_ENDINGS: [&str; 9] = [
    ".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar",
];
const FOLLOWS_PROJECT: &str = "it works in whichever project is open, and a config has one folder for it: \
                               move it to that project's own file";

/// Expands a host's names for the home folder in `text`.
pub(super) fn expanded(text: &str) -> String {
    let home = home().unwrap_or_default();
    let names = ["${userHome}", "${env:HOME}", "${HOME}"];
    let expand = |text: String, name| text.replace(name, &home.to_string_lossy());
    names.into_iter().fold(text.to_owned(), expand)
}

pub(super) fn of_server(
    cwd: Option<&str>,
    launch: &HostEntry,
    list: &ServerList,
) -> Result<PathBuf, String> {
    if let Some(cwd) = cwd {
        // VS Code starts a server in the open workspace, and so it starts the proxy there too.
        if let Ok(rest) = Path::new(cwd).strip_prefix("${workspaceFolder}")
            && list.host == Host::VsCode
        {
            return Ok(Path::new(STARTING_FOLDER).join(rest));
        }
        let found = located(cwd, "cwd", &list.scope)?.canonicalize().ok();
        let folder = found.filter(|folder| folder.is_dir());
        return folder.ok_or_else(|| "its `cwd` is not a folder".into());
    }
    let Some(project) = list.scope.project() else {
        // The host starts the proxy where it would have started the server.
        return Ok(STARTING_FOLDER.into());
    };
    let needed = relative_files(launch);
    if !project.is_dir() {
        return Err("its project's folder is gone".into());
    }
    let mut folders = vec![project.to_owned()];
    if matches!(list.scope, Scope::Loose(_)) {
        folders.extend(std::env::current_dir());
    }
    let has_all = |folder: &PathBuf| needed.iter().all(|path| folder.join(path).exists());
    folders.into_iter().find(has_all).ok_or_else(|| {
        format!(
            "its program or script is not in {}: give it a `cwd`, or an absolute path",
            project.display()
        )
    })
}

/// Where `folder` is for this process.
pub(super) fn actual(folder: &Path) -> &Path {
    folder.strip_prefix(STARTING_FOLDER).unwrap_or(folder)
}

/// The whole path of an entry's `envFile`.
pub(super) fn env_file(written: &str, scope: &Scope) -> Result<PathBuf, String> {
    let file = located(written, "envFile", scope)?;
    if !file.is_file() {
        return Err("its `envFile` is not a file".into());
    }
    Ok(file)
}

/// Where the path in an entry's `key` leads.
fn located(written: &str, key: &str, scope: &Scope) -> Result<PathBuf, String> {
    let text = expanded(written);
    let path = match text.strip_prefix("~/").zip(home()) {
        Some((rest, home)) => home.join(rest),
        None => PathBuf::from(&text),
    };
    match scope.project() {
        None if text.contains("${workspaceFolder}") => Err(FOLLOWS_PROJECT.into()),
        _ if text.contains("${") => Err(format!(
            "its `{key}` has a variable that only the host can fill in"
        )),
        Some(project) => Ok(project.join(path)),
        None if path.is_absolute() => Ok(path),
        None => Err(FOLLOWS_PROJECT.into()),
    }
}

/// The program and the script that a command needs to find in its folder.
fn relative_files(launch: &HostEntry) -> Vec<String> {
    // Only the first argument counts. A later script may be in another folder, as in `uv --directory /srv
    // run main.py`.
    let script = launch.args().into_iter().next().filter(|it| is_script(it));
    let is_path = |program: &String| program.contains('/') && !program.contains(['$', '=']);
    let files = script
        .into_iter()
        .chain(launch.command.clone().filter(is_path));
    files.filter(|path| !path.starts_with('/')).collect()
}

fn is_script(text: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|ending| text.ends_with(ending))
        && !text.starts_with('-')
        && !text.contains([' ', ':', '=', '@', '$'])
}
