//! Who must agree to an approval.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, iter};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::machine::value::check_identity;
use crate::{InvalidInput, Vote};

/// The members of each group of approvers, by its name.
pub type Groups = BTreeMap<String, BTreeSet<String>>;

/// How many distinct people must approve, and who may.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approvers {
    count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    among: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    except: BTreeSet<String>,
    /// The group whose members `among` lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    /// Its members when the approval was asked for, if they have changed since. The hash covers these.
    #[serde(skip_serializing_if = "Option::is_none")]
    at_first: Option<BTreeSet<String>>,
    /// Whether an identity provider may name more members.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_open: bool,
    /// Those who were members by its word when they answered.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    vouched_for: BTreeSet<String>,
    /// Further quorums, none of which has any of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Self>,
}

impl Approvers {
    /// Any `count` people, and at least one.
    pub fn any(count: usize) -> Self {
        Self {
            count: count.max(1),
            among: None,
            except: BTreeSet::new(),
            group: None,
            at_first: None,
            is_open: false,
            vouched_for: BTreeSet::new(),
            also: Vec::new(),
        }
    }

    /// Checks that `name` is a valid name for an approver.
    pub fn check_name(name: &str) -> Result<(), InvalidInput> {
        check_identity(name)
    }

    /// Admits only these people.
    #[must_use]
    pub fn among(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.among = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Says that the people whom it [admits](Self::among) are the members of `group`. An approval then outlasts a
    /// change of members, and counts the votes of those who are members when its call starts.
    ///
    /// If the group `is_open`, it also admits whoever [answers as a member](crate::Answer::as_member_of).
    #[must_use]
    pub fn of_group(mut self, group: impl Into<String>, is_open: bool) -> Self {
        (self.group, self.is_open) = (Some(group.into()), is_open);
        self
    }

    /// These approvers for a new approval, with the members that their group has in `groups`.
    #[must_use]
    pub fn asked_of(self, groups: &Groups) -> Self {
        match self.group.as_ref().and_then(|name| groups.get(name)) {
            Some(members) => self.among(members),
            None => self,
        }
    }

    /// These approvers, given today's `groups` and that `person` is also a member of `theirs`.
    #[must_use]
    pub fn as_of(&self, groups: &Groups, person: &str, theirs: &BTreeSet<String>) -> Self {
        let mut now = self.clone();
        if let Some(group) = &self.group {
            if let Some(members) = groups.get(group) {
                now.set_members(members);
            }
            now.vouched_for.remove(person);
            now.vouched_for
                .extend((self.is_open && theirs.contains(group)).then(|| person.to_owned()));
        }
        now.also = self
            .also
            .iter()
            .map(|it| it.as_of(groups, person, theirs))
            .collect();
        now
    }

    /// These approvers with the members of `now`, if nothing else differs.
    pub(crate) fn following(&self, now: &Self) -> Option<Self> {
        let shape = |it: &Self| (it.count, it.except.clone(), it.also.len(), it.is_open);
        let is_same_group = self.group.is_some() && self.group == now.group;
        // The members of an open group are not all listed, so its list says nothing of who they are.
        let are_same_people = !self.is_open && self.among == now.among;
        if shape(self) != shape(now) || !(is_same_group || are_same_people) {
            return None;
        }
        let mut followed = self.clone();
        followed.group = self.group.as_ref().and(now.group.clone());
        now.among
            .iter()
            .for_each(|members| followed.set_members(members));
        let further = self
            .also
            .iter()
            .zip(&now.also)
            .map(|(was, is)| was.following(is));
        followed.also = further.collect::<Option<_>>()?;
        Some(followed)
    }

    fn set_members(&mut self, members: &BTreeSet<String>) {
        let before = self.among.replace(members.clone());
        self.at_first = self
            .at_first
            .take()
            .or(before)
            .filter(|first| first != members);
    }

    /// Who must still agree after these votes, as in `1 of cfo, treasurer`. There is nobody once they are enough.
    pub fn still_needed(&self, votes: &[Vote]) -> Option<String> {
        let missing = self.quorums().filter_map(|quorum| {
            let mut rest = Self {
                also: Vec::new(),
                ..quorum.clone()
            };
            for vote in votes.iter().filter(|vote| quorum.counts(&vote.by)) {
                rest.count = rest.count.saturating_sub(1);
                rest.except.insert(vote.by.clone());
            }
            if let Some(names) = &mut rest.among {
                names.retain(|name| !rest.except.remove(name));
            }
            (rest.count > 0).then(|| rest.in_words())
        });
        Some(Vec::from_iter(missing).join(", and ")).filter(|words| !words.is_empty())
    }

    fn in_words(&self) -> String {
        if self.among.is_some() {
            return self.to_string();
        }
        let people = match self.count {
            1 => "anybody".to_owned(),
            count => format!("any {count} people"),
        };
        match Vec::from_iter(self.except.clone()).join(" or ") {
            names if names.is_empty() => people,
            names => format!("{people} but {names}"),
        }
    }

    /// Excludes one person, such as whoever started the run.
    #[must_use]
    pub fn except(mut self, name: impl Into<String>) -> Self {
        self.except.insert(name.into());
        self
    }

    /// Requires `other` as well. A vote counts towards each of the two that admits its voter.
    /// [`among`](Self::among) and [`except`](Self::except) never apply to `other`.
    #[must_use]
    pub fn and(mut self, mut other: Self) -> Self {
        let further = std::mem::take(&mut other.also);
        for quorum in iter::once(other).chain(further) {
            if self.quorums().all(|known| {
                known.own_terms() != quorum.own_terms()
                    || known.group != quorum.group && (known.is_open || quorum.is_open)
            }) {
                self.also.push(quorum);
            }
        }
        self
    }

    /// The fewest people who could be enough.
    pub fn count(&self) -> usize {
        self.quorums()
            .fold(1, |most, quorum| most.max(quorum.count))
    }

    /// Whether `name` may decide.
    pub fn admits(&self, name: &str) -> bool {
        self.quorums().any(|quorum| quorum.counts(name))
    }

    /// Whether enough people are admitted for it ever to be granted.
    pub fn is_attainable(&self) -> bool {
        self.quorums().all(|quorum| {
            let named = quorum.among.as_ref().filter(|_| !quorum.is_open);
            named.is_none_or(|named| named.difference(&quorum.except).count() >= quorum.count)
        })
    }

    /// Whether these votes are enough.
    pub fn is_met_by(&self, votes: &[Vote]) -> bool {
        self.quorums().all(|quorum| {
            votes.iter().filter(|vote| quorum.counts(&vote.by)).count() >= quorum.count
        })
    }

    /// Whether this person's vote is enough, with no identity provider to vouch for them.
    pub(crate) fn is_met_by_one(&self, name: &str) -> bool {
        self.quorums()
            .all(|quorum| quorum.count == 1 && quorum.lists(name) && quorum.counts(name))
    }

    /// The form that goes into an approval's hash.
    pub(crate) fn to_hashed(&self) -> Value {
        self.quorums()
            .map(
                |quorum| match quorum.group.as_ref().filter(|_| quorum.is_open) {
                    Some(group) => json!([quorum.own_terms(), group]),
                    None => json!(quorum.own_terms()),
                },
            )
            .collect()
    }

    fn quorums(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(&self.also)
    }

    fn own_terms(&self) -> (usize, Option<&BTreeSet<String>>, &BTreeSet<String>) {
        (
            self.count,
            self.at_first.as_ref().or(self.among.as_ref()),
            &self.except,
        )
    }

    fn counts(&self, name: &str) -> bool {
        !self.except.contains(name) && (self.lists(name) || self.vouched_for.contains(name))
    }

    fn lists(&self, name: &str) -> bool {
        self.among.as_ref().is_none_or(|set| set.contains(name))
    }
}

impl Default for Approvers {
    fn default() -> Self {
        Self::any(1)
    }
}

/// As in `2 of cfo, lead, treasurer (not lead)`.
impl fmt::Display for Approvers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.clone()).join(", ");
        for (index, quorum) in self.quorums().enumerate() {
            f.write_str(if index == 0 { "" } else { ", and " })?;
            match (
                &quorum.among,
                quorum.group.as_ref().filter(|_| quorum.is_open),
            ) {
                (_, Some(group)) => write!(f, "{} of the group {group}", quorum.count)?,
                (Some(names), None) => write!(f, "{} of {}", quorum.count, list(names))?,
                (None, None) => write!(f, "any {}", quorum.count)?,
            }
            if !quorum.except.is_empty() {
                write!(f, " (not {})", list(&quorum.except))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_groups_that_an_identity_provider_fills_are_never_taken_for_each_other() {
        let [support, finance] = ["support", "finance"]
            .map(|name| Approvers::any(1).among([""; 0]).of_group(name, true));
        assert_eq!(support.following(&finance), None);
        assert_ne!(support.to_hashed(), finance.to_hashed());
    }
}
