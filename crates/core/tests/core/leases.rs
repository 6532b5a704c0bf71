//! One executor per run.

use std::sync::Arc;
use std::time::Duration;

use crate::support::*;

fn held_write() -> Decision {
    batch([("write", json!({"always": "hold"})), ("write", json!({}))])
}

fn stall(w: &World) -> Mishap {
    let lease_clock = w.lease_clock.clone();
    Mishap::After(Box::pin(async move { lease_clock.advance(HOUR) }))
}

#[tokio::test]
async fn a_held_run_is_refused_even_to_a_holder_of_the_same_name() {
    let w = World::new().await;
    let gate = || w.gate().holder_name("worker").build().unwrap();
    let _holding = gate().begin(goal()).await.unwrap();

    let Err(Error::Held { lease, .. }) = gate().attach(&id()).await else {
        panic!("the run was not held")
    };
    assert_eq!(
        Some(&lease),
        w.reader().lease(&id()).await.unwrap().as_ref()
    );
    assert!(lease.holder.starts_with("worker#"));
    assert!(matches!(
        gate().begin(goal()).await,
        Err(Error::AlreadyExists(_))
    ));
}

#[tokio::test]
async fn of_many_that_resume_one_approved_run_one_pays() {
    let w = World::new().await;
    w.driver([pay(40)]).start(goal()).await.unwrap();
    w.approve().await;

    let resumes = (0..8).map(|_| async { w.driver([pay(40)]).resume(&id()).await });
    for outcome in futures_util::future::join_all(resumes).await {
        assert!(
            matches!(outcome, Ok(_) | Err(Error::Held { .. })),
            "{outcome:?}"
        );
    }
    assert_eq!(
        (w.load().await.status(), w.ran().len()),
        (RunStatus::Completed, 1)
    );
}

#[tokio::test]
async fn a_stale_holders_result_is_late_is_shown_to_whoever_decides_and_advances_nothing() {
    let w = World::new().await;
    let stale = w.driver([held_write()]).spawn(goal()).await.unwrap();
    w.entered().await;
    w.lease_clock.advance(HOUR);
    let successor = w.driver([held_write()]);
    successor.resume(&id()).await.unwrap();
    w.approve().await;

    w.release();
    assert!(matches!(stale.wait().await, Err(Error::LeaseLost(_))));
    let run = successor.resume(&id()).await.unwrap();
    assert_eq!(
        (statuses(&run), w.ran().len()),
        ("unknown proposed".into(), 1),
        "the grant was given without the result in view"
    );
    let shown: Interruption = w.pending().await[0].presentation.decode().unwrap();
    assert_eq!(shown.late_result.as_str(), r#"{"always":"hold"}"#);

    w.operator()
        .resolve(&id(), &w.answer("lead").await, Resolution::Happened)
        .await
        .unwrap();
    let run = successor.resume(&id()).await.unwrap();
    assert_eq!(
        first_call(&run).output().unwrap().to_json(),
        shown.late_result
    );
    let fences: Vec<_> = w
        .entries()
        .await
        .into_iter()
        .filter_map(|entry| match entry.event {
            Event::LeaseTaken(taken) => Some((taken.fence, taken.takeover)),
            _ => None,
        })
        .collect();
    assert_eq!(fences, [(1, false), (2, true), (3, false)]);
}

#[tokio::test]
async fn a_holder_past_its_expiry_keeps_its_result_and_commits_no_new_intent() {
    let w = World::new().await;
    let handle = w.driver([held_write()]).spawn(goal()).await.unwrap();
    w.entered().await;
    w.lease_clock.advance(HOUR);
    w.release();

    assert!(matches!(handle.wait().await, Err(Error::LeaseLost(_))));
    assert_eq!(
        (statuses(&w.load().await), w.ran().len()),
        ("succeeded proposed".into(), 1)
    );
}

#[tokio::test]
async fn a_holder_that_stalls_past_its_expiry_after_an_intent_starts_no_tool() {
    let w = World::new().await;
    w.store.on("call_started", stall(&w));
    let outcome = w.driver([call("write", json!({}))]).start(goal()).await;

    assert!(matches!(outcome, Err(Error::LeaseLost(_))));
    assert_eq!(
        (statuses(&w.load().await), w.ran()),
        ("failed".into(), vec![])
    );
}

#[tokio::test]
async fn a_holder_that_stalls_past_its_expiry_after_a_reservation_sends_no_request() {
    let w = World::new().await;
    w.store.on("attempt_reserved", stall(&w));
    let model = Arc::new(FakeModel::new([]));
    let outcome = Asker::driver(w.gate(), &model).start(goal()).await;

    assert!(matches!(outcome, Err(Error::LeaseLost(_))));
    assert_eq!(
        (model.sent(), w.load().await.usage().cost),
        (0, Money::ZERO)
    );
}

#[tokio::test]
async fn a_tool_that_blocks_the_only_thread_keeps_its_lease() {
    let w = World::new().await;
    let (reader, lease_clock) = (w.reader(), w.lease_clock.clone());
    // Three times over: let most of the lease pass, and block until it has been renewed.
    let block = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let end = || {
            runtime
                .block_on(reader.lease(&id()))
                .unwrap()
                .unwrap()
                .expires_at
        };
        (0..3).all(|_| {
            lease_clock.advance(Duration::from_millis(700));
            let due = lease_clock.now().plus(Duration::from_millis(900));
            (0..2000).any(|_| {
                std::thread::sleep(Duration::from_millis(10));
                end() > due
            })
        })
    };
    let tool = dynamic_tool(
        ToolSpec::new("block", "", Effect::LocalMutation, json!({})),
        move |_| {
            let renewed = std::thread::spawn(block.clone()).join().unwrap();
            async move { Ok(renewed) }
        },
    );
    let run = drive(
        w.bare().tool(tool).lease_ttl(SECOND),
        [call("block", json!({}))],
    )
    .start(goal())
    .await
    .unwrap();

    assert_eq!(first_call(&run).output().unwrap().to_text(), "true");
    assert_eq!(run.status(), RunStatus::Completed);
}

