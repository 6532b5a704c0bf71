//! Which providers this machine can use. Only Ollama is asked; a key is sent nowhere.

use std::env;

use serde::Serialize;
use stepgate_anthropic::Anthropic;
use stepgate_core::model::{Detection, Level, Model};
use stepgate_ollama::Ollama;
use stepgate_openai::{ConfigError, OpenAiResponses};

/// The model to try first. It calls tools well, and fits in 8 GB.
const DEFAULT_LOCAL_MODEL: &str = "qwen3:8b";

/// A provider, and the model that a config for it would name.
#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub(super) provider: String,
    pub(super) model: String,
    pub(super) level: Level,
    pub(super) api_key_env: Option<&'static str>,
    /// The URL that was asked, if any was.
    pub(super) base_url: Option<String>,
    #[serde(flatten)]
    pub(super) found: Detection,
}

/// Every provider, with the one that needs no account first.
pub(super) async fn survey() -> Result<[Finding; 3], ConfigError> {
    let anthropic = Anthropic::builder("claude-sonnet-5-5").build()?;
    let openai = OpenAiResponses::builder("gpt-6.2-sol").build()?;
    Ok([
        local().await,
        hosted(&anthropic, "ANTHROPIC_API_KEY"),
        hosted(&openai, "OPENAI_API_KEY"),
    ])
}

/// Picks the first available provider, or else the last one. Only production-level adapters count.
pub(super) fn choose(findings: &[Finding]) -> Option<&Finding> {
    let mut fit = (findings.iter()).filter(|finding| finding.level == Level::Production);
    let available = fit.clone().find(|finding| finding.found.is_available());
    available.or_else(|| fit.next_back())
}

async fn local() -> Finding {
    let mut ollama = Ollama::new(DEFAULT_LOCAL_MODEL);
    let mut found = ollama.detect().await;
    // The list is newest first, and does not say what a model is for. A cloud model would send
    // the user's data away, which is for the user to choose.
    let is_fit = |name: &&String| !name.contains("embed") && !name.ends_with("cloud");
    if !found.is_available()
        && let Some(other) = found.models().iter().find(is_fit)
    {
        ollama = Ollama::new(other);
        found = ollama.detect().await;
    }
    Finding {
        base_url: ollama.base_url(),
        ..Finding::of(&ollama, found)
    }
}

fn hosted(model: &impl Model, variable: &'static str) -> Finding {
    let found = match env::var(variable) {
        Ok(key) if !key.is_empty() => Detection::available(),
        _ => Detection::unavailable(format!("{variable} is not set"), "set it to your key"),
    };
    Finding {
        api_key_env: Some(variable),
        ..Finding::of(model, found)
    }
}

impl Finding {
    fn of(model: &impl Model, found: Detection) -> Self {
        Self {
            provider: model.info().provider.clone(),
            model: model.info().name.clone(),
            level: model.declaration().level(),
            api_key_env: None,
            base_url: None,
            found,
        }
    }
}

#[cfg(test)]
mod tests {
    use Level::{Experimental, Preview, Production};

    use super::*;

    /// The position of the one that is chosen among those of these levels, available or not.
    fn chosen(providers: &[(Level, bool)]) -> Option<usize> {
        let finding = |&(level, is_available)| Finding {
            provider: String::new(),
            model: String::new(),
            level,
            api_key_env: None,
            base_url: None,
            found: if is_available {
                Detection::available()
            } else {
                Detection::unavailable("it is down", "start it")
            },
        };
        let findings: Vec<_> = providers.iter().map(finding).collect();
        findings.element_offset(choose(&findings)?)
    }

    #[test]
    fn a_preview_or_experimental_adapter_is_never_chosen_even_if_nothing_else_is_there() {
        let (preview, experimental) = ((Preview, true), (Experimental, true));
        assert_eq!(chosen(&[preview, (Production, true)]), Some(1));
        assert_eq!(
            chosen(&[preview, (Production, false), experimental]),
            Some(1)
        );
        assert_eq!(chosen(&[preview, experimental]), None);
    }
}
