//! Requests that are answered.

use serde_json::{Value, json};
use stepgate_core::model::{Delta, Message, ModelReply, Price, Tokens};
use stepgate_core::{Blob, CallStatus, Json, Money, Output, Part, RunStatus};
use stepgate_testkit::ask;
use stepgate_testkit::fake::{FakeProvider, FakeReply, HttpAnswer, Protocol};

use super::desk::{CAP, Desk, done, refunds};
use super::wire::{Wire, greeting};

/// The header of a GIF of one pixel.
const PIXEL: &[u8] = b"GIF89a\x01\x00\x01\x00\x00\x00\x00;";
const PIXEL_IN_BASE64: &str = "R0lGODlhAQABAAAAADs=";

#[tokio::test]
async fn text_and_reasoning_arrive_whole_and_apart_even_a_byte_at_a_time() {
    const TEXT: &str = "Grüß dich 🦀\n\ndata: \"你好\"\r\n";
    for wire in Wire::all() {
        let reply = FakeReply::text(TEXT).with_reasoning("Hm, é.");
        let provider = wire.giving([reply.in_chunks_of(1).into()]);
        let asked = ask(wire.model(&provider), greeting()).await.unwrap();
        assert_eq!(asked.outcome.unwrap().text, TEXT, "{wire:?}");

        let (mut text, mut reasoning) = (String::new(), String::new());
        for delta in asked.deltas {
            match delta {
                Delta::Text(piece) => text += &piece,
                Delta::Reasoning(piece) => reasoning += &piece,
                other => panic!("{other:?}"),
            }
        }
        let expected = if wire.streams {
            (TEXT, "Hm, é.")
        } else {
            ("", "")
        };
        assert_eq!((&*text, &*reasoning), expected, "{wire:?}");
    }
}

#[tokio::test]
async fn several_calls_run_in_order_and_each_result_goes_back_with_its_call() {
    for wire in Wire::all() {
        let provider = wire.giving([FakeReply::new(refunds(&[1, 500, 3])).into(), done()]);
        let desk = Desk::open().await;
        let run = desk.start(wire.model(&provider)).await;
        assert_eq!(run.status(), RunStatus::Completed, "{wire:?}");
        assert_eq!(desk.paid(), [1, 3]);

        let last = provider.asked().pop().unwrap();
        assert_eq!(last.instructions, "You handle refunds.");
        assert_eq!(last.max_output_tokens, Some(CAP));
        let mut schema = run.tools()[0].schema().value().clone();
        if wire.protocol == Protocol::Ollama {
            schema = stepgate_http::adapter::schema::plain(&schema);
        }
        assert_eq!(last.tools[0].schema.value(), &schema);
        let results = last.messages.iter().filter_map(|message| match message {
            Message::Result(result) => Some((result.call.index(), result.output.to_text())),
            _ => None,
        });
        let paid = Vec::from_iter(results.map(|(call, said)| (call, said == "Paid.")));
        assert_eq!(paid, [(0, true), (1, false), (2, true)], "{wire:?}");
    }
}

