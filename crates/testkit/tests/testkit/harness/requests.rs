//! The check that an agent sends the same request again.

use std::sync::atomic::{AtomicUsize, Ordering};

use stepgate_core::model::{Failure, Message, ModelRequest};
use stepgate_core::{Agent, AgentError, AgentInput, Run, async_trait};

use super::*;

#[tokio::test]
async fn the_model_agent_passes_with_retries_too() {
    modelled(refunding()).check_same_requests().await.unwrap();
    let busy = ModelAnswer::failed(Failure::RefusedForNow);
    let answers = Answers::sequence(vec![busy; 3].into_iter().chain([ModelAnswer::text("Hi.")]));
    modelled(Mocks::new().model("*", answers))
        .check_same_requests()
        .await
        .unwrap();
}

/// Asks one question in each of two steps, from the run and how often this process has asked.
struct Asker(fn(&Run, usize) -> String, AtomicUsize);

#[async_trait]
impl Agent for Asker {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let text = self.0(input.run(), self.1.fetch_add(1, Ordering::SeqCst));
        input
            .generate(
                &MockModel::new("m"),
                ModelRequest::new([Message::User(text)]),
            )
            .await?;
        Ok(if input.step() == 0 {
            lookup(1)
        } else {
            Decision::complete("Done.")
        })
    }
}

async fn check(prompt: fn(&Run, usize) -> String) -> TestFailure {
    let harness = Harness::new("Go", move |gate| {
        Ok(Driver::new(shop(gate)?, Asker(prompt, AtomicUsize::new(0))))
    });
    let harness = harness.mocks(obliging().model("m", ModelAnswer::echo()));
    harness.check_same_requests().await.unwrap_err()
}

#[tokio::test]
async fn the_time_in_a_prompt_is_shown_where_it_differs() {
    let failure = check(|run, _| format!("It is {}.", run.updated_at())).await;
    let text = "after a pause during request step 0, the agent sent another request. \
                They first differ at request.messages[0].user:\n  \
                before: \"It is 2030-01-01T00:00:00.000000Z.\"\n  \
                after:  \"It is 2030-01-01T00:01:01.";
    assert_problem(&failure, ProblemKind::RequestChanged, text);
}

#[tokio::test]
async fn what_only_memory_holds_is_found_by_a_pause_or_by_a_crash() {
    let failure = check(|_, asked| format!("Question {asked}")).await;
    assert_problem(
        &failure,
        ProblemKind::RequestChanged,
        "after a pause during request step 0",
    );
    let failure = check(|run, asked| format!("Warm: {}", run.step_count() > 0 && asked > 0)).await;
    assert_problem(
        &failure,
        ProblemKind::RequestChanged,
        "after a crash during request step 1",
    );
}

#[tokio::test]
async fn a_run_with_no_request_proves_nothing_and_fails() {
    let failure = scripted([], Mocks::new())
        .check_same_requests()
        .await
        .unwrap_err();
    assert_problem(&failure, ProblemKind::RequestChanged, "sends no request");
}
