//! What is wrong with a run that looks green.

mod arguments;
mod errors;

use std::fmt;

use serde::Serialize;
use stepgate_core::journal::Journal;
use stepgate_core::{CallId, Part, Run};

use crate::Source;
use crate::excerpt::one_line;
use crate::trace::{Told, new_to};

/// Signs that a run did not do its work, whatever its status says. `Display` is for people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    findings: Vec<Symptom>,
}

/// One sign of trouble.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Symptom {
    /// What sort it is.
    pub kind: SymptomKind,
    /// What happened, in a sentence.
    pub text: String,
    /// The step that shows it.
    pub step: Option<usize>,
    /// The call that shows it.
    pub call: Option<CallId>,
    /// The result or message that seems to have caused it.
    pub cause: Option<Source>,
}

/// The sorts of [`Symptom`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymptomKind {
    /// An argument is `null`.
    NullArgument,
    /// An argument is blank text, or an empty list or object.
    EmptyArgument,
    /// The goal, a reply or an operator's message is blank.
    EmptyPrompt,
    /// The run completed over a failure that nothing made good.
    SwallowedError,
    /// A tool's result or a model's reply was cut short.
    TruncatedOutput,
    /// A mock's rule was never used. No journal shows this, so a harness adds it.
    UnusedMock,
    /// Part of the journal cannot be read, and so was not diagnosed.
    DamagedJournal,
}

impl Diagnosis {
    /// Diagnoses as much of a run as its journal holds.
    pub fn of(journal: &Journal) -> Self {
        let run = journal.run();
        let news = new_to(run);
        let mut findings: Vec<_> = news.iter().flatten().filter_map(empty_prompt).collect();
        let mut in_steps = arguments::blank(run, &news);
        in_steps.extend(truncated(run));
        in_steps.extend(errors::swallowed(journal));
        in_steps.sort_by_key(|symptom| (symptom.step, symptom.call));
        findings.extend(in_steps);
        let damage = journal.damage().map(ToString::to_string);
        findings.extend(damage.map(|damage| Symptom::new(SymptomKind::DamagedJournal, damage)));
        Self { findings }
    }

    /// Whether it found nothing.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// What it found.
    pub fn findings(&self) -> &[Symptom] {
        &self.findings
    }

    /// Adds something that the journal does not show.
    pub fn push(&mut self, symptom: Symptom) {
        self.findings.push(symptom);
    }
}

impl Symptom {
    /// A symptom of no one step.
    pub fn new(kind: SymptomKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            step: None,
            call: None,
            cause: None,
        }
    }

    fn in_step(self, step: usize) -> Self {
        Self {
            step: Some(step),
            ..self
        }
    }

    fn in_call(self, call: CallId) -> Self {
        Self {
            call: Some(call),
            ..self.in_step(call.step())
        }
    }
}

impl SymptomKind {
    /// The spelling used in JSON and in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NullArgument => "null_argument",
            Self::EmptyArgument => "empty_argument",
            Self::EmptyPrompt => "empty_prompt",
            Self::SwallowedError => "swallowed_error",
            Self::TruncatedOutput => "truncated_output",
            Self::UnusedMock => "unused_mock",
            Self::DamagedJournal => "damaged_journal",
        }
    }
}

fn empty_prompt(told: &Told<'_>) -> Option<Symptom> {
    let is_prompt = matches!(
        told.source,
        Source::Goal | Source::Reply { .. } | Source::Message { .. }
    );
    (is_prompt && told.content.to_text().trim().is_empty()).then(|| Symptom {
        cause: Some(told.source.clone()),
        ..Symptom::new(
            SymptomKind::EmptyPrompt,
            format!("{} is blank", told.source),
        )
    })
}

fn truncated(run: &Run) -> impl Iterator<Item = Symptom> {
    let symptom = |text| Symptom::new(SymptomKind::TruncatedOutput, text);

    let replies = run.steps().filter(|step| step.decision().is_truncated());
    let replies = replies.map(move |step| {
        let text = format!(
            "the model's reply in step {} was cut off, so nothing in it ran",
            step.index()
        );
        symptom(text).in_step(step.index())
    });
    let results = run.calls().filter_map(move |call| {
        let cuts = call.output()?.parts().iter().filter_map(|part| match part {
            Part::Cut(bytes) => Some(*bytes),
            _ => None,
        });
        let lost = cuts.reduce(u64::saturating_add)?;
        let text = format!(
            "the result of {} was cut short by {lost} bytes",
            errors::name(call)
        );
        Some(symptom(text).in_call(call.id()))
    });
    replies.chain(results)
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.findings.len() {
            0 => f.write_str("diagnosis: clean")?,
            1 => f.write_str("diagnosis: 1 finding")?,
            count => write!(f, "diagnosis: {count} findings")?,
        }
        self.findings
            .iter()
            .try_for_each(|symptom| write!(f, "\n  {symptom}"))
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, one_line(&self.text))
    }
}

impl fmt::Display for SymptomKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for SymptomKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
