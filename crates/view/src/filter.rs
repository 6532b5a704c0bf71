//! Which calls are wanted.

use std::collections::BTreeMap;

use serde_json::Value;
use stepgate_core::{Json, RunId, RunSummary, Timestamp};

use crate::{CallLine, Ending};

/// Which calls to list. The default matches all, and each field that is set narrows that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// A text in their arguments or in their run's goal, in any case.
    pub text: Option<String>,
    /// Their tool.
    pub tool: Option<String>,
    /// The person whom the agent acted for.
    pub user: Option<String>,
    /// Somebody who decided them.
    pub approver: Option<String>,
    /// Any of these outcomes.
    pub outcomes: Vec<Ending>,
    /// The name of their conversation, or their scope.
    pub conversation: Option<String>,
    /// Their run.
    pub run: Option<RunId>,
    /// Labels that their run has.
    pub labels: BTreeMap<String, String>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// A time that they are before.
    pub until: Option<Timestamp>,
    /// Whether what the user said is listed too. A search for a text lists it in any case.
    pub with_messages: bool,
}

impl Filter {
    /// Whether a store cannot find its runs.
    pub(crate) fn needs_index(&self) -> bool {
        let plain = Self {
            labels: self.labels.clone(),
            with_messages: self.with_messages,
            ..Self::default()
        };
        self.run.is_none() && *self != plain
    }

    pub(crate) fn admits_run(&self, run: &RunSummary) -> bool {
        (self.labels.iter()).all(|(key, value)| run.labels.get(key) == Some(value))
            && (self.user.is_none() || self.user == run.requester)
    }

    /// `text` is what the call's arguments must hold, in lower case.
    pub(crate) fn admits(&self, line: &CallLine, text: Option<&str>) -> bool {
        let is_in = |name| [&line.source.conversation, &line.source.scope].contains(&name);
        (!line.is_message()
            || ((self.with_messages || self.text.is_some()) && line.message().is_some()))
            && (self.user.is_none() || self.user == line.source.user)
            && self.tool.as_ref().is_none_or(|tool| *tool == line.tool)
            && self
                .approver
                .as_ref()
                .is_none_or(|name| line.decided_by.contains(name))
            && (self.outcomes.is_empty() || self.outcomes.contains(&line.outcome))
            && (self.conversation.is_none() || is_in(&self.conversation))
            && self.since.is_none_or(|since| line.time >= since)
            && self.until.is_none_or(|until| line.time < until)
            && text.is_none_or(|text| searchable(&line.args).contains(text))
    }
}

/// The texts and numbers in `args`, in lower case and each on a line.
pub(crate) fn searchable(args: &Json) -> String {
    let (mut text, mut waiting) = (String::new(), vec![args.value()]);
    while let Some(value) = waiting.pop() {
        match value {
            Value::String(part) => text.extend([part.to_lowercase().as_str(), "\n"]),
            Value::Number(number) => text.extend([number.to_string().as_str(), "\n"]),
            Value::Array(items) => waiting.extend(items),
            Value::Object(fields) => waiting.extend(fields.values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    text
}
