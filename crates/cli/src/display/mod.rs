//! What runs look like to a person. These functions take values and return lines.

pub(crate) mod approval;
mod arguments;
pub(crate) mod next;
pub(crate) mod pause;
pub(crate) mod plan;
pub(crate) mod remembered;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod speech;
pub(crate) mod step;

use std::fmt::Display;
use std::time::Duration;

use stepgate_core::{Json, Outcome};
pub(crate) use stepgate_text::counted;

use crate::terminal::{Line, Tone, prose, section, table};

/// A policy's answer, in the colour of its strictness.
pub(crate) fn outcome(outcome: Outcome) -> Line {
    let tone = match outcome {
        Outcome::Allow => Tone::Good,
        Outcome::RequireApproval => Tone::Attention,
        _ => Tone::Bad,
    };
    Line::new(tone, outcome)
}

/// A length of time in its largest unit.
pub(crate) fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A value in full: a string as its text, and anything else as indented JSON.
pub(crate) fn value(json: &Json) -> Vec<Line> {
    match json.to_text() {
        Some(text) => text.lines().map(Line::tabbed).collect(),
        None => pretty(json),
    }
}

fn pretty(json: &Json) -> Vec<Line> {
    prose(&format!("{json:#}")).collect()
}

/// Labelled values, one under another.
#[derive(Debug, Default)]
pub(crate) struct Fields(Vec<Vec<Line>>);

impl Fields {
    /// Adds a value of any number of lines. If there are no lines, the label is left out too.
    pub(crate) fn lines(&mut self, mut label: &str, value: impl IntoIterator<Item = Line>) {
        for line in value {
            let label = Line::new(Tone::Faint, std::mem::take(&mut label));
            self.0.push(vec![label, line]);
        }
    }

    pub(crate) fn each(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        let plain = |value| Line::new(Tone::Plain, value);
        self.lines(label, values.into_iter().map(plain));
    }

    /// Adds a text that may have lines of its own.
    pub(crate) fn text(&mut self, label: &str, text: Option<&str>) {
        self.lines(label, text.into_iter().flat_map(prose));
    }

    pub(crate) fn one(&mut self, label: &str, value: impl Display) {
        self.each(label, [value]);
    }

    pub(crate) fn under(self, heading: Line) -> Vec<Line> {
        section(heading, 2, table(self.0))
    }
}
