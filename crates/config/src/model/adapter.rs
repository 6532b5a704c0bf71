//! From a table to the model that it describes.

use std::sync::Arc;

use stepgate_agent::{Replay, ScriptedModel};
use stepgate_anthropic::{AnthropicBuilder, Thinking};
use stepgate_core::model::{Model, Price};
use stepgate_ollama::{self as ollama, OllamaBuilder};
use stepgate_openai::{OpenAiBuilder, OpenAiResponsesBuilder, Settings};
use stepgate_process::is_secret_name;
use toml::Spanned;

use super::{ModelTable, Provider, Purpose, place, value};
use crate::launch::Launch;
use crate::source::{ConfigError, Source};

type Built = Result<Arc<dyn Model>, stepgate_openai::ConfigError>;

impl ModelTable {
    pub(crate) fn build(
        &self,
        source: &Source,
        purpose: Purpose,
    ) -> Result<Arc<dyn Model>, ConfigError> {
        self.check_keys(source)?;
        let price = self.stated_price().unwrap_or(Price::FREE);
        let served = match self.provider() {
            Provider::OpenAi => Self::openai,
            Provider::OpenAiResponses => Self::responses,
            Provider::Anthropic => Self::anthropic,
            Provider::Ollama => Self::ollama,
            Provider::Scripted => {
                let model = ScriptedModel::new(self.script(source)?);
                return Ok(Arc::new(model.with_price(price)));
            }
            Provider::Replay => {
                let file = self.required("recording", &self.recording, source)?;
                let replay = Replay::open(source.beside(file.get_ref()));
                let replay = replay.map_err(|error| source.error_at(file, error))?;
                return Ok(Arc::new(replay.with_price(price)));
            }
        };
        served(self, self.settings(source, purpose)?).map_err(|error| {
            let culprit = match error {
                stepgate_openai::ConfigError::MalformedKey => place(&self.api_key_env),
                stepgate_openai::ConfigError::MalformedHeader => {
                    place(&self.api_key_header).or(place(&self.headers))
                }
                _ => place(&self.base_url),
            };
            source.error_in(culprit.or(Some(self.provider.span())), error)
        })
    }

    /// An error for each variable that it needs and that is not set.
    pub(crate) fn missing_variables(&self, source: &Source) -> Vec<ConfigError> {
        let headers = self.headers.iter().flat_map(|all| all.get_ref().values());
        let missing = headers.filter_map(|value| {
            Launch::default()
                .expand(value.get_ref(), value, source)
                .err()
        });
        self.api_key(source)
            .err()
            .into_iter()
            .chain(missing)
            .collect()
    }

    fn settings(&self, source: &Source, purpose: Purpose) -> Result<Settings, ConfigError> {
        let name = self.required("name", &self.name, source)?;
        if name.get_ref().trim().is_empty() {
            return Err(source.error_at(name, "`name` is empty"));
        }
        let key = match self.api_key(source) {
            // A placeholder key still lets the adapter check that a key could safely go to this address.
            Err(_) if purpose == Purpose::Inspect => Some("unset".into()),
            key => key?,
        };
        let mut to = Settings::new(name.get_ref()).price(self.stated_price());
        if let Some(key) = key {
            to = to.api_key(key);
        }
        for (name, value) in self.headers.iter().flat_map(Spanned::get_ref) {
            let mut variables = Launch::default();
            to = match variables.expand(value.get_ref(), value, source) {
                Ok(text) if variables.filled_in.is_empty() && !is_secret_name(name) => {
                    to.header(name, text)
                }
                Err(_) if purpose == Purpose::Inspect => to.secret_header(name, "unset"),
                text => to.secret_header(name, text?),
            };
        }
        let to = set(to, &self.base_url, Settings::base_url);
        let to = set(to, &self.api_key_header, Settings::api_key_header);
        let to = set(to, &self.stream, Settings::stream);
        let to = set(to, &self.images, Settings::images);
        let to = set(to, &self.connect_timeout, |to, span| {
            to.connect_timeout(span.0)
        });
        let to = set(to, &self.idle_timeout, |to, span| to.idle_timeout(span.0));
        Ok(set(to, &self.max_reply_bytes, |to, bytes| {
            to.max_reply_bytes(bytes.get())
        }))
    }

    pub(super) fn openai(&self, settings: Settings) -> Built {
        let to = OpenAiBuilder::from(settings).cap_field(value(&self.cap_field));
        let to = set(to, &self.effort, OpenAiBuilder::effort);
        Ok(Arc::new(to.build()?))
    }

    pub(super) fn responses(&self, settings: Settings) -> Built {
        let to = OpenAiResponsesBuilder::from(settings);
        let to = set(to, &self.effort, OpenAiResponsesBuilder::effort);
        Ok(Arc::new(to.build()?))
    }

    pub(super) fn anthropic(&self, settings: Settings) -> Built {
        let thinking = match (value(&self.thinking_budget), value(&self.thinking)) {
            (Some(tokens), _) => Some(Thinking::Budget(tokens.get())),
            (None, Some(true)) => Some(Thinking::Adaptive),
            (None, Some(false)) => Some(Thinking::Off),
            (None, None) => None,
        };
        let to = AnthropicBuilder::from(settings).thinking(thinking);
        let to = set(to, &self.effort, AnthropicBuilder::effort);
        let to = set(to, &self.cache, AnthropicBuilder::cache);
        let to = set(to, &self.strict, AnthropicBuilder::strict);
        Ok(Arc::new(to.build()?))
    }

    pub(super) fn ollama(&self, settings: Settings) -> Built {
        let think = value(&self.thinking).map(|on| {
            if on {
                ollama::Thinking::On
            } else {
                ollama::Thinking::Off
            }
        });
        let to = OllamaBuilder::from(settings).thinking(think);
        let to = set(to, &self.effort, |to, level| {
            to.thinking(ollama::Thinking::Level(level))
        });
        let to = set(to, &self.num_ctx, |to, tokens| to.num_ctx(tokens.get()));
        Ok(Arc::new(to.build()?))
    }
}

/// Calls a builder's setter if the key is there.
fn set<B, T: Clone>(builder: B, key: &Option<Spanned<T>>, setter: impl FnOnce(B, T) -> B) -> B {
    match key {
        Some(stated) => setter(builder, stated.get_ref().clone()),
        None => builder,
    }
}
