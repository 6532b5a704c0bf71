//! A run at a glance.

use stepgate_core::model::Usage;
use stepgate_core::store::Lease;
use stepgate_core::{Money, Need, Reason, RunStatus, RunSummary, Timestamp};
use stepgate_view::Source;

use super::{Fields, counted, roughly, value};
use crate::terminal::{Line, Tone, section, table};

/// The run and where it stands.
pub(crate) fn headline(run: &RunSummary) -> Line {
    Line::new(Tone::Plain, "Run ")
        .with(Tone::Strong, &run.id)
        .plain(' ')
        .join(status(run))
}

/// Where a run was left, and why.
pub(crate) fn ending(run: &RunSummary) -> Vec<Line> {
    let used = usage(run.usage.plus(run.children_usage));
    let totals = format!(" · {} · {used}", counted(run.step_count, "step"));
    let detail = run.detail.iter().map(|text| Line::new(Tone::Plain, text));
    section(headline(run).faint(totals), 2, detail)
}

/// All that is known of a run but its steps.
pub(crate) fn overview(run: &RunSummary, lease: Option<&Lease>, now: Timestamp) -> Vec<Line> {
    let mut fields = Fields::default();
    fields.text("goal", Some(&run.goal));
    fields.one("agent", &run.agent.name);
    let label = |(key, value)| format!("{key}={value}");
    fields.each("labels", run.labels.iter().map(label));
    fields.each("asked by", &run.requester);
    fields.each("scope", &run.scope);
    fields.each("parent", &run.parent);
    fields.each("role", &run.role);
    let age = roughly(now.since(run.created_at));
    fields.one("started", format!("{:.19}Z, {age} ago", run.created_at));
    fields.one("usage", usage(run.usage));
    if !run.children_usage.is_zero() {
        fields.one("by children", usage(run.children_usage));
    }
    fields.each("deadline", run.deadline.map(|at| format!("{at:.19}Z")));
    if let Some(Lease {
        holder, expires_at, ..
    }) = lease
    {
        if *expires_at > now {
            fields.one("lease", format!("{holder} until {expires_at:.19}Z"));
        } else {
            let age = roughly(now.since(*expires_at));
            fields.one("lease", format!("{holder}, lapsed {age} ago"));
        }
    }
    fields.text("detail", run.detail.as_deref());
    fields.text("last error", run.last_error.as_deref());
    if run.status == RunStatus::Completed {
        fields.lines("result", value(&run.result));
    }
    fields.under(headline(run))
}

/// A child that its parent waits for.
pub(crate) fn child(run: &RunSummary) -> Line {
    headline(run)
        .optional(Tone::Faint, " · ", run.role.as_ref())
        .optional(Tone::Faint, " · ", run.detail.as_ref())
        .indented(2)
}

/// One run to a row.
pub(crate) fn list(runs: &[RunSummary], now: Timestamp) -> Vec<Line> {
    let heading =
        ["RUN", "STATUS", "STEPS", "AGE", "GOAL"].map(|title| Line::new(Tone::Faint, title));
    let rows = runs.iter().map(|run| {
        [
            Line::new(Tone::Strong, &run.id),
            status(run),
            Line::new(Tone::Plain, run.step_count),
            Line::new(Tone::Plain, roughly(now.since(run.created_at))),
            Line::new(Tone::Plain, &run.goal),
        ]
    });
    table([heading].into_iter().chain(rows).map(Vec::from))
}

fn status(run: &RunSummary) -> Line {
    let tone = match run.status {
        RunStatus::Completed => Tone::Good,
        RunStatus::Failed | RunStatus::Cancelled => Tone::Bad,
        RunStatus::Waiting | RunStatus::Paused => Tone::Attention,
        _ => Tone::Command,
    };
    let status = Line::new(tone, run.status);
    match (run.waiting_for, run.reason) {
        _ if run.imported => status.faint(" (imported)"),
        (Some(_), _) if run.need == Some(Need::Outcome) => status.plain(" (outcome unknown)"),
        (Some(wait), _) => status.plain(format!(" for {wait}")),
        (None, None | Some(Reason::GoalCompleted | Reason::OperatorCancelled)) => status,
        // A single call has no goal, and its detail says what became of it.
        (None, Some(Reason::GoalFailed))
            if let Some(detail) = run.detail.as_ref().filter(|_| Source::is_single_call(run)) =>
        {
            status.plain(format!(" ({detail})"))
        }
        (None, Some(reason)) => status.plain(format!(" ({reason})")),
    }
}

pub(super) fn usage(usage: Usage) -> String {
    let calls = counted(usage.model_calls, "model call");
    let mut text = format!("{calls} · {}", counted(usage.tokens(), "token"));
    if usage.cost > Money::ZERO {
        text += &format!(" · {}", usage.cost);
    }
    if usage.estimated_calls > 0 {
        text += " (estimated)";
    }
    text
}
