//! Rendering untrusted text so that every character is visible.
//!
//! Each piece is a `<bdi>`, so that right-to-left writing cannot reorder what stands beside it.

use maud::{Markup, html};
use stepgate_core::Json;
use stepgate_visible::{escape, is_hidden};

/// Below this many levels, a value is shown as indented JSON and not as tables.
const MAX_NESTING: usize = 4;

/// Text on one line.
pub(super) fn line(text: &str) -> Markup {
    html! { bdi { (marked(text, is_hidden)) } }
}

/// Text that keeps its lines.
pub(super) fn prose(text: &str) -> Markup {
    html! { bdi.prose { (marked(text, |c| is_hidden(c) && !matches!(c, '\n' | '\t'))) } }
}

/// Lines of a program, as they are.
pub(super) fn code(text: &str) -> Markup {
    html! { pre.code { (prose(text)) } }
}

/// The start of `text`, and how many bytes are left out.
pub(super) fn start_of(text: &str, bytes: usize) -> (&str, usize) {
    let (start, rest) = text.split_at(text.floor_char_boundary(bytes));
    (start, rest.len())
}

/// A hint of a value, for a list. What was cut is marked.
pub(super) fn glimpse(json: &Json) -> Markup {
    const MEMBERS: usize = 4;
    let short = |json: &Json| {
        let (start, rest) = start_of(json.as_str(), 60);
        html! { (line(start)) @if rest > 0 { "…" } }
    };
    let members = json.entries().map(|members| {
        let mut members = Vec::from_iter(members);
        members
            .sort_by_key(|(_, value)| value.as_str().len() > 60 || value.as_str().contains("\\n"));
        members
    });
    html! {
        span.glimpse {
            @if let Some(members) = members {
                @for (key, value) in members.iter().take(MEMBERS) {
                    span { span.faint { (line(start_of(key, 40).0)) } " " (short(value)) }
                }
                @if members.len() > MEMBERS { span.faint { "and " (members.len() - MEMBERS) " more" } }
            } @else { (short(json)) }
        }
    }
}

/// All of a value.
pub(super) fn value(json: &Json) -> Markup {
    html! { div.value { (nested(json, 0)) } }
}

pub(super) fn nested(json: &Json, depth: usize) -> Markup {
    let row = |key: Markup, value| html! { dt { (key) } dd { (nested(&value, depth + 1)) } };
    match json.as_str().as_bytes() {
        [b'{' | b'[', ..] if depth >= MAX_NESTING => {
            html! { code.json { (prose(&format!("{json:#}"))) } }
        }
        [b'{', b'"', ..] => {
            html! { dl { @for (key, value) in json.entries().into_iter().flatten() {
                (row(name(&key), value))
            } } }
        }
        [b'[', b'"', ..]
            if let [only] = &Vec::from_iter(json.items().into_iter().flatten())[..] =>
        {
            html! { span.faint { "[" } (nested(only, depth)) span.faint { "]" } }
        }
        [b'[', _, _, ..] => {
            html! { dl { @for (index, item) in json.items().into_iter().flatten().enumerate() {
                (row(html! { span.index { (index) } }, item))
            } } }
        }
        _ => (json.to_text()).map_or_else(|| html! { code { (json) } }, |text| quoted(&text)),
    }
}

/// The name of a field, in quotes if it has spaces.
pub(super) fn name(key: &str) -> Markup {
    if key.is_empty() || key.contains(char::is_whitespace) {
        quoted(key)
    } else {
        line(key)
    }
}

/// A string in which a line's end or a tab cannot be taken for spaces.
pub(super) fn quoted(text: &str) -> Markup {
    html! {
        q { bdi.prose {
            @for piece in text.split_inclusive(['\n', '\t']) {
                (marked(piece.trim_end_matches(['\n', '\t']), is_hidden))
                @if piece.ends_with('\n') { span.newline {} "\n" }
                @if piece.ends_with('\t') { span.tab {} "\t" }
            }
        } }
    }
}

/// Indented JSON for a person to edit. Its escapes are JSON's own, so it means the same.
pub(super) fn editable(json: &Json) -> String {
    let indented = format!("{json:#}");
    Vec::from_iter(indented.split('\n').map(escape)).join("\n")
}

/// What was typed in a box, whose line ends a browser sends as CRLF.
pub(super) fn typed(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Decodes a one-line field, in which hidden characters are written as escapes such as `\u202e`.
pub(super) fn unescape(mut text: &str) -> String {
    let mut meant = String::new();
    while let Some(at) = text.find("\\u") {
        // One escape, or the two of a surrogate pair.
        let hidden = [6, 12].into_iter().find_map(|length| {
            let spelled = text.get(at..at + length)?;
            let character = serde_json::from_str(&format!("\"{spelled}\"")).ok()?;
            is_hidden(character).then_some((character, length))
        });
        let (character, length) = hidden.unwrap_or(('\\', 1));
        meant += &text[..at];
        meant.push(character);
        text = &text[at + length..];
    }
    meant + text
}

fn marked(mut text: &str, hides: impl Fn(char) -> bool) -> Markup {
    let pieces = std::iter::from_fn(|| {
        let (plain, rest) = text.split_at(text.find(&hides).unwrap_or(text.len()));
        let (hidden, rest) = rest.split_at(rest.find(|c| !hides(c)).unwrap_or(rest.len()));
        (!std::mem::replace(&mut text, rest).is_empty()).then_some((plain, hidden))
    });
    html! {
        @for (plain, hidden) in pieces {
            (plain)
            @if !hidden.is_empty() { mark dir="ltr" title="Hidden characters" { (escape(hidden)) } }
        }
    }
}
