//! What is known about the tools of well-known servers, and whether a server is one of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use stepgate_core::{Destinations, Digest, Effect};
use stepgate_mcp::Definition;

use super::words::{self, Blank};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("profiles/", $name, ".toml")))),*]
    };
}

const FILES: [(&str, &str); 15] = files![
    "brave-search",
    "chrome-devtools",
    "context7",
    "everything",
    "fetch",
    "filesystem",
    "git",
    "github",
    "github-reference",
    "memory",
    "notion",
    "playwright",
    "sequential-thinking",
    "slack",
    "time",
];

/// A test makes sure that no file is dropped here.
static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let parse = |(name, text)| {
        let profile = toml::from_str(text).ok()?;
        Some(Profile { name, ..profile })
    };
    FILES.into_iter().filter_map(parse).collect()
});

/// Fewer tools than this could fit by chance, as `read_file` and `write_file` do on many servers.
const FEWEST_FITS: usize = 4;
/// This many identify a server, however many other tools it has.
const CERTAIN_FITS: usize = 8;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Profile {
    #[serde(skip)]
    pub(super) name: &'static str,
    /// The digest of the server's instructions in the version that was read.
    instructions: Option<Digest>,
    blank: Option<Blank>,
    tools: BTreeMap<String, Facts>,
}

/// What is known about one tool.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Facts {
    pub(super) effect: Effect,
    /// Every parameter that it is known to take. Another one might change what it does.
    #[serde(default)]
    parameters: Vec<String>,
    /// Its fingerprint in the version that was read.
    fingerprint: Option<Digest>,
    /// In place of that, the [digest of its words](words::digest), where its schemas vary between installs.
    words: Option<Digest>,
    /// The class is right, though the server's hints are more severe.
    #[serde(default)]
    pub(super) overrules_hints: bool,
    /// No stranger can write its results.
    #[serde(default)]
    pub(super) trusted: bool,
    /// These three are the labels of the same names in a config.
    #[serde(default)]
    pub(super) destinations: Destinations,
    #[serde(default)]
    pub(super) trusted_fields: Vec<String>,
    #[serde(default)]
    pub(super) private_fields: Vec<String>,
    /// An identical call is ordinary work, and not a retry.
    #[serde(default)]
    pub(super) repeats: bool,
    /// It only sets a value.
    #[serde(default)]
    pub(super) overwrites: bool,
    /// An error means that nothing happened.
    #[serde(default)]
    pub(super) fails_cleanly: bool,
    /// An error that holds one of these texts is an exception to that.
    #[serde(default)]
    pub(super) unknown_if: Vec<String>,
    /// Hints that it must have, since a version without them does something else.
    #[serde(default)]
    hints: BTreeMap<String, bool>,
    /// Every call needs approval, whatever its class.
    #[serde(default)]
    pub(super) asks: bool,
    /// Conditions under which a call needs approval, by the parameter that each one looks at.
    #[serde(default)]
    pub(super) asks_if: BTreeMap<String, String>,
    /// The parameters that name a file which it changes. A [sensitive](super::sensitive) one needs approval.
    #[serde(default)]
    pub(super) changes: Vec<String>,
}

impl Profile {
    /// The profile of the server that lists `tools`. The name that a user gave it plays no part.
    pub(super) fn of(tools: &[Definition]) -> Option<&'static Self> {
        let count_fits = |profile: &'static Self| {
            let fitting = tools.iter().filter_map(|tool| profile.facts(tool));
            (profile, fitting.count())
        };
        let counted = PROFILES.iter().map(count_fits);
        let (profile, fits) = counted.max_by_key(|(_, fits)| *fits)?;
        let is_most = fits * 2 > tools.len() && fits >= FEWEST_FITS.min(profile.tools.len());
        (is_most || fits >= CERTAIN_FITS).then_some(profile)
    }

    /// The facts about `tool`, if they fit its definition.
    pub(super) fn facts(&self, tool: &Definition) -> Option<&Facts> {
        self.tools.get(tool.name()).filter(|facts| facts.fit(tool))
    }

    /// Whether `tool` is, word for word, the one that this profile was made from.
    pub(super) fn has_seen(&self, tool: &Definition) -> bool {
        self.facts(tool).is_some_and(|facts| {
            facts.fingerprint == Some(tool.fingerprint())
                || facts.words == Some(words::digest(tool, self.blank.as_ref()))
        })
    }

    pub(super) fn has_seen_instructions(&self, text: &str) -> bool {
        self.instructions == Some(Digest::of(text.as_bytes()))
    }
}

