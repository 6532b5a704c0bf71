//! Programmed answers to approvals, questions and pauses.

use stepgate_core::model::{Failure, Rejection};
use stepgate_core::{AfterRejection, Output, Reason, Resolution, WaitingFor};

use super::*;

fn paying(acts: impl Into<Answers<Act>>) -> Harness {
    scripted(
        [pay()],
        Mocks::new()
            .tool("pay", ToolAnswer::echo())
            .person("pay", acts),
    )
}

#[tokio::test]
async fn an_approval_that_nobody_programmed_stays_pending() {
    let mocks = Mocks::new()
        .person("erase", Act::approve())
        .person("pay", Act::run_once_more());
    let run = scripted([pay()], mocks).run().await;
    run.assert_waiting(WaitingFor::Approval)
        .assert_not_called("pay");
}

#[tokio::test]
async fn a_call_is_approved_edited_or_rejected() {
    paying(Act::approve())
        .run()
        .await
        .assert_completed()
        .assert_called_with("pay", json!({"amount": 40}));
    let less = json!({"amount": 4});
    paying(Act::edit(less.clone()))
        .run()
        .await
        .assert_called_with("pay", less);
    let ended = paying(
        Act::reject(AfterRejection::EndRun)
            .by("ann")
            .with_note("No."),
    )
    .run()
    .await;
    ended
        .assert_reason(Reason::ApprovalRejected)
        .assert_not_called("pay");
    assert_eq!(ended.run().detail(), Some("No."));
    paying(Act::reject(AfterRejection::Continue))
        .run()
        .await
        .assert_completed()
        .assert_not_called("pay");
}

#[tokio::test]
async fn an_act_that_is_refused_fails_the_test() {
    let failure = paying(Act::edit(json!([]))).try_run().await.unwrap_err();
    assert_problem(
        &failure,
        ProblemKind::ActRefused,
        "cannot edit: the edit is refused",
    );
}

#[tokio::test]
async fn an_unknown_outcome_is_resolved_or_run_once_more() {
    let found = Act::resolve(Resolution::HappenedWith(Output::text("found")));
    for (act, result, calls) in [
        (found, "succeeded: found", 1),
        (Act::run_once_more(), "succeeded: paid", 2),
    ] {
        let mocks = Mocks::new()
            .tool(
                "pay",
                [ToolAnswer::unknown("reset"), ToolAnswer::value("paid")],
            )
            .person("pay", Act::approve())
            .person("pay", act);
        let harness = scripted([pay()], mocks);
        let run = harness.run().await;
        assert_eq!(results(run.assert_call_count("pay", calls)), [result]);
        harness.crash_everywhere().await.assert_passed();
    }
}

#[tokio::test]
async fn a_question_is_answered_by_its_text() {
    let mocks = Mocks::new().person("*order*", Act::reply("17"));
    let run = scripted(["Which order?", "Why?"].map(Decision::ask), mocks)
        .run()
        .await;
    assert_eq!(
        run.assert_waiting(WaitingFor::Reply)
            .run()
            .step(0)
            .unwrap()
            .reply(),
        Some("17")
    );
}

#[tokio::test]
async fn a_pause_is_lifted_and_a_crash_does_not_skip_its_cause() {
    let outage = ModelAnswer::failed(Failure::RefusedForGood(Rejection::Quota));
    let mocks = || Mocks::new().model("*", [outage.clone(), ModelAnswer::text("Back.")]);
    let resumed = modelled(mocks().person("*", Act::resume()));
    resumed.run().await.assert_completed();
    resumed.crash_everywhere().await.assert_passed();
    modelled(mocks()).crash_everywhere().await.assert_passed();
}

#[tokio::test]
async fn a_rule_that_answers_for_ever_to_no_end_fails_the_test() {
    let outage = ModelAnswer::failed(Failure::RefusedForGood(Rejection::Quota));
    let mocks = Mocks::new().model("*", outage).person("*", Act::resume());
    assert_problem(
        &modelled(mocks).try_run().await.unwrap_err(),
        ProblemKind::Endless,
        "still paused (model_unavailable) after 100 answers, and the person rule `*` would resume",
    );
}
