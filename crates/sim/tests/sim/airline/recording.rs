//! A conversation in the chat-completions format.

use serde::Deserialize;
use serde_json::Value;
use stepgate_core::Json;

#[derive(Deserialize)]
pub(super) struct Recording {
    pub(super) id: Value,
    pub(super) messages: Vec<Value>,
}

/// A tool's name and its arguments.
pub(super) type Request = (String, Json);

impl Recording {
    pub(super) fn by(&self, role: &str) -> impl Iterator<Item = &Value> {
        self.messages
            .iter()
            .filter(move |message| message["role"] == role)
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.messages.iter().flat_map(requests).collect()
    }
}

pub(super) fn content(message: &Value) -> &str {
    message["content"].as_str().unwrap_or_default()
}

pub(super) fn calls(message: &Value) -> &[Value] {
    message["tool_calls"].as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn requests(message: &Value) -> Vec<Request> {
    let request = |call: &Value| {
        let field = |name: &str| call["function"][name].as_str().unwrap();
        (
            field("name").to_owned(),
            Json::parse(field("arguments")).unwrap(),
        )
    };
    calls(message).iter().map(request).collect()
}
