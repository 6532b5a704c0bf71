//! `[model]` and `[models.NAME]`: which model answers, and how it is reached.

mod adapter;
mod grading;
mod keys;
mod price;

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use stepgate_agent::{ModelAgent, Recorder};
use stepgate_anthropic::Anthropic;
use stepgate_core::OnStop;
use stepgate_core::model::{Model, ModelReply, Price};
use stepgate_openai::{ApiKey, CapField};
use toml::Spanned;

use super::script;
use super::source::{ConfigError, Source};
use super::values::{Span, Variable};
pub use grading::staged_settings;
use price::StatedPrice;

/// What a model is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To answer requests.
    Drive,
    /// To find the faults in its settings. It needs no key, and no recording is begun.
    Inspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
enum Provider {
    OpenAi,
    #[serde(rename = "openai-responses")]
    #[display("openai-responses")]
    OpenAiResponses,
    Anthropic,
    Ollama,
    Scripted,
    Replay,
}

/// A `[model]` or `[models.NAME]` table. It is one flat struct, because a tagged enum would make serde
/// lose the line numbers of errors.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ModelTable {
    provider: Spanned<Provider>,
    name: Option<Spanned<String>>,
    base_url: Option<Spanned<String>>,
    api_key_env: Option<Spanned<Variable>>,
    api_key_header: Option<Spanned<String>>,
    headers: Option<Spanned<BTreeMap<String, Spanned<String>>>>,
    stream: Option<Spanned<bool>>,
    images: Option<Spanned<bool>>,
    effort: Option<Spanned<String>>,
    cap_field: Option<Spanned<CapField>>,
    thinking: Option<Spanned<bool>>,
    thinking_budget: Option<Spanned<NonZeroU64>>,
    cache: Option<Spanned<bool>>,
    strict: Option<Spanned<bool>>,
    num_ctx: Option<Spanned<NonZeroU32>>,
    connect_timeout: Option<Spanned<Span>>,
    idle_timeout: Option<Spanned<Span>>,
    max_reply_bytes: Option<Spanned<NonZeroUsize>>,
    script: Option<Spanned<PathBuf>>,
    recording: Option<Spanned<PathBuf>>,
    record: Option<Spanned<PathBuf>>,
    max_output_tokens: Option<Spanned<NonZeroU64>>,
    temperature: Option<Spanned<f64>>,
    pub(crate) max_retries: Option<u32>,
    pub(crate) on_unavailable: Option<OnStop>,
    price: Option<StatedPrice>,
}

impl ModelTable {
    fn provider(&self) -> Provider {
        *self.provider.get_ref()
    }

    /// The name of a key in this table that configures the gate, and so cannot differ between models.
    pub(crate) fn gate_only_key(&self) -> Option<&'static str> {
        (self.max_retries.map(|_| "max_retries")).or(self.on_unavailable.map(|_| "on_unavailable"))
    }

    /// What the provider calls the model.
    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.get_ref().as_str())
    }

    /// A notice for the user if the replies do not come from a live model.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.provider() {
            Provider::Scripted => Some(
                "No model is called: the replies are scripted. The gate and the tools are real.",
            ),
            Provider::Replay => Some(
                "No model is called: the replies are replayed. The gate and the tools are real.",
            ),
            _ => None,
        }
    }

    pub(crate) fn agent(
        &self,
        source: &Source,
        purpose: Purpose,
    ) -> Result<ModelAgent, ConfigError> {
        let model = self.build(source, purpose)?;
        let Some(file) = self.record.as_ref().filter(|_| purpose == Purpose::Drive) else {
            return Ok(self.agent_on(model));
        };
        let recorder = Recorder::create(model, source.beside(file.get_ref()));
        Ok(self.agent_on(recorder.map_err(|error| source.error_at(file, error))?))
    }

    /// The file that its requests are recorded in.
    pub(crate) fn recording_to(&self, source: &Source) -> Option<PathBuf> {
        (self.record.as_ref()).map(|file| source.beside(file.get_ref()))
    }

    pub(crate) fn agent_on(&self, model: impl Model) -> ModelAgent {
        ModelAgent::new(model)
            .with_max_output_tokens(self.output_cap())
            .with_temperature(value(&self.temperature))
    }

    /// The cap on output tokens. A thinking budget must fit under the cap, so a budget implies one: the
    /// cap that a run's limits impose does not allow for it.
    pub(crate) fn output_cap(&self) -> Option<u64> {
        let with_room =
            |budget: NonZeroU64| budget.saturating_add(Anthropic::DEFAULT_MAX_OUTPUT_TOKENS);
        let cap = value(&self.max_output_tokens).or(value(&self.thinking_budget).map(with_room));
        cap.map(NonZeroU64::get)
    }

    fn stated_price(&self) -> Option<Price> {
        self.price.map(|stated| stated.at(self.provider()))
    }

    /// What the model costs, if the config says or its adapter knows.
    pub(crate) fn price(&self, source: &Source) -> Result<Option<Price>, ConfigError> {
        Ok(match (self.stated_price(), self.provider()) {
            (Some(price), _) => Some(price),
            (None, Provider::Scripted | Provider::Replay) => Some(Price::FREE),
            (None, _) => self.build(source, Purpose::Inspect)?.info().price,
        })
    }

    /// The replies of the `scripted` provider, and none for any other.
    pub(crate) fn script(&self, source: &Source) -> Result<Vec<ModelReply>, ConfigError> {
        if self.provider() != Provider::Scripted {
            return Ok(Vec::new());
        }
        script::replies(&source.read_named(self.required("script", &self.script, source)?)?)
    }

    pub(crate) fn api_key(&self, source: &Source) -> Result<Option<ApiKey>, ConfigError> {
        let key = |name| source.variable(name).map(ApiKey::new);
        self.api_key_env.as_ref().map(key).transpose()
    }

    fn required<'a, T>(
        &self,
        key: &str,
        stated: &'a Option<T>,
        source: &Source,
    ) -> Result<&'a T, ConfigError> {
        let missing = || format!("the provider `{}` needs `{key}`", self.provider.get_ref());
        stated
            .as_ref()
            .ok_or_else(|| source.error_at(&self.provider, missing()))
    }
}

/// Serializes only the provider and the name.
impl Serialize for ModelTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"provider": self.provider().to_string(), "name": self.name()}).serialize(serializer)
    }
}

impl fmt::Display for ModelTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} ({})", name.get_ref(), self.provider.get_ref()),
            None => self.provider.get_ref().fmt(f),
        }
    }
}

fn value<T: Copy>(key: &Option<Spanned<T>>) -> Option<T> {
    key.as_ref().map(|stated| *stated.get_ref())
}

fn place<T>(key: &Option<Spanned<T>>) -> Option<Range<usize>> {
    key.as_ref().map(Spanned::span)
}
