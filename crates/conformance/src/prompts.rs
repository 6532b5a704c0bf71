//! What the suite asks of a model, and what a faultless one answers.

use serde_json::json;
use stepgate_core::model::{Message, ModelReply, ModelRequest};
use stepgate_core::{Effect, ProposedCall, ToolSpec};

pub(crate) const NOTE_FILE: &str = "NOTE.md";
pub(crate) const NOTE: &str = "The team meets on Monday in the Orchard room.";

pub(crate) const DRAFT: &str = "Write a one-sentence note that says when and where the team meets.";
pub(crate) const REFINE: &str =
    "The meeting has moved to Thursday. Rewrite the note, and keep the room.";
pub(crate) const SAVE: &str =
    "Write a one-sentence reminder of the meeting, and save it in NOTE.md.";
pub(crate) const REVIEW: &str = "If the note is fit to publish, reply APPROVED and publish it.";
pub(crate) const COUNT: &str = "Count from one to five, in words.";

/// Neither names a field, so only the schema can tell the model the shape.
pub(crate) const EXTRACT: &str = "Extract the facts: Maria is 34 and lives in Lisbon.";
pub(crate) const COPY: &str = "Copy this text exactly: ";
pub(crate) const NON_ASCII: &str = "Grüße aus Zürich, 東京 🚀";

pub(crate) const ONE_ORDER: &str =
    "What is the tracking number of order A17? Look it up, then tell me.";
pub(crate) const WHICH_NUMBER: &str = "Which tracking number did the lookup give?";
pub(crate) const TWO_ORDERS: &str = "Look up the orders A17 and B42, both at once.";
pub(crate) const LOOK_UP: &str = "look_up_order";

/// Its answer is far longer than [`TIGHT_CAP`].
pub(crate) const LONG_ORDER: &str =
    "Look up the order 7391-0458-2216-9034-5872-1649-3305-8127-4960-2783-6514-0892.";
/// The least that every provider accepts.
pub(crate) const TIGHT_CAP: u64 = 16;

pub(crate) fn look_up() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {"order_id": {"type": "string", "description": "The id of one order"}},
        "required": ["order_id"],
        "additionalProperties": false,
    });
    ToolSpec::new(
        LOOK_UP,
        "Look up an order by its id.",
        Effect::ReadOnly,
        schema,
    )
}

pub(crate) fn look_up_call(order: &str) -> ProposedCall {
    ProposedCall::new(LOOK_UP, json!({"order_id": order}))
}

/// What a faultless model answers to one of the live checks' requests.
///
/// It knows only what is in `request`, so an adapter that loses a tool, a schema, a cap or a turn
/// on the way fails as it would with a real model. A suite that passes against it has tested the
/// adapter's code, and says nothing about a real provider.
///
/// ```
/// use stepgate_conformance::{Protocol, ideal_reply};
/// use stepgate_testkit::fake::{FakeProvider, FakeReply};
///
/// let provider = FakeProvider::builder(Protocol::Ollama)
///     .deciding(|request| FakeReply::new(ideal_reply(request)).into())?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn ideal_reply(request: &ModelRequest) -> ModelReply {
    let say = |text: String| ModelReply::new(text, []);
    let asked = match request.messages.last() {
        Some(Message::User(asked)) => asked.as_str(),
        Some(Message::Result(result)) => {
            return say(format!("I found {}", result.output.to_text()));
        }
        _ => "",
    };
    let earlier = request.messages.iter().find_map(|message| match message {
        Message::Assistant(said) => Some(said.text.as_str()),
        _ => None,
    });
    let has_tool = request.tools.iter().any(|tool| tool.name == LOOK_UP);
    let is_capped = request
        .max_output_tokens
        .is_some_and(|cap| cap <= TIGHT_CAP);
    let has_schema = request.output_schema.is_some();
    let look_up = |orders: &[&str]| ModelReply::new("", orders.iter().copied().map(look_up_call));

    match asked {
        DRAFT | SAVE => say(NOTE.to_owned()),
        REFINE => say(earlier
            .unwrap_or("Which note?")
            .replace("Monday", "Thursday")),
        REVIEW => say("APPROVED".to_owned()),
        COUNT => say("One, two, three, four, five.".to_owned()),
        EXTRACT if has_schema => {
            say(json!({"name": "Maria", "years": 34, "town": "Lisbon"}).to_string())
        }
        ONE_ORDER if has_tool => look_up(&["A17"]),
        TWO_ORDERS if has_tool => look_up(&["A17", "B42"]),
        LONG_ORDER if is_capped => ModelReply::default().with_truncated(true),
        _ => match asked.strip_prefix(COPY) {
            Some(text) if has_schema => say(json!({"copy": text}).to_string()),
            _ => say("I cannot do that.".to_owned()),
        },
    }
}
