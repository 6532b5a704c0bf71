//! Why an expression failed, in words that hold none of its values, since those may be secret.

use cel::common::value::Val;
use cel::{ExecutionError, Value};

const MAX_FIELD_CHARS: usize = 64;

/// `code` is the expression that failed.
pub(super) fn describe(error: &ExecutionError, code: &str) -> String {
    let of = |value: &Value| named(&value.type_of().to_string()).to_owned();
    match error {
        ExecutionError::FunctionError { function, message } if function.is_empty() => {
            message.clone()
        }
        ExecutionError::FunctionError { function, .. } => {
            format!("`{function}` cannot use what it was given")
        }
        // A key that the expression does not spell out came from its data.
        ExecutionError::NoSuchKey(key) if key.len() <= MAX_FIELD_CHARS && code.contains(&**key) => {
            format!("there is no field `{key}`")
        }
        ExecutionError::NoSuchKey(_) => "a map lacks the key that is looked up".to_owned(),
        ExecutionError::IndexOutOfBounds(_) => {
            "a list has no item at the place that is asked for".to_owned()
        }
        ExecutionError::ValuesNotComparable(a, b) => {
            format!("{} cannot be compared with {}", of(a), of(b))
        }
        ExecutionError::NoSuchOverload(call) => {
            let given = Vec::from_iter(call.argument_types().iter().map(|name| named(name)));
            match (call.function().trim_matches(['_', '@']), &*given) {
                ("." | "[_]", [whole, _]) => format!("{whole} has no such field or item"),
                (function, given) => format!("`{function}` cannot take {}", given.join(" and ")),
            }
        }
        ExecutionError::UnexpectedType { got, want } => {
            format!("it found {} where it needs {}", named(got), named(want))
        }
        ExecutionError::Overflow(..) => "a number or a time grows too large".to_owned(),
        _ => "a value is not of the kind that it needs".to_owned(),
    }
}

pub(super) fn kind<'a>(value: &'a (dyn Val + '_)) -> &'a str {
    named(value.get_type().name())
}

fn named(cel_type: &str) -> &str {
    match cel_type {
        "int" | "uint" | "double" | "float" | "int|uint|double" => "a number",
        "string" => "text",
        "bool" => "true or false",
        "list" | "iterable" => "a list",
        "map" => "a map",
        "call" => "a call",
        "null_type" => "null",
        "optional_type" => "an optional",
        "google.protobuf.Timestamp" | "timestamp" => "a time",
        "google.protobuf.Duration" | "duration" => "a duration",
        other => other,
    }
}
