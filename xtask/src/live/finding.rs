//! What came of one adapter.

use serde::Deserialize;

pub(super) struct Finding {
    pub(super) report: Report,
    pub(super) gated_run: Outcome,
    /// It is tried through one adapter only.
    pub(super) plan_cycle: Outcome,
    /// This goes through no adapter, and is listed under the protocol that the framework speaks.
    pub(super) python_run: Outcome,
}

/// What is read of `stepgate conformance --json`.
#[derive(Deserialize)]
pub(super) struct Report {
    pub(super) provider: String,
    pub(super) detection: Option<Detection>,
    pub(super) verdict: String,
    pub(super) groups: Vec<Group>,
}

#[derive(Deserialize)]
pub(super) struct Detection {
    pub(super) problem: Option<String>,
    pub(super) version: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Group {
    pub(super) checks: Vec<Check>,
}

#[derive(Deserialize)]
pub(super) struct Check {
    pub(super) id: String,
    pub(super) means: String,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Failed {
        detail: String,
    },
    /// It failed, and that was shown not to be Stepgate's fault.
    #[serde(skip)]
    Beyond {
        culprit: Culprit,
        detail: String,
    },
    Skipped,
    NotApplicable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Culprit {
    Model,
    Server,
}

impl Report {
    /// Whether its probe found the server and the model.
    pub(super) fn was_live(&self) -> bool {
        self.detection.is_some() && self.problem().is_none()
    }

    pub(super) fn problem(&self) -> Option<&str> {
        self.detection.as_ref()?.problem.as_deref()
    }

    pub(super) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.groups.iter().flat_map(|group| &group.checks)
    }
}

impl Finding {
    pub(super) fn was_live(&self) -> bool {
        self.report.was_live()
    }

    /// The name and the outcome of each thing that was tried.
    pub(super) fn outcomes(&self) -> impl Iterator<Item = (&str, &Outcome)> {
        let checks = (self.report.checks()).map(|check| (check.id.as_str(), &check.outcome));
        checks.chain([
            ("gated run", &self.gated_run),
            ("plan cycle", &self.plan_cycle),
            ("Python client", &self.python_run),
        ])
    }

    fn has_failed(&self) -> bool {
        self.outcomes()
            .any(|(_, outcome)| matches!(outcome, Outcome::Failed { .. }))
    }
}

/// Stepgate failed nothing, and either every adapter found the model or none did.
pub(super) fn all_is_well(findings: &[Finding]) -> bool {
    let is_there = findings.iter().any(Finding::was_live);
    (findings.iter()).all(|found| found.was_live() == is_there && !found.has_failed())
}
