//! Other writers, failed commits and lost acknowledgements.

use crate::support::*;

fn two_writes() -> Decision {
    batch([
        ("write", json!({"amount": 1})),
        ("write", json!({"amount": 2})),
    ])
}

fn cancel(w: &World) -> Mishap {
    let operator = w.operator();
    Mishap::Before(Box::pin(async move {
        drop(operator.cancel(&id(), "lead").await.unwrap())
    }))
}

#[tokio::test]
async fn a_cancel_that_beats_an_unwritten_result_keeps_it_and_starts_nothing_more() {
    let w = World::new().await;
    w.store.on("call_finished", cancel(&w));
    let run = w.driver([two_writes()]).start(goal()).await.unwrap();

    assert_eq!(
        ending(&run),
        (RunStatus::Cancelled, Some(Reason::OperatorCancelled))
    );
    assert_eq!(statuses(&run), "succeeded skipped");
    assert_eq!(
        first_call(&run).output().unwrap().to_text(),
        r#"{"amount":1}"#
    );
    assert_eq!((w.ran().len(), w.pending().await), (1, vec![]));
    assert!(
        w.kinds()
            .await
            .ends_with("call_started call_interrupted run_ended approval_requested call_finished")
    );
}

#[tokio::test]
async fn a_cancel_that_beats_an_intent_leaves_the_tool_unstarted() {
    let w = World::new().await;
    w.store.on("call_started", cancel(&w));
    let run = w.driver([two_writes()]).start(goal()).await.unwrap();

    assert_eq!((run.status(), w.ran()), (RunStatus::Cancelled, vec![]));
}

#[tokio::test]
async fn a_cancel_drops_a_read_in_flight_and_waits_for_a_mutation() {
    for (tool, meanwhile, in_the_end) in [
        ("look", "skipped", "skipped"),
        ("write", "unknown", "succeeded"),
    ] {
        let w = World::new().await;
        let handle = w
            .driver([call(tool, json!({"always": "hold"}))])
            .spawn(goal())
            .await
            .unwrap();
        w.entered().await;
        w.operator().cancel(&id(), "lead").await.unwrap();
        assert_eq!(statuses(&w.load().await), meanwhile);
        if tool == "write" {
            assert_eq!(w.pending().await.len(), 1);
            w.release();
        }

        assert_eq!(statuses(&handle.wait().await.unwrap()), in_the_end);
    }
}

#[tokio::test]
async fn a_pause_lets_what_is_in_flight_finish_and_a_resume_goes_on_from_there() {
    let w = World::new().await;
    let driver = w.driver([batch([
        ("write", json!({"always": "hold"})),
        ("write", json!({})),
    ])]);
    let handle = driver.spawn(goal()).await.unwrap();
    w.entered().await;
    w.operator().pause(&id(), "lead").await.unwrap();
    assert!(matches!(
        driver.resume(&id()).await,
        Err(Error::Held { .. })
    ));
    w.release();

    let run = handle.wait().await.unwrap();
    assert_eq!(
        (run.status(), statuses(&run)),
        (RunStatus::Paused, "succeeded proposed".into())
    );
    assert_eq!(w.reader().lease(&id()).await.unwrap(), None);
    let mut passer_by = driver.gate().attach(&id()).await.unwrap();
    assert_eq!(stopped(&mut passer_by).await, run);
    assert_eq!(
        statuses(&driver.resume(&id()).await.unwrap()),
        "succeeded succeeded"
    );
}

