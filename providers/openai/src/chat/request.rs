//! Writes a request. What the user did not set is not sent.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use stepgate_core::model::ToolOffer;
use stepgate_http::adapter::Conversation;

use super::messages::{self, Turn};
use super::quirks::Dialect;
use crate::format::Format;
use crate::{CapField, OpenAi};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(flatten)]
    cap: BTreeMap<CapField, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum ResponseFormat {
    JsonSchema(Format),
    JsonObject,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: Value,
    },
}

impl<'a> Body<'a> {
    pub(super) fn new(
        model: &'a OpenAi,
        conversation: Conversation<'a>,
        cap_field: CapField,
        dialect: Dialect,
    ) -> Self {
        let (request, endpoint) = (conversation.request(), &model.endpoint);
        let asks_for_usage = endpoint.streams() && dialect.stream_options;
        let cap = request.max_output_tokens.map(|cap| (cap_field, cap));
        Self {
            model: &endpoint.info().name,
            messages: messages::write(conversation, endpoint.issuer(), dialect),
            tools: request
                .tools
                .iter()
                .map(|offer| tool(offer, &conversation))
                .collect(),
            cap: cap.into_iter().collect(),
            temperature: request.temperature,
            reasoning_effort: model.effort.as_deref(),
            response_format: (request.output_schema.as_ref()).map(|schema| {
                if dialect.json_schema {
                    ResponseFormat::JsonSchema(Format::new(schema))
                } else {
                    ResponseFormat::JsonObject
                }
            }),
            stream: endpoint.streams(),
            stream_options: asks_for_usage.then(|| json!({"include_usage": true})),
        }
    }
}

fn tool<'a>(offer: &'a ToolOffer, conversation: &Conversation<'_>) -> Tool<'a> {
    Tool::Function {
        name: &offer.name,
        description: &offer.description,
        parameters: conversation.schema_of(offer),
    }
}
