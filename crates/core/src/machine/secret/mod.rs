//! Keeping secret fields out of what is shown. Nothing is masked in storage, for a tool or for an
//! agent.

mod events;
mod find;
mod redactor;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::json::Node;
use crate::machine::model::ModelReply;
use crate::{Digest, InvalidInput, Json, ProposedCall};
pub(crate) use events::EventMask;
pub(crate) use redactor::Redactor;
pub(crate) use values::{SecretValues, texts};

/// The names of the fields that are masked wherever a run is shown or exported.
///
/// A name applies at any depth, to the arguments and results of every tool in the run, so a value
/// stays masked as it passes from one tool to another. The value of such a field is also masked
/// wherever the run's texts, results and errors repeat it.
///
/// ```
/// # use stepgate_core::{Json, Secrets};
/// let args = Json::parse(r#"{"card": {"last4": "4242", "cvc": 737}}"#)?;
/// let shown = Secrets::from_iter(["cvc"]).mask(&args);
/// assert_eq!(shown.as_str(), r#"{"card":{"cvc":"[secret]","last4":"4242"}}"#);
/// # Ok::<(), stepgate_core::JsonError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Secrets(Arc<BTreeSet<String>>);

impl Secrets {
    /// What is shown in a secret's place.
    pub const MASK: &str = "[secret]";

    /// The names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These and `other`.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        if other.0.is_subset(&self.0) {
            return self.clone();
        }
        self.names().chain(other.names()).collect()
    }

    /// `json` with the value of each secret field replaced.
    pub fn mask(&self, json: &Json) -> Json {
        if self.is_empty() {
            return json.clone();
        }
        self.rewrite(json, &|_| None, &|_| None)
    }

    /// A model's reply as its step would show it.
    pub fn mask_reply(&self, reply: &ModelReply) -> ModelReply {
        let args = Vec::from_iter(reply.calls.iter().flat_map(|call| Json::parse(&call.args)));
        let redactor = Redactor::new(self, &args);
        let calls = (reply.calls.iter())
            .map(|call| ProposedCall::raw(&call.tool, redactor.args_text(&call.args)));
        ModelReply::new(redactor.text(&reply.text), calls).with_truncated(reply.truncated)
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_fields(&Vec::from_iter(self.names().map(str::as_bytes)))
    }

    /// Masks the secret fields, and replaces each other part for which `other` gives a text.
    fn rewrite(
        &self,
        json: &Json,
        other: &dyn Fn(Node<'_>) -> Option<String>,
        rename: &dyn Fn(&str) -> Option<String>,
    ) -> Json {
        let replace = |key: Option<&str>, part: Node<'_>| match key {
            Some(key) if self.0.contains(key) => Some(Self::MASK.to_owned()),
            _ => other(part),
        };
        json.replacing(&replace, rename)
    }
}

impl<S: Into<String>> FromIterator<S> for Secrets {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(Arc::new(names.into_iter().map(Into::into).collect()))
    }
}

/// Edited arguments, with the `earlier` value wherever the editor left a mask in place.
pub(crate) fn unmasked(edited: &str, earlier: Option<&Json>) -> Result<String, InvalidInput> {
    let parsed = edited
        .contains(Secrets::MASK)
        .then(|| Json::parse(edited).ok());
    let (Some(parsed), Some(earlier)) = (parsed.flatten(), earlier) else {
        return Ok(edited.to_owned());
    };
    let mut value = parsed.value().clone();
    restore(&mut value, Some(earlier.value()))?;
    Ok(Json::from(value)
        .ordered_like(&parsed)
        .as_written()
        .to_owned())
}

fn restore(edited: &mut Value, earlier: Option<&Value>) -> Result<(), InvalidInput> {
    match edited {
        Value::String(text) if text == Secrets::MASK => {
            *edited = earlier.cloned().ok_or_else(|| {
                InvalidInput::new(
                    "the edit moves a secret field, so give its real value in place of the mask",
                )
            })?;
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                restore(field, earlier.and_then(|earlier| earlier.get(name)))?;
            }
        }
        Value::Array(items) => {
            // Once an item is added or removed, nothing says which secret belongs to which.
            let earlier = earlier.and_then(Value::as_array);
            let earlier = earlier.filter(|earlier| earlier.len() == items.len());
            for (index, item) in items.iter_mut().enumerate() {
                let in_place = |all: &&Vec<Value>| {
                    is_masked_form(item, &all[index])
                        || !all.iter().any(|other| is_masked_form(item, other))
                };
                restore(item, earlier.filter(in_place).map(|all| &all[index]))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Whether `shown` is `value` with some parts masked.
fn is_masked_form(shown: &Value, value: &Value) -> bool {
    match (shown, value) {
        (Value::Object(shown), Value::Object(fields)) => {
            shown.keys().eq(fields.keys())
                && shown
                    .values()
                    .zip(fields.values())
                    .all(|(a, b)| is_masked_form(a, b))
        }
        (Value::Array(shown), Value::Array(items)) => {
            shown.len() == items.len() && shown.iter().zip(items).all(|(a, b)| is_masked_form(a, b))
        }
        _ => shown == Secrets::MASK || shown == value,
    }
}
