//! A call's arguments, laid out to be judged at a glance.

use stepgate_core::Json;
use stepgate_view::{Change, Field, Shown};

use super::{pretty, value};
use crate::terminal::{Line, Tone};

/// All of `args`. Each line of a text has a bar before it, so that no text can pass for another argument.
pub(super) fn lines(args: &Json, schema: &Json) -> Vec<Line> {
    match Field::all_of(args, schema).as_slice() {
        [] if args.to_text().is_some() => barred(value(args)).collect(),
        [] => pretty(args),
        all => all.iter().flat_map(field).collect(),
    }
}

fn barred(lines: impl IntoIterator<Item = Line>) -> impl Iterator<Item = Line> {
    lines
        .into_iter()
        .map(|line| Line::new(Tone::Faint, "│ ").join(line))
}

fn field(Field { name, shown }: &Field) -> Vec<Line> {
    let quoted = |name: &str| serde_json::Value::from(name);
    let heading = Line::new(Tone::Faint, format!("{}: ", quoted(name)));
    let (heading, body) = match shown {
        Shown::Short(json) => (heading.plain(json.as_written()), Vec::new()),
        Shown::Data(json) => (heading, pretty(json)),
        Shown::Text(text) | Shown::Code(text) => (
            heading,
            barred(text.split('\n').map(Line::tabbed)).collect(),
        ),
        Shown::Diff { new_name, lines } => {
            let heading = Line::new(
                Tone::Faint,
                format!("{} → {}:", quoted(name), quoted(new_name)),
            );
            (heading, barred(lines.iter().map(changed)).collect())
        }
        Shown::Parts(parts) => {
            let part = |(index, fields): (usize, &Vec<Field>)| {
                let lines = fields.iter().flat_map(field).map(|line| line.indented(2));
                Vec::from_iter(
                    [Line::new(Tone::Faint, format!("[{index}]"))]
                        .into_iter()
                        .chain(lines),
                )
            };
            (heading, parts.iter().enumerate().flat_map(part).collect())
        }
    };
    [heading]
        .into_iter()
        .chain(body.into_iter().map(|line| line.indented(2)))
        .collect()
}

fn changed((change, line): &(Change, String)) -> Line {
    let sign = match change {
        Change::Kept => Line::new(Tone::Plain, "  "),
        Change::Removed => Line::new(Tone::Bad, "- "),
        Change::Added => Line::new(Tone::Good, "+ "),
    };
    sign.join(Line::tabbed(line.strip_suffix('\n').unwrap_or(line)))
}
