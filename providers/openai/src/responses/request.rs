//! Writes a request. What the user did not set is not sent, but for what keeps it stateless.

use serde::Serialize;
use serde_json::{Map, Value, json};
use stepgate_core::model::{AssistantMessage, ToolOffer, ToolResult};
use stepgate_http::adapter::{Block, CallIds, Content, Conversation, Layout, Turn};

use super::OpenAiResponses;
use crate::format::Format;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    store: bool,
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Value,
    /// This must be sent. It defaults to true, and the server then makes every optional argument
    /// required.
    strict: bool,
}

#[derive(Serialize)]
struct Text {
    format: TextFormat,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TextFormat {
    JsonSchema(Format),
}

impl<'a> Body<'a> {
    pub(super) fn new(
        model: &'a OpenAiResponses,
        conversation: Conversation<'a>,
        asks_for_reasoning: bool,
    ) -> Self {
        let request = conversation.request();
        Self {
            model: &model.endpoint.info().name,
            instructions: &request.instructions,
            input: items(conversation),
            tools: request
                .tools
                .iter()
                .map(|offer| tool(offer, &conversation))
                .collect(),
            max_output_tokens: request.max_output_tokens,
            temperature: request.temperature,
            reasoning: (model.effort.as_ref()).map(|effort| json!({"effort": effort})),
            text: request.output_schema.as_ref().map(|schema| Text {
                format: TextFormat::JsonSchema(Format::new(schema)),
            }),
            include: asks_for_reasoning.then_some(["reasoning.encrypted_content"]),
            store: false,
            stream: model.endpoint.streams(),
        }
    }
}

fn tool<'a>(offer: &'a ToolOffer, conversation: &Conversation<'_>) -> Tool<'a> {
    Tool {
        name: &offer.name,
        description: &offer.description,
        parameters: conversation.schema_of(offer),
        strict: false,
    }
}

fn items(conversation: Conversation<'_>) -> Vec<Value> {
    let mut ids = CallIds::default();
    let mut items = Vec::new();
    for turn in conversation.turns() {
        match turn {
            Turn::User(text) => items.push(json!({"role": "user", "content": text})),
            Turn::Assistant(said, opaque) => items.extend(assistant(said, opaque, &mut ids)),
            Turn::Result(result, shown) => items.push(json!({
                "type": "function_call_output",
                "call_id": ids.of(result.call),
                "output": output(result, shown),
            })),
        }
    }
    items
}

/// The server refuses reasoning without the item that followed it, and an item's id without the
/// reasoning before it. So a reply goes back either as it came or with neither.
fn assistant(said: &AssistantMessage, opaque: Option<&str>, ids: &mut CallIds) -> Vec<Value> {
    let layout = Layout::open(opaque);
    let mut blocks = (layout.exact(said)).unwrap_or_else(|| Layout::plain(said).collect());
    while matches!(blocks.last(), Some(Block::Reasoning(_))) {
        blocks.pop();
    }
    let has_reasoning = (blocks.iter()).any(|block| matches!(block, Block::Reasoning(_)));
    let item = |block| {
        let mut item = match block {
            Block::Reasoning(item) => return item.into(),
            Block::Text(text, extras) => message(text, extras, has_reasoning),
            Block::Call(call, mut item) => {
                let id = ids.introduce(call.id, item.get("call_id").and_then(Value::as_str));
                item.insert("type".to_owned(), "function_call".into());
                item.insert("call_id".to_owned(), id.into());
                item.insert("name".to_owned(), call.tool.as_str().into());
                item.insert("arguments".to_owned(), call.args.as_str().into());
                item
            }
        };
        if !has_reasoning {
            item.remove("id");
        }
        Value::Object(item)
    };
    blocks.into_iter().map(item).collect()
}

/// A message that keeps its id must have the form that it came in.
fn message(text: &str, mut item: Map<String, Value>, keeps_id: bool) -> Map<String, Value> {
    let content = if keeps_id && item.contains_key("id") {
        item.insert("status".to_owned(), "completed".into());
        json!([{"type": "output_text", "text": text, "annotations": []}])
    } else {
        text.into()
    };
    item.insert("type".to_owned(), "message".into());
    item.insert("role".to_owned(), "assistant".into());
    item.insert("content".to_owned(), content);
    item
}

/// A plain string, which every server takes, unless there is an image to show.
fn output(result: &ToolResult, shown: Vec<Content<'_>>) -> Value {
    if shown.iter().all(|piece| piece.image().is_none()) {
        return result.output.to_text().into();
    }
    let part = |piece| match piece {
        Content::Image(image) => json!({"type": "input_image", "image_url": image.data_url()}),
        other => json!({"type": "input_text", "text": other.text()}),
    };
    shown.into_iter().map(part).collect()
}
