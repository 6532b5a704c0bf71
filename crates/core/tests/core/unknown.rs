//! No side effect is repeated by the runtime.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::*;

fn write(first: &str) -> Decision {
    call("write", json!({"first": first}))
}

async fn crashed_in_a_write(w: &World, driver: &Driver) -> Run {
    w.crash(driver.start(goal())).await;
    driver.resume(&id()).await.unwrap()
}

#[tokio::test]
async fn a_crash_inside_a_mutation_asks_a_person_and_repeats_nothing() {
    let w = World::new().await;
    let driver = w.driver([batch([
        ("write", json!({"first": "hold"})),
        ("write", json!({})),
    ])]);
    crashed_in_a_write(&w, &driver).await;
    let run = driver.resume(&id()).await.unwrap();

    assert_eq!(statuses(&run), "unknown proposed");
    assert_eq!(w.ran().len(), 1);
    let asked = w.pending().await.remove(0);
    assert_eq!(asked.kind, "interrupted_side_effect");
    assert_eq!(
        asked
            .presentation
            .decode::<Interruption>()
            .unwrap()
            .idempotency_key,
        w.keys()[0]
    );
    assert!(
        w.kinds().await.ends_with(
            "call_started lease_taken call_interrupted approval_requested lease_released"
        )
    );
}

#[tokio::test]
async fn an_error_a_panic_or_a_timeout_in_a_mutation_is_unknown_and_not_failed() {
    for (how, cause) in [
        ("error", "connection reset"),
        ("panic", "panicked"),
        ("hold", "timed out"),
    ] {
        let w = World::new().await;
        let tool = w
            .tool("write", Effect::LocalMutation)
            .with_timeout(Duration::from_millis(5));
        let gate = w
            .bare()
            .tool(tool)
            .limits(Limits::default().with_approval_ttl(SECOND));
        let driver = drive(gate, [write(how)]);
        driver.start(goal()).await.unwrap();
        w.clock.advance(HOUR);
        let run = driver.resume(&id()).await.unwrap();

        assert_eq!(
            (run.status(), statuses(&run)),
            (RunStatus::Waiting, "unknown".into())
        );
        assert!(first_call(&run).reason().unwrap().contains(cause));
    }
}

#[tokio::test]
async fn a_person_can_have_it_run_once_more_under_the_same_key() {
    let w = World::new().await;
    let driver = w.driver([call("write", json!({"always": "error"}))]);
    driver.start(goal()).await.unwrap();
    let first_answer = w.answer("lead").await;
    w.approve().await;
    let run = driver.resume(&id()).await.unwrap();

    assert_eq!(statuses(&run), "unknown");
    assert_eq!(w.keys(), vec![w.keys()[0].clone(); 2]);
    assert!(matches!(
        refusal(w.operator().approve(&id(), &first_answer).await),
        Refusal::AlreadyDecided(_)
    ));
}

#[tokio::test]
async fn a_person_can_say_that_it_happened_or_that_it_did_not() {
    let receipt = Output::text("receipt 7");
    for (resolution, status, said) in [
        (Resolution::HappenedWith(receipt), "succeeded", "receipt 7"),
        (Resolution::Happened, "succeeded", "took effect"),
        (Resolution::NotHappened, "failed", "had no effect"),
    ] {
        let w = World::new().await;
        let driver = w.driver([write("error")]);
        driver.start(goal()).await.unwrap();
        w.operator()
            .resolve(&id(), &w.answer("lead").await, resolution)
            .await
            .unwrap();
        let run = driver.resume(&id()).await.unwrap();

        assert_eq!(
            (run.status(), statuses(&run)),
            (RunStatus::Completed, status.into())
        );
        assert!(first_call(&run).output().unwrap().to_text().contains(said));
        assert_eq!(w.ran().len(), 1);
    }
}

#[tokio::test]
async fn an_unknown_outcome_stays_listed_after_its_run_is_stopped_and_can_then_be_settled() {
    let w = World::new().await;
    w.driver([write("error")]).start(goal()).await.unwrap();
    let (operator, answer) = (w.operator(), w.answer("lead").await);
    let go_on = operator
        .reject(&id(), &answer, AfterRejection::Continue)
        .await;
    assert!(matches!(refusal(go_on), Refusal::WrongAnswer(_)));
    operator
        .reject(&id(), &answer, AfterRejection::EndRun)
        .await
        .unwrap();

    let answer = w.answer("lead").await;
    assert_eq!(
        refusal(operator.approve(&id(), &answer).await),
        Refusal::Ended(RunStatus::Failed)
    );
    operator
        .resolve(&id(), &answer, Resolution::Happened)
        .await
        .unwrap();
    assert_eq!(statuses(&w.load().await), "succeeded");
    assert_eq!(w.pending().await, []);
}

