use serde_json::json;

use super::*;

fn holding(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}, "required": ["a"]})
}

fn narrowed(property: Value) -> Option<Value> {
    Some(Allowance::default().admit(&holding(property))?["properties"]["a"].clone())
}

#[test]
fn what_the_subset_lacks_moves_into_the_description() {
    for (full, expected) in [
        (
            json!({"type": "integer", "description": "Cents.", "minimum": 1, "format": "uint32"}),
            json!({"type": "integer", "description": "Cents.\nAlso: {\"format\":\"uint32\",\"minimum\":1}"}),
        ),
        (
            json!({"type": "array", "minItems": 2, "items": {"type": "string", "format": "date"}}),
            json!({"type": "array", "description": "Also: {\"minItems\":2}", "items": {"type": "string", "format": "date"}}),
        ),
        (
            json!({"oneOf": [{"type": "string", "const": "x"}, {"enum": [1, null]}]}),
            json!({"anyOf": [{"const": "x"}, {"enum": [1, null]}]}),
        ),
        (
            json!({"type": "object", "properties": {"minimum": {"type": "null"}}}),
            json!({"type": "object", "properties": {"minimum": {"type": "null"}}, "additionalProperties": false}),
        ),
    ] {
        assert_eq!(narrowed(full), Some(expected));
    }
}

#[test]
fn a_shape_that_the_subset_would_shut_out_is_not_narrowed() {
    let (a, b) = (
        holding(json!({"type": "null"})),
        holding(json!({"type": "string"})),
    );
    for property in [
        json!(true),
        json!({}),
        json!({"type": "object"}),
        json!({"type": "object", "additionalProperties": {"type": "string"}}),
        json!({"type": "object", "properties": {"a": {"type": "null"}}, "required": ["b"]}),
        json!({"type": "array"}),
        json!({"type": "array", "prefixItems": [{"type": "null"}], "items": {"type": "string"}}),
        json!({"allOf": [a, b]}),
        json!({"$ref": "#"}),
        json!({"$ref": "#/properties/b"}),
    ] {
        assert_eq!(narrowed(property.clone()), None, "{property}");
    }
}

#[test]
fn definitions_are_kept_unless_they_recur() {
    let with = |last: Value| {
        let mut schema = holding(json!({"$ref": "#/$defs/first"}));
        schema["$defs"] = json!({"first": holding(json!({"$ref": "#/$defs/last"})), "last": last});
        Allowance::default().admit(&schema)
    };
    let finite = with(json!({"type": "string"})).unwrap();
    assert_eq!(finite["$defs"]["first"]["additionalProperties"], false);
    assert_eq!(with(json!({"$ref": "#/$defs/first"})), None);
}

#[test]
fn the_limits_hold_for_a_whole_request_and_a_refused_tool_uses_none() {
    let optional =
        json!({"type": "object", "properties": {"a": {"type": "null"}, "b": {"type": "null"}}});
    let union = holding(json!({"type": ["string", "null"]}));
    let plain = holding(json!({"type": "null"}));
    for (schema, fit) in [(&optional, 12), (&union, 16), (&plain, 20)] {
        let mut allowance = Allowance::default();
        let admitted = (0..30).filter_map(|_| allowance.admit_tool(schema)).count();
        assert_eq!(admitted, fit);
        assert_eq!(allowance.admit_tool(&plain).is_some(), fit < 20);
    }
}
