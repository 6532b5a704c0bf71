//! Which earlier calls a policy reads, and which parts of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Effect, Glob, Json, Output, Part, Timestamp, ToolSpec};

/// Some of a scope's calls, and the parts of them that are wanted. Nothing else is loaded. The default
/// is every call, with no arguments and no result.
///
/// ```
/// # use stepgate_core::{Fields, HistoryQuery};
/// let amounts = HistoryQuery::default().tool("refund").args(Fields::only("amount", Fields::All));
/// assert!(amounts.covers("refund") && !amounts.covers("search"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub struct HistoryQuery {
    pub(crate) tools: ToolNames,
    effects: BTreeSet<Effect>,
    max_age: Option<Duration>,
    not_before: Timestamp,
    pub(crate) latest: Option<usize>,
    pub(crate) content: Content,
}

impl HistoryQuery {
    /// Every call, whole.
    pub fn everything() -> Self {
        Self::default().args(Fields::All).result(Fields::All)
    }

    /// What [`Lookups::user_messages`](crate::Lookups::user_messages) reads.
    pub fn user_messages() -> Self {
        let messages = Self::default().tool(ToolSpec::USER_MESSAGE);
        messages.args(Fields::only("text", Fields::All))
    }

    /// What [`Lookups::system_prompts`](crate::Lookups::system_prompts) reads.
    pub fn system_prompts() -> Self {
        let messages = Self::default().tool(ToolSpec::USER_MESSAGE);
        messages.args(Fields::only("system", Fields::All))
    }

    /// Only the calls of this tool, or of those that match a glob. Call it again to add more. Names
    /// are looked up in an index, while a glob is tried on each call.
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.tools.add(name.into());
        self
    }

    /// Only the calls of tools with this effect. Call it again to add more.
    pub fn effect(mut self, effect: Effect) -> Self {
        self.effects.insert(effect);
        self
    }

    /// Only the calls that started no longer ago than this.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = Some(age);
        self
    }

    /// Only the calls that started at this time or later.
    pub fn not_before(mut self, at: Timestamp) -> Self {
        self.not_before = at;
        self
    }

    /// Only this many of them, the latest.
    pub fn latest(mut self, calls: usize) -> Self {
        self.latest = Some(calls);
        self
    }

    /// With these parts of their arguments.
    pub fn args(mut self, fields: Fields) -> Self {
        self.content.args = Some(fields);
        self
    }

    /// With these parts of their [results](Fields::of_result).
    pub fn result(mut self, fields: Fields) -> Self {
        self.content.result = Some(fields);
        self
    }

    /// Whether it may take calls of this tool.
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.matches(tool)
    }

    pub(crate) fn takes(&self, tool: &str, effect: Effect) -> bool {
        self.covers(tool) && (self.effects.is_empty() || self.effects.contains(&effect))
    }

    /// The earliest start of a call that it takes at `now`.
    pub(crate) fn since(&self, now: Timestamp) -> Timestamp {
        let by_age = self.max_age.map(|age| now.minus(age));
        by_age.unwrap_or_default().max(self.not_before)
    }
}

/// Names of tools, or globs. With none, every tool matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ToolNames(Vec<Glob>);

impl ToolNames {
    /// The names are kept sorted, because a cap is identified by a hash of them.
    pub(crate) fn add(&mut self, name: String) {
        let glob = Glob::lenient(name);
        if let Err(place) = self.0.binary_search(&glob) {
            self.0.insert(place, glob);
        }
    }

    pub(crate) fn matches(&self, tool: &str) -> bool {
        if tool == ToolSpec::USER_MESSAGE {
            return self.0.iter().any(|glob| glob.as_str() == tool);
        }
        self.0.is_empty() || self.0.iter().any(|glob| glob.matches(tool))
    }

    /// The names, unless there is a glob among them or every tool matches.
    pub(crate) fn exact(&self) -> Option<Vec<&str>> {
        let are_exact = !self.0.is_empty() && self.0.iter().all(Glob::is_name);
        are_exact.then(|| self.0.iter().map(Glob::as_str).collect())
    }

    pub(crate) fn first_without(&self, tools: &BTreeSet<&str>) -> Option<&str> {
        let is_unmatched = |glob: &&Glob| !tools.iter().any(|tool| glob.matches(tool));
        self.0.iter().find(is_unmatched).map(Glob::as_str)
    }
}

/// Parts of a JSON value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fields {
    /// All of it.
    All,
    /// Which kind of value it is and, if it is an object, these parts of these fields.
    Only(BTreeMap<String, Fields>),
}

