//! The separate grounds on which a policy asks a person.

use serde::{Deserialize, Serialize};

use crate::machine::secret::Redactor;

/// One ground for asking a person. A [remembered approval](crate::Remembered) answers some questions, and
/// a call runs unasked only if all of its questions are answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The rule that asks. It is empty for the default of the tool's effect.
    pub rule: String,
    /// The value that it is about, if it is about just one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// A value in a call's arguments that nobody has vouched for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Doubt {
    /// The argument that holds it, at any depth.
    pub argument: String,
    /// The value, as text.
    pub value: String,
    /// The sentence of the verdict's reason that is about it.
    pub reason: String,
    /// No trusted result could vouch for it, since it names something to destroy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_the_user: bool,
    /// Where earlier results had it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Sighting>,
}

/// A result that had a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    /// The tool that gave it.
    pub tool: String,
    /// The field that held the value and nothing else. There is none if it was part of a longer text, or of what is
    /// surely a stranger's to write, such as a `sender`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Question {
    /// The question that `rule` asks about a call as a whole.
    pub fn of(rule: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            doubt: None,
        }
    }

    /// Makes it a question about one value.
    #[must_use]
    pub fn about(mut self, doubt: Doubt) -> Self {
        self.doubt = Some(doubt);
        self
    }

    /// Whether it is on the same ground as `other`, in whatever words.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.rule == other.rule && self.subject() == other.subject()
    }

    fn subject(&self) -> Option<(&str, &str)> {
        self.doubt.as_ref().map(|it| (&*it.argument, &*it.value))
    }
}

impl Doubt {
    /// A doubt about `value` in `argument`.
    pub fn new(argument: String, value: String, reason: String, seen: Vec<Sighting>) -> Self {
        Self {
            argument,
            value,
            reason,
            needs_the_user: false,
            seen,
        }
    }

    /// `reason` without the sentence that is about this doubt.
    pub(crate) fn taken_from(&self, reason: Option<String>) -> Option<String> {
        let rest = reason?.replacen(&self.reason, "", 1).replace("  ", " ");
        Some(rest.trim().to_owned()).filter(|rest| !rest.is_empty())
    }

    pub(crate) fn mask(&mut self, redactor: &Redactor) {
        (self.value, self.reason) = (redactor.text(&self.value), redactor.text(&self.reason));
    }
}