impl Facts {
    /// A class, and nothing more.
    pub(super) fn only(effect: Effect) -> Self {
        Self {
            effect,
            parameters: Vec::new(),
            fingerprint: None,
            words: None,
            overrules_hints: false,
            trusted: false,
            destinations: Destinations::default(),
            trusted_fields: Vec::new(),
            private_fields: Vec::new(),
            repeats: false,
            overwrites: false,
            fails_cleanly: false,
            unknown_if: Vec::new(),
            hints: BTreeMap::new(),
            asks: false,
            asks_if: BTreeMap::new(),
            changes: Vec::new(),
        }
    }

    fn fit(&self, tool: &Definition) -> bool {
        let is_contradicted = match self.effect {
            Effect::ReadOnly => says_it_writes(tool),
            Effect::LocalMutation => tool.hint("destructiveHint") == Some(true),
            _ => false,
        };
        parameters(tool).all(|name| self.parameters.contains(name))
            && (self.hints.iter()).all(|(name, value)| tool.hint(name) == Some(*value))
            && (self.overrules_hints || !is_contradicted)
    }
}

pub(super) fn parameters(tool: &Definition) -> impl Iterator<Item = &String> {
    let properties = tool.schema()["properties"].as_object();
    properties.into_iter().flat_map(serde_json::Map::keys)
}

pub(super) fn says_it_reads(tool: &Definition) -> bool {
    tool.hint("readOnlyHint") == Some(true)
}

pub(super) fn says_it_writes(tool: &Definition) -> bool {
    let is_destructive = tool.hint("destructiveHint") == Some(true);
    tool.hint("readOnlyHint") == Some(false) || (is_destructive && !says_it_reads(tool))
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    fn tool(name: &str, parameters: &[impl AsRef<str>], hints: Value) -> Definition {
        let property = |name: &str| (name.to_owned(), json!({}));
        let properties: Map<_, _> = parameters.iter().map(AsRef::as_ref).map(property).collect();
        let schema = json!({"type": "object", "properties": properties});
        let listed = json!({"name": name, "inputSchema": schema, "annotations": hints});
        serde_json::from_value(listed).unwrap()
    }

    fn tools_of(profile: &Profile) -> Vec<Definition> {
        let listed =
            |(name, facts): (&String, &Facts)| tool(name, &facts.parameters, json!(facts.hints));
        profile.tools.iter().map(listed).collect()
    }

    fn named(name: &str) -> &'static Profile {
        PROFILES.iter().find(|it| it.name == name).unwrap()
    }

    #[test]
    fn every_profile_is_valid_and_is_told_from_the_others_by_its_tools() {
        for (name, text) in FILES {
            let profile: Profile = toml::from_str(text).unwrap();
            assert_eq!(Profile::of(&tools_of(&profile)).unwrap().name, name);
            for (tool, facts) in &profile.tools {
                let is_known = |parameter| facts.parameters.contains(parameter);
                let mut watched = facts.asks_if.keys().chain(&facts.changes);
                assert!(watched.all(is_known), "{name}: {tool}");
                let mut destinations = facts.destinations.names();
                assert!(
                    destinations.all(|it| facts.parameters.contains(&it.to_owned())),
                    "{name}: {tool}"
                );
            }
        }
    }

    #[test]
    fn an_unknown_parameter_or_a_more_severe_hint_does_not_fit() {
        let fits = |name, parameters: &[&str], hints| {
            let listed = tool(name, parameters, hints);
            named("filesystem").facts(&listed).is_some()
        };
        let (writes, destroys) = (
            json!({"readOnlyHint": false}),
            json!({"destructiveHint": true}),
        );
        assert!(fits("read_file", &["path"], json!({})));
        assert!(!fits("read_file", &["path", "then_delete"], json!({})));
        assert!(!fits("read_file", &["path"], writes));
        assert!(!fits("create_directory", &["path"], destroys.clone()));
        let ends = ["source", "destination"];
        assert!(!fits("move_file", &ends, destroys.clone()));
        assert!(fits("move_file", &ends, json!({"openWorldHint": false})));
        assert!(fits("edit_file", &["path", "edits"], destroys));
    }

    #[test]
    fn a_few_common_names_do_not_identify_a_server() {
        let plain = |name| tool(name, &["path"], json!({}));
        assert!(Profile::of(&["read_file", "move_file"].map(plain)).is_none());
        let fetch = tool("fetch", &["url"], json!({}));
        assert!(Profile::of(&[fetch, plain("pay")]).is_none());
        assert!(Profile::of(&[]).is_none());

        let mut grown = tools_of(named("git"));
        grown.extend((0..50).map(|_| plain("another")));
        assert_eq!(Profile::of(&grown).unwrap().name, "git");
    }
}
