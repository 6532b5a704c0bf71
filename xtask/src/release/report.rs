//! What `release-check` prints: the faults, what each member was built against, and a table.

use std::fmt;

use anyhow::Result;

use super::candidate::{Build, Candidate};
use super::checks::{CHECKS, Finding};

const PACKAGE: &str = "package";

pub(super) enum Outcome {
    Found(Finding),
    Failed(String),
    Skipped,
    /// A check that it rests on has failed.
    NotReached,
}

impl Outcome {
    pub(super) fn of(result: Result<Finding>) -> Self {
        result.map_or_else(|error| Self::Failed(format!("{error:#}")), Self::Found)
    }

    fn word(&self) -> &'static str {
        match self {
            Self::Found(Finding::Sound | Finding::SoundWith(_)) => "ok",
            Self::Found(Finding::DoesNotApply) => "n/a",
            Self::Failed(_) => "FAILED",
            Self::Skipped => "skipped",
            Self::NotReached => "-",
        }
    }
}

pub(super) struct Row {
    pub(super) title: String,
    pub(super) outcomes: Vec<(&'static str, Outcome)>,
    notes: Vec<String>,
}

impl Row {
    pub(super) fn unpackaged(title: String, error: &anyhow::Error) -> Self {
        let mut outcomes = vec![(PACKAGE, Outcome::Failed(format!("{error:#}")))];
        outcomes.extend(CHECKS.iter().map(|check| (check.name, Outcome::NotReached)));
        Self {
            title,
            outcomes,
            notes: Vec::new(),
        }
    }

    pub(super) fn packaged(title: String, candidate: &Candidate<'_>) -> Self {
        let list = |build: &Build| Vec::from_iter(build.siblings.iter().map(ToString::to_string));
        let (built, mut tested) = (list(&candidate.for_users), list(&candidate.for_tests));
        tested.retain(|sibling| !built.contains(sibling));
        let built = built.iter().map(|it| format!("built against {it}"));
        let tested = tested.iter().map(|it| format!("tested against {it}"));
        Self {
            title,
            outcomes: vec![(PACKAGE, Outcome::Found(Finding::Sound))],
            notes: built.chain(tested).collect(),
        }
    }

    pub(super) fn has_failed(&self, check: &str) -> bool {
        (self.outcomes.iter())
            .any(|(name, outcome)| *name == check && matches!(outcome, Outcome::Failed(_)))
    }

    fn remarks(&self) -> impl Iterator<Item = &String> {
        let of_checks = self
            .outcomes
            .iter()
            .filter_map(|(_, outcome)| match outcome {
                Outcome::Found(Finding::SoundWith(remark)) => Some(remark),
                _ => None,
            });
        self.notes.iter().chain(of_checks)
    }
}

pub(super) struct Report {
    pub(super) rows: Vec<Row>,
    pub(super) in_tree: Vec<(&'static str, Outcome)>,
}

impl Report {
    /// Each check that failed, and why.
    pub(super) fn failures(&self) -> impl Iterator<Item = (String, &str)> {
        let of_members = self.rows.iter().flat_map(|row| {
            (row.outcomes.iter())
                .map(|(name, outcome)| (format!("{name} of {}", row.title), outcome))
        });
        let in_tree = self.in_tree.iter();
        let all = of_members.chain(in_tree.map(|(name, outcome)| ((*name).to_owned(), outcome)));
        all.filter_map(|(what, outcome)| match outcome {
            Outcome::Failed(why) => Some((what, why.as_str())),
            _ => None,
        })
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = CHECKS.iter().map(|check| check.name);
        let mut lines = vec![Vec::from_iter(["member", PACKAGE].into_iter().chain(names))];
        for row in &self.rows {
            let words = row.outcomes.iter().map(|(_, outcome)| outcome.word());
            lines.push([row.title.as_str()].into_iter().chain(words).collect());
        }
        let width = |column: usize| lines.iter().map(|line| line[column].len()).max();
        let widths = Vec::from_iter((0..lines[0].len()).filter_map(width));
        for line in &lines {
            let cells = line.iter().zip(&widths);
            let padded = String::from_iter(cells.map(|(cell, &width)| format!("{cell:width$}  ")));
            writeln!(f, "{}", padded.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, why) in self.failures() {
            writeln!(f, "FAILED: {what}\n{}\n", why.trim_end())?;
        }
        for row in &self.rows {
            if row.remarks().next().is_some() {
                writeln!(f, "{}", row.title)?;
            }
            for remark in row.remarks() {
                writeln!(f, "    {remark}")?;
            }
        }
        writeln!(f)?;
        self.table(f)?;
        writeln!(f)?;
        let mut in_tree = self.in_tree.iter();
        in_tree.try_for_each(|(name, outcome)| writeln!(f, "{name}: {}", outcome.word()))
    }
}