impl Fields {
    /// Only which kind of value it is.
    pub const NONE: Self = Self::Only(BTreeMap::new());

    /// These parts of one field.
    pub fn only(name: impl Into<String>, parts: Self) -> Self {
        Self::Only([(name.into(), parts)].into())
    }

    /// Adds the parts in `other`.
    pub fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Only(own), Self::Only(more)) => {
                for (name, parts) in more {
                    own.entry(name.clone()).or_insert(Self::NONE).add(parts);
                }
            }
            _ => *self = Self::All,
        }
    }

    /// `json` with only these parts.
    pub fn of(&self, json: &Json) -> Json {
        let Self::Only(wanted) = self else {
            return json.clone();
        };
        let Some(members) = json.members() else {
            return match json.as_str().as_bytes().first() {
                // Keep unreadable JSON recognisable, so that a rule does not treat its fields as
                // absent.
                Some(b'"') if json.to_text().is_some_and(|it| Json::is_begun_by(&it)) => {
                    json!("{\"").into()
                }
                Some(b'"') => json!("").into(),
                Some(b'[') => json!([]).into(),
                _ => json.clone(),
            };
        };
        let kept: BTreeMap<_, _> = (members.iter())
            .filter_map(|(name, value)| Some((name, wanted.get(name)?.of(value))))
            .collect();
        Json::encode(&kept).unwrap_or_else(|_| json.clone())
    }

    /// These parts of a result, as rules see it. If the result has data beside text or an image,
    /// rules see the data. Text that is JSON is parsed. JSON that cannot be parsed, for example
    /// because it was cut short, stays text.
    pub fn of_result(&self, output: &Output) -> Json {
        let parts = output.parts();
        let mut data = parts.iter().filter(|part| matches!(part, Part::Json(_)));
        if let (Some(Part::Json(only)), None) = (data.next(), data.next()) {
            return self.of(only);
        }
        let texts = Vec::from_iter(parts.iter().filter_map(|part| match part {
            Part::Text(text) if parts.len() == 1 || Json::is_begun_by(text) => Some(text.as_str()),
            _ => None,
        }));
        let mut read = Vec::from_iter(texts.iter().filter_map(|text| Json::parse_loosely(text)));
        read.dedup();
        match (&read[..], &texts[..]) {
            ([only], _) => self.of(only),
            ([], [unread, ..]) => self.of(&json!(unread).into()),
            _ => self.of(&output.to_json()),
        }
    }

    fn includes(&self, other: &Self) -> bool {
        let mut both = self.clone();
        both.add(other);
        both == *self
    }

    /// Each part as a path that begins with `root`, such as `args.amount`.
    fn paths(&self, root: &str) -> Vec<String> {
        match self {
            Self::Only(fields) if !fields.is_empty() => (fields.iter())
                .flat_map(|(name, parts)| parts.paths(&format!("{root}.{name}")))
                .collect(),
            Self::Only(_) => Vec::new(),
            Self::All => vec![root.to_owned()],
        }
    }
}

/// Parts of a call's arguments and of its result.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) args: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<Fields>,
}

impl Content {
    pub(crate) fn add(&mut self, other: &Self) {
        for (own, more) in [
            (&mut self.args, &other.args),
            (&mut self.result, &other.result),
        ] {
            if let Some(more) = more {
                own.get_or_insert(Fields::NONE).add(more);
            }
        }
    }

    /// Whether this has all that `wanted` asks of the arguments, and of the result.
    pub(crate) fn includes(&self, wanted: &Self) -> [bool; 2] {
        [(&self.args, &wanted.args), (&self.result, &wanted.result)].map(|pair| match pair {
            (_, None) => true,
            (own, Some(wanted)) => own.as_ref().is_some_and(|own| own.includes(wanted)),
        })
    }

    /// The parts that both have.
    pub(crate) fn within(&self, other: &Self) -> Self {
        fn common(own: &Fields, other: &Fields) -> Fields {
            match (own, other) {
                (Fields::All, only) | (only, Fields::All) => only.clone(),
                (Fields::Only(own), Fields::Only(other)) => Fields::Only(
                    (own.iter())
                        .filter_map(|(name, it)| Some((name.clone(), common(it, other.get(name)?))))
                        .collect(),
                ),
            }
        }
        let both =
            |own: &Option<_>, other: &Option<_>| Some(common(own.as_ref()?, other.as_ref()?));
        Self {
            args: both(&self.args, &other.args),
            result: both(&self.result, &other.result),
        }
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        let args = self.args.iter().flat_map(|fields| fields.paths("args"));
        let result = self.result.iter().flat_map(|fields| fields.paths("result"));
        args.chain(result).collect()
    }
}
