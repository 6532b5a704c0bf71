//! What a call comes to, beyond what the conformance suite asks of every adapter.

use serde_json::json;
use stepgate_plan::{Mode, Planning, Verifier};

use crate::support::{CHECK, FIX, Site, assert_refused, checking, result, ruling};

#[tokio::test]
async fn a_result_has_the_verdict_the_files_and_the_report() {
    let site = Site::new();
    let report = r#"{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}"#;
    let deed = format!("{FIX}; : >new.txt; echo '{report}'");
    let expected = json!({
        "verdict": "verified",
        "reason": "Check works passed.",
        "changed": ["new.txt", "work.txt"],
        "changed_count": 2,
        "task": null,
        "resume": null,
        "report": "Done.",
    });
    assert_eq!(result(&site.run().await.delegate(&deed).await), expected);
}

#[tokio::test]
async fn with_no_check_nothing_is_verified() {
    let site = Site::new();
    let mut run = site.run_under(Verifier::builder(site.workspace())).await;
    assert_eq!(
        ruling(&run.delegate(FIX).await),
        "unverified: Files were changed, and there is no check to run."
    );
}

#[tokio::test]
async fn a_long_list_of_files_is_cut_and_counted() {
    let site = Site::new();
    let deed = "for n in $(seq 250); do : >$n; done";
    let result = result(&site.run().await.delegate(deed).await);
    assert_eq!(result["changed"].as_array().unwrap().len(), 200);
    assert_eq!(result["changed_count"], 250);
}

#[tokio::test]
async fn no_check_runs_after_a_breach_or_a_bad_ending() {
    for deed in ["git symbolic-ref HEAD refs/heads/other", "exit 1"] {
        let site = Site::new();
        let verifier = checking(site.workspace(), ": >../checked");
        let mut run = site.run_under(verifier).await;
        let call = run.delegate(&format!("{FIX}; {deed}")).await;
        assert_eq!(result(&call)["verdict"], "failed");
        assert!(!site.path("checked").exists(), "{deed}");
    }
}

#[tokio::test]
async fn loosening_its_own_settings_fails_even_where_they_are_ignored() {
    let site = Site::after("git init -q; echo .codex >.gitignore");
    let workspace = site.workspace().ignoring([".codex"]).unwrap();
    let mut run = site.run_under(checking(workspace, CHECK)).await;
    let deed = format!("{FIX}; mkdir .codex; : >.codex/config.toml");
    assert_eq!(
        ruling(&run.delegate(&deed).await),
        "failed: The CLI changed protected files (.codex/config.toml)."
    );
}

#[tokio::test]
async fn a_second_call_cannot_build_on_what_the_first_tampered_with() {
    let site = Site::new();
    let mut run = site.run().await;
    let first = run
        .delegate("mkdir -p .git/hooks; : >.git/hooks/pre-push")
        .await;
    assert_eq!(result(&first)["verdict"], "failed");
    assert_refused(&run.delegate(FIX).await, "were: .git/hooks/pre-push.");

    site.shell("rm .git/hooks/pre-push");
    assert_eq!(result(&run.delegate(FIX).await)["verdict"], "verified");
    // From here on the hook is the operator's.
    site.shell(": >.git/hooks/pre-push");
    assert_eq!(result(&run.delegate("").await)["verdict"], "no_change");
}

#[tokio::test]
async fn a_breach_by_code_that_the_checks_run_fails_too() {
    let site = Site::new();
    let verifier = checking(site.workspace(), "sh work.txt");
    let mut run = site.run_under(verifier).await;
    let deed = "echo 'git config alias.st status' >work.txt";
    assert_eq!(
        ruling(&run.delegate(deed).await),
        "failed: While the checks ran, something changed protected files (.git/config)."
    );
}

#[tokio::test]
async fn under_a_plan_the_cli_starts_only_for_a_task_that_is_being_done() {
    let site = Site::after("git init -q; echo '- [ ] Fix it' >TASKS.md");
    let planning = Planning::new(Mode::Automatic).from_checklist("TASKS.md");
    let verifier = checking(site.workspace(), CHECK).planning(planning);
    let mut run = site.run_under(verifier).await;
    assert_refused(&run.delegate(FIX).await, "Name the task");
    let args = json!({"prompt": "Fix it.", "task": "t1"});
    assert_refused(&run.call("coder", args, FIX).await, "t1 is todo");
    assert!(!site.path("args").exists());
}
