//! Reading a reply without parsing the arguments in it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// An object whose values are still text. `#[serde(flatten)]` or a tagged enum would parse them
/// all, and a call's arguments would lose their repeated keys and long integers before the gate
/// could refuse them. A field that nobody asks for may hold anything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Fields<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// A field, unless it is missing or null.
    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> serde_json::Result<Option<T>> {
        (self.0.get(name)).map_or(Ok(None), |raw| serde_json::from_str(raw.get()))
    }

    /// A field, or the default of its type if it is missing or null.
    pub fn or_default<T: Deserialize<'a> + Default>(&self, name: &str) -> serde_json::Result<T> {
        self.get(name).map(Option::unwrap_or_default)
    }

    /// Whether a field is there and not null.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|raw| raw.get() != "null")
    }

    /// A field if it is a string, for those that are better ignored than refused.
    pub fn word(&self, name: &str) -> String {
        self.or_default(name).unwrap_or_default()
    }

    /// A call's arguments as the model wrote them, be the field an object or a string.
    pub fn arguments(&self, name: &str) -> serde_json::Result<String> {
        match self.get::<&RawValue>(name)?.map(RawValue::get) {
            Some(quoted) if quoted.starts_with('"') => serde_json::from_str(quoted),
            inline => Ok(inline.unwrap_or_default().to_owned()),
        }
    }

    /// How many bytes of JSON those fields are whose names are `wanted`, and that are not empty.
    pub fn bytes(&self, wanted: impl Fn(&str) -> bool) -> usize {
        let fields = self
            .0
            .iter()
            .filter(|(name, raw)| wanted(name) && !matches!(raw.get(), "null" | "[]" | "{}"));
        fields
            .map(|(_, raw)| raw.get().trim_matches('"').len())
            .sum()
    }

    /// The fields whose names are `wanted`, parsed.
    pub fn parsed(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> serde_json::Result<serde_json::Map<String, Value>> {
        (self.0.iter().filter(|(name, _)| wanted(name)))
            .map(|(name, raw)| Ok((name.clone(), serde_json::from_str(raw.get())?)))
            .collect()
    }
}
