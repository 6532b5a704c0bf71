//! A call's arguments, laid out to be judged at a glance.

use maud::{Markup, html};
use stepgate_core::Json;
use stepgate_view::{Change, Field, Shown};

use super::text::{code, name, nested, prose, quoted, value};

/// All of `args`.
pub(super) fn laid_out(args: &Json, schema: &Json) -> Markup {
    match Field::all_of(args, schema).as_slice() {
        [] => value(args),
        all => html! { div.value { (fields(all)) } },
    }
}

fn fields(all: &[Field]) -> Markup {
    html! { dl { @for field in all {
        @match &field.shown {
            Shown::Short(json) | Shown::Data(json) => { dt { (name(&field.name)) } dd { (nested(json, 1)) } }
            Shown::Text(text) => { dt.wide { (name(&field.name)) } dd.wide { (quoted(text)) } }
            Shown::Code(text) => { dt.wide { (name(&field.name)) } dd.wide { (code(text)) } }
            Shown::Diff { new_name, lines } => {
                dt.wide { (name(&field.name)) " → " (name(new_name)) }
                dd.wide { (diff(lines)) }
            }
            Shown::Parts(parts) => { dt.wide { (name(&field.name)) } dd.wide.stack { @for part in parts { (fields(part)) } } }
        }
    } } }
}

/// A long stretch of lines that stay is folded, but for its ends.
fn diff(lines: &[(Change, String)]) -> Markup {
    const CONTEXT: usize = 3;
    let all = |lines: &[(Change, String)]| {
        html! { @for (change, line) in lines {
            @let text = prose(line.strip_suffix('\n').unwrap_or(line));
            @match change {
                Change::Kept => span { (text) },
                Change::Removed => del.bad { (text) },
                Change::Added => ins.good { (text) },
            }
        } }
    };
    html! { div.code.diff { @for stretch in lines.chunk_by(|a, b| a.0 == b.0) {
        @if stretch[0].0 == Change::Kept && stretch.len() > 3 * CONTEXT {
            @let folded = &stretch[CONTEXT..stretch.len() - CONTEXT];
            (all(&stretch[..CONTEXT]))
            details { summary.faint { (folded.len()) " more lines that stay" } div.diff { (all(folded)) } }
            (all(&stretch[stretch.len() - CONTEXT..]))
        } @else { (all(stretch)) }
    } } }
}
