//! The whole conformance suite on each built-in adapter, with a fake in the real provider's place.

use stepgate_anthropic::{Anthropic, AnthropicBuilder, Thinking};
use stepgate_conformance::{Conformance, Fakes, Outcome, Protocol, Report, Verdict, ideal_reply};
use stepgate_core::model::Model;
use stepgate_ollama::OllamaBuilder;
use stepgate_openai::{ConfigError, OpenAiBuilder, OpenAiResponsesBuilder, Settings};
use stepgate_testkit::fake::{FakeProvider, FakeReply};

const KEY: &str = "sk-of-the-stand-in";

async fn grade<M: Model>(
    protocol: Protocol,
    build: impl Fn(Settings) -> Result<M, ConfigError> + Send + Sync + 'static,
    tune: impl FnOnce(Conformance) -> Conformance,
) -> Report {
    let provider = FakeProvider::builder(protocol)
        .key(KEY)
        .deciding(|request| FakeReply::new(ideal_reply(request)).into())
        .unwrap();
    let settings = Settings::new(FakeProvider::MODEL).base_url(provider.base_url());
    let model = build(settings.api_key(KEY)).unwrap();
    let fakes = Fakes::new(protocol, move |url, setting| {
        let settings = Settings::new(setting.model())
            .base_url(url)
            .api_key(setting.key())
            .idle_timeout(setting.idle_timeout())
            .max_reply_bytes(setting.max_reply_bytes());
        Ok(build(settings)?)
    });
    let suite = Conformance::new(model).stage(fakes).live(true);
    tune(suite).run().await.unwrap()
}

async fn check<M: Model>(protocol: Protocol, build: fn(Settings) -> Result<M, ConfigError>) {
    for streams in [true, false] {
        let build = move |settings: Settings| build(settings.stream(streams));
        let report = grade(protocol, build, |suite| suite).await;
        assert_eq!(report.verdict(), Verdict::Production, "{report}");

        // Declaring less would be an easier way to that verdict.
        let exempt = (report.groups().iter())
            .filter(|group| *group.outcome() != Outcome::Passed)
            .map(|group| group.group().as_str());
        let expected = ["streaming", "task_execution", "resume"];
        assert_eq!(exempt.collect::<Vec<_>>(), expected[streams.into()..]);
        assert_eq!(not_passed(&report), []);
    }
}

fn not_passed(report: &Report) -> Vec<(&str, &Outcome)> {
    let checks = report.checks().map(|check| (check.id(), check.outcome()));
    checks
        .filter(|(_, outcome)| **outcome != Outcome::Passed)
        .collect()
}

#[tokio::test]
async fn ollama_passes_streamed_and_not() {
    check(Protocol::Ollama, |to| OllamaBuilder::from(to).build()).await;
}

#[tokio::test]
async fn chat_completions_pass_streamed_and_not() {
    check(Protocol::OpenAiChat, |to| OpenAiBuilder::from(to).build()).await;
}

#[tokio::test]
async fn responses_pass_streamed_and_not() {
    let build = |to| OpenAiResponsesBuilder::from(to).build();
    check(Protocol::OpenAiResponses, build).await;
}

#[tokio::test]
async fn anthropic_passes_streamed_and_not() {
    check(Protocol::Anthropic, |to| AnthropicBuilder::from(to).build()).await;
}

#[tokio::test]
async fn a_budget_for_thinking_leaves_truncation_unproven_and_fails_nothing() {
    let budget = 2 * Anthropic::DEFAULT_MAX_OUTPUT_TOKENS;
    let build = move |to| {
        let builder = AnthropicBuilder::from(to);
        builder.thinking(Thinking::Budget(budget)).build()
    };
    let with_room = |suite: Conformance| suite.max_output_tokens(budget + 1000);
    let report = grade(Protocol::Anthropic, build, with_room).await;

    let skipped = Outcome::Skipped("the provider refuses so small a cap".to_owned());
    assert_eq!(not_passed(&report), [("tool_calls.truncation", &skipped)]);
    assert_eq!(report.verdict(), Verdict::Unconfirmed);
}
