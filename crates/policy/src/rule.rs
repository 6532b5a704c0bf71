//! One rule, ready to be tried.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepgate_core::Glob;
use stepgate_core::{Approvers, Cap, Outcome, ToolSpec};

use crate::condition::Expression;
use crate::declared::LateChecks;

/// One `[[policy.rule]]` or `[[policy.cap]]`.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(crate) name: String,
    pub(crate) tools: Vec<Glob>,
    pub(crate) when: Option<Expression>,
    pub(crate) outcome: Outcome,
    pub(crate) reason: Option<String>,
    pub(crate) quorum: Option<Quorum>,
    pub(crate) is_shadow: bool,
    /// Set if it names one tool, whose schema only a caller can give.
    pub(crate) late_checks: Option<Arc<LateChecks>>,
    /// The cap, and what it counts in words.
    pub(crate) cap: Option<(Cap, String)>,
}

/// Who must agree to what a rule asks about.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Quorum {
    pub(crate) count: usize,
    pub(crate) among: Option<BTreeSet<String>>,
    pub(crate) allows_requester: bool,
    /// The group that `among` lists, and whether an identity provider may name more members.
    #[serde(skip)]
    pub(crate) group: Option<(String, bool)>,
}

impl Rule {
    /// Its name, which no other rule has.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it answers to a call that it matches.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether its answer is only recorded.
    pub fn is_shadow(&self) -> bool {
        self.is_shadow
    }

    /// Whether it is tried on calls of this tool.
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.iter().any(|glob| glob.matches(tool))
    }

    /// Why it does not fit the schema that a caller has declared for `tool`, if it does not.
    pub(crate) fn misfit(&self, tool: &ToolSpec) -> Option<String> {
        let checks = self
            .late_checks
            .as_ref()
            .filter(|_| self.covers(tool.name()))?;
        checks.misfit(&self.name, tool)
    }

    /// The names and globs of its tools, as they are written.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(Glob::as_str)
    }

    /// Its condition, if it has one.
    pub fn condition(&self) -> Option<&str> {
        self.when.as_ref().map(Expression::text)
    }

    /// If this is a cap, what it counts and its limit, as in `calls: at most 10 per day`.
    pub fn limit(&self) -> Option<&str> {
        self.cap.as_ref().map(|(_, limit)| limit.as_str())
    }

    /// Who must agree in a run that `requester` asked for, if the rule says.
    pub fn approvers(&self, requester: Option<&str>) -> Option<Approvers> {
        let quorum = self.quorum.as_ref()?;
        let mut approvers = Approvers::any(quorum.count);
        if let Some(names) = &quorum.among {
            approvers = approvers.among(names);
        }
        if let Some((group, is_open)) = &quorum.group {
            approvers = approvers.of_group(group, *is_open);
        }
        Some(match requester {
            Some(name) if !quorum.allows_requester => approvers.except(name),
            _ => approvers,
        })
    }
}