#[tokio::test]
async fn once_more_takes_the_approvers_that_the_call_did_and_the_policys_consent() {
    let w = World::new().await;
    let two = || {
        policy_fn("two", |_| {
            Ok(Verdict::require_approval().with_approvers(Approvers::any(2)))
        })
    };
    let driver = drive(w.gate().policy(two()), [write("error")]);
    driver.start(goal()).await.unwrap();
    let both_approve = async || {
        for by in ["lead", "audit"] {
            assert_eq!(w.load().await.status(), RunStatus::Waiting);
            w.operator()
                .approve(&id(), &w.answer(by).await)
                .await
                .unwrap();
        }
    };
    both_approve().await;
    driver.resume(&id()).await.unwrap();
    both_approve().await;

    let frozen = policy_fn("frozen", |_| Ok(Verdict::deny("frozen")));
    let run = drive(w.gate().policy(frozen), [])
        .resume(&id())
        .await
        .unwrap();
    assert_eq!((statuses(&run), w.ran().len()), ("unknown".into(), 1));
    assert_eq!(
        w.pending().await[0].reason.as_deref(),
        Some("It cannot be run again: frozen")
    );

    both_approve().await;
    assert_eq!(statuses(&driver.resume(&id()).await.unwrap()), "succeeded");
}

#[tokio::test]
async fn a_read_and_a_tool_that_only_writes_notes_are_simply_run_again() {
    for effect in [Effect::ReadOnly, Effect::LocalMutation] {
        let w = World::new().await;
        let recovery = if effect.is_mutation() {
            Recovery::NotesOnly
        } else {
            Recovery::Ask
        };
        let tool = w.tool("write", effect).with_recovery(recovery);
        let run = crashed_in_a_write(&w, &drive(w.bare().tool(tool), [write("hold")])).await;

        assert_eq!((run.status(), w.ran().len()), (RunStatus::Completed, 2));
    }
}

fn idempotent(w: &World) -> GateBuilder {
    let pay = w.tool("pay", Effect::RemoteMutation);
    w.bare().tool(pay.with_recovery(Recovery::Idempotent(HOUR)))
}

#[tokio::test]
async fn an_idempotent_call_is_retried_with_its_key_only_within_its_window() {
    for (downtime, expected, attempts) in [(SECOND, "succeeded", 2), (HOUR - SECOND, "unknown", 1)]
    {
        let w = World::new().await;
        let driver = drive(idempotent(&w), [call("pay", json!({"first": "hold"}))]);
        driver.start(goal()).await.unwrap();
        w.approve().await;
        w.crash(driver.resume(&id())).await;
        w.clock.advance(downtime);

        assert_eq!(statuses(&driver.resume(&id()).await.unwrap()), expected);
        assert_eq!(w.keys(), vec![w.keys()[0].clone(); attempts]);
    }
}

#[tokio::test]
async fn a_retry_that_is_refused_does_not_make_the_first_attempt_a_known_failure() {
    let w = World::new().await;
    let driver = drive(
        idempotent(&w),
        [call("pay", json!({"first": "error", "always": "fail"}))],
    );
    driver.start(goal()).await.unwrap();
    w.approve().await;

    assert_eq!(statuses(&driver.resume(&id()).await.unwrap()), "unknown");
    assert_eq!(w.ran().len(), 3);
}

#[tokio::test]
async fn a_tool_that_became_idempotent_after_the_crash_is_not_retried() {
    let w = World::new().await;
    w.crash(w.driver([write("hold")]).start(goal())).await;
    let tool = w
        .tool("write", Effect::LocalMutation)
        .with_recovery(Recovery::Idempotent(HOUR));
    let run = drive(w.bare().tool(tool), []).resume(&id()).await.unwrap();

    assert_eq!((statuses(&run), w.ran().len()), ("unknown".into(), 1));
}

/// Panics when it has nothing to say.
#[derive(Clone, Default)]
struct Evidence(Arc<Mutex<Option<Finding>>>);

#[async_trait]
impl Reconciler for Evidence {
    async fn reconcile(&self, _: &UnknownCall<'_>) -> Result<Finding, BoxError> {
        let finding = self.0.lock().unwrap().clone();
        Ok(finding.expect("no evidence"))
    }
}

