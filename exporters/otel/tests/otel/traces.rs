//! The trace of each kind of run.

use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use serde_json::Value;

use crate::support::*;

/// Tells a story in a new world, and compares the outline of its trace.
async fn check(story: impl AsyncFnOnce(&World), expected: &str) -> Spans {
    let w = World::new().await;
    story(&w).await;
    let spans = w.spans(false).await;
    let outline = spans.outline();
    assert!(outline == expected, "the outline is{outline}");
    spans
}

#[track_caller]
fn assert_has(span: &Span, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&attribute(&span.attributes, key), value, "{key}");
    }
}

fn seconds(span: &Span) -> u64 {
    (span.end_time_unix_nano - span.start_time_unix_nano) / 1_000_000_000
}

#[tokio::test]
async fn a_retry_and_a_wait_have_spans_of_their_own_by_the_conventions() {
    let outline = "
invoke_agent clerk: run_started lease_taken lease_released lease_taken run_ended
  step: decided
    chat m1 !refused_for_now: attempt_reserved attempt_settled
    chat m1: attempt_reserved attempt_settled
    execute_tool pay: call_judged call_judged call_started call_finished
      await_approval: approval_requested approval_voted
  step: decided
    chat m1: attempt_reserved attempt_settled";
    let spans = check(stories::approved, outline).await;
    assert_has(
        spans.named("invoke_agent clerk"),
        json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "clerk",
            "gen_ai.provider.name": "openai",
            "gen_ai.conversation.id": "approved",
            "gen_ai.usage.input_tokens": null,
            "stepgate.run.status": "completed",
            "stepgate.label.team": "support",
            "stepgate.usage.model_calls": 3,
            "stepgate.usage.cost_micros": 600,
        }),
    );
    let answered = &spans.0[1];
    assert_eq!((answered.kind(), seconds(answered)), (SpanKind::Client, 2));
    assert_has(
        answered,
        json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "m1",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 20,
            "gen_ai.usage.cache_read.input_tokens": 60,
            "gen_ai.usage.cache_write.input_tokens": 30,
            "gen_ai.usage.cache_creation.input_tokens": 30,
            "stepgate.usage.tier": "standard",
            "stepgate.usage.cost_micros": 300,
            "error.type": null,
        }),
    );
    assert_has(&spans.0[0], json!({"error.type": "refused_for_now"}));
    assert_has(
        spans.named("execute_tool pay"),
        json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "pay",
            "gen_ai.tool.call.id": "call_0_0",
            "stepgate.call.status": "succeeded",
            "stepgate.call.effect": "remote_mutation",
            "stepgate.verdict.outcome": "require_approval",
        }),
    );
    let wait = spans.named("await_approval");
    assert_eq!(seconds(wait), 3600);
    assert_has(
        wait,
        json!({"stepgate.approval.status": "granted", "stepgate.approval.votes": ["lead"]}),
    );
}

#[tokio::test]
async fn a_pause_lengthens_the_run_and_none_of_its_steps() {
    let outline = "
invoke_agent clerk: run_started lease_taken lease_released lease_taken paused lease_released steered reconfigured resumed lease_taken run_ended
  step: decided replied
    chat m1: attempt_reserved attempt_settled
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool look: call_judged call_started call_finished
  step: decided
    chat m1: attempt_reserved attempt_settled";
    let spans = check(stories::paused, outline).await;
    let run = spans.named("invoke_agent clerk");
    let pause = run.events.iter().find(|it| it.name == "stepgate.paused");
    let reason = attribute(&pause.unwrap().attributes, "stepgate.reason");
    assert_eq!(reason, "limit_steps");
    assert_eq!(seconds(run), 72 * 3600 + 66);
    let steps = spans.0.iter().filter(|span| span.name == "step");
    assert_eq!(steps.map(seconds).collect::<Vec<_>>(), [62, 2, 2]);
}

#[tokio::test]
async fn a_takeover_continues_the_spans_that_the_dead_holder_began() {
    let outline = "
invoke_agent clerk: run_started lease_taken lease_taken lease_taken lease_released lease_taken run_ended
  step: decided
    chat m1 !lost: attempt_reserved attempt_settled
    chat m1: attempt_reserved attempt_settled
    execute_tool slow: call_judged call_started call_interrupted call_resolved
      await_approval: approval_requested
  step: decided
    chat m1: attempt_reserved attempt_settled";
    let spans = check(stories::taken_over, outline).await;
    let events = spans.named("invoke_agent clerk").events.iter();
    let takeovers =
        events.filter(|it| attribute(&it.attributes, "stepgate.lease.takeover") == true);
    assert_eq!(takeovers.count(), 2);
    assert_has(
        spans.named("chat m1"),
        json!({"stepgate.usage.estimated": true, "gen_ai.usage.input_tokens": null}),
    );
}

