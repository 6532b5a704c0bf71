//! A server's entry as a host keeps it, in the private file that a table's `from` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::Glob;
use serde::Deserialize;
use serde_json::Value;
use stepgate_core::Digest;
use toml::Spanned;

use crate::source::{ConfigError, Source};

/// What a host's entry says of how its server is reached.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_debug_implementations, reason = "it holds credentials")]
pub struct HostEntry {
    /// The program of a local server.
    pub command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<BTreeMap<String, Value>>,
    /// A file with more variables for it.
    pub env_file: Option<String>,
    /// The address of a remote one.
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    oauth: Value,
    include_tools: Option<Vec<String>>,
    #[serde(alias = "disabledTools")]
    exclude_tools: Option<Vec<String>>,
    /// The tools before which the host's own settings have it ask.
    #[serde(default)]
    ask_tools: Vec<String>,
}

impl HostEntry {
    /// Reads the entry `name` in `file`. Errors never quote that file.
    pub(crate) fn read(
        name: &str,
        file: &Spanned<PathBuf>,
        source: &Source,
    ) -> Result<Self, ConfigError> {
        let servers: Value = json5::from_str(source.read_named(file)?.text())
            .map_err(|_| fault(file, source, "is not valid JSON"))?;
        let entry = Self::deserialize(&servers["mcpServers"][name]).ok();
        let usable = entry.filter(|entry| entry.command.is_some() || entry.url.is_some());
        usable.ok_or_else(|| {
            let why = format!("has no `command` or `url` for `{name}` in `mcpServers`");
            fault(file, source, &why)
        })
    }

    /// Whether the host's lists of tools let it offer `tool`.
    pub fn offers(&self, tool: &str) -> bool {
        let has_it = |tools: &Vec<String>| names(tools, tool);
        self.include_tools.as_ref().is_none_or(has_it)
            && !self.exclude_tools.as_ref().is_some_and(has_it)
    }

    /// Whether the host asks a person before each call of `tool`.
    pub fn asks_before(&self, tool: &str) -> bool {
        names(&self.ask_tools, tool)
    }

    /// The secret of a remote server's OAuth client.
    pub(crate) fn client_secret(&self) -> Option<String> {
        self.oauth["clientSecret"].as_str().map(str::to_owned)
    }

    /// The program's arguments.
    pub fn args(&self) -> Vec<String> {
        self.args.iter().flatten().map(text).collect()
    }

    /// The program's variables.
    pub fn env(&self) -> BTreeMap<String, String> {
        texts(self.env.as_ref())
    }

    /// The headers that a remote server is sent.
    pub fn headers(&self) -> BTreeMap<String, String> {
        texts(self.headers.as_ref())
    }

    /// Names the first `${…}` that this process cannot fill in, and the variable to set for it.
    pub fn unfilled_here(&self) -> Option<String> {
        let variable = |name: &str| std::env::var(name).ok();
        let mut references = self.references().into_values();
        references.find_map(|reference| filled_in(&reference, Path::new("."), variable).err())
    }

    /// The variables through which the host should pass the values of this entry's `${…}` references.
    pub fn references(&self) -> BTreeMap<String, String> {
        let whole = self.command.iter().chain(&self.url).cloned();
        let whole = whole.chain(self.client_secret());
        let values = self.env().into_values().chain(self.headers().into_values());
        let mut references = BTreeMap::new();
        for text in whole.chain(self.args()).chain(values) {
            let inner = pieces(&text).into_iter().filter_map(|(_, inner)| inner);
            references.extend(
                (inner.filter(|inner| !is_home(inner)))
                    .map(|inner| (variable_for(inner), format!("${{{inner}}}"))),
            );
        }
        references
    }
}

/// An error in the file of entries that `file` names.
pub(crate) fn fault(file: &Spanned<PathBuf>, source: &Source, why: &str) -> ConfigError {
    source.error_at(file, format!("{} {why}", file.get_ref().display()))
}

/// Fills in a host's `${…}` references from this process's variables, unless only the host could.
pub fn filled_in_here(text: &str) -> Option<String> {
    filled_in(text, Path::new("."), |name| std::env::var(name).ok()).ok()
}

