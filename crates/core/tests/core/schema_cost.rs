//! Checking arguments costs in proportion to their size, whatever the schema.

use stepgate_core::{ArgumentCheck, Effect, Limits, ToolSpec};

use crate::support::{Value, json};

fn check(schema: Value, args: &Value) -> Result<(), String> {
    let spec = ToolSpec::new("find", "", Effect::ReadOnly, schema);
    let checked = (ArgumentCheck::new(&spec).unwrap()).check(&args.to_string(), &Limits::default());
    checked.map(drop).map_err(|problem| problem.to_string())
}

/// A filter is `and`, `or` or `not` over filters, or `eq`.
fn filters(combinator: &str, closed_by: &str) -> Value {
    let over_filters = |op| {
        let args = json!({"type": "array", "items": {"$ref": "#/$defs/f"}});
        json!({"properties": {"args": args, "op": {"pattern": op}}, "required": ["op"], closed_by: false})
    };
    let eq = json!({"properties": {"op": {"const": "eq"}}, "required": ["op"], closed_by: false});
    let kinds = [
        over_filters("^and"),
        over_filters("^or"),
        over_filters("^not"),
        eq,
    ];
    json!({"$defs": {"f": {combinator: kinds}}, "properties": {"where": {"$ref": "#/$defs/f"}}})
}

fn nested(depth: usize, leaf: &str) -> Value {
    let wrap = |inner, _| json!({"op": "and", "args": [inner]});
    json!({"where": (0..depth).fold(json!({"op": leaf}), wrap)})
}

#[test]
fn a_misspelt_leaf_deep_in_a_recursive_schema_is_invalid_and_the_right_one_is_valid() {
    for combinator in ["anyOf", "oneOf"] {
        for closed_by in ["additionalProperties", "unevaluatedProperties"] {
            let schema = || filters(combinator, closed_by);
            assert_eq!(check(schema(), &nested(30, "eq")), Ok(()));
            let problem = check(schema(), &nested(30, "equals")).unwrap_err();
            assert!(
                problem.contains("at /where: ") && problem.contains(combinator),
                "{problem}"
            );
        }
    }
}

#[test]
fn a_schema_that_fans_out_on_one_value_gives_its_answer() {
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
        (format!("d{n}"), json!({"anyOf": [next, {"allOf": [next]}]}))
    };
    let mut levels = Value::from_iter((0..40).map(level));
    levels["d40"] = json!({"type": "string"});
    let schema = || json!({"$defs": levels, "properties": {"a": {"$ref": "#/$defs/d0"}}});
    assert_eq!(check(schema(), &json!({"a": "text"})), Ok(()));
    let problem = check(schema(), &json!({"a": 1})).unwrap_err();
    assert!(problem.contains("do not fit the schema"), "{problem}");
}

#[test]
fn arguments_that_take_too_many_steps_are_refused_and_never_passed_unchecked() {
    let schema = |passes| {
        let pass = |n: usize| json!({"items": {"not": {"const": n + 1}}});
        json!({"not": {"not": {"allOf": Vec::from_iter((0..passes).map(pass))}}})
    };
    let zeros = Value::from(vec![0; 1000]);
    assert_eq!(check(schema(100), &zeros), Ok(()));
    assert!(
        check(schema(1500), &zeros)
            .unwrap_err()
            .contains("too many steps")
    );
}

#[test]
fn the_first_fault_is_named_however_many_follow_and_however_long_its_value() {
    let schema = || json!({"items": {"type": "integer"}});
    let mut items = vec![json!(0); 20_000];
    items[19_999] = json!({"long": "x".repeat(5000)});
    let problem = check(schema(), &items.clone().into()).unwrap_err();
    assert!(
        problem.ends_with(r#"at /19999: value is not of type "integer""#),
        "{problem}"
    );

    items[7..].fill(json!("a"));
    let problem = check(schema(), &items.into()).unwrap_err();
    assert!(
        problem.ends_with(r#"at /7: "a" is not of type "integer""#),
        "{problem}"
    );
}