#[tokio::test]
async fn a_run_that_was_paused_before_its_holder_died_lists_its_unknown_outcome() {
    let w = World::new().await;
    let driver = w.driver([held_write()]);
    w.crash(driver.start(goal())).await;
    w.operator().pause(&id(), "lead").await.unwrap();
    let run = stopped(&mut driver.gate().attach(&id()).await.unwrap()).await;

    assert_eq!(
        (run.status(), statuses(&run)),
        (RunStatus::Paused, "unknown proposed".into())
    );
    assert_eq!(
        (
            w.pending().await.len(),
            w.reader().lease(&id()).await.unwrap()
        ),
        (1, None)
    );
}

#[tokio::test]
async fn a_late_success_is_not_displaced_by_a_later_attempts_failure() {
    let w = World::new().await;
    let driver = |end: Result<(), ToolError>, gate: Arc<tokio::sync::Notify>| {
        let outside = w.outside.clone();
        let tool = dynamic_tool(
            ToolSpec::new("write", "", Effect::LocalMutation, json!({})),
            move |_| {
                let (outside, gate, end) = (outside.clone(), gate.clone(), end.clone());
                async move {
                    outside.hold().await;
                    gate.notified().await;
                    end
                }
            },
        );
        drive(w.bare().tool(tool), [call("write", json!({}))])
    };
    let [first_may_end, second_may_end] = [Arc::default(), Arc::default()];
    let first = driver(Ok(()), Arc::clone(&first_may_end))
        .spawn(goal())
        .await
        .unwrap();
    w.entered().await;
    w.lease_clock.advance(HOUR);
    let successor = driver(
        Err(ToolError::failed("a duplicate")),
        Arc::clone(&second_may_end),
    );
    successor.resume(&id()).await.unwrap();
    w.approve().await;
    let second = successor.spawn_resume(&id()).await.unwrap();
    w.entered().await;
    w.operator().cancel(&id(), "lead").await.unwrap();

    (0..2).for_each(|_| w.release());
    for (may_end, handle) in [(first_may_end, first), (second_may_end, second)] {
        may_end.notify_one();
        handle.wait().await.unwrap();
    }
    let shown: Interruption = w.pending().await[0].presentation.decode().unwrap();
    assert_eq!(shown.late_end, Some(journal::CallEnd::Succeeded));
}
