//! The adapters under the conformance suite.

use stepgate_conformance::{Conformance, Group, Means, Outcome, Verdict};
use stepgate_delegate::{Cli, Delegate};
use stepgate_plan::{Verifier, Workspace};

async fn passes_on_fakes(cli: Cli) {
    let delegate = Delegate::builder("coder", cli).command("/nowhere", ["never-run"]);
    let suite = Conformance::of_cli(delegate.build().unwrap());
    let report = suite.run().await.unwrap();
    assert_eq!(report.verdict(), Verdict::Preview, "{report}");
    for check in report.checks() {
        let has_passed = *check.outcome() == Outcome::Passed;
        assert_eq!(has_passed, check.means() != Means::Live, "{report}");
    }
}

#[tokio::test]
async fn claude_passes_on_fakes() {
    passes_on_fakes(Cli::Claude).await;
}

#[tokio::test]
async fn codex_passes_on_fakes() {
    passes_on_fakes(Cli::Codex).await;
}

#[tokio::test]
async fn gemini_passes_on_fakes() {
    passes_on_fakes(Cli::Gemini).await;
}

#[tokio::test]
async fn antigravity_is_only_detected_and_makes_no_tool() {
    let delegate = Delegate::builder("editor", Cli::Antigravity).command("false", [""; 0]);
    let delegate = delegate.build().unwrap();
    let verifier = Verifier::builder(Workspace::new(".")).build().unwrap();
    assert!(delegate.spec().is_none() && delegate.tool(verifier).is_none());

    let report = Conformance::of_cli(delegate)
        .live(true)
        .run()
        .await
        .unwrap();
    assert_eq!(report.verdict(), Verdict::Experimental, "{report}");
    assert!(report.detection().unwrap().is_available());
    for group in report.groups() {
        match group.group() {
            Group::Detection => assert_eq!(*group.outcome(), Outcome::Passed),
            _ => assert!(matches!(group.outcome(), Outcome::NotApplicable(_))),
        }
    }
}

#[tokio::test]
async fn live_checks_are_skipped_with_a_remedy_if_the_program_is_missing() {
    let delegate = Delegate::builder("coder", Cli::Codex).command("/nowhere", [""; 0]);
    let suite = Conformance::of_cli(delegate.build().unwrap()).live(true);
    let report = suite
        .only(["task_execution.real_task"])
        .run()
        .await
        .unwrap();
    let remedy = report.detection().unwrap().remedy().unwrap();
    assert!(remedy.contains("npm install -g @openai/codex"), "{remedy}");
    assert_eq!(report.failures().count(), 0);
}
