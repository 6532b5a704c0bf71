//! The JSON boundary: any bytes as a call's arguments and as a tool's result.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use stepgate_core::{ArgumentCheck, Effect, Json, Limits, Output, Part, ToolSpec};

/// Recursive, and with a keyword for each type, so that the validator walks all of any value.
static CHECK: LazyLock<ArgumentCheck> = LazyLock::new(|| {
    let schema = json!({
        "properties": {"amount": {"type": "integer", "minimum": 1, "multipleOf": 5}},
        "additionalProperties": {"$ref": "#"},
        "items": {"$ref": "#"},
        "uniqueItems": true,
        "maxLength": 40,
        "pattern": "^[^!]*$",
        "exclusiveMaximum": 1e300,
    });
    ArgumentCheck::new(&ToolSpec::new("tool", "", Effect::ReadOnly, schema)).unwrap()
});

fuzz_target!(|bytes: &[u8]| {
    as_result(bytes);
    let Ok(text) = str::from_utf8(bytes) else {
        return;
    };
    let parsed = Json::parse(text);
    if let Ok(checked) = CHECK.check(text, &Limits::default()) {
        assert_eq!(
            Ok(&checked),
            parsed.as_ref().map_err(drop),
            "another value was validated"
        );
    }
    match (parsed, serde_json::from_str::<Value>(text)) {
        (Ok(json), theirs) => {
            is_canonical(&json);
            match theirs {
                Ok(theirs) => assert!(same(json.value(), &theirs), "{json} is not {theirs}"),
                Err(error) => assert!(error.to_string().contains("recursion limit"), "{error}"),
            }
        }
        (Err(error), _) => assert!(!error.to_string().is_empty()),
    }
});

/// What is stored reads back as what was judged.
fn is_canonical(json: &Json) {
    assert_eq!(&Json::from(json.value()), json);
    let stored = serde_json::to_string(json).unwrap();
    assert_eq!(stored, json.as_str());
    assert_eq!(&serde_json::from_str::<Json>(&stored).unwrap(), json);
    for text in [json.as_str(), json.as_written(), &format!("{json:#}")] {
        assert_eq!(&Json::parse(text).unwrap(), json);
    }
}

/// A result is never refused and loses nothing.
fn as_result(bytes: &[u8]) {
    let output = Output::from_bytes(bytes.to_vec());
    match output.parts() {
        [Part::Text(text)] => assert_eq!(text.as_bytes(), bytes),
        [Part::Other(blob)] => assert_eq!(blob.bytes(), bytes),
        [Part::Json(json)] => assert!(same(json.value(), &serde_json::from_slice(bytes).unwrap())),
        parts => panic!("bytes became {parts:?}"),
    }
    let stored = serde_json::to_vec(output.parts()).unwrap();
    assert_eq!(
        serde_json::from_slice::<Vec<Part>>(&stored).unwrap(),
        output.parts()
    );
    is_canonical(&output.to_json());
}

/// Equal, but for the spelling of numbers. What they read as an integer keeps every digit.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) if b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => ours == theirs,
    }
}
