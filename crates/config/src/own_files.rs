//! Keeping a server's calls and roots away from the files that govern the agent. A proxy takes up a change
//! to them at once, and some hold tokens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stepgate_core::Json;

use crate::custody::{reached_by, resolved};

/// No system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct RootGuard {
    pub(crate) files: Vec<PathBuf>,
    /// The servers that may reach them.
    pub(crate) exempt: BTreeSet<String>,
}

impl RootGuard {
    pub(crate) fn withholds(&self, server: &str, root: &Path) -> bool {
        let reached = || reached_by(&root.to_string_lossy(), Path::new(""), &self.files);
        !self.exempt.contains(server) && reached().is_some()
    }
}

/// Recognises an argument that is the path of one of the files, or a shell command that names one. It cannot
/// see inside a script.
pub(crate) struct ArgumentGuard {
    /// Where a relative path starts.
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// Their names in lower case. Only a text that holds one is looked up on disk.
    names: Vec<String>,
}

impl ArgumentGuard {
    pub(crate) fn new(files: &[PathBuf], folder: PathBuf) -> Self {
        let name = |file: &PathBuf| Some(file.file_name()?.to_str()?.to_ascii_lowercase());
        Self {
            folder,
            files: files.iter().filter_map(|file| resolved(file)).collect(),
            names: files.iter().filter_map(name).collect(),
        }
    }

    pub(crate) fn is_met_by(&self, args: &Json) -> bool {
        self.has_a_name(args.as_str()) && self.has_own_path(args)
    }

    fn has_own_path(&self, args: &Json) -> bool {
        let is_in_command = |(key, value): (std::borrow::Cow<'_, str>, Json)| {
            let command = value.value().as_str().filter(|_| holds_a_command(&key));
            let paths = command.map(|it| stepgate_hook::paths_in_command(it, &self.folder));
            paths
                .iter()
                .flatten()
                .any(|path| self.is_own(&path.to_string_lossy()))
        };
        if args.entries().into_iter().flatten().any(is_in_command) {
            return true;
        }
        let text = args.as_str();
        if text.starts_with('"') {
            return text.len() <= MAX_PATH_BYTES
                && self.has_a_name(text)
                && args.value().as_str().is_some_and(|path| self.is_own(path));
        }
        let members = args.entries().into_iter().flatten();
        let members = members
            .filter(|(key, _)| !holds_words(key))
            .map(|(_, value)| value);
        let mut inner = members.chain(args.items().into_iter().flatten());
        inner.any(|value| self.has_own_path(&value))
    }

    fn has_a_name(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.names.iter().any(|name| text.contains(name))
    }

    fn is_own(&self, path: &str) -> bool {
        let path = path.strip_prefix("file://").unwrap_or(path);
        let path = match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(path),
        };
        resolved(&path).is_some_and(|path| self.files.iter().any(|file| path.starts_with(file)))
    }
}

/// Whether an argument of this name is something to search for or to write, and so no path.
fn holds_words(name: &str) -> bool {
    const ENDINGS: [&str; 6] = ["content", "message", "pattern", "patterns", "query", "text"];
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn holds_a_command(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    ["cmd", "command", "commandline", "script"]
        .iter()
        .any(|ending| name.ends_with(ending))
}
