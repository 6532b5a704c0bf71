//! Values from schemas.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepgate_core::{ArgumentCheck, Effect, Json, Limits, ToolSpec};
use stepgate_testkit::{GenerateError, Generator};

fn generator(schema: Value) -> Generator {
    Generator::new(&schema.into(), 1).unwrap()
}

fn drawn(schema: Value) -> BTreeSet<String> {
    let mut generator = generator(schema);
    (0..200)
        .map(|_| generator.valid().unwrap().to_string())
        .collect()
}

fn admits(schema: &Json, value: &Json) -> bool {
    let check = ArgumentCheck::new(&ToolSpec::new("t", "", Effect::ReadOnly, schema.clone()));
    check
        .unwrap()
        .check(value.as_str(), &Limits::default())
        .is_ok()
}

#[test]
fn a_seed_fixes_the_values() {
    let schema = json!({"type": "array", "items": {"type": ["string", "number"]}}).into();
    let ten = |seed| {
        let mut generator = Generator::new(&schema, seed).unwrap();
        (0..10)
            .map(|_| generator.valid().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(ten(1), ten(1));
    assert_ne!(ten(1), ten(2));
}

#[test]
fn the_edges_of_a_range_are_drawn() {
    for (schema, edges) in [
        (
            json!({"type": "integer", "exclusiveMinimum": 0, "maximum": 1_000_000}),
            ["1", "1000000"],
        ),
        (
            json!({"type": "integer", "minimum": -20, "maximum": 9000, "multipleOf": 7}),
            ["-14", "8995"],
        ),
        (
            json!({"type": "integer", "format": "uint32"}),
            ["0", "4294967295"],
        ),
        (
            json!({"type": "number", "minimum": 0.07, "maximum": 99.99, "multipleOf": 0.01}),
            ["0.07", "99.99"],
        ),
        (
            json!({"type": "array", "items": {"const": 0}, "maxItems": 6}),
            ["[]", "[0,0,0,0,0,0]"],
        ),
    ] {
        let values = drawn(schema);
        assert!(
            edges.iter().all(|edge| values.contains(*edge)),
            "{edges:?} in {values:?}"
        );
    }
}

#[test]
fn strings_are_empty_long_and_awkward() {
    let values = drawn(json!({"type": "string"}));
    assert!(values.contains("\"\""));
    assert!(values.iter().any(|text| text.len() > 250));
    assert!(values.iter().any(|text| text.contains("\\u0000")));
    assert!(
        values
            .iter()
            .any(|text| text.chars().any(|c| c.len_utf16() == 2))
    );
}

#[test]
fn an_object_with_many_narrow_properties_is_satisfied() {
    let narrow = [
        json!({"type": "string", "pattern": r"^[A-Z]{2}\d+$", "minLength": 9, "maxLength": 10}),
        json!({"type": "string", "pattern": r"^(?=.*\d)(?=.*[a-z])\w{8,}$"}),
        json!({"oneOf": [{"type": "integer", "multipleOf": 2}, {"type": "integer", "multipleOf": 3}]}),
        json!({"allOf": [{"enum": [1, 2, 3]}, {"not": {"const": 2}}]}),
        json!({"type": "array", "items": {"enum": [1, 2, 3, 4]}, "uniqueItems": true, "minItems": 4}),
        json!({"type": "array", "prefixItems": [{"type": "boolean"}], "items": false, "minItems": 1}),
    ];
    let formats = [
        "date",
        "time",
        "date-time",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "uri",
    ];
    let formatted = formats.map(|format| json!({"type": "string", "format": format}));
    let all = narrow.iter().chain(&formatted).cycle().take(42).enumerate();
    let properties: serde_json::Map<_, _> =
        all.map(|(n, s)| (format!("p{n}"), s.clone())).collect();
    let required: Vec<_> = properties.keys().collect();
    // Under draft 7 the validator holds strings to their formats.
    let draft = "http://json-schema.org/draft-07/schema#";
    let mut schema = json!({"type": "object", "properties": properties, "required": required});
    assert_eq!(drawn(schema.clone()).len(), 200);
    schema["$schema"] = draft.into();
    schema["properties"]
        .as_object_mut()
        .unwrap()
        .retain(|_, s| s.get("prefixItems").is_none());
    assert!(generator(schema).valid().is_ok());
}

#[test]
fn a_recursive_schema_gives_values_that_nest_and_stay_small() {
    let node = json!({"type": "object", "required": ["kids"], "additionalProperties": false,
        "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}});
    let values = drawn(json!({"$ref": "#/$defs/node", "$defs": {"node": node}}));
    assert!(values.iter().any(|tree| tree.contains(r#"[{"kids":[{"#)));
    assert!(values.iter().all(|tree| tree.len() < 10_000));
}

#[test]
fn a_schema_that_nothing_fits_is_an_error() {
    for schema in [
        json!(false),
        json!({"type": "integer", "minimum": 5, "maximum": 4}),
        json!({"type": "string", "pattern": "^a$", "minLength": 2}),
        json!({"type": "string", "pattern": "^((a{999}){999}){9}$"}),
        json!({"type": "array", "minItems": 1e12}),
        json!({"type": "object", "minProperties": 1e12}),
        json!({"type": "object", "required": ["next"], "properties": {"next": {"$ref": "#"}}}),
    ] {
        let outcome = Generator::new(&schema.clone().into(), 1).and_then(|mut made| made.valid());
        assert!(outcome.is_err(), "{schema}");
    }
}

#[test]
fn an_example_stands_in_for_what_cannot_be_guessed() {
    let mut schema = json!({"type": "string", "pattern": r"^(\w{9})-\1$"});
    let error = generator(schema.clone()).valid().unwrap_err();
    assert!(error.to_string().contains("`examples`"), "{error}");
    schema["examples"] = json!(["abcdefghi-abcdefghi"]);
    assert_eq!(drawn(schema).len(), 1);
}

#[test]
fn near_misses_break_each_rule_and_say_how() {
    let schema = Json::from(json!({
        "type": "object", "required": ["id", "amount"], "additionalProperties": false,
        "properties": {
            "id": {"type": "string", "minLength": 2, "maxLength": 4},
            "amount": {"type": "integer", "minimum": 1, "maximum": 500},
        },
    }));
    let mut generator = Generator::new(&schema, 1).unwrap();
    let mut changes = BTreeSet::new();
    for _ in 0..300 {
        let miss = generator.near_miss().unwrap();
        assert!(
            admits(&schema, &miss.original) && !admits(&schema, &miss.value),
            "{miss:?}"
        );
        if miss.change == "/amount is just above its range" {
            assert_eq!(
                miss.value.value(),
                &json!({"id": miss.original.value()["id"], "amount": 501})
            );
        }
        changes.insert(miss.change);
    }
    for change in [
        "/amount is just above its range",
        "/amount is just below its range",
        "/amount is written as a string",
        "/id is one character too long",
        "/id is null",
        "the value lacks `id`",
        "the value gains `unexpected`, set to true",
    ] {
        assert!(changes.contains(change), "{change} in {changes:#?}");
    }
}

#[test]
fn a_schema_that_admits_everything_has_no_near_miss() {
    assert_eq!(
        generator(json!({})).near_miss(),
        Err(GenerateError::NothingRefused)
    );
}

mod corpus {
    use std::path::{Path, PathBuf};

    use super::*;

    fn corpus() -> Option<PathBuf> {
        let folder = std::env::var_os("STEPGATE_CORPUS").map(PathBuf::from);
        folder.or_else(|| {
            eprintln!("skipped: STEPGATE_CORPUS is not set");
            None
        })
    }

    fn read(file: &Path) -> Vec<Value> {
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    }

    #[test]
    fn every_airline_tool_gets_valid_arguments_and_near_misses() {
        let Some(corpus) = corpus() else { return };
        let tools = read(&corpus.join("airline/tools.json"));
        assert_eq!(tools.len(), 14);
        for tool in tools {
            let mut generator = generator(tool["function"]["parameters"].clone());
            for _ in 0..100 {
                assert!(generator.valid().unwrap().value().is_object());
                generator.near_miss().unwrap();
            }
        }
    }

    #[test]
    fn nearly_every_schema_of_the_json_schema_suite_is_satisfied_and_missed() {
        let Some(corpus) = corpus() else { return };
        // For valid values and for near misses: how many schemas have one, and which got none.
        let mut tallies = [(0, Vec::new()), (0, Vec::new())];
        for (folder, draft) in [
            ("draft7", "http://json-schema.org/draft-07/schema#"),
            (
                "draft2020-12",
                "https://json-schema.org/draft/2020-12/schema",
            ),
        ] {
            let files = std::fs::read_dir(corpus.join("json-schema").join(folder)).unwrap();
            for mut group in files.flat_map(|file| read(&file.unwrap().path())) {
                if let Some(schema) = group["schema"].as_object_mut() {
                    schema.entry("$schema").or_insert(draft.into());
                }
                let Ok(mut generator) = Generator::new(&group["schema"].clone().into(), 1) else {
                    continue;
                };
                let has = |valid: bool| {
                    group["tests"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|case| case["valid"] == valid)
                };
                let found = [
                    has(true).then(|| (0..10).all(|_| generator.valid().is_ok())),
                    (has(true) && has(false))
                        .then(|| (0..10).all(|_| generator.near_miss().is_ok())),
                ];
                for ((possible, failed), found) in tallies.iter_mut().zip(found) {
                    *possible += usize::from(found.is_some());
                    if found == Some(false) {
                        failed.push(format!("{folder}: {}", group["description"]));
                    }
                }
            }
        }
        for ((possible, failed), percent) in tallies.into_iter().zip([99, 90]) {
            let found = possible - failed.len();
            eprintln!("{found} of {possible}, all but {failed:#?}");
            assert!(possible > 400 && found * 100 >= possible * percent);
        }
    }
}
