//! A trace as lines for a person.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use stepgate_core::Origin;

use super::{ApprovalTrace, Argument, CallTrace, Form, Holder, Input, Source, StepTrace, Trace};
use crate::excerpt::{excerpt, one_line};

/// A call with more arguments than this shows only the first.
const ARGUMENTS_SHOWN: usize = 40;

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "run {}: {}", self.run, self.status)?;
        self.reason
            .iter()
            .try_for_each(|reason| write!(f, " ({reason})"))?;
        // In full, since an error often gives its cause last.
        self.detail
            .iter()
            .try_for_each(|detail| write!(f, ": {}", one_line(detail)))?;
        self.steps
            .iter()
            .try_for_each(|step| write!(f, "\n\n{step}"))?;
        let is_shown = |input: &&Input| {
            matches!(
                input.source,
                Source::Result { .. } | Source::Feedback { .. }
            )
        };
        for input in self.unheard.iter().filter(|input| !is_shown(input)) {
            write!(f, "\n\nnot yet heard: {input}")?;
        }
        self.damage
            .iter()
            .try_for_each(|damage| write!(f, "\n\nthe trace stops here: {}", one_line(damage)))
    }
}

impl Display for StepTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "step {}, at {}", self.index, self.at)?;
        self.inputs
            .iter()
            .try_for_each(|input| write!(f, "\n  given    {input}"))?;
        write!(
            f,
            "\n  decided  {}{}",
            self.decision,
            took(Some(self.took_micros))
        )?;
        if self.attempts > 1 {
            write!(f, ", after {} requests to a model", self.attempts)?;
        }
        if self.origin != Origin::Model {
            write!(f, ", by {}", self.origin)?;
        }
        if !self.text.is_empty() {
            write!(f, ": {}", excerpt(&self.text))?;
        }
        self.calls.iter().try_for_each(|call| write_call(f, call))?;
        self.approvals
            .iter()
            .try_for_each(|approval| write!(f, "\n  approval {approval}"))?;
        self.feedback
            .iter()
            .try_for_each(|why| write!(f, "\n  refused  {}", excerpt(why)))
    }
}

fn write_call(f: &mut Formatter<'_>, call: &CallTrace) -> fmt::Result {
    write!(f, "\n  {} {}", call.id, excerpt(&call.tool))?;
    for argument in call.arguments.iter().take(ARGUMENTS_SHOWN) {
        write!(f, "\n    argument  {argument}")?;
    }
    if let more @ 1.. = call.arguments.len().saturating_sub(ARGUMENTS_SHOWN) {
        write!(f, "\n    argument  and {more} more")?;
    }
    if let Some(verdict) = call.verdict {
        write!(f, "\n    verdict   {verdict}")?;
        call.rule
            .iter()
            .try_for_each(|rule| write!(f, ", by rule {}", excerpt(rule)))?;
    }
    call.approvals
        .iter()
        .try_for_each(|approval| write!(f, "\n    approval  {approval}"))?;
    write!(
        f,
        "\n    result    {}{}",
        call.status,
        took(call.took_micros)
    )?;
    if call.attempts > 1 {
        write!(f, ", started {} times", call.attempts)?;
    }
    call.result
        .iter()
        .try_for_each(|result| write!(f, ": {}", excerpt(result)))
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.source {
            // These are shown in the step that caused them.
            Source::Result { .. } | Source::Feedback { .. } => self.source.fmt(f),
            _ => write!(f, "{}: {}", self.source, excerpt(&self.text)),
        }
    }
}

impl Display for ApprovalTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) {}", self.id, excerpt(&self.kind), self.status)?;
        if !self.by.is_empty() {
            write!(
                f,
                ", answered by {}{}",
                excerpt(&self.by.join(", ")),
                took(self.took_micros)
            )?;
        }
        Ok(())
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} = {}, ",
            excerpt(&self.path),
            excerpt(self.value.as_str())
        )?;
        match &self.held_by {
            Some(holder) => holder.fmt(f),
            None => f.write_str("held by nothing earlier"),
        }
    }
}

impl Display for Holder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let doubt = if self.doubtful { "perhaps " } else { "" };
        let within = if self.form == Form::InText {
            "the text of "
        } else {
            ""
        };
        write!(f, "{doubt}from {within}{}", self.source)?;
        if !self.path.is_empty() {
            write!(f, " at {}", excerpt(&self.path))?;
        }
        f.write_str(if self.form == Form::Converted {
            ", converted"
        } else {
            ""
        })
    }
}

fn took(micros: Option<i64>) -> String {
    let span = micros.map(|micros| Duration::from_micros(micros.unsigned_abs()));
    span.filter(|span| !span.is_zero())
        .map(|span| format!(" in {span:.1?}"))
        .unwrap_or_default()
}
