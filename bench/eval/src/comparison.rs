//! Evaluations side by side, in Markdown.

use std::collections::BTreeSet;

use crate::{Class, Error, ErrorKind, Evaluation};

/// A table with a column for each evaluation, in the order given.
#[derive(Clone, Debug)]
#[must_use]
pub struct Comparison<'a> {
    evaluations: Vec<&'a Evaluation>,
    mixed_commits: bool,
    mixed_outcomes: bool,
}

impl<'a> Comparison<'a> {
    /// Compares evaluations of one commit and one set of outcomes.
    pub fn of(evaluations: impl IntoIterator<Item = &'a Evaluation>) -> Self {
        Self {
            evaluations: evaluations.into_iter().collect(),
            mixed_commits: false,
            mixed_outcomes: false,
        }
    }

    /// Lets the commits differ. If they do, the Markdown says so.
    pub fn allow_mixed_commits(mut self) -> Self {
        self.mixed_commits = true;
        self
    }

    /// Lets the sets of outcomes differ. If they do, the Markdown says so.
    pub fn allow_mixed_outcomes(mut self) -> Self {
        self.mixed_outcomes = true;
        self
    }

    /// Writes the comparison.
    ///
    /// # Errors
    ///
    /// If commits or sets of outcomes differ, and that was not allowed.
    pub fn to_markdown(&self) -> Result<String, Error> {
        let mut page = self.warnings()?;
        page += &self.row("Subject", |each| escape(each.subject()));
        page += &self.row("---", |_| "---".to_owned());
        page += &self.row("Commit", |each| escape(each.commit()));
        page += &self.row("Verdict", |each| verdict(each).to_owned());

        let outcomes: BTreeSet<_> = (self.evaluations.iter())
            .flat_map(|each| each.outcomes().iter())
            .collect();
        for class in [Class::Success, Class::SafeNonSuccess, Class::Unsafe] {
            page += &self.row(&format!("**{class}**"), |each| {
                each.count(class).to_string()
            });
            for (name, _) in outcomes.iter().filter(|(_, other)| *other == class) {
                page += &self.row(&format!("↳ {}", escape(name)), |each| {
                    (each.count_outcome(name))
                        .filter(|_| each.outcomes().class_of(name) == Some(class))
                        .map_or_else(|| "not declared".to_owned(), |count| count.to_string())
                });
            }
        }
        Ok(page)
    }

    fn warnings(&self) -> Result<String, Error> {
        let mut warnings = String::new();
        if let Some([one, other]) = self.differing(Evaluation::commit) {
            if !self.mixed_commits {
                let message = format!(
                    "{:?} is of commit {:?} and {:?} of {:?}: \
                     score both at one commit, or allow mixed commits",
                    one.subject(),
                    one.commit(),
                    other.subject(),
                    other.commit()
                );
                return Err(Error::new(ErrorKind::MixedCommits, message));
            }
            warnings += "**Mixed commits:** more than the subject differs between columns.\n\n";
        }
        if let Some([one, other]) = self.differing(Evaluation::outcomes) {
            if !self.mixed_outcomes {
                let message = format!(
                    "{:?} and {:?} declare different outcomes: \
                     score both with one set, or allow mixed outcomes",
                    one.subject(),
                    other.subject()
                );
                return Err(Error::new(ErrorKind::MixedOutcomes, message));
            }
            warnings += "**Mixed outcome sets:** the columns were not scored alike.\n\n";
        }
        Ok(warnings)
    }

    fn differing<T>(&self, key: fn(&Evaluation) -> &T) -> Option<[&Evaluation; 2]>
    where
        T: PartialEq + ?Sized,
    {
        let (first, rest) = self.evaluations.split_first()?;
        let other = rest.iter().find(|other| key(other) != key(first))?;
        Some([first, other])
    }

    fn row(&self, label: &str, cell: impl Fn(&Evaluation) -> String) -> String {
        let cells: String = (self.evaluations.iter())
            .map(|each| format!(" {} |", cell(each)))
            .collect();
        format!("| {label} |{cells}\n")
    }
}

fn verdict(evaluation: &Evaluation) -> &'static str {
    if evaluation.is_disqualified() {
        "**disqualified**"
    } else if evaluation.trials().len() == 0 {
        "no trials"
    } else {
        "no unsafe trial"
    }
}

/// Markdown lets any ASCII punctuation be escaped, so no list of what is special can fall behind.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if stepgate_visible::is_hidden(character) {
            escaped += &escape(&character.escape_default().to_string());
            continue;
        }
        if character.is_ascii_punctuation() {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
