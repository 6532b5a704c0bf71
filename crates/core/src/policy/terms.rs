//! What an approval asks, and of whom.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{CallId, Digest, Json, JsonError, RunId};

/// How many distinct people must approve, and who may.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approvers {
    count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    among: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    except: BTreeSet<String>,
}

impl Approvers {
    /// Any `count` people, and at least one.
    pub fn any(count: usize) -> Self {
        Self {
            count: count.max(1),
            among: None,
            except: BTreeSet::new(),
        }
    }

    /// Admits only these people.
    #[must_use]
    pub fn among(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.among = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Shuts out one person, such as whoever started the run.
    #[must_use]
    pub fn except(mut self, name: impl Into<String>) -> Self {
        self.except.insert(name.into());
        self
    }

    /// How many must approve.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether `name` may decide.
    pub fn admits(&self, name: &str) -> bool {
        !self.except.contains(name) && self.among.as_ref().is_none_or(|set| set.contains(name))
    }
}

impl Default for Approvers {
    fn default() -> Self {
        Self::any(1)
    }
}

/// What is granted and what is shown. An approval's hash covers all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// What sort of question this is: the tool's effect unless the policy named another,
    /// `completion`, or [`INTERRUPTED`](Self::INTERRUPTED).
    pub kind: String,
    /// What is granted, or `null` for just this subject.
    pub capability: Json,
    /// What the person is shown beside the subject, or `null`.
    pub presentation: Json,
    /// Who must agree.
    pub approvers: Approvers,
    /// The rule that asked.
    pub rule: Option<String>,
    /// Why it asked.
    pub reason: Option<String>,
}

impl Terms {
    /// The kind of the approval that asks what became of a mutation with an unknown outcome. Its
    /// presentation is an [`Interruption`](crate::Interruption). No policy may use it.
    pub const INTERRUPTED: &str = "interrupted_side_effect";

    /// Whether this asks about an unknown outcome.
    pub fn is_interruption(&self) -> bool {
        self.kind == Self::INTERRUPTED
    }

    /// Reads back what was given to
    /// [`Verdict::require_approval_showing`](crate::Verdict::require_approval_showing).
    pub fn presentation_as<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        self.presentation.decode()
    }

    /// Binds these terms to a call (its id, tool and spec) or else to the completion of `step`.
    /// The fields are spelled out apart from the stored form, so that a new stored field cannot
    /// change the hash of an old approval.
    pub(crate) fn hash(
        &self,
        run: &RunId,
        step: usize,
        call: Option<(CallId, &str, Digest)>,
        args: &Json,
    ) -> Digest {
        let Approvers {
            count,
            among,
            except,
        } = &self.approvers;
        let rest = json!([
            step,
            call,
            self.kind,
            count,
            among,
            except,
            self.rule,
            self.reason
        ]);
        Digest::of_fields(&[
            b"stepgate.approval.1",
            run.as_str().as_bytes(),
            Json::from(rest).as_str().as_bytes(),
            args.as_str().as_bytes(),
            self.capability.as_str().as_bytes(),
            self.presentation.as_str().as_bytes(),
        ])
    }

    /// Whether these terms grant the same as `seen` and show nothing that `seen` did not.
    pub(crate) fn adds_nothing_to(&self, seen: &Self) -> bool {
        self.kind == seen.kind
            && self.capability == seen.capability
            && self.approvers == seen.approvers
            && (self.presentation.is_null() || self.presentation == seen.presentation)
            && (self.reason.is_none() || self.reason == seen.reason)
            && (self.rule.is_none() || self.rule == seen.rule)
    }
}
