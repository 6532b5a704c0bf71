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
    lines.extend(step.feedback.iter().flat_map(|it| setback(it)));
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
        heading = heading
            .plain(' ')
            .with(tone, call.status.as_str().replace('_', " "));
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
    let mut lines = vec![
        heading
            .plain(' ')
            .plain(call.args.as_written())
            .clipped(columns),
    ];
    lines.extend(excerpt(result, Tone::Faint, columns));
    lines.extend(excerpt(
        call.reason.as_deref().unwrap_or_default(),
        Tone::Plain,
        columns,
    ));
    for cap in &call.caps {
        let standing = format!(
            "cap {}: counts {}, with {} of {} used before it",
            cap.name, cap.amount, cap.used, cap.max
        );
        lines.push(
            Line::new(Tone::Faint, standing)
                .indented(2)
                .clipped(columns),
        );
    }
    for shadow in &call.shadows {
        let (rule, reason) = (
            shadow.rule.as_deref().unwrap_or("with no name"),
            shadow.reason.as_deref(),
        );
        let remark =
            Line::new(Tone::Faint, format!("shadow rule {rule}: ")).join(outcome(shadow.outcome));
        let remark = remark.faint(
            reason
                .map(|reason| format!(". {reason}"))
                .unwrap_or_default(),
        );
        lines.push(remark.indented(2).clipped(columns * ROWS));
    }
    if let Some(late) = call.late_result.as_ref().filter(|_| call.contradicted) {
        let warning = Line::new(Tone::Bad, "It did happen after all. Its answer came late: ");
        lines.push(warning.plain(late).indented(2).clipped(columns * ROWS));
    }
    lines
}

/// The beginning of `text`. A single line may take all the rows.
fn excerpt(text: &str, tone: Tone, columns: usize) -> Vec<Line> {
    let count = text.trim().lines().count();
    let room = if count == 1 { columns * ROWS } else { columns };
    let lines = text
        .trim()
        .lines()
        .take(ROWS)
        .map(|line| Line::new(tone, line));
    let rest = (count > ROWS).then(|| {
        Line::new(
            Tone::Faint,
            format!("… {}", counted(count - ROWS, "more line")),
        )
    });
    lines
        .chain(rest)
        .map(|line| line.indented(2).clipped(room))
        .collect()
}

/// Something that went wrong without ending the run.
pub(crate) fn setback(what: &str) -> Vec<Line> {
    let marks = ["! "].into_iter().chain(std::iter::repeat("  "));
    let line = |(mark, line)| Line::new(Tone::Attention, mark).join(line);
    marks.zip(crate::terminal::prose(what)).map(line).collect()
}
