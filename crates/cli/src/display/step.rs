//! Steps and their calls, in brief.

use stepgate_core::{CallStatus, CallView, StepView};

use super::quoted;
use crate::terminal::{Line, Tone};

/// How much of a call is shown where no terminal sets a width.
pub(crate) const LOG_COLUMNS: usize = 200;

/// A step that is over, or as far as it has come.
pub(crate) fn step(step: &StepView, columns: usize) -> Vec<Line> {
    let heading = Line::new(Tone::Strong, format!("Step {}", step.index))
        .faint(format!("  {:.19}Z", step.at));
    let mut lines = vec![heading];
    lines.extend(quoted(&step.text));
    lines.extend(step.calls.iter().flat_map(|made| call(made, columns)));
    for approval in &step.approvals {
        let votes = approval.votes.iter().map(|vote| ("approved", vote));
        for (verb, vote) in votes.chain(approval.rejection.iter().map(|vote| ("rejected", vote))) {
            let note = vote
                .note
                .as_ref()
                .map(|note| format!(": {note}"))
                .unwrap_or_default();
            lines.push(Line::new(
                Tone::Faint,
                format!("  {} {verb} by {}{note}", approval.id, vote.by),
            ));
        }
    }
    lines.extend(
        step.reply
            .iter()
            .map(|reply| Line::new(Tone::Command, "› ").plain(reply)),
    );
    lines.extend(step.feedback.as_deref().map(setback));
    lines
}

/// A call, and under it what came of it. Each line is clipped to `columns`.
pub(crate) fn call(call: &CallView, columns: usize) -> Vec<Line> {
    let (tone, mark) = match call.status {
        CallStatus::Succeeded => (Tone::Good, '✓'),
        CallStatus::AwaitingApproval | CallStatus::Unknown => (Tone::Attention, '?'),
        CallStatus::Proposed | CallStatus::Executing | CallStatus::Skipped => (Tone::Faint, '·'),
        _ => (Tone::Bad, '✗'),
    };
    let mut heading = Line::new(tone, mark)
        .plain(' ')
        .with(Tone::Strong, &call.tool);
    if call.status != CallStatus::Succeeded {
        heading = heading
            .plain(' ')
            .with(tone, call.status.as_str().replace('_', " "));
    }
    if let Some(editor) = &call.edited_by {
        heading = heading.faint(format!(" (edited by {editor})"));
    }
    let result = (!call.result.is_null()).then(|| match call.result.value().as_str() {
        Some(text) => text.trim_end(),
        None => call.result.as_str(),
    });
    let result = result.map(|result| Line::new(Tone::Faint, result).indented(2).clipped(columns));
    // A reason is what the reader acts on, so it may take several rows.
    let reason = call.reason.iter().map(|reason| {
        Line::new(Tone::Plain, reason)
            .indented(2)
            .clipped(columns * 4)
    });
    [heading.plain(' ').plain(&call.args).clipped(columns)]
        .into_iter()
        .chain(result)
        .chain(reason)
        .collect()
}

/// Something that went wrong without ending the run.
pub(crate) fn setback(what: &str) -> Line {
    Line::new(Tone::Attention, "! ").plain(what)
}
