//! What is pinned of a tool and how that has changed, for a person to read. Nothing in it is shortened.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use stepgate_mcp::{Change, Definition};

use crate::terminal::{Line, Tone, prose, section};

const CONTEXT_LINES: usize = 2;

/// How a tool differs from its pin. A new tool has no pin, and gives no lines.
pub(super) fn of_pinned_tool(change: &Change) -> Vec<Line> {
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => changed(&change.tool, &text(before), &text(after)),
        (Some(_), None) => vec![heading(Tone::Bad, "gone", &change.tool)],
        (None, _) => Vec::new(),
    }
}

pub(super) fn of_instructions(before: &str, after: &str) -> Vec<Line> {
    changed("instructions", before, after)
}

/// The heading of something that has no pin yet.
pub(super) fn new(name: &str) -> Line {
    heading(Tone::Good, "new", name)
}

fn heading(tone: Tone, what: &str, name: &str) -> Line {
    Line::new(tone, what).plain(' ').with(Tone::Strong, name)
}

fn changed(name: &str, before: &str, after: &str) -> Vec<Line> {
    let heading = heading(Tone::Attention, "changed", name);
    section(heading, 4, between(before, after))
}

/// Everything that is pinned about a tool, except its name.
pub(super) fn whole(tool: &Definition) -> Vec<Line> {
    prose(&text(tool)).collect()
}

/// As [`whole`], with each schema on one line.
pub(super) fn compact(tool: &Definition) -> Vec<Line> {
    prose(&fields(tool, Value::to_string)).collect()
}

fn text(tool: &Definition) -> String {
    fields(tool, |value| format!("{value:#}"))
}

/// The pinned fields as text. Strings come first, indented so that they cannot pose as other fields.
fn fields(tool: &Definition, json: impl Fn(&Value) -> String) -> String {
    let pinned = tool.pinned_part();
    let mut fields: Vec<_> = pinned.value().as_object().into_iter().flatten().collect();
    fields.retain(|(key, value)| *key != "name" && !value.is_null());
    fields.sort_by_key(|(key, value)| (!value.is_string(), *key));
    let field = |(key, value): (&String, &Value)| {
        let label = match key.as_str() {
            "inputSchema" => "arguments",
            "outputSchema" => "result",
            other => other,
        };
        match value.as_str() {
            Some(words) => format!("{label}:\n  {}\n", words.replace('\n', "\n  ")),
            None => format!("{label}: {}\n", json(value)),
        }
    };
    fields.into_iter().map(field).collect()
}

fn between(before: &str, after: &str) -> Vec<Line> {
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(before, after);
    let changes = diff
        .grouped_ops(CONTEXT_LINES)
        .concat()
        .into_iter()
        .flat_map(|stretch| Vec::from_iter(diff.iter_changes(&stretch)));
    let line = |change: similar::Change<&str>| {
        let (tone, sign) = match change.tag() {
            ChangeTag::Delete => (Tone::Bad, "- "),
            ChangeTag::Insert => (Tone::Good, "+ "),
            ChangeTag::Equal => (Tone::Faint, "  "),
        };
        Line::new(tone, sign).with(tone, change.value().trim_end_matches('\n'))
    };
    changes.map(line).collect()
}
