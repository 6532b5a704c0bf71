//! Who must agree to an approval.

use std::collections::BTreeSet;
use std::{fmt, iter};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::machine::value::check_identity;
use crate::{InvalidInput, Vote};

/// How many distinct people must approve, and who may.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approvers {
    count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    among: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    except: BTreeSet<String>,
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
            if self
                .quorums()
                .all(|known| known.own_terms() != quorum.own_terms())
            {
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
            let named = quorum.among.as_ref();
            named.is_none_or(|named| named.difference(&quorum.except).count() >= quorum.count)
        })
    }

    /// Whether these votes are enough.
    pub fn is_met_by(&self, votes: &[Vote]) -> bool {
        self.quorums().all(|quorum| {
            votes.iter().filter(|vote| quorum.counts(&vote.by)).count() >= quorum.count
        })
    }

    /// Whether this person's vote is enough.
    pub(crate) fn is_met_by_one(&self, name: &str) -> bool {
        self.quorums()
            .all(|quorum| quorum.count == 1 && quorum.counts(name))
    }

    /// The form that goes into an approval's hash.
    pub(super) fn to_hashed(&self) -> Value {
        self.quorums()
            .map(|quorum| json!(quorum.own_terms()))
            .collect()
    }

    fn quorums(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(&self.also)
    }

    fn own_terms(&self) -> (usize, &Option<BTreeSet<String>>, &BTreeSet<String>) {
        (self.count, &self.among, &self.except)
    }

    fn counts(&self, name: &str) -> bool {
        !self.except.contains(name) && self.among.as_ref().is_none_or(|set| set.contains(name))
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
            match &quorum.among {
                Some(names) => write!(f, "{} of {}", quorum.count, list(names))?,
                None => write!(f, "any {}", quorum.count)?,
            }
            if !quorum.except.is_empty() {
                write!(f, " (not {})", list(&quorum.except))?;
            }
        }
        Ok(())
    }
}