#[tokio::test]
async fn a_result_that_comes_after_a_cancel_hangs_beneath_its_call() {
    let outline = "
invoke_agent clerk: run_started lease_taken run_ended
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool slow !unknown: call_judged call_started call_interrupted
      await_approval: approval_requested
      stepgate.call_finished:";
    let spans = check(stories::cancelled, outline).await;
    assert_has(
        spans.named("invoke_agent clerk"),
        json!({"stepgate.run.status": "cancelled", "stepgate.reason": "operator_cancelled"}),
    );
    assert_has(
        spans.named("stepgate.call_finished"),
        json!({"stepgate.call.late": true, "stepgate.call.end": "succeeded"}),
    );
}

#[tokio::test]
async fn an_attempt_that_nobody_will_settle_ends_with_its_run() {
    let story = async |w: &World| {
        w.hold_next_request();
        w.crash(w.driver(&[]).start(goal("r1"))).await;
        w.operator().cancel(&id("r1"), "lead").await.unwrap();
    };
    let outline = "
invoke_agent clerk: run_started lease_taken run_ended
  step:
    chat m1 !run_ended: attempt_reserved";
    check(story, outline).await;
}

#[tokio::test]
async fn children_nest_in_the_calls_that_started_them() {
    let outline = "
invoke_agent clerk: run_started lease_taken noted lease_released lease_taken run_ended
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool delegate: call_judged call_started child_started child_ended
      invoke_agent clerk: run_started lease_taken noted lease_released lease_taken run_ended
        step: decided
          chat m1: attempt_reserved attempt_settled
          execute_tool delegate: call_judged call_started child_started child_ended
            invoke_agent clerk: run_started lease_taken run_ended
              step: decided
                chat m1: attempt_reserved attempt_settled
        step: decided
          chat m1: attempt_reserved attempt_settled
  step: decided
    chat m1: attempt_reserved attempt_settled";
    check(stories::delegated, outline).await;
}

#[tokio::test]
async fn a_made_up_tool_lends_its_span_no_name() {
    let outline = "
invoke_agent clerk !approval_expired: run_started lease_taken lease_released lease_taken lease_released lease_taken lease_released run_ended
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool !invalid: call_invalid
    execute_tool look !invalid: call_invalid
    execute_tool wipe: call_judged
  step: decided decision_refused
    chat m1: attempt_reserved attempt_settled
    execute_tool look !invalid:
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool pay: call_judged
      await_approval: approval_requested approval_rejected
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool pay: call_judged call_edited call_judged call_judged call_started call_finished
      await_approval: approval_requested
      await_approval: approval_requested approval_voted
  step: decided
    chat m1: attempt_reserved attempt_settled
    execute_tool pay: call_judged
      await_approval: approval_requested approval_expired";
    let spans = check(stories::refused, outline).await;
    assert_has(
        spans.named("execute_tool"),
        json!({"gen_ai.tool.name": null}),
    );
    assert_has(
        spans.named("execute_tool wipe"),
        json!({"stepgate.verdict.outcome": "deny", "stepgate.call.status": "denied"}),
    );
}

#[tokio::test]
async fn a_call_has_the_result_that_an_interceptor_left_it_with() {
    let outline = "
invoke_agent clerk: run_started lease_taken parked run_ended
  step: model_intercepted decided
    execute_tool look !failed: call_judged call_started call_finished call_injected
  step: model_intercepted decided";
    check(stories::intercepted, outline).await;
}

#[tokio::test]
async fn ids_are_a_fixed_function_of_the_run() {
    let w = World::new().await;
    w.driver(&[]).start(goal("r1")).await.unwrap();
    let spans = w.spans(false).await;
    let run = spans.named("invoke_agent clerk");
    let hex = |bytes: &[u8]| -> String { bytes.iter().map(|it| format!("{it:02x}")).collect() };
    assert_eq!(hex(&run.trace_id), "4b25104e686925e637f78fad6b139066");
    assert_eq!(hex(&run.span_id), "700dc52bf1f63694");
}

#[tokio::test]
async fn a_run_joins_the_trace_of_its_caller_if_the_traceparent_is_valid() {
    let (trace, parent) = ("ab".repeat(16), "cd".repeat(8));
    for (version, is_valid) in [("00", true), ("ff", false)] {
        let w = World::new().await;
        let run = goal("run").label(
            "stepgate.traceparent",
            format!("{version}-{trace}-{parent}-01"),
        );
        w.driver(&[Decision::complete("Done.")])
            .start(run)
            .await
            .unwrap();

        let spans = w.spans(false).await;
        assert!(
            spans
                .0
                .iter()
                .all(|span| (span.trace_id == [0xab; 16]) == is_valid)
        );
        let expected = if is_valid { vec![0xcd; 8] } else { Vec::new() };
        assert_eq!(spans.named("invoke_agent clerk").parent_span_id, expected);
    }
}
