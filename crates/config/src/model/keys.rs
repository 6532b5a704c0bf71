//! Which keys go with which provider, and with each other.

use super::Provider::{Anthropic, Ollama, OpenAi, OpenAiResponses, Replay, Scripted};
use super::{ModelTable, Provider, place, value};
use crate::source::{ConfigError, Source};

const SERVED: &[Provider] = &[OpenAi, OpenAiResponses, Anthropic, Ollama];

impl ModelTable {
    pub(super) fn check_keys(&self, source: &Source) -> Result<(), ConfigError> {
        self.refuse_foreign_keys(source)?;
        let refuse = |place, cause| Err(source.error_in(place, cause));
        if value(&self.temperature).is_some_and(|t| !(0.0..f64::INFINITY).contains(&t)) {
            let cause = "`temperature` is a number from 0 up";
            return refuse(place(&self.temperature), cause);
        }
        let has_level = self.provider() == Ollama && self.effort.is_some();
        if value(&self.thinking) == Some(false) && (has_level || self.thinking_budget.is_some()) {
            let cause = "`thinking` is off, but another key says how much to think";
            return refuse(place(&self.thinking), cause);
        }
        let (budget, cap) = (value(&self.thinking_budget), value(&self.max_output_tokens));
        if budget.is_some_and(|tokens| tokens.get() < 1024) {
            let cause = "`thinking_budget` must be at least 1024";
            return refuse(place(&self.thinking_budget), cause);
        }
        if self.provider() == OpenAiResponses && cap.is_some_and(|tokens| tokens.get() < 16) {
            let cause = "the Responses API needs a `max_output_tokens` of at least 16";
            return refuse(place(&self.max_output_tokens), cause);
        }
        if let (Some(budget), Some(cap)) = (budget, cap)
            && budget >= cap
        {
            let cause = "`thinking_budget` is part of `max_output_tokens`, and must be less";
            return refuse(place(&self.thinking_budget), cause);
        }
        Ok(())
    }

    fn refuse_foreign_keys(&self, source: &Source) -> Result<(), ConfigError> {
        let provider = self.provider();
        let keys: [(_, _, &[_]); _] = [
            ("name", place(&self.name), SERVED),
            ("base_url", place(&self.base_url), SERVED),
            ("api_key_env", place(&self.api_key_env), SERVED),
            ("api_key_header", place(&self.api_key_header), SERVED),
            ("headers", place(&self.headers), SERVED),
            ("stream", place(&self.stream), SERVED),
            ("images", place(&self.images), SERVED),
            ("effort", place(&self.effort), SERVED),
            ("connect_timeout", place(&self.connect_timeout), SERVED),
            ("idle_timeout", place(&self.idle_timeout), SERVED),
            ("max_reply_bytes", place(&self.max_reply_bytes), SERVED),
            ("cap_field", place(&self.cap_field), &[OpenAi]),
            ("thinking", place(&self.thinking), &[Anthropic, Ollama]),
            (
                "thinking_budget",
                place(&self.thinking_budget),
                &[Anthropic],
            ),
            ("cache", place(&self.cache), &[Anthropic]),
            ("strict", place(&self.strict), &[Anthropic]),
            ("num_ctx", place(&self.num_ctx), &[Ollama]),
            ("script", place(&self.script), &[Scripted]),
            ("recording", place(&self.recording), &[Replay]),
        ];
        let foreign = (keys.into_iter())
            .find(|(_, place, owners)| place.is_some() && !owners.contains(&provider));
        foreign.map_or(Ok(()), |(key, place, _)| {
            let cause = format!("`{key}` does not apply to the provider `{provider}`");
            Err(source.error_in(place, cause))
        })
    }
}
