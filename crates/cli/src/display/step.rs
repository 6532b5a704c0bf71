//! Steps and their calls, in brief.

use stepgate_core::{CallStatus, CallView, StepView};

use super::speech::quoted;
use super::{counted, outcome};
use crate::terminal::{Line, Tone};

/// How much of a call's result or reason is shown. JSON output has all of it.
const ROWS: usize = 4;

/// A step that is over, or as far as it has come.
pub(crate) fn step(step: &StepView, columns: usize) -> Vec<Line> {
    let heading = Line::new(Tone::Strong, format!("Step {}", step.index))
        .faint(format!("  {:.19}Z", step.at));
    let mut lines = vec![heading];
    lines.extend(quoted(&step.text, columns));
    lines.extend(step.calls.iter().flat_map(|made| call(made, columns)));
    for approval in &step.approvals {
        let votes = approval.votes.iter().map(|vote| ("approved", vote));
        for (verb, vote) in votes.chain(approval.rejection.iter().map(|vote| ("rejected", vote))) {
            let line = Line::new(
                Tone::Faint,
                format!("  {} {verb} by {}", approval.id, vote.by),
            );
            lines.push(line.optional(Tone::Faint, ": ", vote.note.as_ref()));
        }
    }
    if let Some(reply) = &step.reply {
        lines.push(Line::new(Tone::Command, "› ").plain(reply));
    }
    lines.extend(step.feedback.iter().flat_map(|it| problem(it)));
    lines
}

/// A call, and under it what came of it.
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
        let status = call.status.as_str().replace('_', " ");
        heading = heading.plain(' ').with(tone, status);
    }
    if let Some(rule) = &call.rule {
        heading = heading.faint(format!(" (rule {rule})"));
    }
    if let Some(editor) = &call.edited_by {
        heading = heading.faint(format!(" (edited by {editor})"));
    }
    if call.injected {
        heading = heading.faint(" (injected)");
    }
    let text = call.result.to_text();
    let result = match &text {
        Some(text) => text,
        None if call.result.is_null() => "",
        None => call.result.as_written(),
    };
    let heading = heading.plain(' ').plain(call.args.as_written());
    let reason = call.reason.as_deref().unwrap_or_default();
    let mut lines = vec![heading.clipped(columns)];
    lines.extend(excerpt(result, Tone::Faint, columns));
    lines.extend(excerpt(reason, Tone::Plain, columns));
    let mut add = |line: Line, rows: usize| lines.push(line.indented(2).clipped(columns * rows));
    for cap in &call.caps {
        let standing = format!(
            "cap {}: needs {}, with {} of {} already used",
            cap.name, cap.amount, cap.used, cap.max
        );
        add(Line::new(Tone::Faint, standing), 1);
    }
    for remembered in &call.remembered {
        add(
            Line::new(Tone::Faint, format!("remembered: {remembered}")),
            ROWS,
        );
    }
    for shadow in &call.shadows {
        let rule = shadow.rule.as_deref().unwrap_or("with no name");
        let remark = Line::new(Tone::Faint, format!("shadow rule {rule}: "))
            .join(outcome(shadow.outcome))
            .optional(Tone::Faint, ". ", shadow.reason.as_ref());
        add(remark, ROWS);
    }
    if let Some(late) = call.late_result.as_ref().filter(|_| call.contradicted) {
        let warning = Line::new(Tone::Bad, "It did happen after all. Its answer came late: ");
        add(warning.plain(late), ROWS);
    }
    lines
}

/// The beginning of `text`. A single line may take all the rows.
fn excerpt(text: &str, tone: Tone, columns: usize) -> Vec<Line> {
    let count = text.trim().lines().count();
    let room = if count == 1 { columns * ROWS } else { columns };
    let shown = text.trim().lines().take(ROWS);
    let mut lines: Vec<_> = shown.map(|line| Line::new(tone, line)).collect();
    if count > ROWS {
        let rest = counted(count - ROWS, "more line");
        lines.push(Line::new(Tone::Faint, format!("… {rest}")));
    }
    let fit = |line: Line| line.indented(2).clipped(room);
    lines.into_iter().map(fit).collect()
}

/// Something that went wrong without ending the run.
pub(crate) fn problem(what: &str) -> Vec<Line> {
    let marks = ["! "].into_iter().chain(std::iter::repeat("  "));
    let line = |(mark, line)| Line::new(Tone::Attention, mark).join(line);
    marks.zip(crate::terminal::prose(what)).map(line).collect()
}
