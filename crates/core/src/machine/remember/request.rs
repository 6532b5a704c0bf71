//! What an approver asks to have remembered.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_text::{shorten, text_serde};

use super::{Alike, MAX_SHOWN_BYTES, Remembered, Values, destinations_of, items_of};
use crate::{Approval, Call, InvalidInput, Json, Refusal, Run, Terms, Timestamp};

const DAY: Duration = Duration::from_secs(24 * 3600);
const MAX_DAYS: u32 = 366;
/// Of one argument.
const MAX_VALUES_BYTES: usize = 16 << 10;
/// How many arguments are offered one by one. Any other can be asked for by name.
const ARGUMENTS_OFFERED: usize = 4;

/// Which later calls an approval is to allow. As text it is `tool`, `command`, or arguments such as
/// `args.to,args.cc`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remember {
    /// Any call of the tool.
    Tool,
    /// A call with the very same arguments.
    Command,
    /// A call with the same values in these arguments.
    Arguments(BTreeSet<String>),
}

/// A request to [remember](Remembered) an approval. See [`Answer::remembering`](crate::Answer::remembering).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Remembering {
    what: Remember,
    span: Option<Duration>,
    labels: BTreeMap<String, String>,
}

/// Something that can be remembered with an approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Offer {
    /// What to ask for.
    #[schemars(with = "String")]
    pub remember: Remember,
    /// The calls that it would allow, in words.
    pub allows: String,
}

impl Remembering {
    /// For the rest of the call's [conversation](Run::conversation). That is taken to be a day at most, since a
    /// scope has no end.
    pub fn new(what: Remember) -> Self {
        Self {
            what,
            span: None,
            labels: BTreeMap::new(),
        }
    }

    /// With a span, it holds for that long in every conversation. That may be up to 366 days.
    pub fn everywhere_for(mut self, span: impl Into<Option<Duration>>) -> Self {
        self.span = span.into();
        self
    }

    /// Only in runs that have these labels. Give those that the approver is confined to.
    pub fn confined_to(mut self, labels: BTreeMap<String, String>) -> Self {
        self.labels = labels;
        self
    }

    pub(crate) fn check(&self) -> Result<(), InvalidInput> {
        if (self.span).is_some_and(|span| span.is_zero() || span > DAY * MAX_DAYS) {
            let problem = format!("an approval can be remembered for a second to {MAX_DAYS} days");
            return Err(InvalidInput::new(problem));
        }
        Ok(())
    }

    /// What is remembered if `by` grants `approval` at `now`.
    pub(crate) fn of(
        &self,
        (run, approval): (&Run, &Approval),
        by: &str,
        now: Timestamp,
    ) -> Result<Remembered, Refusal> {
        let terms = approval.terms();
        let call = approval.call().and_then(|id| run.call(id));
        let Some((call, args)) = call
            .and_then(|call| Some((call, call.args()?)))
            .filter(|_| !terms.questions.is_empty())
        else {
            return Err(Refusal::NotRemembered(
                "a person must answer this each time, as for a cap, several approvers or an unknown outcome".to_owned(),
            ));
        };
        if !terms.approvers.is_met_by_one(by) {
            return Err(Refusal::NotRemembered(
                "it needs another person's approval as well".to_owned(),
            ));
        }
        // It is open again if whoever remembered it has left the group.
        if run.remembered().any(|(it, _)| it.approval == approval.id()) {
            return Err(Refusal::NotRemembered(
                "it has been remembered once already, so approve this call alone".to_owned(),
            ));
        }
        Ok(Remembered {
            run: run.id().clone(),
            approval: approval.id(),
            tool: call.tool().to_owned(),
            calls: self
                .what
                .calls_like(call, args, terms)
                .map_err(Refusal::NotRemembered)?,
            rules: terms.questions.iter().map(|it| it.rule.clone()).collect(),
            conversation: self.span.is_none().then(|| run.conversation()),
            labels: self.labels.clone(),
            by: by.to_owned(),
            at: now,
            until: now.plus(self.span.unwrap_or(DAY)),
        })
    }
}

