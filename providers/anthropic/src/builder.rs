//! The adapter's settings.

use stepgate_http::adapter::Settings;
use stepgate_http::{ConfigError, Transport};

use crate::Anthropic;

/// How a model thinks before it answers. Each model takes only some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// Not at all.
    Off,
    /// When and as much as it sees fit.
    Adaptive,
    /// For up to this many tokens: at least 1,024, and fewer than the cap on the reply.
    Budget(u64),
}

/// What every request says besides its conversation.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) thinking: Option<Thinking>,
    pub(crate) effort: Option<String>,
    pub(crate) caches: bool,
    pub(crate) is_strict: bool,
}

/// Builds an [`Anthropic`].
#[derive(Clone, Debug)]
#[must_use]
pub struct AnthropicBuilder {
    settings: Settings,
    options: Options,
}

impl From<Settings> for AnthropicBuilder {
    fn from(settings: Settings) -> Self {
        let options = Options {
            thinking: None,
            effort: None,
            caches: true,
            is_strict: false,
        };
        Self { settings, options }
    }
}

impl AnthropicBuilder {
    stepgate_http::forward_settings!();

    /// Says how the model thinks. By default that is left to the server.
    pub fn thinking(mut self, thinking: impl Into<Option<Thinking>>) -> Self {
        self.options.thinking = thinking.into();
        self
    }

    /// Sets how hard the model tries, such as `low` or `high`.
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.options.effort = Some(effort.into());
        self
    }

    /// Says whether the prompt is cached for five minutes. It is by default, which is cheaper for
    /// any run of two steps or more that follow within that time.
    pub fn cache(mut self, cache: bool) -> Self {
        self.options.caches = cache;
        self
    }

    /// Has the server hold calls to their tools' schemas, as far as its subset of JSON Schema goes.
    ///
    /// What the subset lacks, such as a minimum, is moved into the description. A tool that cannot
    /// be put that way, or that would take the request past the server's limits, is offered as it
    /// is. The gate validates every call against the full schema either way.
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.is_strict = strict;
        self
    }

    /// Checks the settings. It makes no connection.
    pub fn build(self) -> Result<Anthropic, ConfigError> {
        let defaults = Transport::builder(Anthropic::DEFAULT_BASE_URL)
            .api_key_header("x-api-key")
            .header("anthropic-version", "2023-06-01");
        Ok(Anthropic {
            endpoint: self.settings.build("anthropic", defaults)?,
            options: self.options,
        })
    }
}
