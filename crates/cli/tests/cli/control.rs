//! Starting, steering and stopping runs from scripts.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Latch, Process, Project, Provider, call, refund, say};

#[test]
fn the_result_goes_to_stdout_and_progress_to_stderr() {
    let project = Project::scripted(&[call("lookup", json!({})), say("All\ndone.")]);
    let run = project.run("run --id r1 goal").exits(0).tells("✓ lookup");
    assert_eq!(run.stdout, "All\ndone.\n");
    let quiet = project.run("run --quiet goal").exits(0);
    assert_eq!((&*quiet.stdout, &*quiet.stderr), ("All\ndone.\n", ""));
    project
        .run("run --id r1 goal")
        .exits(2)
        .tells("already exists");
}

#[test]
fn bad_usage_starts_nothing() {
    let project = Project::refunding();
    for args in [
        "run",
        "run ' '",
        "run --id 'a b' x",
        "run --label k x",
        "run --context { x",
        "resolve r1",
        "pause",
    ] {
        project.run(args).exits(2);
    }
    assert!(!project.path("stepgate.db").exists());
}

#[test]
fn a_detached_run_is_only_queued() {
    let provider = Provider::playing(&[say("Done.")]);
    let project = provider.project("");
    let args = r#"run --detach --id r1 --label team=a --context '{"tenant": 7}' --json goal"#;
    let run = project.run(args).exits(0).json();
    assert_eq!(
        (&run["status"], &run["labels"]),
        (&json!("queued"), &json!({"team": "a"}))
    );
    assert_eq!(
        project.events("run_started")[0]["context"],
        json!({"tenant": 7})
    );
    assert_eq!(provider.requests().len(), 0);
    project.run("resume r1").exits(0);
}

#[test]
fn a_reply_and_a_steer_reach_the_model() {
    let provider = Provider::playing(&[say("Which order?"), say("Anything else?")]);
    let project = provider.project("").with("agent.on_text = 'ask'");
    let run = project.run("run --id r1 goal").exits(3).tells("reply r1");
    assert_eq!(run.stdout, "Which order?\n");
    project.run("steer r1 'Be brief.'").exits(0);
    project.run("reply r1 A17").exits(0);
    project
        .run("reply r1 again")
        .exits(1)
        .tells("not waiting for a reply");
    assert_eq!(provider.requests().len(), 1);

    project.run("resume r1").exits(3);
    let request = provider.requests()[1].to_string();
    assert!(
        request.contains("A17") && request.contains("Be brief."),
        "{request}"
    );
}

#[test]
fn a_paused_run_goes_on_when_it_is_resumed() {
    let project = Project::refunding();
    project.start_waiting();
    project.approve();
    assert_eq!(
        project.run("pause r1 --json").exits(0).json()["status"],
        "paused"
    );
    assert_eq!(
        project.run("resume r1 --detach --json").exits(0).json()["status"],
        "queued"
    );
    assert_eq!(project.read("ledger"), "");
    project.run("resume r1").exits(0);
}

