//! Writes a request. Unset options are left out, except those that stop the server from truncating the
//! prompt.

use serde::Serialize;
use serde_json::{Value, json};
use stepgate_core::Json;
use stepgate_core::model::ToolOffer;
use stepgate_http::adapter::schema;
use stepgate_http::adapter::{CallIds, Content, Conversation, Endpoint, Turn};

use crate::Thinking;
use crate::builder::Options;

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<&'a Thinking>,
    options: Runner,
    /// Whether old messages are dropped from a prompt that does not fit.
    truncate: bool,
    /// Whether the start of the prompt is dropped when the reply fills the context.
    shift: bool,
    stream: bool,
}

#[derive(Serialize)]
struct Runner {
    num_ctx: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: String,
        tool_name: &'a str,
        content: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<String>,
    },
}

#[derive(Serialize)]
struct Call<'a> {
    id: String,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    index: usize,
    name: &'a str,
    arguments: &'a Json,
}

impl<'a> Body<'a> {
    pub(crate) fn new(
        to: &'a Endpoint,
        options: &'a Options,
        conversation: Conversation<'a>,
    ) -> Self {
        let request = conversation.request();
        let content = request.instructions.as_str();
        let system = (!content.is_empty()).then_some(Message::System { content });
        let turns = conversation.turns().map(message);
        Self {
            model: &to.info().name,
            messages: system.into_iter().chain(turns).collect(),
            tools: request.tools.iter().map(tool).collect(),
            format: request.output_schema.as_ref(),
            think: options.think.as_ref(),
            options: Runner {
                num_ctx: options.num_ctx,
                num_predict: request.max_output_tokens,
                temperature: request.temperature,
            },
            truncate: false,
            shift: false,
            stream: to.streams(),
        }
    }
}

fn message(turn: Turn<'_>) -> Message<'_> {
    let ids = CallIds::default();
    match turn {
        Turn::User(content) => Message::User { content },
        Turn::Assistant(said, thinking) => {
            let calls = said.calls.iter().enumerate().map(|(index, call)| Call {
                id: ids.of(call.id),
                function: Function {
                    index,
                    name: &call.tool,
                    arguments: &call.args,
                },
            });
            Message::Assistant {
                content: &said.text,
                thinking,
                tool_calls: calls.collect(),
            }
        }
        // The text keeps each image's placeholder, for models that cannot see images.
        Turn::Result(result, shown) => Message::Tool {
            tool_call_id: ids.of(result.call),
            tool_name: &result.tool,
            content: result.output.to_text(),
            images: (shown.iter().filter_map(Content::image))
                .map(|image| image.base64())
                .collect(),
        },
    }
}

fn tool(offer: &ToolOffer) -> Value {
    // Ollama reads a schema into a structure that has few keywords, and drops the others.
    let parameters = schema::plain(&schema::for_tool(offer.schema.value()));
    let function =
        json!({"name": offer.name, "description": offer.description, "parameters": parameters});
    json!({"type": "function", "function": function})
}
