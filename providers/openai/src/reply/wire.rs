//! A reply as it is written. Anything may be missing or null, and unknown fields are passed over.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::opaque::Extras;

#[derive(Deserialize)]
pub(super) struct Chunk<'a> {
    #[serde(borrow)]
    pub(super) choices: Option<Vec<Choice<'a>>>,
    pub(super) usage: Option<Value>,
    #[serde(default)]
    pub(super) x_groq: Value,
    error: Option<Value>,
    object: Option<Value>,
}

impl Chunk<'_> {
    pub(super) fn reports_error(&self) -> bool {
        self.error.is_some() || self.object.as_ref().is_some_and(|kind| kind == "error")
    }
}

#[derive(Deserialize)]
pub(super) struct Choice<'a> {
    #[serde(borrow)]
    pub(super) message: Option<Fields<'a>>,
    #[serde(borrow)]
    pub(super) delta: Option<Fields<'a>>,
    pub(super) finish_reason: Option<String>,
    pub(super) error: Option<Value>,
}

/// An object whose values are still text. `#[serde(flatten)]` would parse them all, and a call's
/// arguments would lose their repeated keys and long integers before the gate could refuse them.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Fields<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// A field, unless it is missing or null.
    pub(super) fn get<T: Deserialize<'a>>(&self, name: &str) -> serde_json::Result<Option<T>> {
        (self.0.get(name)).map_or(Ok(None), |raw| serde_json::from_str(raw.get()))
    }

    pub(super) fn copy_extras(&self, extras: &mut Extras) -> serde_json::Result<()> {
        for (name, raw) in self.0.iter().filter(|(name, _)| Extras::wants(name)) {
            extras.add(name, serde_json::from_str(raw.get())?);
        }
        Ok(())
    }
}
