//! Writes a request. What the user did not set is not sent, but for the cap and the cache's marks.

use serde::Serialize;
use serde_json::{Map, Value, json};
use stepgate_core::model::ToolOffer;
use stepgate_http::adapter::Conversation;
use stepgate_http::adapter::schema::portable;

use crate::messages::{self, Block, Cacheable, Message};
use crate::subset::{self, Allowance};
use crate::{Anthropic, Thinking};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<Block<'a>>>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cacheable<Tool<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    output_config: Map<String, Value>,
    stream: bool,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

impl<'a> Body<'a> {
    pub(crate) fn new(model: &'a Anthropic, conversation: Conversation<'a>) -> Self {
        let (request, options) = (conversation.request(), &model.options);
        let mut allowance = Allowance::default();
        // An output format is always strict. If the subset cannot express the schema, send it whole
        // and let the server explain.
        let format = request.output_schema.as_ref().map(|schema| {
            let schema = schema.value();
            let schema = allowance.admit(schema).unwrap_or_else(|| portable(schema));
            let format = json!({"type": "json_schema", "schema": schema});
            ("format".to_owned(), format)
        });
        let effort = (options.effort.as_deref()).map(|effort| ("effort".to_owned(), effort.into()));
        let tools = (request.tools.iter()).map(|offer| {
            tool(
                offer,
                conversation.schema_of(offer),
                options.is_strict.then_some(&mut allowance),
            )
            .into()
        });
        let room_to_think = match options.thinking {
            Some(Thinking::Budget(tokens)) => tokens,
            _ => 0,
        };

        let mut body = Self {
            model: &model.endpoint.info().name,
            max_tokens: (request.max_output_tokens)
                .unwrap_or(Anthropic::DEFAULT_MAX_OUTPUT_TOKENS.saturating_add(room_to_think)),
            system: Vec::from_iter(messages::text(&request.instructions).map(Cacheable::from)),
            messages: messages::write(conversation),
            tools: tools.collect(),
            temperature: request.temperature,
            thinking: options.thinking.map(thinking),
            output_config: format.into_iter().chain(effort).collect(),
            stream: model.endpoint.streams(),
        };
        if options.caches {
            // The tools and the instructions, in that order, are shared with other runs.
            match body.system.as_mut_slice() {
                [] => messages::cache_through(&mut body.tools),
                system => messages::cache_through(system),
            }
            messages::cache_history(&mut body.messages);
        }
        body
    }
}

fn thinking(thinking: Thinking) -> Value {
    match thinking {
        Thinking::Off => json!({"type": "disabled"}),
        Thinking::Adaptive => json!({"type": "adaptive"}),
        Thinking::Budget(tokens) => json!({"type": "enabled", "budget_tokens": tokens}),
    }
}

fn tool<'a>(offer: &'a ToolOffer, schema: Value, allowance: Option<&mut Allowance>) -> Tool<'a> {
    let lax = subset::for_input(schema.clone());
    // A closed object would shut out the properties that are only described.
    let strict = (allowance.filter(|_| lax == schema && !subset::combines(offer.schema.value())))
        .and_then(|allowance| allowance.admit_tool(&lax));
    Tool {
        name: &offer.name,
        description: &offer.description,
        strict: strict.is_some(),
        input_schema: strict.unwrap_or(lax),
    }
}
