//! Approvals that also allow later calls.
//!
//! `request` has what an approver may ask to have remembered, and `answering` what that does to a verdict.

pub(crate) mod answering;
mod request;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepgate_text::shorten;

use crate::machine::secret::Redactor;
use crate::{ApprovalId, Destinations, Digest, Json, Run, RunId, Timestamp};
pub use request::{Offer, Remember, Remembering};

const MAX_SHOWN_BYTES: usize = 200;

/// An approval that also allows later calls like its own, until it ends or is revoked.
///
/// It answers only the rules that asked about its own call, and only where the person who gave it could
/// approve the later call alone. It never lifts a denial or a cap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Remembered {
    /// The run in which it was given.
    pub run: RunId,
    /// The approval that it was given with.
    pub approval: ApprovalId,
    /// The tool whose calls it allows.
    pub tool: String,
    /// Which of them.
    pub calls: Alike,
    /// The rules that it answers. An empty name stands for the default of the tool's effect.
    pub rules: BTreeSet<String>,
    /// The only conversation that it holds in, if there is one: a scope, or else a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// It holds only in runs that have these labels, since its approver may decide no others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Who gave it.
    pub by: String,
    /// When.
    pub at: Timestamp,
    /// When it ends.
    pub until: Timestamp,
}

/// Some values of each of some arguments, as text.
type Values = BTreeMap<String, BTreeSet<String>>;

/// Which calls of a tool a [`Remembered`] allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "like", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Alike {
    /// All of them.
    Tool,
    /// Those with the very same arguments.
    Command {
        /// The hash of the arguments.
        hash: Digest,
        /// The command line among them, or else all of them, shortened and with secrets masked.
        shown: String,
    },
    /// Those with certain values.
    Values {
        /// What an argument may be, or each item of it if it is a list. The tool's labelled destinations are among these.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        whole: Values,
        /// The doubted values that an argument may mention, as a mail's body does a link.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        mentioned: Values,
    },
}

impl Remembered {
    /// What it allows, in words, as in "`send_email` where `to` is bob@example.com".
    pub fn allows(&self) -> String {
        self.calls.of(&self.tool)
    }

    /// The rules that it answers, in words.
    pub fn answers(&self) -> String {
        let name = |rule: &String| match rule.as_str() {
            "" => "the default for its tool".to_owned(),
            _ => format!("rule {rule}"),
        };
        Vec::from_iter(self.rules.iter().map(name)).join(", ")
    }

    /// Whether it has not ended by `now`. It may have been revoked all the same.
    pub fn lasts_at(&self, now: Timestamp) -> bool {
        now < self.until
    }

    pub(crate) fn masked(&self, redactor: &Redactor) -> Self {
        let mut masked = self.clone();
        match &mut masked.calls {
            Alike::Tool => {}
            Alike::Command { shown, .. } => *shown = redactor.text(shown),
            Alike::Values { whole, mentioned } => {
                for (argument, values) in whole.iter_mut().chain(mentioned) {
                    let is_secret = redactor.secrets().names().any(|name| name == argument);
                    let mask = |value: &String| {
                        if is_secret {
                            crate::Secrets::MASK.to_owned()
                        } else {
                            redactor.text(value)
                        }
                    };
                    *values = values.iter().map(mask).collect();
                }
            }
        }
        masked
    }
}

/// As in "the approval that ada gave in run r1 (ap_0_0)".
impl fmt::Display for Remembered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            by, run, approval, ..
        } = self;
        write!(f, "the approval that {by} gave in run {run} ({approval})")
    }
}

impl Alike {
    fn of(&self, tool: &str) -> String {
        match self {
            Self::Tool => format!("any call of `{tool}`"),
            Self::Command { shown, .. } => {
                format!("`{tool}` with the very same arguments: {shown}")
            }
            Self::Values { whole, mentioned } => {
                let clause = |verb, (argument, values): (&String, &BTreeSet<String>)| {
                    let values = values.iter().map(|value| shorten(value, MAX_SHOWN_BYTES));
                    format!(
                        "`{argument}` {verb} {}",
                        Vec::from_iter(values).join(" or ")
                    )
                };
                let whole = whole.iter().map(|it| clause("is", it));
                let clauses = whole.chain(mentioned.iter().map(|it| clause("mentions", it)));
                format!("`{tool}` where {}", Vec::from_iter(clauses).join(", and "))
            }
        }
    }
}

impl Run {
    /// A name that the runs of one conversation share: their scope. A run that has no scope, or was
    /// imported, is a conversation by itself.
    pub fn conversation(&self) -> String {
        let own = || format!("{}@{}", self.id(), self.created_at().micros());
        let shared = self.scope().filter(|_| !self.is_imported());
        shared.map_or_else(own, str::to_owned)
    }
}

/// The value of an argument as text, or each of its items if it is a list.
fn items_of(args: &Json, argument: &str) -> BTreeSet<String> {
    items_in(&args.value()[argument])
}

fn items_in(value: &Value) -> BTreeSet<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let texts = items.iter().flat_map(|item| match item {
        Value::Null => Vec::new(),
        Value::String(text) => Destinations::in_text(text)
            .into_iter()
            .map(str::to_owned)
            .collect(),
        other => vec![other.to_string()],
    });
    texts.filter(|text| !text.is_empty()).collect()
}

/// The items of the fields that `labels` name, at any depth.
fn destinations_of(args: &Json, labels: &Destinations) -> Values {
    let (mut found, mut waiting) = (Values::new(), vec![args.value()]);
    while let Some(value) = waiting.pop() {
        waiting.extend(value.as_array().into_iter().flatten());
        for (name, inner) in value.as_object().into_iter().flatten() {
            if labels.is_named(name) {
                found
                    .entry(name.clone())
                    .or_default()
                    .extend(items_in(inner));
            } else {
                waiting.push(inner);
            }
        }
    }
    found.retain(|_, items| !items.is_empty());
    found
}