#[tokio::test]
async fn a_message_that_races_a_decision_reaches_the_next_step_and_holds_off_completion() {
    let w = World::new().await;
    let operator = w.operator();
    w.store.on(
        "decided",
        Mishap::Before(Box::pin(async move {
            drop(
                operator
                    .steer(&id(), "one more thing", "lead")
                    .await
                    .unwrap(),
            )
        })),
    );
    let run = w.driver([]).start(goal()).await.unwrap();

    assert_eq!(run.steps().map(Step::heard).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(
        w.kinds().await,
        "run_started lease_taken steered decided decision_refused decided run_ended"
    );
}

#[tokio::test]
async fn a_lost_acknowledgement_at_any_commit_changes_nothing() {
    let mut records = Vec::new();
    let kinds = [
        "run_started",
        "attempt_reserved",
        "approval_requested",
        "approval_voted",
        "call_started",
        "call_finished",
        "run_ended",
    ];
    for kind in kinds.map(Some).into_iter().chain([None]) {
        let w = World::new().await;
        if let Some(kind) = kind {
            w.store.on(kind, Mishap::LoseAck);
        }
        let wants_pay =
            stepgate_core::model::ModelReply::new("", [ProposedCall::new("pay", json!({}))]);
        let model = std::sync::Arc::new(FakeModel::new([Ok(wants_pay)]));
        let driver = Asker::driver(w.gate(), &model);
        driver.start(goal()).await.unwrap();
        w.approve().await;
        let run = driver.resume(&id()).await.unwrap();

        assert_eq!(
            (run.status(), w.ran().len(), model.sent()),
            (RunStatus::Completed, 1, 2),
            "{kind:?}"
        );
        records.push(w.kinds().await);
    }
    records.dedup();
    assert_eq!(records.len(), 1, "{records:#?}");
}

#[tokio::test]
async fn a_commit_that_fails_once_is_tried_again() {
    let w = World::new().await;
    w.store.on("call_finished", Mishap::Fail);
    let run = w.driver([two_writes()]).start(goal()).await.unwrap();

    assert_eq!(
        (statuses(&run), w.ran().len()),
        ("succeeded succeeded".into(), 2)
    );
}

#[tokio::test]
async fn an_intent_that_cannot_be_committed_starts_nothing_and_the_live_state_is_the_stored_one() {
    let w = World::new().await;
    (0..3).for_each(|_| w.store.on("call_started", Mishap::Fail));
    let mut session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    let proposal = turn(&mut session)
        .await
        .propose(two_writes())
        .await
        .unwrap();

    assert!(matches!(proposal.execute().await, Err(Error::Store(_))));
    assert_eq!(w.ran(), [""; 0]);
    assert_eq!(session.committed().await, w.load().await);

    drop(turn(&mut session).await);
    assert_eq!(w.ran().len(), 2);
    assert_eq!(session.close().await.unwrap(), w.load().await);
}

#[tokio::test]
async fn a_future_dropped_inside_a_commit_is_found_out_by_reading_back() {
    let w = World::new().await;
    let outside = w.outside.clone();
    w.store.on(
        "call_finished",
        Mishap::After(Box::pin(async move { outside.hold().await })),
    );
    let mut session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    let proposal = turn(&mut session)
        .await
        .propose(two_writes())
        .await
        .unwrap();
    tokio::select! {
        _ = proposal.execute() => panic!("the commit was acknowledged"),
        () = w.entered() => w.release(),
    }
    let run = session.close().await.unwrap();

    assert_eq!(first_call(&run).status(), CallStatus::Succeeded);
    assert_eq!(w.kinds().await.matches("call_finished").count(), 1);
    assert_eq!(w.ran().len(), 1);
}

/// Writes for ever, each time with other arguments.
struct Tireless;

#[async_trait]
impl Agent for Tireless {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(call("write", json!({"amount": input.step()})))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_on_another_connection_wins_against_a_loop_stepping_flat_out() {
    let w = World::new().await;
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        SqliteStore::open(folder.path().join("runs.db"))
            .await
            .unwrap()
    };
    let gate = Gate::builder(open().await)
        .tool(w.tool("write", Effect::LocalMutation))
        .limits(Limits::default().with_max_steps(20_000));
    let mut handle = Driver::new(gate.build().unwrap(), Tireless)
        .spawn(goal())
        .await
        .unwrap();
    let operator = Operator::new(open().await);

    for _ in 0..5 {
        for _ in 0..40 {
            handle.next().await.unwrap();
        }
        operator.steer(&id(), "hurry", "lead").await.unwrap();
    }
    operator.cancel(&id(), "lead").await.unwrap();
    let run = handle.wait().await.unwrap();

    assert_eq!(
        (run.status(), run.messages().len()),
        (RunStatus::Cancelled, 5)
    );
    assert_eq!(
        run.calls()
            .filter(|c| c.status() == CallStatus::Succeeded)
            .count(),
        w.ran().len()
    );
    assert_eq!(
        operator.reader().verify(&id()).await.unwrap().events,
        run.revision()
    );
}

#[tokio::test]
async fn a_message_that_lands_before_a_steps_first_request_is_heard_in_that_step() {
    let w = World::new().await;
    let operator = w.operator();
    w.store.on(
        "attempt_reserved",
        Mishap::Before(Box::pin(async move {
            drop(operator.steer(&id(), "do not pay", "lead").await.unwrap())
        })),
    );
    let model = std::sync::Arc::new(FakeModel::new([]));
    let run = Asker::driver(w.gate(), &model).start(goal()).await.unwrap();

    assert_eq!(
        (
            run.steps().map(Step::heard).collect::<Vec<_>>(),
            model.sent()
        ),
        (vec![1], 1)
    );
}

#[tokio::test]
async fn a_callers_input_holds_a_message_that_landed_before_it_was_asked_for() {
    let w = World::new().await;
    let mut session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    let turn = turn(&mut session).await;
    w.operator()
        .steer(&id(), "do not pay", "lead")
        .await
        .unwrap();

    assert_eq!(turn.input().await.unwrap().run().messages().len(), 1);
    turn.propose(Decision::complete("not paid"))
        .await
        .unwrap()
        .execute()
        .await
        .unwrap();
    assert_eq!(stopped(&mut session).await.status(), RunStatus::Completed);
}

#[tokio::test]
async fn a_fact_recorded_while_the_store_is_down_is_kept() {
    let w = World::new().await;
    let session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    (0..3).for_each(|_| w.store.on("noted", Mishap::Fail));
    w.store.fail_reads(true);
    session
        .note(Note::new("app", "key", json!(1)))
        .await
        .unwrap_err();
    session
        .note(Note::new("app", "key", json!(2)))
        .await
        .unwrap_err();
    w.store.fail_reads(false);

    assert_eq!(
        session
            .close()
            .await
            .unwrap()
            .note("app", "key")
            .unwrap()
            .value(),
        2
    );
}
