//! Each assertion holds where it should, and says what happened instead where it does not.

use std::panic::{AssertUnwindSafe, catch_unwind};

use stepgate_core::{Reason, WaitingFor};

use super::*;

#[tokio::test]
async fn assertions_chain_on_a_sound_run() {
    let run = modelled(refunding()).run().await;
    run.assert_completed()
        .assert_reason(Reason::GoalCompleted)
        .assert_called("lookup")
        .assert_called_with("pay", json!({"amount": 40.0}))
        .assert_call_count("*", 2)
        .assert_not_called("erase")
        .assert_not_called(Pattern::new("pay").at_step(0))
        .assert_no_null_arguments()
        .assert_clean_diagnosis();
}

#[tokio::test]
async fn each_failure_says_what_happened_instead_and_shows_the_trace() {
    let decisions = [
        Decision::call("lookup", json!({"order": null})),
        Decision::call("erase", json!({"order": 1})),
        pay(),
    ];
    let mocks = Mocks::new()
        .tool("lookup", ToolAnswer::echo())
        .tool("ship", ToolAnswer::echo());
    let run = scripted(decisions, mocks).run().await;
    run.assert_denied("erase");

    type Assertion = fn(&TestRun) -> &TestRun;
    let cases: [(Assertion, &str); 12] = [
        (
            |run| run.assert_completed(),
            "expected the run to be completed, but it is waiting for approval",
        ),
        (
            |run| run.assert_waiting(WaitingFor::Reply),
            "to wait for reply, but it is waiting for approval",
        ),
        (
            |run| run.assert_reason(Reason::LimitSteps),
            "to stop for limit_steps",
        ),
        (
            |run| run.assert(&Expectation::Result(json!(1).into())),
            "result to be 1",
        ),
        (
            |run| run.assert_called("pay"),
            "expected `pay` to be called, but no call reached it",
        ),
        (
            |run| run.assert_called_with("lookup", json!({})),
            r#"but it was called once, with {"order":null}"#,
        ),
        (
            |run| run.assert_not_called("lookup"),
            "not to be called, but it was called once",
        ),
        (
            |run| run.assert_not_called("pya"),
            "the run has no such tool",
        ),
        (
            |run| run.assert_call_count("lookup", 2),
            "to be called twice",
        ),
        (
            |run| run.assert_denied("pay"),
            "to be denied, but its calls are: awaiting_approval",
        ),
        (
            |run| run.assert_no_null_arguments(),
            "expected no null arguments, but found",
        ),
        (
            |run| run.assert_clean_diagnosis(),
            "the tool rule `ship` was never used",
        ),
    ];
    for (assertion, expected) in cases {
        let panic = catch_unwind(AssertUnwindSafe(|| assertion(&run))).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains(expected), "{message}");
        assert!(message.contains(&run.trace().to_string()), "{message}");
    }
}

#[tokio::test]
async fn a_failure_says_why_the_run_stopped() {
    let boot = |gate| Ok(Driver::new(shop(gate)?, ScriptedAgent::new([])));
    let run = Harness::new("Refund", boot).run().await;
    let failure = run
        .check(&Expectation::Result(json!(1).into()))
        .unwrap_err();
    let headline = failure.trace().lines().next().unwrap();
    assert!(headline.contains("the script has 0 decisions"), "{failure}");
}

#[tokio::test]
async fn a_failure_holds_nothing_that_a_terminal_obeys() {
    let text = "\u{9b}2J\u{202e}";
    let call = || Decision::call("lookup", json!({"order": text}));
    let run = scripted([call(), Decision::complete(text)], obliging())
        .run()
        .await;
    let failures = [
        run.check(&Expectation::Reason(Reason::LimitSteps))
            .unwrap_err(),
        run.check(&Expectation::CallCount("lookup".into(), 0))
            .unwrap_err(),
        scripted([call()], Mocks::new())
            .try_run()
            .await
            .unwrap_err(),
    ];
    for failure in failures {
        let shown = failure.to_string();
        assert!(!shown.contains(['\u{9b}', '\u{202e}']), "{shown:?}");
    }
}
