//! Going through text that is canonical already, without building its value.

use std::borrow::Cow;

use super::parse::{self, Source};
use super::write::{self, first_special};

/// Whether the writer would give exactly `text` for the value that it spells.
pub(super) fn is_canonical(text: &str, max_depth: usize) -> bool {
    after_value(text, max_depth) == Some("")
}

/// The key and the value's text of each member of a canonical object.
pub(super) fn members(text: &str, max_depth: usize) -> Option<Vec<(Cow<'_, str>, &str)>> {
    let mut members = Vec::new();
    after_object(text, max_depth, |key, value| {
        members.push((key.clone(), value));
    })?;
    Some(members)
}

/// What follows the value that `text` begins with, if that is canonical.
fn after_value(text: &str, levels: usize) -> Option<&str> {
    match text.as_bytes().first()? {
        b'{' => after_object(text, levels, |_, _| {}),
        b'[' => after_array(text, levels),
        b'"' => after_string(text),
        b't' => text.strip_prefix("true"),
        b'f' => text.strip_prefix("false"),
        b'n' => text.strip_prefix("null"),
        _ => after_number(text),
    }
}

fn after_object<'a>(
    text: &'a str,
    levels: usize,
    mut member: impl FnMut(&Cow<'a, str>, &'a str),
) -> Option<&'a str> {
    let (mut rest, levels) = (text.strip_prefix('{')?, levels.checked_sub(1)?);
    let mut last: Option<Cow<'_, str>> = None;
    loop {
        if let Some(after) = rest.strip_prefix('}') {
            return Some(after);
        } else if last.is_some() {
            rest = rest.strip_prefix(',')?;
        }
        let after_key = after_string(rest)?;
        let key = unquoted(&rest[..rest.len() - after_key.len()])?;
        if last.is_some_and(|last| write::order(&last, &key).is_ge()) {
            return None;
        }
        let value = after_key.strip_prefix(':')?;
        rest = after_value(value, levels)?;
        member(&key, &value[..value.len() - rest.len()]);
        last = Some(key);
    }
}

fn after_array(text: &str, levels: usize) -> Option<&str> {
    let (mut rest, levels) = (text.strip_prefix('[')?, levels.checked_sub(1)?);
    if !rest.starts_with(']') {
        rest = after_value(rest, levels)?;
        while let Some(item) = rest.strip_prefix(',') {
            rest = after_value(item, levels)?;
        }
    }
    rest.strip_prefix(']')
}

fn after_string(text: &str) -> Option<&str> {
    let mut rest = text.strip_prefix('"')?;
    loop {
        rest = &rest[first_special(rest.as_bytes())?..];
        let length = match rest.as_bytes() {
            [b'"', ..] => return Some(&rest[1..]),
            [b'\\', b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            // These have one of the escapes above.
            [
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0',
                b'8' | b'9' | b'a' | b'c' | b'd',
                ..,
            ] => return None,
            [
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0' | b'1',
                b'0'..=b'9' | b'a'..=b'f',
                ..,
            ] => 6,
            _ => return None,
        };
        rest = &rest[length..];
    }
}

fn after_number(text: &str) -> Option<&str> {
    let is_of_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e');
    let (literal, rest) = text.split_at(text.bytes().take_while(is_of_number).count());
    let is_integer = match literal.as_bytes() {
        [b'1'..=b'9', ..] => literal.parse::<u64>().is_ok(),
        [b'-', b'1'..=b'9', ..] => literal.parse::<i64>().is_ok(),
        _ => false,
    };
    let spells =
        |double: f64| double.is_finite() && ryu_js::Buffer::new().format(double) == literal;
    (is_integer || literal.parse().is_ok_and(spells)).then_some(rest)
}

fn unquoted(quoted: &str) -> Option<Cow<'_, str>> {
    if quoted.bytes().all(|byte| byte != b'\\') {
        return Some(quoted[1..quoted.len() - 1].into());
    }
    let read = parse::parse(quoted, 0, Source::Written).ok()?;
    Some(read.as_str()?.to_owned().into())
}
