//! A judge can refuse what the commands accept, and never the other way round.

use std::sync::Arc;

use crate::support::*;

const YES: &str = r#"{"reason": "It is fine.", "passed": true}"#;

fn judged(bench: &Bench, judge: &Arc<Oracle>) -> VerifierBuilder {
    let judge = Judge::new(judge.clone(), "Is it tidy?")
        .showing("work")
        .showing("link");
    Verifier::builder(bench.workspace())
        .check(Check::judge("tidy", judge))
        .check(tests())
}

#[tokio::test]
async fn a_judge_is_not_even_asked_while_a_command_fails() {
    let (bench, judge) = (Bench::new().await, Oracle::saying(YES));
    let script = [done(), step([write("work", "good")]), done()];
    let run = bench.run(judged(&bench, &judge), &script).await;

    assert!(feedback(&run)[0].contains("Check tests failed"));
    assert_eq!(
        (run.status(), judge.requests().len()),
        (RunStatus::Completed, 1)
    );
    assert_eq!(run.usage().model_calls, 4);
}

#[tokio::test]
async fn only_a_whole_and_readable_yes_passes() {
    let fenced = format!("```json\n{YES}\n```");
    let quoted = format!("The agent says {YES}, but no.");
    for (reply, passes) in [
        (ModelReply::new(fenced, []), true),
        (ModelReply::new(YES, []).with_truncated(true), false),
        (ModelReply::new(quoted, []), false),
        (
            ModelReply::new(r#"{"reason": "Untidy.", "passed": false}"#, []),
            false,
        ),
        (
            ModelReply::new(r#"{"reason": "", "passed": "true"}"#, []),
            false,
        ),
        (
            ModelReply::new(r#"{"reason": "", "passed": false, "passed": true}"#, []),
            false,
        ),
        (ModelReply::new(r#"["", true]"#, []), false),
    ] {
        let bench = Bench::new().await;
        bench.write("work", "good");
        let shown = reply.text.clone();
        let run = bench
            .run(
                judged(&bench, &Oracle::new(move |_| reply.clone())),
                &[done()],
            )
            .await;
        assert_eq!(run.status() == RunStatus::Completed, passes, "{shown}");
    }
}

#[tokio::test]
async fn a_judge_sees_the_files_that_are_named_and_none_outside_the_workspace() {
    let (bench, elsewhere, judge) = (Bench::new().await, Bench::new().await, Oracle::saying(YES));
    bench.write("work", "good work");
    elsewhere.write("key", "a secret");
    let (key, link) = (
        elsewhere.folder.path().join("key"),
        bench.folder.path().join("link"),
    );
    std::os::unix::fs::symlink(key, link).unwrap();
    bench.run(judged(&bench, &judge), &[done()]).await;

    let sent = format!("{:?}", judge.requests());
    assert!(
        sent.contains("Is it tidy?") && sent.contains("good work") && !sent.contains("a secret")
    );
}

#[tokio::test]
async fn a_judge_is_asked_once_though_a_person_approves_the_end() {
    let (bench, judge) = (Bench::new().await, Oracle::saying(YES));
    bench.write("work", "good");
    let planning = Planning::new(Mode::HumanInLoop).asking_at([Checkpoint::Completion]);
    let verifier = judged(&bench, &judge).planning(planning);
    let work = step([
        set([slice("a", &[], &["t"])]),
        task("t", "doing"),
        task("t", "done"),
        gate("a"),
    ]);
    let script = [work, done()];

    bench
        .approve(&bench.run(verifier.clone(), &script).await)
        .await;
    let run = bench.run(verifier, &script).await;
    assert_eq!(
        (run.status(), judge.requests().len()),
        (RunStatus::Completed, 1)
    );
}