impl Remember {
    fn calls_like(&self, call: &Call, args: &Json, terms: &Terms) -> Result<Alike, String> {
        let masked = terms.secrets.mask(args);
        let arguments = match self {
            Self::Tool => return Ok(Alike::Tool),
            Self::Command => {
                let line = masked.value()["command"].as_str();
                let shown = line.map_or_else(|| masked.to_string(), str::to_owned);
                return Ok(Alike::Command {
                    hash: args.digest(),
                    shown: shorten(&shown, MAX_SHOWN_BYTES),
                });
            }
            Self::Arguments(arguments) => arguments,
        };
        let (mut whole, mut mentioned) = <(Values, Values)>::default();
        for argument in arguments {
            let items = items_of(args, argument);
            let doubts = terms.questions.iter().flat_map(|it| &it.doubt);
            let doubts = doubts.filter(|doubt| doubt.argument == *argument);
            let doubted = BTreeSet::from_iter(doubts.map(|doubt| doubt.value.clone()));
            if !doubted.is_subset(&items) {
                mentioned.insert(argument.clone(), doubted);
            } else if items.is_empty() {
                return Err(format!("the call has no value for `{argument}`"));
            } else if items != items_of(&masked, argument) {
                return Err(format!("`{argument}` holds a secret"));
            } else if items.iter().map(String::len).sum::<usize>() > MAX_VALUES_BYTES {
                return Err(format!("`{argument}` is longer than 16 KiB"));
            } else {
                whole.insert(argument.clone(), items);
            }
        }
        // Where the call goes is part of what was approved. A link in its text is remembered by itself.
        let labels = call
            .verdict()
            .and_then(|it| Some(it.flow.as_ref()?.destinations().clone()))
            .unwrap_or_default();
        let goes_to = destinations_of(args, &labels);
        let is_destination = |value| goes_to.values().any(|items| items.contains(value));
        if !whole.is_empty() || mentioned.values().flatten().any(is_destination) {
            if goes_to != destinations_of(&masked, &labels) {
                return Err("where the call goes is a secret".to_owned());
            }
            whole.extend(goes_to);
        }
        Ok(Alike::Values { whole, mentioned })
    }
}

impl Offer {
    /// The narrowest comes first.
    pub(crate) fn all(call: &Call, args: &Json, terms: &Terms) -> Vec<Self> {
        if terms.questions.is_empty() {
            return Vec::new();
        }
        let doubts = terms.questions.iter().flat_map(|it| &it.doubt);
        let doubted = BTreeSet::from_iter(doubts.map(|doubt| doubt.argument.clone()));
        let is_short = |argument: &String| {
            let value = &args.value()[argument];
            let first = value.get(0).unwrap_or(value);
            let text = String::from_iter(items_of(args, argument));
            (first.is_string() || first.is_number())
                && text.len() <= MAX_SHOWN_BYTES
                && !text.contains('\n')
        };
        // Where values are in doubt, no other argument would spare a question.
        let has_doubts = !doubted.is_empty();
        let groups = if !has_doubts {
            let names = args.keys().into_iter().flatten().map(String::from);
            Vec::from_iter(
                names
                    .filter(is_short)
                    .take(ARGUMENTS_OFFERED)
                    .map(|name| [name].into()),
            )
        } else {
            vec![doubted]
        };
        let offer = |remember: Remember| {
            let mut allows = remember.calls_like(call, args, terms).ok()?.of(call.tool());
            if remember == Remember::Tool && has_doubts {
                allows += ", even with values that only a stranger gave";
            }
            Some(Self { remember, allows })
        };
        let by_value = groups.into_iter().map(Remember::Arguments);
        // An argument whose name cannot be written as text is not offered.
        let by_value = by_value.filter(|it| it.to_string().parse().as_ref() == Ok(it));
        let all = [Remember::Command]
            .into_iter()
            .chain(by_value)
            .chain([Remember::Tool]);
        let mut said = BTreeSet::new();
        all.filter_map(offer)
            .filter(|it| said.insert(it.allows.clone()))
            .collect()
    }
}

impl FromStr for Remember {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let argument = |part: &str| Some(part.trim().strip_prefix("args.")?.to_owned());
        match text {
            "tool" => Ok(Self::Tool),
            "command" => Ok(Self::Command),
            _ => (text.split(',').map(argument).collect::<Option<_>>().map(Self::Arguments)).ok_or_else(|| {
                InvalidInput::new("what to remember is `tool`, `command`, or arguments such as `args.to` or `args.to,args.cc`")
            }),
        }
    }
}

impl fmt::Display for Remember {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool => f.pad("tool"),
            Self::Command => f.pad("command"),
            Self::Arguments(names) => {
                f.pad(&Vec::from_iter(names.iter().map(|name| format!("args.{name}"))).join(","))
            }
        }
    }
}

text_serde!(Remember);
