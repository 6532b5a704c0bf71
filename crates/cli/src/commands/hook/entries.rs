//! Finding Stepgate's entries in a host's settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use stepgate_hook::{Host, Moment, Variables};

use crate::document::read_value;
use crate::own_program::is_this_program;

/// How long an installed hook may run. That is more than any wait for a person, or any check. Gemini CLI gives
/// up at once on a far longer one.
pub(super) const TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// One hook of the settings that runs Stepgate.
pub(super) struct Entry<'a> {
    pub(super) event: &'a str,
    /// Its place in the event's list of groups, and in that group's list.
    pub(super) group: usize,
    pub(super) index: usize,
    pub(super) value: &'a Value,
    /// The tools that its group is limited to.
    pub(super) matcher: Option<&'a str>,
    /// Its command, up to the host's name.
    pub(super) words: Vec<String>,
}

impl Entry<'_> {
    pub(super) fn is_before_a_call(&self, host: Host) -> bool {
        host.events().contains(&(self.event, Moment::BeforeCall))
    }
}

pub(super) fn entries(host: Host, settings: &Value) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, members) in groups.as_array().into_iter().flatten().enumerate() {
            for (index, value) in members["hooks"]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate()
            {
                let matcher = members["matcher"]
                    .as_str()
                    .filter(|it| !matches!(*it, "" | "*" | ".*"));
                entries.extend(own_words(host, value).map(|words| Entry {
                    event,
                    group,
                    index,
                    value,
                    matcher,
                    words,
                }));
            }
        }
    }
    entries
}

fn own_words(host: Host, entry: &Value) -> Option<Vec<String>> {
    let mut words = shlex::split(entry["command"].as_str()?)?;
    let at = words
        .windows(2)
        .position(|pair| pair == ["hook", host.name()])?;
    words.truncate(at + 2);
    words[..at]
        .iter()
        .any(|word| word.contains("stepgate") || is_this_program(word.as_ref()))
        .then_some(words)
}

/// The files that may hold the hooks of a session in `folder`: the user's, and then the project's.
pub(super) fn hook_files(host: Host, folder: &Path, variables: &Variables) -> Vec<PathBuf> {
    let home = host.home_folder(variables);
    let above = folder
        .ancestors()
        .map(|it| host.folder_in(it))
        .filter(|it| Some(it) != home.as_ref());
    let folders = home.clone().into_iter().chain(above);
    let files =
        folders.flat_map(|folder| host.hook_files().iter().map(move |name| folder.join(name)));
    files.filter(|file| file.is_file()).collect()
}

/// How long the host waits for this hook before a call. If its entry cannot be found, that is the default.
pub(super) fn shortest_timeout(host: Host, folder: &Path, variables: &Variables) -> Duration {
    let mut timeouts = Vec::new();
    for settings in hook_files(host, folder, variables)
        .iter()
        .flat_map(|file| read_value(file))
    {
        let own = entries(host, &settings)
            .into_iter()
            .filter(|it| it.is_before_a_call(host));
        timeouts.extend(own.map(|entry| host.timeout_of(entry.value)));
    }
    let shortest = timeouts
        .into_iter()
        .min()
        .unwrap_or_else(|| host.timeout_of(&Value::Null));
    shortest.min(TIMEOUT)
}