/// Replaces each `${…}` in `text` with the value that the host passed. Without a host, it falls back on
/// `variable` and the server's `folder`. An error names a reference, and the variable to set for it.
pub(crate) fn filled_in(
    text: &str,
    folder: &Path,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<String, String> {
    let mut filled = String::new();
    for (plain, inner) in pieces(text) {
        filled += plain;
        if let Some(inner) = inner {
            filled += &value_of(inner, folder, &variable).ok_or_else(|| unfilled(inner))?;
        }
    }
    Ok(filled)
}

fn value_of(
    inner: &str,
    folder: &Path,
    variable: &impl Fn(&str) -> Option<String>,
) -> Option<String> {
    if let Some(passed) = variable(&variable_for(inner)) {
        return Some(passed);
    }
    let (name, default) = match inner.split_once(":-") {
        Some((name, default)) => (name, Some(default.to_owned())),
        None => (inner, None),
    };
    let own = match name.strip_prefix("env:").unwrap_or(name) {
        "userHome" => variable("HOME"),
        "workspaceFolder" => Some(folder.to_string_lossy().into_owned()),
        name => variable(name).or(default),
    };
    // A plain `${NAME}` that is unset stays as it is: it may be meant for the server's own shell.
    let is_plain = !inner.contains(':');
    own.or_else(|| is_plain.then(|| format!("${{{inner}}}")))
}

fn unfilled(inner: &str) -> String {
    match inner.strip_prefix("env:") {
        Some(name) => format!("has `${{{inner}}}`, which has no value here: set {name}"),
        None => format!(
            "has `${{{inner}}}`, which only the host can fill in: set {}",
            variable_for(inner)
        ),
    }
}

/// Each stretch of plain text, with what is inside the `${…}` after it.
fn pieces(mut text: &str) -> Vec<(&str, Option<&str>)> {
    let mut pieces = Vec::new();
    while let Some((plain, rest)) = text.split_once("${")
        && let Some((inner, after)) = rest.split_once('}')
    {
        pieces.push((plain, Some(inner)));
        text = after;
    }
    pieces.push((text, None));
    pieces
}

/// Whether a host's list of tools has `tool`. A name may hold `*`, and in Gemini CLI arguments may follow it.
fn names(list: &[String], tool: &str) -> bool {
    list.iter().any(|listed| {
        let name = listed.split('(').next().unwrap_or(listed);
        name == tool || Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(tool))
    })
}

fn is_home(inner: &str) -> bool {
    ["userHome", "HOME", "env:HOME"].contains(&inner)
}

/// The variable that carries a reference's value. The hash separates references that differ only in
/// punctuation or in their defaults.
fn variable_for(inner: &str) -> String {
    let name = inner.split_once(":-").map_or(inner, |(name, _)| name);
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("MCP_{name:.40}_{:.6}", Digest::of(inner.as_bytes())).to_ascii_uppercase()
}

fn text(value: &Value) -> String {
    (value.as_str()).map_or_else(|| value.to_string(), str::to_owned)
}

fn texts(values: Option<&BTreeMap<String, Value>>) -> BTreeMap<String, String> {
    let set = values.into_iter().flatten().filter(|(_, it)| !it.is_null());
    set.map(|(name, it)| (name.clone(), text(it))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_host_filled_in_comes_first_and_nothing_is_guessed_for_an_input() {
        let passed = variable_for("env:KEY");
        let filled = |text| {
            let set = [
                ("HOME", "/home/ann"),
                ("KEY", "own"),
                (&passed, "the host's"),
            ];
            let variable = |name: &str| Some(set.iter().find(|it| it.0 == name)?.1.to_owned());
            filled_in(text, Path::new("/work"), variable)
        };
        for (text, expected) in [
            ("${env:KEY}, ${KEY}.", "the host's, own."),
            ("${userHome}:${workspaceFolder}", "/home/ann:/work"),
            ("${UNSET:-a b} ${UNSET} $KEY ${", "a b ${UNSET} $KEY ${"),
        ] {
            assert_eq!(filled(text).as_deref(), Ok(expected));
        }
        let input = filled("${input:key}").unwrap_err();
        assert!(input.contains("`${input:key}`") && input.ends_with(&variable_for("input:key")));
        assert!(filled("${env:TOKEN}").unwrap_err().ends_with("set TOKEN"));
    }
}
