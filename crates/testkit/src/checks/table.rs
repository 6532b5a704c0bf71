//! One row of a policy table, and how it is shown when it differs.

use std::collections::BTreeMap;
use std::fmt;

use stepgate_core::{Json, NewRun, Outcome};

use crate::excerpt::one_line;

/// A request, and what the gate should make of it.
#[derive(Clone, Debug)]
#[must_use]
pub struct PolicyRow {
    pub(super) request: Request,
    outcome: Option<Outcome>,
    rule: Option<String>,
}

/// A call, with the run that it is made in.
#[derive(Clone, Debug, Default)]
pub(super) struct Request {
    pub(super) tool: String,
    pub(super) args: Json,
    pub(super) earlier: Vec<Earlier>,
    pub(super) context: Option<Json>,
    pub(super) labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub(super) struct Earlier {
    pub(super) tool: String,
    pub(super) args: Json,
    pub(super) result: Json,
}

/// What the gate made of a request.
pub(super) enum Found {
    Verdict {
        outcome: Outcome,
        rule: Option<String>,
        reason: Option<String>,
    },
    Invalid(String),
    /// The policy erred or panicked. The gate denies the call, but no row means that.
    Broken(String),
    /// An earlier call did not go through, so the request was never made.
    Unreached(String),
}

impl PolicyRow {
    /// A call that the policy should answer with `outcome`.
    pub fn new(tool: impl Into<String>, args: impl Into<Json>, outcome: Outcome) -> Self {
        Self {
            outcome: Some(outcome),
            ..Self::invalid(tool, args)
        }
    }

    /// A call that should be refused before the policy sees it.
    pub fn invalid(tool: impl Into<String>, args: impl Into<Json>) -> Self {
        Self {
            request: Request::new(tool.into(), args.into()),
            outcome: None,
            rule: None,
        }
    }

    /// Also expects this rule to have decided.
    pub fn by_rule(mut self, rule: impl Into<String>) -> Self {
        self.rule = Some(rule.into());
        self
    }

    /// Adds an earlier step in which this call succeeded, whatever the policy would have said.
    pub fn after(self, tool: impl Into<String>, args: impl Into<Json>) -> Self {
        self.after_result(tool, args, Json::null())
    }

    /// As [`after`](Self::after), for a call whose result the policy reads.
    pub fn after_result(
        mut self,
        tool: impl Into<String>,
        args: impl Into<Json>,
        result: impl Into<Json>,
    ) -> Self {
        self.request.earlier.push(Earlier {
            tool: tool.into(),
            args: args.into(),
            result: result.into(),
        });
        self
    }

    /// Gives the run a context value.
    pub fn context(mut self, context: impl Into<Json>) -> Self {
        self.request.context = Some(context.into());
        self
    }

    /// Gives the run a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.request.labels.insert(key.into(), value.into());
        self
    }

    /// This row's part of the diff, if `found` is not what it expects.
    pub(super) fn difference(&self, number: usize, found: &Found) -> Option<String> {
        let agrees = match found {
            Found::Verdict { outcome, rule, .. } => {
                self.outcome == Some(*outcome) && (self.rule.is_none() || self.rule == *rule)
            }
            Found::Invalid(_) => self.outcome.is_none(),
            Found::Broken(_) | Found::Unreached(_) => false,
        };
        let expected = describe(
            self.outcome.map_or("invalid", Outcome::as_str),
            self.rule.as_deref(),
            None,
        );
        (!agrees).then(|| {
            format!(
                "\n  row {number}: {}\n- {expected}\n+ {found}",
                self.request
            )
        })
    }
}

impl Request {
    pub(super) fn new(tool: String, args: Json) -> Self {
        Self {
            tool,
            args,
            ..Self::default()
        }
    }

    /// `run` with this request's context and labels.
    pub(super) fn within(&self, run: NewRun) -> NewRun {
        let run = self
            .context
            .iter()
            .fold(run, |run, context| run.context(context.clone()));
        self.labels
            .iter()
            .fold(run, |run, (key, value)| run.label(key, value))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![format!("{} {}", self.tool, self.args)];
        parts.extend(
            self.earlier
                .iter()
                .map(|call| format!("after {} {}", call.tool, call.args)),
        );
        parts.extend(
            self.context
                .iter()
                .map(|context| format!("in context {context}")),
        );
        parts.extend(
            self.labels
                .iter()
                .map(|(key, value)| format!("labelled {key}={value}")),
        );
        f.write_str(&one_line(&parts.join(", ")))
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Verdict {
                outcome,
                rule,
                reason,
            } => describe(outcome.as_str(), rule.as_deref(), reason.as_deref()),
            Self::Invalid(problem) => describe("invalid", None, Some(problem)),
            Self::Broken(problem) => describe("no answer", None, Some(problem)),
            Self::Unreached(problem) => describe("not asked", None, Some(problem)),
        })
    }
}

fn describe(outcome: &str, rule: Option<&str>, reason: Option<&str>) -> String {
    let rule = rule
        .map(|rule| format!(" by rule {rule}"))
        .unwrap_or_default();
    let reason = reason
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    one_line(&format!("{outcome}{rule}{reason}"))
}
