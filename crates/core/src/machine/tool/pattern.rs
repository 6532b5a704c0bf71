//! Patterns that were written for another engine than JSON Schema's. They cannot just be refused,
//! because an operator cannot correct an MCP server's schema.

use jsonschema::Draft;
use serde_json::json;

/// What `\w` matches in Python and in Rust.
const WORD: &str = r"\p{L}\p{M}\p{N}\p{Pc}";

/// `pattern` as JavaScript reads it without its `u` flag, if it compiles only when it is read so.
pub(super) fn as_in_javascript(pattern: &str, draft: Draft) -> Option<String> {
    let strict = respelled(pattern);
    (strict != pattern && !compiles(pattern, draft) && compiles(&strict, draft)).then_some(strict)
}

/// `pattern` as Python reads it, if it then compiles under `draft`.
pub(super) fn as_in_python(pattern: &str, draft: Draft) -> Option<String> {
    // Pydantic knows classes such as `[[:alpha:]]`, which here would compile as something else.
    if pattern.contains("[:") && pattern.contains(":]") {
        return None;
    }
    let respelled = respelled(pattern).replace("(?P<", "(?<");
    let (mut rest, mut python, mut is_in_class) = (respelled.as_str(), String::new(), false);
    while let Some(token) = take(&mut rest) {
        match (token, is_in_class) {
            (r"\w", true) => python += WORD,
            (r"\w", false) => python.extend(["[", WORD, "]"]),
            (r"\W", false) => python.extend(["[^", WORD, "]"]),
            (r"\d", _) => python += r"\p{Nd}",
            (r"\D", _) => python += r"\P{Nd}",
            (r"\A", false) => python += "^",
            (r"\Z" | r"\z", false) => python += "$",
            ("{", false) if rest.starts_with(',') => python += "{0",
            _ => python += token,
        }
        is_in_class = token == "[" || (is_in_class && token != "]");
    }
    compiles(&python, draft).then_some(python)
}

/// The drafts up to 7 take fewer patterns than the later ones.
fn compiles(pattern: &str, draft: Draft) -> bool {
    let options = jsonschema::options().offline().with_draft(draft);
    options.build(&json!({"pattern": pattern})).is_ok()
}

/// `{,3}` is left as it is: it is text to JavaScript, and a count to Python.
fn respelled(mut rest: &str) -> String {
    let mut strict = String::new();
    while let Some(token) = take(&mut rest) {
        match token {
            "[" => strict += &class(&mut rest),
            "{" if !rest.starts_with(|next: char| next.is_ascii_digit() || next == ',') => {
                strict += r"\{";
            }
            _ => strict += token,
        }
    }
    strict
}

/// The class whose `[` has just been taken. A hyphen beside a set such as `\w` makes no range.
fn class(rest: &mut &str) -> String {
    let is_set = |token: &str| matches!(token, r"\d" | r"\D" | r"\s" | r"\S" | r"\w" | r"\W");
    let escaped = |token| if token == "-" { r"\-" } else { token };
    let mut class = "[".to_owned();
    if let Some(after) = rest.strip_prefix('^') {
        (*rest, class) = (after, class + "^");
    }
    while let Some(first) = take(rest) {
        match (first, class.as_str()) {
            ("]", "[") => return r"[^\s\S]".to_owned(),
            ("]", "[^") => return r"[\s\S]".to_owned(),
            ("]", _) => return class + "]",
            _ => class += escaped(first),
        }
        let mut ahead = *rest;
        if take(&mut ahead) == Some("-")
            && let Some(last) = take(&mut ahead).filter(|last| *last != "]")
        {
            let is_range = !is_set(first) && !is_set(last);
            class.extend([if is_range { "-" } else { r"\-" }, escaped(last)]);
            *rest = ahead;
        }
    }
    class
}

/// The next character, or the next escape whole.
fn take<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut chars = rest.chars();
    let length = match (chars.next()?, chars.next(), chars.next()) {
        ('\\', Some('p' | 'P' | 'u'), Some('{')) => {
            rest.find('}').map_or(rest.len(), |end| end + 1)
        }
        ('\\', Some('u'), _) => 6,
        ('\\', Some('x'), _) => 4,
        ('\\', Some('c'), _) => 3,
        ('\\', Some(escaped), _) => 1 + escaped.len_utf8(),
        (plain, ..) => plain.len_utf8(),
    };
    let (token, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
    *rest = after;
    Some(token)
}
