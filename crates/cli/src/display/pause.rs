//! A run at a breakpoint.

use std::io;

use stepgate_core::Json;
use stepgate_debug::{Pause, Placed, Point};

use super::{counted, step, value};
use crate::terminal::{self, Line, Tone, prose, table};

/// Where it has stopped, and a glimpse of what it has in hand.
pub(crate) fn brief(pause: &Pause) -> Vec<Line> {
    let columns = terminal::columns(io::stderr());
    let side = if matches!(pause.at, Point::AfterCall | Point::AfterModel) {
        "after"
    } else {
        "before"
    };
    let subject = pause.call.as_ref().map_or("the model", |call| &call.tool);
    let causes = String::from_iter(
        pause
            .breakpoints
            .iter()
            .map(|id| format!(", breakpoint {id}")),
    );
    let heading =
        Line::new(Tone::Attention, format!("Stopped {side} ")).with(Tone::Strong, subject);
    let mut lines = vec![heading.faint(format!(" (step {}{causes})", pause.step))];
    let mut add = |line: Line| lines.push(line.indented(2).clipped(columns));
    if let Some(why) = &pause.condition_error {
        add(Line::new(Tone::Bad, format!("Its condition failed: {why}")));
    }
    pause
        .call
        .iter()
        .flat_map(|call| step::call(call, columns))
        .for_each(&mut add);
    if let Some(request) = &pause.request {
        add(Line::new(
            Tone::Faint,
            format!(
                "A request that offers {}",
                counted(request.tools.len(), "tool")
            ),
        ));
    }
    if let Some(reply) = &pause.reply {
        prose(&reply.text).take(3).for_each(&mut add);
        for call in &reply.calls {
            add(Line::new(Tone::Strong, &call.tool)
                .plain(' ')
                .plain(&call.args));
        }
    }
    pause
        .error
        .iter()
        .for_each(|error| add(Line::new(Tone::Bad, error)));
    lines
}

/// All that it has in hand, with nothing cut.
pub(crate) fn whole(pause: &Pause) -> Vec<Line> {
    let call = pause.call.as_ref();
    let parts = [
        ("Arguments", call.map(|call| call.args.clone())),
        (
            "Result",
            call.filter(|_| pause.at == Point::AfterCall)
                .map(|call| call.result.clone()),
        ),
        (
            "Request",
            pause
                .request
                .as_ref()
                .and_then(|request| Json::encode(request).ok()),
        ),
        (
            "Reply",
            pause
                .reply
                .as_ref()
                .and_then(|reply| Json::encode(reply).ok()),
        ),
        (
            "Error",
            pause
                .error
                .as_ref()
                .and_then(|error| Json::encode(error).ok()),
        ),
        (
            "Notes",
            Json::encode(&pause.notes)
                .ok()
                .filter(|_| !pause.notes.is_empty()),
        ),
    ];
    let mut lines = Vec::new();
    for (title, json) in parts {
        if let Some(json) = json {
            lines.push(Line::new(Tone::Strong, title));
            lines.extend(value(&json).into_iter().map(|line| line.indented(2)));
        }
    }
    lines
}

pub(crate) fn breakpoints(all: &[Placed]) -> Vec<Line> {
    if all.is_empty() {
        return vec![Line::new(Tone::Faint, "No breakpoints")];
    }
    table(all.iter().map(|one| {
        vec![
            Line::new(Tone::Faint, format!("breakpoint {}", one.id)),
            Line::new(Tone::Plain, &one.breakpoint),
            Line::new(Tone::Faint, counted(one.hits, "hit")),
        ]
    }))
}
