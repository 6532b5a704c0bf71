//! A request for a person's decision.

use stepgate_core::{ApprovalView, Approvers, CapUse, Interruption, Json, Timestamp};
use stepgate_view::Brief;

use super::{Fields, arguments, pretty, roughly};
use crate::terminal::{Line, Tone};

/// What led to a request is cut to this, so that the request stays on the screen.
const CONTEXT_COLUMNS: usize = 100;

/// Shows everything that the approval's hash covers. Nothing is ever shortened.
pub(crate) fn request(approval: &ApprovalView, now: Timestamp) -> Vec<Line> {
    briefed(approval, &Brief::default(), now)
}

/// The same, after what led to it.
pub(crate) fn briefed(approval: &ApprovalView, brief: &Brief, now: Timestamp) -> Vec<Line> {
    let mut fields = Fields::default();
    let start = |text: &str| {
        Line::new(Tone::Plain, text.trim().lines().next().unwrap_or_default())
            .clipped(CONTEXT_COLUMNS)
    };
    fields.lines("user asked", brief.asked_for.iter().map(|text| start(text)));
    let earlier = brief.earlier.iter().map(|call| {
        let line = Line::new(Tone::Plain, &call.tool).faint(format!(
            " {} {}",
            call.outcome,
            call.args.as_written()
        ));
        line.clipped(CONTEXT_COLUMNS)
    });
    fields.lines("before it", earlier);
    if let Some(tool) = &approval.tool {
        let description = Some(&brief.description).filter(|it| !it.is_empty());
        fields.lines(
            "tool",
            [Line::new(Tone::Strong, tool)]
                .into_iter()
                .chain(description.map(|it| start(it))),
        );
    }
    let subject = if approval.tool.is_some() {
        "arguments"
    } else {
        "result"
    };
    match parsed_commands(approval) {
        Some((commands, rest)) => {
            fields.lines("parsed as", commands);
            fields.lines(subject, arguments::lines(&rest, &brief.schema));
        }
        None => fields.lines(subject, arguments::lines(&approval.args, &brief.schema)),
    }
    fields.each("why", Brief::reason_for(approval));
    let cap = |it: &CapUse| {
        format!(
            "{}: {} of {} used, and this adds {}",
            it.name, it.used, it.max, it.amount
        )
    };
    fields.each("cap", brief.caps.iter().map(cap));
    fields.each("rule", &approval.rule);
    fields.lines("grants", unless_null(&approval.capability));
    match approval.presentation.decode::<Interruption>() {
        Ok(interruption) if approval.is_interruption() => {
            add_interruption(&mut fields, &interruption)
        }
        _ => fields.lines("details", unless_null(&approval.presentation)),
    }
    if approval.approvers != Approvers::default() {
        fields.one("approvers", &approval.approvers);
        fields.each("approved by", approval.votes.iter().map(|vote| &vote.by));
    }
    match approval.expires_at {
        Some(at) if at > now => fields.one("expires", format!("in {}", roughly(at.since(now)))),
        Some(at) => {
            let age = roughly(now.since(at));
            fields.one(
                "expires",
                format!("{age} ago: it cannot be granted any more"),
            );
        }
        None => {}
    }
    fields.lines("hash", [Line::new(Tone::Faint, approval.hash)]);

    let title = if approval.is_interruption() {
        "Outcome unknown"
    } else {
        "Approval needed"
    };
    let place = format!(
        "  run {} · {} · {}",
        approval.run, approval.id, approval.kind
    );
    fields.under(Line::new(Tone::Attention, title).faint(place))
}

/// For a hook's shell call: a line for each command that it was parsed into, and its other arguments. Spelt out
/// like those, the commands would push the command line off the screen.
fn parsed_commands(approval: &ApprovalView) -> Option<(Vec<Line>, Json)> {
    let (_, commands) = approval
        .args
        .entries()?
        .find(|(key, _)| key == "commands")?;
    let commands = commands.items()?;
    let commands = Vec::from_iter(commands.map(|it| Line::new(Tone::Faint, it.as_str())));
    let mut rest = approval.args.value().as_object()?.clone();
    rest.remove("commands");
    let is_hooks = approval.tool.as_deref() == Some("shell") && rest.contains_key("impact");
    (is_hooks && !commands.is_empty()).then(|| (commands, serde_json::Value::from(rest).into()))
}

/// What the approval is about, in a word or two.
pub(crate) fn subject(approval: &ApprovalView) -> &str {
    approval.tool.as_deref().unwrap_or("the result")
}

fn add_interruption(fields: &mut Fields, interruption: &Interruption) {
    fields.text("cause", Some(&interruption.cause));
    fields.one("attempts", interruption.attempts);
    fields.one("key", &interruption.idempotency_key);
    if let Some(end) = interruption.late_end {
        let mut answer = vec![Line::new(Tone::Strong, end)];
        answer.extend(unless_null(&interruption.late_result));
        fields.lines("late answer", answer);
    }
}

fn unless_null(json: &Json) -> Vec<Line> {
    if json.is_null() {
        Vec::new()
    } else {
        pretty(json)
    }
}
