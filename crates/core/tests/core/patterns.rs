//! Patterns in schemas, as people write them for JavaScript.

use crate::support::*;

fn compiled(schema: serde_json::Value) -> Result<ArgumentCheck, InvalidInput> {
    ArgumentCheck::new(&ToolSpec::new("t", "", Effect::ReadOnly, schema))
}

fn admits(check: &ArgumentCheck, args: &serde_json::Value) -> bool {
    check.check(&args.to_string(), &Limits::default()).is_ok()
}

#[test]
fn a_loose_pattern_means_what_it_does_in_javascript() {
    for (pattern, fitting, unfitting) in [
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[.-\d]+$", "1-2.", "/"),
        (r"^[^\s-_]+$", "aZ", "a-"),
        (r"^[\d-a-c]+$", "1-ac", "b"),
        (r"^[a-c\d-]+{$", "b-1{", "d{"),
        (r"^[^]{2}$", "\n]", "abc"),
        (r"^a[]?$", "a", "a]"),
        (r"^{\w{2}}$", "{ab}", "{abc}"),
        (r"^\p{Lu}[\w-.]$", "É-", "é-"),
        (r"^\[\d-[\\-a\d-.]$", "[1-_", "[1-b"),
    ] {
        let check = compiled(json!({"properties": {"a": {"pattern": pattern}}})).unwrap();
        assert!(admits(&check, &json!({"a": fitting})), "{pattern}");
        assert!(!admits(&check, &json!({"a": unfitting})), "{pattern}");
    }
}

#[test]
fn it_is_read_wherever_a_schema_has_patterns_and_not_in_its_values() {
    let loose = json!({"pattern": r"^[\w-.]+$"});
    let check = compiled(json!({
        "$defs": {"enum": loose},
        "properties": {"const": {"anyOf": [{"$ref": "#/$defs/enum"}]}, "kind": {"const": loose}},
        "patternProperties": {r"^x[\d-.]$": {"type": "array", "items": loose}},
    }))
    .unwrap();
    assert!(admits(
        &check,
        &json!({"const": "a.b", "kind": loose, "x-": ["a"]})
    ));
    for args in [
        json!({"const": "/"}),
        json!({"x-": 1}),
        json!({"x1": ["/"]}),
    ] {
        assert!(!admits(&check, &args), "{args}");
    }
}

#[test]
fn one_that_is_wrong_or_that_languages_read_differently_is_refused_as_it_was_written() {
    for pattern in [r"[\w-.](", "a{,3}", r"a\Z", "[z-a]"] {
        let error = compiled(json!({"pattern": pattern})).unwrap_err();
        let quoted = json!(pattern).to_string();
        assert!(error.to_string().contains(&quoted), "{error}");
    }
    let twins = json!({"patternProperties": {r"[\w-.]": false, r"[\w\-.]": true}});
    assert!(compiled(twins).is_err());
}
