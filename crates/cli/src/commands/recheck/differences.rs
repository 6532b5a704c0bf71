//! Listing the calls that would be answered differently.

use std::collections::BTreeMap;
use std::io;

use stepgate_core::{Difference, Rechecked, Ruling};

use crate::display::{counted, outcome};
use crate::terminal::{self, Line, Tone, table};

pub(super) fn lines(found: &Rechecked) -> Vec<Line> {
    let calls = counted(found.checked, "call");
    if found.differences.is_empty() {
        return vec![match found.checked {
            0 => Line::new(Tone::Bad, "✗ ").plain("There is no judged call to check."),
            _ => Line::new(Tone::Good, "✓ ").plain(format!(
                "{calls} checked: the policy gives the same answers as before"
            )),
        }];
    }

    let columns = terminal::columns(io::stdout());
    let mut lines = Vec::new();
    let mut by_rule: BTreeMap<_, usize> = BTreeMap::new();
    for difference in &found.differences {
        let (run, call, status) = (&difference.run, difference.call, difference.status);
        let place = format!("  run {run} · {call} · {status}");
        let args = Line::new(Tone::Faint, &difference.args);
        let change = change(difference)
            .plain(format!(" ({})", cause(difference)))
            .optional(Tone::Plain, ": ", difference.reason.as_ref());
        lines.push(Line::new(Tone::Strong, &difference.tool).faint(place));
        lines.push(args.indented(2).clipped(columns));
        lines.push(change.indented(2));
        *by_rule.entry(cause(difference)).or_default() += 1;
    }
    let changed = found.differences.len();
    let total = format!("{changed} of {calls} would be answered differently");
    lines.extend([Line::default(), Line::new(Tone::Strong, total)]);
    let rows = by_rule.into_iter().map(|(rule, count)| {
        vec![
            Line::new(Tone::Plain, count).indented(2),
            Line::new(Tone::Plain, rule),
        ]
    });
    lines.extend(table(rows));
    lines
}

fn change(difference: &Difference) -> Line {
    let was = outcome(difference.was);
    match difference.now {
        Ruling::Judged(now) if now == difference.was => was.plain(", under another hash"),
        Ruling::Judged(now) => was.plain(" → ").join(outcome(now)),
        other => was.plain(" → ").with(Tone::Bad, other),
    }
}

fn cause(difference: &Difference) -> String {
    match (&difference.rule, difference.now) {
        (Some(rule), _) if difference.policy_failed => format!("rule {rule}, which failed"),
        (Some(rule), _) => format!("rule {rule}"),
        (None, Ruling::Judged(_)) => "the default for its effect".to_owned(),
        (None, _) => "the tool's spec".to_owned(),
    }
}
