//! Times, amounts and states, as every page writes them.

use std::time::Duration;

use maud::{Markup, html};
use stepgate_core::{
    ApprovalStatus, ApprovalView, CallStatus, Closed, Money, RunStatus, RunSummary, Timestamp,
    WaitingFor,
};

use stepgate_core::model::Usage;
use stepgate_view::{Ending, Source};

use super::text::line;

/// A length of time, to about two figures.
pub(super) fn span(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{} ms", span.as_millis()),
        1..10 => format!("{:.1} s", span.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// To the second, in UTC.
pub(super) fn utc(at: Timestamp) -> String {
    format!("{at:.19} UTC").replacen('T', " ", 1)
}

/// The date and the time of day.
pub(super) fn clock(at: Timestamp) -> Markup {
    html! { time datetime=(format!("{at:.23}Z")) { (utc(at)) } }
}

/// How long ago `at` was, or how soon it is, and then the time itself.
pub(super) fn when(at: Timestamp, now: Timestamp) -> Markup {
    let minutes = |span: Duration| match span.as_secs() {
        ..60 => None,
        60..120 => Some("1 min".to_owned()),
        _ => Some(self::span(span)),
    };
    let words = if at > now {
        minutes(at.since(now)).map_or_else(
            || "in under a minute".to_owned(),
            |span| format!("in {span}"),
        )
    } else {
        minutes(now.since(at)).map_or_else(|| "just now".to_owned(), |span| span + " ago")
    };
    let [day, today] = [at, now].map(|it| format!("{it:.10}"));
    let exact = format!("{at:.16} UTC").replacen('T', " ", 1);
    let exact = if day == today {
        &exact[day.len() + 1..]
    } else {
        &exact
    };
    html! { time datetime=(format!("{at:.23}Z")) { (words) " " span.exact { (exact) } } }
}

/// With its thousands set apart.
pub(super) fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub(super) fn counted(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number))
}

/// Rounds to cents from a dollar up, and below that to hundredths of a cent. Smaller amounts are not
/// rounded.
pub(super) fn money(amount: Money) -> Money {
    let unit = match amount.micros() {
        ..100 => 1,
        100..1_000_000 => 100,
        _ => 10_000,
    };
    Money::from_micros(amount.micros().saturating_add(unit / 2) / unit * unit)
}

/// What a run's models have cost.
pub(super) fn cost(usage: &Usage) -> String {
    match usage.model_calls {
        0 => "none".to_owned(),
        _ if usage.is_unpriced() => "unknown".to_owned(),
        _ => money(usage.cost).to_string(),
    }
}

/// One of the core's words, as a person writes it.
pub(super) fn words(word: impl ToString) -> String {
    word.to_string().replace('_', " ")
}

/// The class that colours a status.
pub(super) fn tone(status: RunStatus) -> &'static str {
    match status {
        RunStatus::Completed => "good",
        RunStatus::Failed => "bad",
        RunStatus::Waiting | RunStatus::Paused => "wait",
        RunStatus::Running | RunStatus::Queued => "busy",
        _ => "plain",
    }
}

pub(super) fn run_badge(run: &RunSummary) -> Markup {
    let says = match run.waiting_for {
        Some(WaitingFor::Approval) => "needs a decision",
        Some(WaitingFor::Reply) => "needs a reply",
        _ => run.status.as_str(),
    };
    html! { span.badge.(tone(run.status)) { (says) } }
}

pub(super) fn call_tone(status: CallStatus) -> &'static str {
    match status {
        CallStatus::Succeeded => "good",
        CallStatus::Invalid | CallStatus::Denied | CallStatus::Rejected | CallStatus::Failed => {
            "bad"
        }
        CallStatus::AwaitingApproval => "wait",
        CallStatus::Executing => "busy",
        CallStatus::Unknown => "unknown",
        _ => "plain",
    }
}

pub(super) fn approval_badge(approval: &ApprovalView) -> Markup {
    let status = approval.status;
    let (tone, says) = match status {
        _ if approval
            .closing
            .as_ref()
            .is_some_and(|it| it.how == Closed::Edited) =>
        {
            ("good", "edited")
        }
        ApprovalStatus::Pending => ("wait", "pending"),
        ApprovalStatus::Granted | ApprovalStatus::Spent => ("good", "approved"),
        ApprovalStatus::Resolved => ("good", "settled"),
        ApprovalStatus::Rejected | ApprovalStatus::Expired => ("bad", status.as_str()),
        _ => ("plain", "no longer open"),
    };
    html! { span.badge.(tone) { (says) } }
}

/// Those that people gave it. Stepgate's own are shown in words elsewhere.
pub(super) fn labels(run: &RunSummary) -> Markup {
    let given = run
        .labels
        .iter()
        .filter(|(key, _)| !key.starts_with("stepgate."));
    html! { @for (key, value) in given { span.label { (line(key)) "=" (line(value)) } } }
}

/// Who made a run's calls, and through what.
pub(super) fn source(source: &Source) -> Markup {
    html! { @if let Some(user) = &source.user { (line(user)) " through " } (line(&source.host))
    @if let Some(caller) = source.caller.as_ref().filter(|it| !it.is_empty() && **it != source.host) { " (caller " (line(caller)) ")" } }
}

pub(super) fn ending_badge(ending: Ending) -> Markup {
    let tone = match ending {
        Ending::Succeeded => "good",
        Ending::Failed | Ending::Denied | Ending::Rejected | Ending::Invalid => "bad",
        Ending::Waiting => "wait",
        Ending::Ready | Ending::Running => "busy",
        Ending::Unknown => "unknown",
        _ => "plain",
    };
    html! { span.badge.(tone) { (ending) } }
}

/// What an approval is about, in a word or two.
pub(super) fn subject(approval: &ApprovalView) -> &str {
    approval.tool.as_deref().unwrap_or("the result")
}
