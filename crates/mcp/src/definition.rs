//! A tool as its server describes it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepgate_core::{Digest, Json};

const HINTS: [&str; 4] = [
    "readOnlyHint",
    "destructiveHint",
    "idempotentHint",
    "openWorldHint",
];

/// The keywords whose lists mean the same in any order.
const SETS: [&str; 6] = ["allOf", "anyOf", "enum", "oneOf", "required", "type"];

/// One entry of a server's list of tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Definition(Json);

impl Definition {
    /// Returns `None` if the tool has no name.
    pub(crate) fn new(listed: Value) -> Option<Self> {
        listed["name"].is_string().then(|| Self(listed.into()))
    }

    /// Its name on its server.
    pub fn name(&self) -> &str {
        self.json()["name"].as_str().unwrap_or_default()
    }

    /// What the server says that it does.
    pub fn description(&self) -> &str {
        self.json()["description"].as_str().unwrap_or_default()
    }

    /// The schema of its arguments.
    pub fn schema(&self) -> &Value {
        &self.json()["inputSchema"]
    }

    /// The whole definition.
    pub fn json(&self) -> &Value {
        self.0.value()
    }

    /// Whether it has a schema for its results.
    pub fn promises_structure(&self) -> bool {
        self.json()["outputSchema"].is_object()
    }

    /// The part that a pin covers: everything but the [hints](Self::hint), because any text in it may
    /// reach a model.
    pub fn pinned_part(&self) -> Json {
        let mut part = self.json().clone();
        if let Some(annotations) = part.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations
                .retain(|name, value| !(HINTS.contains(&name.as_str()) && value.is_boolean()));
        }
        if let Some(fields) = part.as_object_mut() {
            fields.retain(|name, value| {
                !value.is_null() && (name != "annotations" || *value != json!({}))
            });
        }
        part.into()
    }

    /// The hash of [that](Self::pinned_part).
    pub fn digest(&self) -> Digest {
        self.pinned_part().digest()
    }

    /// As [`digest`](Self::digest), but the same for any order of a list in a schema that is a set, such as
    /// `required`. Some servers list those in another order at each start. It leaves out `execution`, which
    /// earlier releases did not pin.
    pub fn fingerprint(&self) -> Digest {
        let mut part = self.pinned_part().value().clone();
        if let Some(fields) = part.as_object_mut() {
            fields.remove("execution");
        }
        for schema in ["inputSchema", "outputSchema"] {
            part.get_mut(schema).into_iter().for_each(sort_sets);
        }
        Json::from(part).digest()
    }

    /// Whether this pin says nothing of `execution`, or what `live` says.
    pub(crate) fn runs_as(&self, live: &Self) -> bool {
        let pinned = &self.json()["execution"];
        pinned.is_null() || *pinned == live.json()["execution"]
    }

    /// Whether `other` differs at most in the order of its sets.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let has_same = |hint: &&str| self.hint(hint) == other.hint(hint);
        self.fingerprint() == other.fingerprint()
            && self.json()["execution"] == other.json()["execution"]
            && HINTS.iter().all(has_same)
    }

    /// Whether its server runs it only as a task.
    pub(crate) fn requires_task(&self) -> bool {
        self.json()["execution"]["taskSupport"] == "required"
    }

    /// One of the server's hints, such as `idempotentHint`, if it gives it.
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.json()["annotations"][name].as_bool()
    }

    /// Whether the server's hints say that the tool writes. MCP ignores `destructiveHint` on a read-only
    /// tool.
    pub(crate) fn says_it_writes(&self) -> bool {
        match self.hint("readOnlyHint") {
            Some(only_reads) => !only_reads,
            None => self.hint("destructiveHint") == Some(true),
        }
    }
}

fn sort_sets(schema: &mut Value) {
    let sort = |set: &mut Value| {
        if let Some(items) = set.as_array_mut() {
            items.sort_by_cached_key(|item| Json::from(item).digest());
        }
    };
    match schema {
        Value::Array(items) => items.iter_mut().for_each(sort_sets),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                sort_sets(value);
                match (keyword.as_str(), value) {
                    ("dependentRequired" | "dependencies", Value::Object(sets)) => {
                        sets.values_mut().for_each(sort);
                    }
                    (keyword, set) if SETS.contains(&keyword) => sort(set),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