#[tokio::test]
async fn a_reconciler_settles_from_evidence_at_once_or_on_a_later_resume() {
    use Reason::{GoalCompleted, ReconcileConflict};
    let cases = [
        (
            Finding::Happened(Output::text("found")),
            "succeeded succeeded",
            GoalCompleted,
        ),
        (Finding::NotHappened, "failed succeeded", GoalCompleted),
        (
            Finding::Complete(json!("paid").into()),
            "succeeded skipped",
            GoalCompleted,
        ),
        (
            Finding::Conflict("paid twice".into()),
            "unknown skipped",
            ReconcileConflict,
        ),
    ];
    for ((finding, expected, reason), later) in cases.iter().flat_map(|c| [(c, false), (c, true)]) {
        let w = World::new().await;
        let evidence = Evidence::default();
        let tool = w.tool("write", Effect::LocalMutation);
        let gate = if later {
            w.bare().tool(tool).reconciler(evidence.clone())
        } else {
            w.bare().tool(tool.with_reconciler(evidence.clone()))
        };
        let driver = drive(
            gate,
            [batch([
                ("write", json!({"first": "hold"})),
                ("write", json!({})),
            ])],
        );
        w.crash(driver.start(goal())).await;
        if later {
            assert_eq!(
                driver.resume(&id()).await.unwrap().status(),
                RunStatus::Waiting
            );
        }
        *evidence.0.lock().unwrap() = Some(finding.clone());
        let run = driver.resume(&id()).await.unwrap();

        assert_eq!(
            (statuses(&run).as_str(), run.reason()),
            (*expected, Some(*reason))
        );
        assert_eq!(first_call(&run).attempts(), 1);
        assert_eq!(
            w.pending().await.len(),
            usize::from(*reason == ReconcileConflict)
        );
    }
}

#[tokio::test]
async fn a_long_cause_keeps_its_last_words() {
    let w = World::new().await;
    let noisy = dynamic_tool(
        ToolSpec::new("write", "", Effect::LocalMutation, json!({})),
        async |_| {
            Err::<(), _>(ToolError::unknown(format!(
                "{}the real cause",
                "é noise\n".repeat(9999)
            )))
        },
    );
    let run = drive(w.bare().tool(noisy), [write("")])
        .start(goal())
        .await
        .unwrap();

    assert!(
        first_call(&run)
            .reason()
            .unwrap()
            .ends_with("the real cause")
    );
    assert!(run.last_error().unwrap().ends_with("the real cause"));
}

/// A run whose one mutation takes `work` to answer, under a timeout of a minute.
async fn run_of<F>(work: impl Fn(Invocation) -> F + Send + Sync + 'static) -> (World, Driver, Run)
where
    F: Future<Output = Result<&'static str, ToolError>> + Send + 'static,
{
    let w = World::new().await;
    let slow = move |_: Value, call| work(call);
    let tool = tool_with_invocation("slow", "", Effect::LocalMutation, slow);
    let driver = drive(w.bare().tool(tool), [call("slow", json!({}))]);
    let run = driver.start(goal()).await.unwrap();
    (w, driver, run)
}

#[tokio::test]
async fn a_tool_that_extends_its_time_outlasts_its_timeout_by_that_much_and_no_more() {
    for (takes, status) in [(150, "succeeded"), (250, "unknown")] {
        let (.., run) = run_of(move |call| async move {
            tokio::time::pause();
            call.extend(200 * SECOND);
            tokio::time::sleep(takes * SECOND).await;
            Ok("done")
        })
        .await;
        tokio::time::resume();
        assert_eq!(statuses(&run), status);
    }
}

#[tokio::test]
async fn a_late_answer_settles_an_unknown_outcome_and_the_run_goes_on() {
    for (answer, status) in [
        (Ok(Output::text("paid")), "succeeded"),
        (Err(ToolError::failed("declined")), "failed"),
        (Err(ToolError::unknown("still unsure")), "unknown"),
    ] {
        let (sender, late) = std::sync::mpsc::channel();
        let (w, driver, run) = run_of(move |call| {
            sender.send(call.late_answer()).unwrap();
            async { Err(ToolError::unknown("gave up")) }
        })
        .await;
        assert_eq!(statuses(&run), "unknown");
        late.recv().unwrap().give(answer).await.unwrap();

        let run = driver.resume(&id()).await.unwrap();
        assert_eq!(statuses(&run), status);
        assert_eq!(w.pending().await.len(), usize::from(status == "unknown"));
        assert_eq!(run.status() == RunStatus::Completed, status != "unknown");
    }
}
