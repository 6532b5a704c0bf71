//! One attempt: a request out, a reply in.

use stepgate_core::Money;
use stepgate_core::async_trait;
use stepgate_core::model::{
    Attempt, Declaration, Detection, Level, Model, ModelError, ModelInfo, ModelReply, ModelRequest,
    Price,
};
use stepgate_http::adapter::{Endpoint, Settings};

use crate::AnthropicBuilder;
use crate::builder::Options;
use crate::reply::Reply;
use crate::request::Body;

/// The server adds a prompt of its own, and bills it, when tools or a format are given.
const HIDDEN_PROMPT_TOKENS: u64 = 800;

/// A model behind the Messages API.
#[derive(Debug)]
pub struct Anthropic {
    pub(crate) endpoint: Endpoint,
    pub(crate) options: Options,
}

impl Anthropic {
    /// Where requests go unless the builder names another server.
    pub const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";

    /// The protocol demands a cap on the reply. A request that has none gets this, on top of any
    /// budget for thinking.
    pub const DEFAULT_MAX_OUTPUT_TOKENS: u64 = 8192;

    /// A price for a million tokens, with Anthropic's rates for its cache: a write costs five quarters
    /// of the input, and a read a tenth or less. [`Price::per_million`] would undercount the writes.
    pub fn price(input: Money, output: Money) -> Price {
        let percent = |percent: u128| {
            let share = (u128::from(input.micros()) * percent).div_ceil(100);
            Money::from_micros(share.try_into().unwrap_or(u64::MAX))
        };
        Price::per_million(input, output).with_cache(percent(10), percent(125))
    }

    /// Starts on an adapter for the model that the server calls `name`.
    pub fn builder(name: impl Into<String>) -> AnthropicBuilder {
        Settings::new(name).into()
    }
}

#[async_trait]
impl Model for Anthropic {
    fn info(&self) -> &ModelInfo {
        self.endpoint.info()
    }

    async fn send(&self, attempt: Attempt<'_>) -> Result<ModelReply, ModelError> {
        let body = Body::new(self, self.endpoint.conversation(&attempt));
        (self.endpoint)
            .exchange(&attempt, "v1/messages", &body, Reply::default())
            .await
    }

    fn estimate_input_tokens(&self, request: &ModelRequest) -> u64 {
        let is_plain = request.tools.is_empty() && request.output_schema.is_none();
        request.estimate_input_tokens() + if is_plain { 0 } else { HIDDEN_PROMPT_TOKENS }
    }

    fn declaration(&self) -> Declaration {
        self.endpoint.declaration(Level::Production)
    }

    async fn detect(&self) -> Detection {
        self.endpoint.detect_in(&["v1", "models"]).await
    }
}
