//! The `[policy]` table as it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use stepgate_core::{Effect, EffectPolicy, Groups, Outcome};
use toml::Spanned;

pub(crate) type Text = Spanned<String>;

/// A `[policy]` table that has not been checked yet, for a TOML file that holds other things too.
/// [`compile`](Self::compile) makes a policy of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct PolicyTable {
    read_only: Option<Outcome>,
    local_mutation: Option<Outcome>,
    remote_mutation: Option<Outcome>,
    destructive: Option<Outcome>,
    pub(crate) flow: Option<Spanned<Outcome>>,
    pub(crate) remembered: Vec<RememberedTable>,
    pub(crate) max_work: Option<NonZeroU64>,
    pub(crate) groups: BTreeMap<String, Vec<Text>>,
    #[serde(rename = "let")]
    pub(crate) values: BTreeMap<Text, Text>,
    #[serde(rename = "rule")]
    pub(crate) rules: Vec<RuleTable>,
    #[serde(rename = "cap")]
    pub(crate) caps: Vec<CapTable>,
    #[serde(skip)]
    pub(crate) takes_callers: bool,
    #[serde(skip)]
    pub(crate) open_groups: BTreeSet<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct RememberedTable {
    pub(crate) tool: Option<Spanned<Globs>>,
    pub(crate) argument: Option<Text>,
    pub(crate) values: Spanned<Vec<Text>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct CapTable {
    pub(crate) name: Text,
    tool: Option<Spanned<Globs>>,
    pub(crate) when: Option<Text>,
    pub(crate) sum: Option<Text>,
    pub(crate) by: Option<Text>,
    pub(crate) window: Option<Text>,
    pub(crate) per: Option<Text>,
    pub(crate) max: Spanned<toml::Value>,
    pub(crate) outcome: Option<Spanned<Outcome>>,
    reason: Option<String>,
    approvers: Option<Spanned<NonZeroUsize>>,
    group: Option<Text>,
    allow_requester: Option<Spanned<bool>>,
    #[serde(default)]
    mode: Mode,
}

impl CapTable {
    /// The keys that it shares with a rule, which say what becomes of a call that is over the cap.
    pub(crate) fn as_rule(&self) -> RuleTable {
        let cap = self.clone();
        RuleTable {
            name: cap.name,
            tool: cap.tool,
            when: None,
            outcome: cap.outcome.map_or(Outcome::Deny, Spanned::into_inner),
            reason: cap.reason,
            approvers: cap.approvers,
            group: cap.group,
            allow_requester: cap.allow_requester,
            mode: cap.mode,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct RuleTable {
    pub(crate) name: Text,
    pub(crate) tool: Option<Spanned<Globs>>,
    pub(crate) when: Option<Text>,
    pub(crate) outcome: Outcome,
    pub(crate) reason: Option<String>,
    pub(crate) approvers: Option<Spanned<NonZeroUsize>>,
    pub(crate) group: Option<Text>,
    pub(crate) allow_requester: Option<Spanned<bool>>,
    #[serde(default)]
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    #[default]
    Enforce,
    Shadow,
}

#[derive(Clone, Debug)]
pub(crate) enum Globs {
    One(String),
    Many(Vec<Text>),
}

impl PolicyTable {
    /// Lets it name tools that only a caller declares. Naming a tool that is not known is then only a
    /// warning. A rule or a cap of such a tool is checked against the schema that the caller declares,
    /// and denies the call if it does not fit.
    #[must_use]
    pub fn taking_callers(mut self) -> Self {
        self.takes_callers = true;
        self
    }

    /// Says that an identity provider names members of these groups, which therefore need none of their own.
    #[must_use]
    pub fn with_open_groups(mut self, groups: impl IntoIterator<Item = String>) -> Self {
        self.open_groups = groups.into_iter().collect();
        self
    }

    /// Its `[policy.groups]`. An open group that is not there has no members.
    pub fn groups(&self) -> Groups {
        let open = self
            .open_groups
            .iter()
            .map(|name| (name.clone(), BTreeSet::new()));
        let listed = self.groups.iter().map(|(name, members)| {
            (
                name.clone(),
                members.iter().map(|it| it.get_ref().clone()).collect(),
            )
        });
        open.chain(listed).collect()
    }

    /// Leaves out its caps.
    #[must_use]
    pub fn without_caps(mut self) -> Self {
        self.caps.clear();
        self
    }

    /// Whether a rule has a name or a glob in its `tool` that `is_meant` accepts.
    pub fn names_a_tool(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        let mut tools = self.rules.iter().flat_map(|rule| &rule.tool);
        tools.any(|tools| match tools.get_ref() {
            Globs::One(glob) => is_meant(glob),
            Globs::Many(globs) => globs.iter().any(|glob| is_meant(glob.get_ref())),
        })
    }

    pub(crate) fn defaults(&self) -> EffectPolicy {
        let stated = [
            (Effect::ReadOnly, self.read_only),
            (Effect::LocalMutation, self.local_mutation),
            (Effect::RemoteMutation, self.remote_mutation),
            (Effect::Destructive, self.destructive),
        ];
        stated
            .into_iter()
            .fold(EffectPolicy::default(), |policy, (effect, outcome)| {
                let outcome = outcome.unwrap_or(policy.outcome(effect));
                policy.with(effect, outcome)
            })
    }
}

// An untagged enum would lose the places of a list's items.
impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Globs;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a tool's name, a glob, or a list of them")
            }

            fn visit_str<E: de::Error>(self, glob: &str) -> Result<Globs, E> {
                Ok(Globs::One(glob.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, globs: A) -> Result<Globs, A::Error> {
                let globs = Vec::deserialize(de::value::SeqAccessDeserializer::new(globs))?;
                if globs.is_empty() {
                    return Err(de::Error::invalid_length(0, &self));
                }
                Ok(Globs::Many(globs))
            }
        }

        deserializer.deserialize_any(OneOrMany)
    }
}
