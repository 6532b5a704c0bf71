//! What a server last said that it has.

use std::collections::BTreeMap;

use serde_json::Value;
use stepgate_core::Digest;

use crate::connection::Connection;
use crate::transport::message::unstowed;
use crate::{Definition, ServerError};

#[derive(Debug, PartialEq)]
pub(crate) struct Listing {
    /// Its tools by name, each with the [fingerprint](Definition::fingerprint) that a pin is compared with.
    pub(crate) tools: BTreeMap<String, (Definition, Digest)>,
    pub(crate) instructions: Option<String>,
    pub(crate) capabilities: Value,
}

impl Listing {
    pub(crate) async fn of(connection: &Connection) -> Result<Self, ServerError> {
        let mut greeting = connection.greeting();
        let capabilities = greeting["capabilities"].take();
        let listed = match connection.list("tools/list", "tools").await {
            Err(error) if error.is_refusal() && capabilities["tools"].is_null() => Vec::new(),
            listed => listed?,
        };
        let mut tools = BTreeMap::new();
        for tool in listed.into_iter().map(unstowed).filter_map(Definition::new) {
            let (name, fingerprint) = (tool.name().to_owned(), tool.fingerprint());
            let known = tools.entry(name).or_insert((tool, fingerprint));
            // If two different tools share a name, either might run, so neither may match a pin.
            if known.1 != fingerprint {
                known.1 = Digest::of(b"");
            }
        }
        let instructions = greeting["instructions"].as_str().map(str::trim);
        Ok(Self {
            tools,
            instructions: instructions.filter(|it| !it.is_empty()).map(str::to_owned),
            capabilities,
        })
    }

    /// Whether the server declares a capability, such as `prompts`.
    pub(crate) fn offers(&self, capability: &str) -> bool {
        self.capabilities[capability].is_object()
    }
}
