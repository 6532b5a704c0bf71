//! A run at a glance.

use stepgate_core::model::Usage;
use stepgate_core::store::Lease;
use stepgate_core::{Money, Reason, RunStatus, RunSummary, Timestamp};

use super::{Fields, counted, roughly, value};
use crate::terminal::{Line, Tone, table};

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
    let detail = run
        .detail
        .iter()
        .map(|detail| Line::new(Tone::Plain, detail).indented(2));
    [headline(run).faint(totals)]
        .into_iter()
        .chain(detail)
        .collect()
}

/// All that is known of a run but its steps.
pub(crate) fn overview(run: &RunSummary, lease: Option<&Lease>, now: Timestamp) -> Vec<Line> {
    let mut fields = Fields::default();
    fields.text("goal", Some(&run.goal));
    fields.one("agent", &run.agent.name);
    fields.each(
        "labels",
        run.labels
            .iter()
            .map(|(key, value)| format!("{key}={value}")),
    );
    fields.each("asked by", &run.requester);
    fields.each("scope", &run.scope);
    fields.each("parent", &run.parent);
    fields.each("role", &run.role);
    fields.one(
        "started",
        format!(
            "{:.19}Z, {} ago",
            run.created_at,
            roughly(now.since(run.created_at))
        ),
    );
    fields.one("usage", usage(run.usage));
    if !run.children_usage.is_zero() {
        fields.one("by children", usage(run.children_usage));
    }
    fields.each("deadline", run.deadline.map(|at| format!("{at:.19}Z")));
    fields.each(
        "lease",
        lease.map(|lease| match lease.expires_at > now {
            true => format!("{} until {:.19}Z", lease.holder, lease.expires_at),
            false => format!(
                "{}, lapsed {} ago",
                lease.holder,
                roughly(now.since(lease.expires_at))
            ),
        }),
    );
    fields.text("detail", run.detail.as_deref());
    fields.text("last error", run.last_error.as_deref());
    if run.status == RunStatus::Completed {
        fields.lines("result", value(&run.result));
    }
    fields.under(headline(run))
}

/// A child that its parent waits for.
pub(crate) fn child(run: &RunSummary) -> Line {
    let about = [run.role.as_deref(), run.detail.as_deref()]
        .into_iter()
        .flatten();
    let about = String::from_iter(about.map(|text| format!(" · {text}")));
    headline(run).faint(about).indented(2)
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
        (Some(wait), _) => status.plain(format!(" for {wait}")),
        (None, None | Some(Reason::GoalCompleted | Reason::OperatorCancelled)) => status,
        (None, Some(reason)) => status.plain(format!(" ({reason})")),
    }
}

pub(super) fn usage(usage: Usage) -> String {
    let mut parts = vec![
        counted(usage.model_calls, "model call"),
        counted(usage.tokens(), "token"),
    ];
    if usage.cost > Money::ZERO {
        parts.push(usage.cost.to_string());
    }
    let caveat = if usage.estimated_calls > 0 {
        " (estimated)"
    } else {
        ""
    };
    parts.join(" · ") + caveat
}
