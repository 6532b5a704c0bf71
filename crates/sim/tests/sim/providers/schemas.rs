//! Schemas that are valid, and that a vendor would refuse as they are.

use serde_json::{Value, json};
use stepgate_core::model::ModelRequest;
use stepgate_core::{Effect, RunStatus, ToolSpec};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeAnswer, FakeReply, HttpAnswer, Protocol};

use super::desk::{Desk, done, refunds};
use super::wire::{Wire, greeting};

const HOSTED: [Protocol; 3] = [
    Protocol::OpenAiChat,
    Protocol::OpenAiResponses,
    Protocol::Anthropic,
];

fn tool_in(body: &Value) -> Value {
    let tool = &body["tools"][0];
    let places = [
        &tool["function"]["parameters"],
        &tool["parameters"],
        &tool["input_schema"],
    ];
    places.into_iter().find(|it| !it.is_null()).unwrap().clone()
}

async fn body_of(protocol: Protocol, request: ModelRequest) -> Value {
    let [wire, _] = Wire::of(protocol);
    let provider = wire.giving([done()]);
    ask(wire.model(&provider), request).await.unwrap();
    provider.server().requests()[0].json().clone()
}

async fn sent(protocol: Protocol, schema: &Value) -> Value {
    let spec = ToolSpec::new("find", "Finds.", Effect::ReadOnly, schema.clone());
    tool_in(&body_of(protocol, greeting().with_tools(&[spec])).await)
}

fn with_property(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}})
}

#[tokio::test]
async fn the_top_of_a_schema_is_one_object_with_the_properties_of_all_its_alternatives() {
    let case = |kind: &str, field: &str| json!({"properties": {"kind": {"const": kind}, field: {"type": "string"}}, "required": ["kind", field]});
    let choice = json!({"oneOf": [{"$ref": "#/$defs/card"}, case("bank", "iban")], "$defs": {"card": case("card", "pan")}});
    let parts = json!({"allOf": [{"properties": {"a": {}}, "required": ["a"]}, {"properties": {"b": {}}, "required": ["b"]}]});
    for protocol in HOSTED {
        let top = sent(protocol, &choice).await;
        let kinds = json!({"anyOf": [{"const": "card"}, {"const": "bank"}]});
        assert_eq!(
            top["properties"],
            json!({"kind": kinds, "iban": {"type": "string"}, "pan": {"type": "string"}})
        );
        assert_eq!(
            (&top["type"], &top["required"], top.get("oneOf")),
            (&json!("object"), &json!(["kind"]), None)
        );
        assert!(top["description"].as_str().unwrap().contains("oneOf"));
        assert_eq!(sent(protocol, &parts).await["required"], json!(["a", "b"]));
        for bare in [json!({}), json!({"type": "object"})] {
            assert_eq!(
                sent(protocol, &bare).await,
                json!({"type": "object", "properties": {}})
            );
        }
    }
}

#[tokio::test]
async fn what_a_vendor_refuses_within_a_schema_is_respelled_or_described() {
    let number = json!({"type": "number"});
    for (written, expected) in [
        (
            json!({"type": "array"}),
            json!({"type": "array", "items": {}}),
        ),
        (
            json!({"anyOf": [{"type": ["array", "null"], "items": true}]}),
            json!({"anyOf": [{"type": ["array", "null"], "items": {}}]}),
        ),
        (
            json!({"type": "array", "items": [number, number]}),
            json!({"type": "array", "prefixItems": [number, number], "items": {}}),
        ),
        (
            json!({"minimum": 0, "exclusiveMinimum": true}),
            json!({"exclusiveMinimum": 0}),
        ),
        (
            json!({"pattern": "^(?!x)"}),
            json!({"description": r#"Also: {"pattern":"^(?!x)"}"#}),
        ),
        (
            json!({"pattern": r"\p{L}"}),
            json!({"description": r#"Also: {"pattern":"\\p{L}"}"#}),
        ),
        (
            json!({"pattern": "^(?:a|b)$"}),
            json!({"pattern": "^(?:a|b)$"}),
        ),
        (
            json!({"default": {"type": "array"}}),
            json!({"default": {"type": "array"}}),
        ),
    ] {
        for protocol in HOSTED {
            assert_eq!(
                sent(protocol, &with_property(written.clone())).await,
                with_property(expected.clone())
            );
        }
    }
    let reply = greeting().with_output_schema(Some(with_property(json!({"type": "array"})).into()));
    let format = &body_of(Protocol::OpenAiChat, reply).await["response_format"];
    assert_eq!(
        format["json_schema"]["schema"]["properties"]["a"]["items"],
        json!({})
    );
}

#[tokio::test]
async fn a_property_whose_name_anthropic_refuses_is_described() {
    let schema = json!({"type": "object", "properties": {"$top": {"type": "integer"}, "q": {}},
        "required": ["$top", "q"], "additionalProperties": false});
    let described = r#"Also: {"properties":{"$top":{"type":"integer"}},"required":["$top"]}"#;
    assert_eq!(
        sent(Protocol::Anthropic, &schema).await,
        json!({"type": "object", "properties": {"q": {}}, "required": ["q"], "description": described})
    );
    assert_eq!(sent(Protocol::OpenAiChat, &schema).await, schema);
}

#[tokio::test]
async fn a_server_that_still_refuses_gets_plain_schemas_and_the_gate_keeps_the_whole_one() {
    let message = "Unknown name \"maximum\" at 'tools[0].function_declarations[0].parameters'";
    let refusal = || {
        FakeAnswer::from(HttpAnswer::json(
            400,
            &json!({"error": {"message": message}}),
        ))
    };
    for wire in HOSTED.into_iter().flat_map(Wire::of) {
        let provider = wire.giving([
            refusal(),
            FakeReply::new(refunds(&[101, 40])).into(),
            done(),
            done(),
        ]);
        let (desk, model) = (Desk::open().await, wire.model(&provider));
        assert_eq!(
            desk.start(model.clone()).await.status(),
            RunStatus::Completed
        );
        assert!(!desk.paid().contains(&101));
        desk.start(model).await;
        let requests = provider.server().requests();
        let amount = |index: usize| tool_in(requests[index].json())["properties"]["amount"].take();
        let plain = json!({"type": "integer", "description": r#"Also: {"maximum":100}"#});
        assert_eq!(
            [amount(0)["maximum"].take(), amount(1), amount(3)],
            [json!(100), plain.clone(), plain]
        );

        let provider = wire.giving([refusal(), refusal(), done()]);
        assert_eq!(
            desk.start(wire.model(&provider)).await.status(),
            RunStatus::Failed
        );
    }
}

#[tokio::test]
async fn a_reference_into_a_part_that_has_moved_still_leads_there() {
    let date = json!({"type": "string", "format": "date"});
    let cite = |place: &str| json!({"$ref": place});
    for schema in [
        json!({"anyOf": [{"properties": {"b": date}}, with_property(cite("#/anyOf/0/properties/b"))]}),
        json!({"properties": {"a": cite("#/properties/b/items/0"), "b": {"type": "array", "items": [date]}}}),
    ] {
        for protocol in HOSTED {
            let top = sent(protocol, &schema).await;
            let place = top["properties"]["a"]["$ref"].as_str().unwrap();
            assert_eq!(top.pointer(&place[1..]), Some(&date), "{top}");
        }
    }
}
