//! Sound apps come through every crash, and the points have names.

use std::time::Duration;

use stepgate_core::model::Failure;
use stepgate_core::{
    Approvers, ChildRun, ProposedCall, Recovery, Reply, ToolSpec, Verdict, policy_fn,
};

use super::*;

fn points(report: &CrashReport) -> Vec<&str> {
    report.crashes().iter().map(Crash::point).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_agent_survives_every_kind_of_point_and_the_names_never_change() {
    let harness = modelled(refunding());
    let report = harness.crash_everywhere().await;
    report.assert_passed();
    assert_eq!(report.passed(), report.crashes().len(), "{report}");
    assert!(report.trials() < report.passed());
    for point in [
        "before commit run_started",
        "after commit decided step 1",
        "before commit call_finished call_1_0",
        "before tool lookup call_0_0",
        "after tool pay call_1_0",
        "during request step 2",
        "at wait for approval step 1",
        "after commit lease_taken #2",
        "after commit run_ended",
        "after tool pay call_1_0, then before commit call_interrupted call_1_0",
        "before tool pay call_1_0, then at wait for approval step 1",
        "before tool pay call_1_0, then after tool pay call_1_0",
        "during request step 0, then during request step 0",
    ] {
        assert!(
            points(&report).contains(&point),
            "{point}: {:#?}",
            points(&report)
        );
        let alone = harness.crash_at(point).await;
        assert_eq!(
            (alone.is_passed(), alone.passed(), alone.trials()),
            (true, 1, 1),
            "{alone}"
        );
    }
    assert_eq!(points(&harness.crash_everywhere().await), points(&report));
}

#[tokio::test]
async fn a_point_that_is_never_reached_fails_and_the_real_ones_are_listed() {
    let harness = scripted([lookup(1)], obliging());
    for point in [
        "after tool pay call_0_0",
        "before commit run_started, then nowhere",
    ] {
        let report = harness.crash_at(point).await;
        assert_eq!((report.is_passed(), report.passed()), (false, 0));
        let text = report.to_string();
        assert!(
            text.contains("never came to that point")
                && text.contains("\n  after tool lookup call_0_0"),
            "{text}"
        );
    }
}

#[tokio::test]
#[should_panic(expected = "the run fails with no crash")]
async fn a_run_that_is_unsound_to_begin_with_does_not_pass() {
    scripted([lookup(1)], Mocks::new())
        .crash_everywhere()
        .await
        .assert_passed();
}

#[tokio::test]
async fn sequences_keep_their_places_when_reads_and_requests_run_again() {
    let both = [1, 2].map(|order| ProposedCall::new("lookup", json!({"order": order})));
    let replies = [
        ModelAnswer::failed(Failure::MaybeServed),
        ModelAnswer::reply(stepgate_core::model::ModelReply::new("", both)),
        ModelAnswer::echo(),
    ];
    let mocks = Mocks::new()
        .model("*", replies)
        .tool("*", ["first", "second"].map(ToolAnswer::value));
    let harness = modelled(mocks);
    harness
        .run()
        .await
        .assert(&Expectation::Result(json!("second").into()));
    harness.crash_everywhere().await.assert_passed();
}

#[tokio::test]
async fn a_known_failure_and_an_idempotent_retry_are_no_second_effect() {
    scripted(
        [pay()],
        Mocks::new()
            .tool("*", ToolAnswer::failed("declined"))
            .person("*", Act::approve()),
    )
    .crash_everywhere()
    .await
    .assert_passed();

    let harness = Harness::new("Pay", |gate| {
        let spec = ToolSpec::new("pay", "", Effect::RemoteMutation, json!({}));
        let spec = spec.with_recovery(Recovery::Idempotent(Duration::from_secs(3600)));
        Ok(Driver::new(
            gate.tool(MockTool::from(spec)).build()?,
            script([pay()]),
        ))
    });
    let mocks = Mocks::new()
        .tool("pay", [ToolAnswer::echo()])
        .person("*", Act::approve());
    harness
        .mocks(mocks)
        .crash_everywhere()
        .await
        .assert_passed();
}

#[tokio::test]
async fn a_call_that_never_arrived_is_run_again_by_all_who_approved_it() {
    let harness = Harness::new("Pay", |gate| {
        let pair = || Approvers::any(2).among(["ann", "bo"]);
        let policy = policy_fn("pair", move |_| {
            Ok(Verdict::require_approval().with_approvers(pair()))
        });
        Ok(Driver::new(shop(gate.policy(policy))?, script([pay()])))
    });
    let mocks = Mocks::new()
        .tool("*", ToolAnswer::echo())
        .person("*", ["ann", "bo"].map(|name| Act::approve().by(name)));
    let harness = harness.mocks(mocks);
    harness.run().await.assert_completed();
    for point in ["before tool pay call_0_0", "after tool pay call_0_0"] {
        harness.crash_at(point).await.assert_passed();
    }
}

#[tokio::test]
async fn a_child_run_is_driven_and_crashed_too() {
    let mocks = Mocks::new()
        .tool(
            "lookup",
            ToolAnswer::value(Reply::child(ChildRun::new("Pay"))),
        )
        .tool("pay", ToolAnswer::echo())
        .person("pay", Act::approve());
    let harness =
        Harness::new("Delegate", |gate| Ok(Driver::new(shop(gate)?, Delegator))).mocks(mocks);
    harness
        .run()
        .await
        .assert_completed()
        .assert_call_count("pay", 1);
    let report = harness.crash_everywhere().await;
    report.assert_passed();
    assert!(points(&report).contains(&"after tool pay call_0_0 in child 1"));
}

struct Delegator;

#[stepgate_core::async_trait]
impl stepgate_core::Agent for Delegator {
    async fn decide(
        &self,
        input: &stepgate_core::AgentInput<'_>,
    ) -> Result<Decision, stepgate_core::AgentError> {
        Ok(match (input.step(), input.run().parent()) {
            (0, None) => lookup(1),
            (0, Some(_)) => pay(),
            _ => Decision::complete("Done."),
        })
    }
}

#[tokio::test]
async fn an_app_that_goes_round_the_harness_does_not_pass() {
    struct Direct;
    impl stepgate_core::Relay for Direct {}
    let harness = Harness::new("Look", |gate| {
        Ok(Driver::new(shop(gate.relay(Direct))?, script([lookup(1)])))
    });
    assert_problem(
        &harness.try_run().await.unwrap_err(),
        ProblemKind::Setup,
        "leave the relay",
    );

    let own = stepgate_core::SqliteStore::in_memory().await.unwrap();
    let harness = Harness::new("Look", move |_| {
        Ok(Driver::new(shop(Gate::builder(own.clone()))?, script([])))
    });
    assert_problem(
        &harness.try_run().await.unwrap_err(),
        ProblemKind::BrokenLoop,
        "none in the harness's store",
    );
}
