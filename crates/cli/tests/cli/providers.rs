//! Each provider's keys, against a fake of that provider.

use serde_json::json;
use stepgate_testkit::fake::{FakeAnswer, FakeProvider, FakeReply, HttpAnswer, Protocol};

use crate::support::{Process, Project};

pub(crate) const PROVIDERS: [(&str, Protocol); 4] = [
    ("openai", Protocol::OpenAiChat),
    ("openai-responses", Protocol::OpenAiResponses),
    ("anthropic", Protocol::Anthropic),
    ("ollama", Protocol::Ollama),
];

pub(crate) fn done() -> FakeAnswer {
    FakeReply::text("Done.").into()
}

/// A project whose model is the provider `name`, played by a fake that gives `answers`.
pub(crate) fn played(name: &str, more: &str, answers: Vec<FakeAnswer>) -> (Project, FakeProvider) {
    let (_, protocol) = PROVIDERS.iter().find(|(known, _)| *known == name).unwrap();
    let fake = FakeProvider::builder(*protocol).giving(answers).unwrap();
    let (model, url) = (FakeProvider::MODEL, fake.base_url());
    let keys = format!("provider = '{name}'\nname = '{model}'\nbase_url = '{url}'\n{more}");
    (Project::with_model(&keys), fake)
}

#[test]
fn a_gated_run_goes_on_in_a_new_process_with_the_reasoning_that_its_provider_demands() {
    for (name, _) in PROVIDERS {
        let call = FakeReply::call("refund", json!({"amount": 40})).with_reasoning("It is owed.");
        let (project, fake) = played(name, "", vec![call.into(), done()]);
        project.start_waiting();
        project.approve();
        project.run("resume r1").exits(0).prints("Done.");
        assert_eq!(
            (project.payments(), fake.asked().len()),
            (vec![40], 2),
            "{name}"
        );
    }
}

#[test]
fn each_providers_own_keys_reach_its_server() {
    for (name, keys, place, expected) in [
        (
            "openai",
            "effort = 'low'",
            "/reasoning_effort",
            json!("low"),
        ),
        (
            "openai",
            "cap_field = 'max_completion_tokens'\nmax_output_tokens = 99",
            "/max_completion_tokens",
            json!(99),
        ),
        (
            "openai-responses",
            "effort = 'low'",
            "/reasoning/effort",
            json!("low"),
        ),
        (
            "anthropic",
            "effort = 'low'",
            "/output_config/effort",
            json!("low"),
        ),
        (
            "anthropic",
            "thinking = true",
            "/thinking/type",
            json!("adaptive"),
        ),
        (
            "anthropic",
            "thinking_budget = 2000",
            "/thinking/budget_tokens",
            json!(2000),
        ),
        ("anthropic", "strict = true", "/tools/1/strict", json!(true)),
        (
            "anthropic",
            "cache = false",
            "/messages/0/content",
            json!([{"type": "text", "text": "goal"}]),
        ),
        ("ollama", "num_ctx = 4000", "/options/num_ctx", json!(4000)),
        ("ollama", "thinking = false", "/think", json!(false)),
        ("ollama", "effort = 'low'", "/think", json!("low")),
    ] {
        let (project, fake) = played(name, keys, vec![done()]);
        project.run("run goal").exits(0);
        let request = fake.server().requests().remove(0);
        assert_eq!(
            request.json().pointer(place),
            Some(&expected),
            "{name}: {keys}"
        );
    }
}

