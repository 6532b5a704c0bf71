//! Rules, their answers, and the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use stepgate_core::model::{Failure, ModelReply, Rejection};
use stepgate_core::{Reason, SqliteStore, ToolSpec, WaitingFor, dynamic_tool};

use super::*;

#[tokio::test]
async fn the_first_rule_that_matches_the_name_and_the_step_answers() {
    let mocks = Mocks::new()
        .tool(Pattern::new("look*").at_step(1), ToolAnswer::failed("gone"))
        .tool("look", ToolAnswer::value("not a whole name"))
        .tool("l??kup", ToolAnswer::value(json!({"paid": 40})))
        .tool("*", ToolAnswer::value("too late"));
    let run = scripted([lookup(1), lookup(2)], mocks).run().await;
    assert_eq!(results(&run), [r#"succeeded: {"paid":40}"#, "failed: gone"]);
}

#[tokio::test]
async fn a_sequence_fails_the_test_when_it_runs_out_unless_it_repeats() {
    let answers = || Answers::sequence(["a", "b"].map(ToolAnswer::value));
    let lookups = || [1, 2, 3].map(lookup);
    let run = scripted(lookups(), Mocks::new().tool("*", answers().repeat_last()))
        .run()
        .await;
    assert_eq!(
        results(&run),
        ["succeeded: a", "succeeded: b", "succeeded: b"]
    );

    let mocks = Mocks::new()
        .tool("lookup", answers())
        .tool("*", ToolAnswer::echo());
    let failure = scripted(lookups(), mocks).try_run().await.unwrap_err();
    assert_problem(
        &failure,
        ProblemKind::Unanswered,
        "`lookup` has run out of answers after 2",
    );
}

#[tokio::test]
async fn an_unknown_outcome_makes_a_mutation_wait() {
    let mocks = Mocks::new()
        .tool("pay", ToolAnswer::unknown("reset"))
        .person("*", Act::approve());
    let run = scripted([pay()], mocks).run().await;
    run.assert_waiting(WaitingFor::Approval)
        .assert_call_count("pay", 1);
    assert_eq!(results(&run), ["unknown"]);
}

#[tokio::test]
async fn a_delay_passes_on_the_virtual_clock_and_times_out_with_the_tool() {
    let slow = |seconds| ToolAnswer::value("found").after(Duration::from_secs(seconds));
    let mocks = Mocks::new().tool("*", [slow(7), slow(3600)]);
    let run = scripted([lookup(1), lookup(2)], mocks).run().await;
    assert_eq!(
        results(&run),
        ["succeeded: found", "failed: the tool timed out after 60s"]
    );
    assert_eq!(run.run().active_time(), Duration::from_secs(67));
}

#[tokio::test]
async fn synthesised_answers_fit_their_schemas_and_are_the_same_each_time() {
    let schema = |key: &str| json!({"type": "object", "required": [key], "properties": {key: {"type": "integer", "minimum": 5, "maximum": 900}}});
    let spec = ToolSpec::new("quote", "", Effect::ReadOnly, schema("size"));
    let mocks = Mocks::new()
        .model(
            "*",
            [ModelAnswer::synthesised_call("quote"), ModelAnswer::echo()],
        )
        .tool("quote", ToolAnswer::synthesised(schema("price")));
    let harness = Harness::new("Quote", move |gate| {
        let gate = gate.tool(MockTool::from(spec.clone())).build()?;
        Ok(Driver::new(gate, ModelAgent::new(MockModel::new("m"))))
    });
    let harness = harness.mocks(mocks);
    let (first, second) = (harness.run().await, harness.run().await);
    let echoed = first
        .assert_called("quote")
        .run()
        .result()
        .unwrap()
        .value()
        .as_str()
        .unwrap();
    let quote: serde_json::Value = serde_json::from_str(echoed).unwrap();
    assert!((5..=900).contains(&quote["price"].as_i64().unwrap()));
    assert_eq!(first.run().result(), second.run().result());

    let impossible = Mocks::new().tool("*", ToolAnswer::synthesised(json!(false)));
    let failure = scripted([lookup(1)], impossible)
        .try_run()
        .await
        .unwrap_err();
    assert_problem(&failure, ProblemKind::Unanswered, "no value can be made");
}

#[tokio::test]
async fn a_models_failure_class_decides_between_a_retry_a_pause_and_the_end() {
    let cases = [
        (Failure::RefusedForNow, Reason::GoalCompleted, 2),
        (
            Failure::RefusedForGood(Rejection::Quota),
            Reason::ModelUnavailable,
            1,
        ),
        (
            Failure::RefusedForGood(Rejection::Request),
            Reason::AgentError,
            1,
        ),
    ];
    for (class, reason, requests) in cases {
        let mocks = Mocks::new().model("*", [ModelAnswer::failed(class), ModelAnswer::text("Hi.")]);
        let run = modelled(mocks).run().await;
        assert_eq!(run.assert_reason(reason).log().len(), requests);
    }
}

#[tokio::test]
async fn one_log_holds_calls_and_requests_in_order_with_their_steps() {
    let run = modelled(refunding()).run().await;
    let log = run.log().iter();
    let log: Vec<_> = log
        .map(|entry| format!("{} {} {}", entry.run(), entry.step(), entry.name()))
        .collect();
    assert_eq!(
        log,
        [
            "test 0 clerk",
            "test 0 lookup",
            "test 1 clerk",
            "test 1 pay",
            "test 2 clerk"
        ]
    );
}

#[tokio::test]
async fn only_a_rule_that_says_so_reaches_the_real_tool_or_model() {
    let ran = Arc::new(AtomicUsize::new(0));
    let harness = |mocks| {
        let ran = ran.clone();
        let boot = move |gate: GateBuilder| {
            let ran = ran.clone();
            let spec = ToolSpec::new("count", "", Effect::ReadOnly, json!({}));
            let count = dynamic_tool(spec, move |_| {
                std::future::ready(Ok(ran.fetch_add(1, Ordering::SeqCst)))
            });
            let model = ScriptedModel::new([ModelReply::new("Real.", [])]);
            Ok(Driver::new(
                gate.tool(count).build()?,
                ModelAgent::new(model),
            ))
        };
        Harness::new("Count", boot).mocks(mocks)
    };
    let asks = || {
        Mocks::new().model(
            Pattern::new("*").at_step(0),
            ModelAnswer::call("count", json!({})),
        )
    };

    let failure = harness(asks()).try_run().await.unwrap_err();
    assert_problem(
        &failure,
        ProblemKind::Unanswered,
        "the call count {} in step 0 has no answer: no rule",
    );
    assert_eq!(ran.load(Ordering::SeqCst), 0);

    let failure = harness(asks().tool("count", ToolAnswer::real()))
        .try_run()
        .await
        .unwrap_err();
    assert_problem(
        &failure,
        ProblemKind::Unanswered,
        "the request to scripted in step 1",
    );
    assert_eq!(ran.load(Ordering::SeqCst), 1);

    let run = harness(Mocks::new().model("scripted", ModelAnswer::real()))
        .run()
        .await;
    run.assert(&Expectation::Result(json!("Real.").into()));
}

/// Completes whatever its model says.
struct Stoic;

#[stepgate_core::async_trait]
impl stepgate_core::Agent for Stoic {
    async fn decide(
        &self,
        input: &stepgate_core::AgentInput<'_>,
    ) -> Result<Decision, stepgate_core::AgentError> {
        let _ = input
            .generate(&MockModel::new("m"), Default::default())
            .await;
        Ok(Decision::complete("Fine."))
    }
}

#[tokio::test]
#[should_panic(expected = "the request to m in step 0 has no answer")]
async fn an_unanswered_request_fails_the_test_though_the_agent_swallows_it() {
    Harness::new("Go", |gate| Ok(Driver::new(gate.build()?, Stoic)))
        .run()
        .await;
}

#[tokio::test]
async fn a_request_with_nothing_in_it_is_diagnosed() {
    let harness = Harness::new("Go", |gate| Ok(Driver::new(gate.build()?, Stoic)));
    let run = harness
        .mocks(Mocks::new().model("m", ModelAnswer::text("What?")))
        .run()
        .await;
    let kinds: Vec<_> = run
        .diagnosis()
        .findings()
        .iter()
        .map(|symptom| symptom.kind)
        .collect();
    assert_eq!(kinds, [SymptomKind::EmptyPrompt]);
}

async fn run_in_own_gate(mocks: &Mocks) {
    let gate = Gate::builder(SqliteStore::in_memory().await.unwrap()).relay(mocks.relay());
    Driver::new(shop(gate).unwrap(), script([lookup(1)]))
        .start("Look")
        .await
        .unwrap();
}

#[tokio::test]
async fn in_any_gate_each_run_gets_the_whole_sequence() {
    let mocks = Mocks::new().tool("lookup", [ToolAnswer::echo()]);
    run_in_own_gate(&mocks).await;
    run_in_own_gate(&mocks).await;
    assert_eq!((mocks.log().len(), mocks.unanswered().len()), (2, 0));
}

#[tokio::test]
#[should_panic(expected = "no rule matches it")]
async fn in_any_gate_an_unanswered_call_fails_the_test_when_the_mocks_are_dropped() {
    run_in_own_gate(&Mocks::new()).await;
}
