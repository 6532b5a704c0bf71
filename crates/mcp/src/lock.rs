//! Tools as they were when a person last read them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use stepgate_core::{Digest, InvalidInput};

use crate::Definition;

const FORMAT: u32 = 1;

/// The pinned tools and instructions of some servers. As text it is the JSON of `stepgate.lock`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    tools: BTreeMap<String, BTreeMap<String, Definition>>,
    instructions: BTreeMap<String, String>,
}

/// How one tool differs from its last pin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The tool's name on its server.
    pub tool: String,
    /// The last pin, unless the tool is new.
    pub before: Option<Definition>,
    /// The new one, unless the tool is gone.
    pub after: Option<Definition>,
}

#[derive(Serialize, Deserialize)]
struct File {
    stepgate_lock: u32,
    #[serde(default)]
    servers: BTreeMap<String, Vec<Pin>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    instructions: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    hash: Digest,
    tool: serde_json::Value,
}

impl Lock {
    /// The pin of one tool.
    pub fn get(&self, server: &str, tool: &str) -> Option<&Definition> {
        self.tools.get(server)?.get(tool)
    }

    pub(crate) fn fingerprints(&self, server: &str) -> BTreeSet<Digest> {
        let pins = self
            .tools
            .get(server)
            .into_iter()
            .flat_map(BTreeMap::values);
        pins.map(Definition::fingerprint).collect()
    }

    /// What a server told a model about its tools when it was pinned.
    pub fn instructions(&self, server: &str) -> Option<&str> {
        self.instructions.get(server).map(String::as_str)
    }

    /// Replaces a server's instructions.
    pub fn pin_instructions(&mut self, server: &str, instructions: Option<&str>) {
        match instructions {
            Some(text) => self.instructions.insert(server.to_owned(), text.to_owned()),
            None => self.instructions.remove(server),
        };
    }

    /// Replaces a server's pins, and says what that changes.
    pub fn pin(
        &mut self,
        server: &str,
        tools: impl IntoIterator<Item = Definition>,
    ) -> Vec<Change> {
        let pins = self.tools.entry(server.to_owned()).or_default();
        // A pin that still holds is kept as it is written, and so are the approvals that are bound to it.
        let by_name = |tool: Definition| {
            let kept = pins.get(tool.name()).filter(|pin| pin.is_same_as(&tool));
            (tool.name().to_owned(), kept.cloned().unwrap_or(tool))
        };
        let now: BTreeMap<_, _> = tools.into_iter().map(by_name).collect();
        let mut earlier = std::mem::replace(pins, now.clone());
        let mut changes = Vec::new();
        for (tool, after) in now {
            let before = earlier.remove(&tool);
            let holds =
                |pin: &Definition| pin.fingerprint() == after.fingerprint() && pin.runs_as(&after);
            if !before.as_ref().is_some_and(holds) {
                changes.push(Change {
                    tool,
                    before,
                    after: Some(after),
                });
            }
        }
        changes.extend(earlier.into_iter().map(|(tool, before)| Change {
            tool,
            before: Some(before),
            after: None,
        }));
        changes
    }
}

impl FromStr for Lock {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| InvalidInput::new(format!("it is not a lock file: {error}")))?;
        if file.stepgate_lock != FORMAT {
            return Err(InvalidInput::new(
                "a later version of stepgate wrote this lock file",
            ));
        }
        let mut lock = Self {
            instructions: file.instructions,
            ..Self::default()
        };
        for (server, pins) in file.servers {
            let sound = pins
                .into_iter()
                .map(|pin| Definition::new(pin.tool).filter(|tool| tool.digest() == pin.hash));
            let tools: Vec<_> = sound.collect::<Option<_>>().ok_or_else(|| {
                InvalidInput::new(format!("a pin of `{server}` does not match its hash"))
            })?;
            lock.pin(&server, tools);
        }
        Ok(lock)
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pin = |tool: &Definition| Pin {
            hash: tool.digest(),
            tool: tool.json().clone(),
        };
        let servers = self.tools.iter();
        let servers =
            servers.map(|(name, tools)| (name.clone(), tools.values().map(pin).collect()));
        let file = File {
            stepgate_lock: FORMAT,
            servers: servers.collect(),
            instructions: self.instructions.clone(),
        };
        // A server wrote this text, and people read it in a terminal or a diff.
        let text = serde_json::to_string_pretty(&file).map_err(|_| fmt::Error)?;
        (text.lines()).try_for_each(|line| writeln!(f, "{}", stepgate_visible::escape(line)))
    }
}
