//! The adapter's settings.

use std::env;

use serde::{Serialize, Serializer};
use stepgate_core::model::Price;
use stepgate_http::adapter::{Endpoint, Settings};
use stepgate_http::{ConfigError, Transport};

use crate::{Ollama, host};

/// Whether a model that can think does so before it answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// It answers at once.
    Off,
    /// It thinks. A model that cannot is refused.
    On,
    /// It thinks at a level that the model defines, such as `low` or `high`.
    Level(String),
}

impl Serialize for Thinking {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Off => serializer.serialize_bool(false),
            Self::On => serializer.serialize_bool(true),
            Self::Level(level) => serializer.serialize_str(level),
        }
    }
}

/// What every request says besides its conversation.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) num_ctx: u32,
    pub(crate) think: Option<Thinking>,
}

/// Builds an [`Ollama`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OllamaBuilder {
    settings: Settings,
    options: Options,
}

impl From<Settings> for OllamaBuilder {
    fn from(settings: Settings) -> Self {
        let options = Options {
            num_ctx: Ollama::DEFAULT_NUM_CTX,
            think: None,
        };
        Self { settings, options }
    }
}

impl OllamaBuilder {
    stepgate_http::forward_settings!();

    /// Sets how many tokens the prompt and the reply may have together. More needs more memory.
    pub fn num_ctx(mut self, tokens: u32) -> Self {
        self.options.num_ctx = tokens;
        self
    }

    /// Says whether the model thinks. By default that is left to the server.
    pub fn thinking(mut self, think: impl Into<Option<Thinking>>) -> Self {
        self.options.think = think.into();
        self
    }

    /// Checks the settings, and `OLLAMA_HOST` if they name no server. It makes no connection.
    pub fn build(self) -> Result<Ollama, ConfigError> {
        let is_from_variable = !self.settings.has_base_url();
        let variable = env::var_os("OLLAMA_HOST").unwrap_or_default();
        let defaults = Transport::builder(host::base_url(&variable.to_string_lossy()));
        let endpoint = (self.settings.build("ollama", defaults)).map_err(|error| match error {
            ConfigError::BaseUrl(why) if is_from_variable => {
                ConfigError::BaseUrl(format!("it comes from OLLAMA_HOST: {why}"))
            }
            error => error,
        })?;
        let price = is_self_hosted(&endpoint).then_some(Price::FREE);
        Ok(Ollama::at(endpoint.or_price(price), self.options))
    }
}

/// A local server passes a cloud model's requests on, and a server that wants a key may bill.
fn is_self_hosted(endpoint: &Endpoint) -> bool {
    let transport = endpoint.transport();
    let name = endpoint.info().name.to_lowercase();
    let is_cloud = name.ends_with(":cloud") || name.ends_with("-cloud");
    !is_cloud && !transport.has_key() && transport.origin() != "https://ollama.com"
}

#[cfg(test)]
mod tests {
    use stepgate_core::model::Model;

    use super::*;

    #[test]
    fn only_a_model_on_ones_own_server_is_taken_to_be_free() {
        let local = |name| Ollama::builder(name).base_url("http://127.0.0.1:1");
        let price = |builder: OllamaBuilder| builder.build().unwrap().info().price;
        assert_eq!(price(local("qwen3:8b")), Some(Price::FREE));
        assert_eq!(price(local("gpt-oss:120b-cloud")), None);
        assert_eq!(price(local("kimi:cloud")), None);
        assert_eq!(price(local("qwen3:8b").api_key("key")), None);
    }
}
