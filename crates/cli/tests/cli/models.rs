//! The `[model]` table at work.

use crate::support::{Process, Project, Provider, refund, say};

#[test]
fn settings_reach_the_server_and_the_price_is_charged() {
    let provider = Provider::playing(&[say("Done.")]);
    let keys = "stream = false\nmax_output_tokens = 77\nprice = { input = 2.5, output = 10 }";
    let project = provider
        .project(keys)
        .with("agent.instructions = 'Be kind.'");
    let run = project.run("run --json goal").exits(0).json();
    assert_eq!(run["usage"]["cost_micros"], 500 + 300);
    let request = &provider.requests()[0];
    assert_eq!(request["max_tokens"], 77);
    assert_ne!(request["stream"], true);
    assert_eq!(request["messages"][0]["content"], "Be kind.");
}

#[test]
fn a_bad_key_pauses_the_run_and_is_written_nowhere() {
    let provider = Provider::demanding("sk-right", &[say("Done.")]);
    let project = provider.project("api_key_env = 'KEY'");
    let with_key = |key, args| Process::spawn(project.command(args).env("KEY", key)).finish();
    let paused = with_key("sk-wrong", "run --id r1 goal")
        .exits(3)
        .tells("model_unavailable");
    let events = project
        .run("events r1 --json")
        .exits(0)
        .prints("Incorrect API key");
    assert!(!(paused.stderr + &events.stdout).contains("sk-wrong"));
    with_key("sk-right", "resume r1").exits(0);

    project.edit(
        "stepgate.toml",
        "api_key_env",
        "on_unavailable = 'fail'\napi_key_env",
    );
    with_key("sk-wrong", "run goal").exits(1);
}

#[test]
fn a_cost_limit_holds_the_request_back_until_it_is_raised() {
    let provider = Provider::playing(&[say("Done.")]);
    let project = provider
        .project("price = { input = 2.5, output = 10 }")
        .with("limits = { max_cost = '$0.001', on_limit = 'pause' }");
    assert_eq!(project.start_waiting()["reason"], "limit_cost");
    assert_eq!(provider.requests().len(), 0);
    project.run("resume r1 --max-cost 0.50").exits(0);
}

#[test]
fn a_recorded_run_replays_without_its_server() {
    let provider = Provider::playing(&[refund(40), say("Done.")]);
    let project: Project = provider.project("record = 'tape.jsonl'");
    project.start_waiting();
    project.approve();
    project.run("resume r1").exits(0);

    project.edit("stepgate.toml", &provider.keys(), "provider = 'replay'");
    project.edit("stepgate.toml", "record =", "recording =");
    let project = project.with("policy.remote_mutation = 'allow'");
    project
        .run("run goal")
        .exits(0)
        .tells("replayed")
        .prints("Done.");
    project
        .run("run 'another goal'")
        .exits(1)
        .tells("another goal");
    assert_eq!(provider.requests().len(), 2);
}

#[test]
fn check_writes_nothing() {
    let project = Provider::playing(&[]).project("record = 'tape.jsonl'");
    project.run("check").exits(0);
    assert!(!project.path("tape.jsonl").exists() && !project.path("stepgate.db").exists());
}
