//! Writes canonical JSON text.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// The canonical text of `value`, or `None` if it is nested deeper than `max_depth`.
pub(super) fn canonical(value: &Value, max_depth: usize) -> Option<String> {
    let mut out = String::with_capacity(128);
    write_value(&mut out, value, max_depth)?;
    Some(out)
}

/// The canonical text of a string.
pub(super) fn string(text: &str) -> String {
    let mut out = String::new();
    write_string(&mut out, text);
    out
}

/// Keys go by their UTF-16 code units, which up to the first that is not ASCII are their bytes.
pub(super) fn order(a: &str, b: &str) -> Ordering {
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        None => a.len().cmp(&b.len()),
        Some((a, b)) if a.is_ascii() || b.is_ascii() => a.cmp(&b),
        Some(_) => a.encode_utf16().cmp(b.encode_utf16()),
    }
}

fn write_value(out: &mut String, value: &Value, levels: usize) -> Option<()> {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(true) => out.push_str("true"),
        Value::Bool(false) => out.push_str("false"),
        Value::Number(number) => write_number(out, number),
        Value::String(text) => write_string(out, text),
        Value::Array(items) => {
            let levels = levels.checked_sub(1)?;
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_value(out, item, levels)?;
            }
            out.push(']');
        }
        Value::Object(members) => {
            let levels = levels.checked_sub(1)?;
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by(|(a, _), (b, _)| order(a, b));
            out.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_string(out, key);
                out.push(':');
                write_value(out, member, levels)?;
            }
            out.push('}');
        }
    }
    Some(())
}

fn write_number(out: &mut String, number: &Number) {
    if let Some(integer) = number.as_u64() {
        out.push_str(&integer.to_string());
    } else if let Some(integer) = number.as_i64() {
        out.push_str(&integer.to_string());
    } else if let Some(double) = number.as_f64() {
        out.push_str(ryu_js::Buffer::new().format_finite(double));
    } else {
        // Only `arbitrary_precision` holds a number that no double can: its digits stay, as text.
        write_string(out, &number.to_string());
    }
}

fn write_string(out: &mut String, text: &str) {
    out.reserve(text.len() + 8);
    out.push('"');
    let mut rest = text;
    while let Some(at) = first_special(rest.as_bytes()) {
        out.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            control => out.push_str(&format!("\\u{control:04x}")),
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
    out.push('"');
}

/// The first byte that cannot stand as it is in a string. Most strings are short. Past their length,
/// whole blocks are tested with no branch inside, which the compiler turns into vector instructions.
pub(super) fn first_special(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    let is_special = |byte: &u8| (*byte < 0x20) | (*byte == b'"') | (*byte == b'\\');
    let is_plain =
        |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | is_special(byte));
    bytes.iter().take(BLOCK).position(is_special).or_else(|| {
        let plain = BLOCK * bytes.as_chunks().0.iter().take_while(is_plain).count();
        Some(plain + bytes[plain..].iter().position(is_special)?)
    })
}