#[test]
fn keys_that_a_provider_would_refuse_or_ignore_are_refused_before_anything_is_sent() {
    for (name, keys, words) in [
        (
            "anthropic",
            "num_ctx = 4000",
            "does not apply to the provider `anthropic`",
        ),
        (
            "anthropic",
            "thinking = false\nthinking_budget = 2000",
            "`thinking` is off",
        ),
        (
            "anthropic",
            "thinking_budget = 2000\nmax_output_tokens = 2000",
            "must be less",
        ),
        ("anthropic", "thinking_budget = 1000", "at least 1024"),
        ("openai-responses", "max_output_tokens = 15", "at least 16"),
        (
            "ollama",
            "thinking = false\neffort = 'low'",
            "`thinking` is off",
        ),
        (
            "openai",
            "api_key_header = 'no spaces'",
            "header is not valid",
        ),
        ("openai", "headers = { a = '${NEVER_SET}' }", "NEVER_SET"),
    ] {
        let (project, fake) = played(name, keys, vec![done()]);
        project.run("run goal").exits(2).tells(words);
        assert!(fake.server().requests().is_empty());
    }
}

#[test]
fn further_headers_are_sent_and_a_secret_one_is_kept_as_a_key_is() {
    let headers = "headers = { anthropic-workspace-id = 'wrkspc_1', x-gate = 'Bearer ${GATE}', cookie = 'id=${PIN};v=1' }";
    let refusal = HttpAnswer::json(
        400,
        &json!({"error": "wrkspc_1 may not use planted-secret or 7a3b9"}),
    );
    for (name, _) in PROVIDERS {
        let (project, fake) = played(name, headers, vec![refusal.clone().into()]);
        let project = project
            .with_variable("GATE", "planted-secret")
            .with_variable("PIN", "7a3b9");
        project
            .run("run --json goal")
            .exits(1)
            .prints("wrkspc_1 may not use [redacted] or [redacted]");
        let request = &fake.server().requests()[0];
        assert_eq!(
            ["anthropic-workspace-id", "x-gate"].map(|name| request.header(name)),
            [Some("wrkspc_1"), Some("Bearer planted-secret")]
        );
        project.edit("stepgate.toml", "127.0.0.1", "models.invalid");
        project.run("check").exits(2).tells("unencrypted");
    }
}

#[test]
fn a_budget_for_thinking_is_added_to_the_cap_that_a_limit_imposes() {
    let (project, fake) = played("anthropic", "thinking_budget = 10000", vec![done()]);
    project
        .with("limits.max_tokens = 100000")
        .run("run goal")
        .exits(0);
    assert!(fake.asked()[0].max_output_tokens > Some(10_000));
}

#[test]
fn ollama_is_found_through_its_variable_and_is_free() {
    let (project, fake) = played("ollama", "", vec![done()]);
    project.edit("stepgate.toml", "base_url", "# base_url");
    let project = project.with("limits.max_cost = '$0.01'");
    let run = |host: &str| {
        Process::spawn(project.command("run --json goal").env("OLLAMA_HOST", host)).finish()
    };

    let url = fake.base_url();
    let found = run(url.trim_start_matches("http://")).exits(0).json();
    assert_eq!(found["usage"]["cost_micros"], 0);
    run("127.0.0.1:port").exits(2).tells("OLLAMA_HOST");
}

#[test]
fn a_cost_limit_needs_a_price_that_is_stated_or_listed() {
    for name in ["openai", "openai-responses", "anthropic"] {
        for (price, code) in [("", 2), ("price = 'free'", 0)] {
            let (project, fake) = played(name, price, vec![done()]);
            project
                .with("limits.max_cost = '$1'")
                .run("run goal")
                .exits(code);
            assert_eq!(fake.asked().is_empty(), code == 2, "{name}");
        }
    }
    // `check` makes no connection.
    let listed = Project::with_model("provider = 'anthropic'\nname = 'claude-sonnet-5'");
    listed.with("limits.max_cost = '$1'").run("check").exits(0);
}

#[test]
fn a_profile_is_checked_like_the_model() {
    let checked = |profile: &str| Project::refunding().with(profile).run("check");
    let local = "{ provider = 'ollama', name = 'small', base_url = 'http://127.0.0.1:1' }";
    checked(&format!("models.local = {local}"))
        .exits(0)
        .prints("small (ollama)");
    checked(&format!("models.mock = {local}"))
        .exits(2)
        .tells("is taken");
    checked("models.local.provider = 'ollama'")
        .exits(2)
        .tells("needs `name`");
}
