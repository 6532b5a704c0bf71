//! One JSON value: the canonical form, byte for byte.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Json, Value, World, call, goal, id, json};

#[test]
fn the_form_is_pinned() {
    for (written, canonical) in [
        (
            "[10.0, 1e2, -0, -0.0, 0.10, 1E-7, 0.000001]",
            "[10,100,0,0,0.1,1e-7,0.000001]",
        ),
        (
            "[1e20, 1e21, 1.5e300, 5e-324, 1e-400]",
            "[100000000000000000000,1e+21,1.5e+300,5e-324,0]",
        ),
        (
            "[18446744073709551615, -9223372036854775808]",
            "[18446744073709551615,-9223372036854775808]",
        ),
        (
            "[9007199254740993, 9007199254740993.0]",
            "[9007199254740993,9007199254740992]",
        ),
        (
            r#""\u0000\u001f\b\t\n\f\r\"\\\/\u007f\u00e9""#,
            "\"\\u0000\\u001f\\b\\t\\n\\f\\r\\\"\\\\/\u{7f}é\"",
        ),
        // In UTF-16 the astral key comes first, though its code point is the higher.
        (
            r#"{"\uff21":1, "\ud835\udc00":2, "b":3, "B":4, "":5}"#,
            r#"{"":5,"B":4,"b":3,"𝐀":2,"Ａ":1}"#,
        ),
    ] {
        assert_eq!(Json::parse(written).unwrap().as_str(), canonical);
        for stored in [written, canonical] {
            assert_eq!(
                serde_json::from_str::<Json>(stored).unwrap().as_str(),
                canonical
            );
        }
    }
}

#[test]
fn what_two_readers_could_understand_differently_is_refused() {
    let too_deep = "[".repeat(100_000);
    for text in [
        "",
        "{",
        "[1,]",
        "[,1]",
        "{\"a\":1,}",
        "{a:1}",
        "1 2",
        "01",
        "1.",
        ".5",
        "+1",
        "1e",
        "-",
        "NaN",
        "1e400",
        "nul",
        "\u{feff}1",
        "\"\n\"",
        r#""\x""#,
        r#""\u12""#,
        r#""\u+123""#,
        r#""\u00é""#,
        r#""\udc00""#,
        r#""\ud800\u0041""#,
        r#"{"a":1,"\u0061":2}"#,
        "18446744073709551616",
        "-9223372036854775809",
        "100000000000000000001",
        &too_deep,
    ] {
        assert!(Json::parse(text).is_err(), "{text:.40}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        (-999..999, -25..25).prop_map(|(n, power)| Value::from(f64::from(n) * 10_f64.powi(power))),
        prop::collection::vec(any::<char>(), 0..6).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 24, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::btree_map(".{0,3}", inner, 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(8785),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn the_form_reads_back_as_itself_by_every_route(value in any_json()) {
        let json = Json::from(&value);
        let stored: Json = serde_json::from_slice(&serde_json::to_vec(&json)?)?;
        prop_assert_eq!(&Json::from(json.value()), &json);
        prop_assert_eq!(stored.value(), json.value());
        prop_assert_eq!(&Json::parse(json.as_str())?, &json);
        prop_assert_eq!(&Json::parse(&format!("{json:#}"))?, &json);
        prop_assert_eq!(&Json::parse(&serde_json::to_string_pretty(&value)?)?, &json);
    }

    #[test]
    fn an_objects_members_are_those_of_its_value(value in any_json()) {
        let json = Json::from(&value);
        let own = |(key, member): (&String, &Value)| (key.clone(), Json::from(member));
        let mut expected = value.as_object().map(|members| Vec::from_iter(members.iter().map(own)));
        expected.iter_mut().for_each(|members| members.sort_by_key(|(key, _)| Vec::from_iter(key.encode_utf16())));
        prop_assert_eq!(json.members(), expected.as_deref());
    }

    #[test]
    fn stored_text_that_is_nearly_canonical_is_made_so(
        text in r#"\{"([ab𝐀Ａ"]|\\[n/]|\\u00[016][0-9aAb]){0,2}":-?[019]{1,2}(\.[01]{1,2})?([eE][-+]?[127]{1,2})?, ?"[ab𝐀Ａ]{0,2}":\[(null,)?""\]\}"#
    ) {
        let stored = serde_json::from_str::<Json>(&text).ok();
        prop_assert_eq!(stored, Json::parse(&text).ok());
    }

    #[test]
    fn nothing_is_accepted_that_serde_json_refuses(text in r#"[\[\]{}",:\\ue0-9.+\- aé]{0,10}"#) {
        prop_assert!(Json::parse(&text).is_err() || serde_json::from_str::<Value>(&text).is_ok());
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn what_is_shown_is_what_runs_live_and_after_a_restart(value in any_json()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let w = World::new().await;
            let args = json!({"value": value, "whole": 10.0, "large": 1e20});
            let script = [call("write", args.clone()), call("pay", args.clone())];
            w.driver(script.clone()).start(goal()).await.unwrap();
            let shown = w.pending().await.remove(0).args;
            w.approve().await;
            w.driver(script).resume(&id()).await.unwrap();

            assert_eq!(shown, args.into());
            assert_eq!(shown.value()["whole"].as_u64(), Some(10));
            assert_eq!(w.ran(), [format!("write {shown}"), format!("pay {shown}")]);
        });
    }
}

#[test]
fn the_order_of_keys_is_kept_beside_the_canonical_form() {
    let written = r#"{"sort":{"width":1,"area":-1},"by":[{"z":{},"\"":[]}]}"#;
    let json = Json::parse(&written.replace(":1", ": 1.0")).unwrap();
    let sorted = Json::from(json.value());
    assert_eq!(
        (json.as_written(), json.digest()),
        (written, sorted.digest())
    );
    assert_eq!(sorted.as_written(), json.as_str());
    assert_eq!(sorted.ordered_like(&json).as_written(), written);
    assert_eq!(format!("{sorted:#}"), format!("{:#}", json.value()));
    assert_eq!(format!("{json:#}").replace([' ', '\n'], ""), written);

    let (key, sort) = json.entries().unwrap().next().unwrap();
    assert_eq!(
        (&*key, sort.as_written()),
        ("sort", r#"{"width":1,"area":-1}"#)
    );
    let decoded: Box<serde_json::value::RawValue> = json.decode().unwrap();
    assert_eq!(decoded.get(), written);
}

#[test]
fn a_result_with_the_key_that_serde_json_reserves_can_be_stored() {
    let json = Json::from(Value::from_iter([("$serde_json::private::RawValue", "1")]));
    let stored = serde_json::to_value(stepgate_core::Output::json(json.clone()).parts());
    assert_eq!(stored.unwrap(), json!([{"text": json.as_str()}]));
}