#[tokio::test]
async fn structured_output_is_asked_for_under_its_schema() {
    let schema = Json::from(json!({
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "additionalProperties": false,
    }));
    for wire in Wire::all() {
        let provider = wire.giving([FakeReply::text(r#"{"city":"Zürich"}"#).into()]);
        let request = greeting().with_output_schema(schema.clone());
        let asked = ask(wire.model(&provider), request).await.unwrap();
        assert_eq!(asked.outcome.unwrap().text, r#"{"city":"Zürich"}"#);
        let sent = provider.asked().remove(0).output_schema;
        assert_eq!(sent.as_ref(), Some(&schema), "{wire:?}");
    }
}

async fn showing(bytes: &[u8]) -> Desk {
    // The label is wrong, as tools' labels often are.
    let picture = Part::Image(Blob::new("image/png", bytes));
    let receipt = Output::new([Part::Text("Paid.".into()), picture]);
    Desk::open().await.answering(receipt)
}

/// For each request, whether it held an image.
fn images_sent(provider: &FakeProvider) -> Vec<bool> {
    let has_image = |body: String| body.contains(PIXEL_IN_BASE64) || body.contains("base64");
    let requests = provider.server().requests().into_iter();
    (requests.map(|request| has_image(request.json().to_string()))).collect()
}

#[tokio::test]
async fn an_image_in_a_result_goes_where_each_protocol_takes_one() {
    let url = format!("data:image/gif;base64,{PIXEL_IN_BASE64}");
    let source = json!({"type": "base64", "media_type": "image/gif", "data": PIXEL_IN_BASE64});
    for wire in Wire::all() {
        let (place, expected) = match wire.protocol {
            Protocol::OpenAiChat => ("/messages/5/content/1/image_url/url", json!(url)),
            Protocol::OpenAiResponses => ("/input/3/output/1/image_url", json!(url)),
            Protocol::Anthropic => ("/messages/2/content/0/content/1/source", source.clone()),
            _ => ("/messages/3/images/0", json!(PIXEL_IN_BASE64)),
        };
        let provider = wire.giving([FakeReply::new(refunds(&[1, 2])).into(), done()]);
        let run = showing(PIXEL).await.start(wire.model(&provider)).await;
        assert_eq!(run.status(), RunStatus::Completed, "{:?}", run.detail());
        let request = provider.server().requests().pop().unwrap();
        assert_eq!(request.json().pointer(place), Some(&expected), "{wire:?}");
    }
}

#[tokio::test]
async fn an_image_that_is_turned_off_or_that_no_vendor_takes_is_a_placeholder() {
    let too_wide = b"GIF89a\xff\xff\x01\x00\x00\x00\x00;";
    for wire in Wire::all() {
        for (bytes, images) in [(PIXEL, false), (b"not an image", true), (too_wide, true)] {
            let provider = wire.giving([FakeReply::new(refunds(&[1])).into(), done()]);
            let model = wire.build(wire.settings(provider.server()).images(images));
            showing(bytes).await.start(model.unwrap()).await;
            assert_eq!(images_sent(&provider), [false, false], "{wire:?}");
            let last = provider.server().requests().pop().unwrap();
            let placeholder = format!("[image/png, {} bytes]", bytes.len());
            assert!(last.json().to_string().contains(&placeholder), "{wire:?}");
        }
    }
}

#[tokio::test]
async fn images_are_withheld_after_a_refusal_of_images_and_after_no_other_failure() {
    for wire in Wire::all() {
        for (status, message, is_sent_again) in [
            (400, "This model does not support image input.", false),
            (500, "The deployment is still being provisioned.", true),
        ] {
            let refusal = HttpAnswer::json(status, &json!({"error": {"message": message}}));
            let calling = FakeReply::new(refunds(&[1]));
            let provider = wire.giving([calling.into(), refusal.into(), done()]);
            let run = showing(PIXEL).await.start(wire.model(&provider)).await;
            assert_eq!(run.status(), RunStatus::Completed, "{wire:?}");
            assert_eq!(run.usage().model_calls, 3);
            assert_eq!(images_sent(&provider), [false, true, is_sent_again]);
        }
    }
}

#[tokio::test]
async fn cached_input_is_charged_at_its_own_rates() {
    let dollars = |count: u64| Money::from_cents(count * 100);
    let price = Price::per_million(dollars(10), dollars(50)).with_cache(dollars(1), dollars(12));
    for (protocol, written, micros) in [
        (Protocol::Anthropic, 200, 100 * 10 + 700 + 200 * 12 + 500),
        (Protocol::OpenAiChat, 0, 300 * 10 + 700 + 500),
        (Protocol::OpenAiResponses, 0, 300 * 10 + 700 + 500),
    ] {
        for wire in Wire::of(protocol) {
            let tokens = Tokens::new(1000, 10).with_cache(700, written);
            let reply = ModelReply::new("Done.", []).with_tokens(tokens);
            let provider = wire.giving([FakeReply::new(reply).into()]);
            let model = wire.build(wire.settings(provider.server()).price(price));
            let run = Desk::open().await.start(model.unwrap()).await;
            let usage = run.usage();
            assert_eq!((usage.tokens(), usage.cost.micros()), (1010, micros));
        }
    }
}

#[tokio::test]
async fn a_reply_without_usage_is_charged_its_reservation() {
    for wire in Wire::all() {
        let provider = wire.giving([FakeReply::text("Done.").without_usage().into()]);
        let run = Desk::open().await.start(wire.model(&provider)).await;
        let usage = run.usage();
        let charged = (usage.estimated_calls, usage.output_tokens);
        assert_eq!(charged, (1, CAP), "{wire:?}");
    }
}

#[tokio::test]
async fn a_strict_tool_is_still_validated_against_its_full_schema() {
    for wire in Wire::of(Protocol::Anthropic) {
        let provider = wire.giving([FakeReply::new(refunds(&[500])).into(), done()]);
        let model = stepgate_anthropic::AnthropicBuilder::from(wire.settings(provider.server()));
        let desk = Desk::open().await;
        let run = desk.start(model.strict(true).build().unwrap()).await;

        let request = provider.server().requests().remove(0);
        let tool = &request.json()["tools"][0];
        assert_eq!(tool["strict"], true);
        let amount = &tool["input_schema"]["properties"]["amount"];
        assert_eq!(amount["maximum"], Value::Null);
        assert_eq!(run.calls().next().unwrap().status(), CallStatus::Invalid);
        assert!(desk.paid().is_empty());
    }
}

#[tokio::test]
async fn detection_finds_a_model_or_says_what_is_wrong_and_asks_for_no_reply() {
    for &protocol in Protocol::ALL {
        let [wire, _] = Wire::of(protocol);
        for (offered, is_there) in [(FakeProvider::MODEL, true), ("another", false)] {
            let provider = FakeProvider::builder(protocol).models([offered]);
            let provider = provider.giving([done()]).unwrap();
            let found = wire.model(&provider).detect().await;
            assert_eq!(found.is_available(), is_there, "{wire:?}");
            assert!(format!("{found:?}").contains(offered), "{found:?}");
            let requests = provider.server().requests();
            assert!(requests.iter().all(|request| protocol.is_probe(request)));
        }
    }
}

/// Ollama 0.24 calls every response completed. A server that goes past the cap has cut nothing.
#[tokio::test]
async fn a_response_that_ends_exactly_at_the_cap_is_cut_off_whatever_its_status() {
    for wire in Wire::of(Protocol::OpenAiResponses) {
        for (written, is_cut_off) in [(15, false), (16, true), (17, false)] {
            let reply = ModelReply::new("One, two,", []).with_tokens(Tokens::new(9, written));
            let provider = wire.giving([FakeReply::new(reply).into()]);
            let asked = ask(wire.model(&provider), greeting().with_max_output_tokens(16));
            let reply = asked.await.unwrap().outcome.unwrap();
            assert_eq!(reply.truncated, is_cut_off, "{wire:?}, {written} tokens");
        }
    }
}