#[test]
fn a_cancel_stops_a_live_run_in_another_process_and_keeps_its_result() {
    let project =
        Project::scripted(&[refund(1), refund(2)]).with("policy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let worker = project.spawn("run --id r1 --json goal");
    latch.wait_for_payment();
    project.run("cancel r1").exits(0);
    latch.release();
    assert_eq!(
        worker.finish().exits(1).json()["reason"],
        "operator_cancelled"
    );
    assert_eq!(project.payments(), [1]);
    assert_eq!(project.events("call_finished")[0]["late"], true);
}

#[test]
fn sigterm_pauses_the_run_as_ctrl_c_does() {
    let project = Project::refunding().with("policy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let worker = project.spawn("run --id r1 goal");
    latch.wait_for_payment();
    worker.signal(Signal::TERM);
    worker.expect("Ctrl-C again");
    latch.release();
    worker.finish().exits(3);
    assert_eq!(project.show()["status"], "paused");
}

#[test]
fn filters_choose_many_runs_and_a_dry_run_changes_none() {
    let project = Project::refunding();
    for (id, team) in [("a1", "a"), ("a2", "a"), ("b1", "b")] {
        project
            .run(&format!("run --detach --id {id} --label team={team} goal"))
            .exits(0);
    }
    let count = |status| {
        project
            .run(&format!("runs --json --status {status}"))
            .json()
            .as_array()
            .unwrap()
            .len()
    };
    project
        .run("pause --label team=a --dry-run")
        .exits(0)
        .prints("a1")
        .prints("a2");
    assert_eq!(count("paused"), 0);
    project.run("pause --label team=a").exits(0);
    assert_eq!(count("paused"), 2);
    project
        .run("resume --status paused")
        .exits(2)
        .tells("--detach");
    project.run("resume --detach --status paused").exits(0);
    assert_eq!(count("queued"), 3);
    project.run("cancel a1").exits(0);
    project.run("cancel --label team=a").exits(0);
    assert_eq!((count("cancelled"), count("queued")), (2, 1));
}

#[test]
fn a_limit_is_raised_by_a_flag_or_by_the_config_and_not_by_its_silence() {
    let mut replies: Vec<_> = (0..3)
        .map(|page| call("lookup", json!({"page": page})))
        .collect();
    replies.push(say("Done."));
    let project =
        Project::scripted(&replies).with("limits = { max_steps = 1, on_limit = 'pause' }");
    let steps = |args| {
        project.run(args).exits(3).json()["steps"]
            .as_array()
            .unwrap()
            .len()
    };
    project
        .run("run --id r1 goal")
        .exits(3)
        .tells("resume r1 --max-steps");
    assert_eq!(steps("resume r1 --json --max-steps 2"), 2);
    project.edit("stepgate.toml", "max_steps = 1, ", "");
    assert_eq!(steps("resume r1 --json"), 2);
    project.edit("stepgate.toml", "on_limit", "max_steps = 4, on_limit");
    project.run("resume r1").exits(0);
}

#[test]
fn a_run_is_not_resumed_by_another_agent() {
    let project = Project::refunding().with("agent.name = 'refunds'");
    project.start_waiting();
    project.approve();
    project.run("pause r1").exits(0);
    project.edit("stepgate.toml", "'refunds'", "'sales'");
    project.run("resume r1").exits(2).tells("refunds");
    assert_eq!(project.show()["status"], "paused");
}

#[test]
fn a_keyed_journal_verifies_only_under_its_key() {
    let project = Project::refunding().with("audit_key_env = 'AUDIT_KEY'");
    let under = |key: &str, args| {
        Process::spawn(project.command(args).env("AUDIT_KEY", key.repeat(16))).finish()
    };
    project.run("run goal").exits(2).tells("AUDIT_KEY");
    under("a", "run --id r1 goal").exits(3);
    under("a", "cancel r1").exits(0);
    under("a", "verify").exits(0);
    under("b", "verify").exits(1).prints("audit key");
}

#[test]
fn a_command_that_changes_a_run_takes_a_prefix_only_of_a_generated_id() {
    let project = Project::refunding();
    project.run("run --detach --id order-12 goal").exits(0);
    for command in ["cancel", "reject", "prune", "resume --detach"] {
        project
            .run(&format!("{command} order-1"))
            .exits(1)
            .tells("did you mean order-12?");
    }
    assert_eq!(
        project.run("show order-1 --json").json()["status"],
        "queued"
    );

    let key = "0123456789abcdef01234567";
    project
        .run(&format!("run --detach --id {key}-10 goal"))
        .exits(0);
    project.run(&format!("cancel {key}-1")).exits(1);

    let id = project.run("run --detach --json goal").json()["id"].take();
    project
        .run(&format!("cancel {:.8}", id.as_str().unwrap()))
        .exits(0);
}

#[test]
fn a_reply_that_names_its_step_lands_on_no_other_question() {
    let project = Project::scripted(&[say("Which?"), say("Sure?")]).with("agent.on_text = 'ask'");
    project.start_waiting();
    project.run("reply r1 A17 --step 0").exits(0);
    project.run("resume r1").exits(3);
    project
        .run("reply r1 A17 --step 0")
        .exits(1)
        .tells("not waiting at step 0");
}

#[test]
fn a_cost_limit_is_not_set_on_a_queued_run_whose_model_has_no_price() {
    let project =
        Project::with_model("provider = 'openai'\nname = 'm'\nbase_url = 'http://127.0.0.1:9/v1'");
    project.run("run --detach --id r1 goal").exits(0);
    project
        .run("resume --detach r1 --max-cost 1")
        .exits(2)
        .tells("needs a `price`");
}

#[test]
fn one_run_is_shown_with_its_whole_goal() {
    let (project, goal) = (Project::refunding(), "goal".repeat(100));
    let started = project.run(&format!("run --id r1 --json {goal}")).json();
    assert_eq!([&started["goal"], &project.show()["goal"]], [&goal, &goal]);
}
