//! No pause lasts for ever, and none costs the run anything.

use tokio::time::sleep;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_pause_keeps_the_lease_counts_against_no_timeout_and_ends_after_five_minutes() {
    for breakpoint in ["write", "after:write", "@model#1", "after:@model#1"] {
        let w = World::new();
        let gate = w
            .gate()
            .limits(Limits::default().with_max_active_time(10 * SECOND));
        let session = w
            .debug_on(
                gate,
                &[with_n("write", 1)],
                vec![breakpoint.parse().unwrap()],
            )
            .await;
        let pause = paused(&session).await;
        sleep(Debugger::DEFAULT_TIMEOUT - SECOND).await;
        assert_eq!(paused(&session).await, pause);
        assert!(matches!(
            w.gate().build().unwrap().attach(&id()).await,
            Err(Error::Held { .. })
        ));

        sleep(2 * SECOND).await;
        let run = rested(&session).await;
        assert_eq!(
            (run.status(), w.ran().len()),
            (RunStatus::Completed, 1),
            "{breakpoint}"
        );
        assert!(run.active_time() < SECOND);
        assert_eq!(session.debugger().history()[0].by, ReleasedBy::Timeout);
    }
}

#[tokio::test(start_paused = true)]
async fn a_detach_releases_the_pause_and_no_other_follows() {
    let w = World::new();
    let session = w
        .debug(&[with_n("write", 1), with_n("write", 2)], &["write"])
        .await;
    assert_eq!(stops(&session, &Action::Detach).await.len(), 1);
    assert_eq!(w.ran().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_debugger_that_is_dropped_releases_its_run_at_once() {
    let (w, debugger) = (World::new(), Debugger::new());
    let driver = driver(
        w.gate().interceptor(debugger.interceptor()),
        &[with_n("write", 1), with_n("write", 2)],
    );
    debugger.attach(driver.gate(), &id()).await.unwrap();
    debugger.set([Breakpoint::default()]).await.unwrap();
    let handle = driver.spawn(goal()).await.unwrap();
    debugger.paused().await;
    drop(debugger);
    let run = tokio::time::timeout(SECOND, handle.wait())
        .await
        .unwrap()
        .unwrap();
    assert_eq!((run.status(), w.ran().len()), (RunStatus::Completed, 2));
}

#[tokio::test(start_paused = true)]
async fn a_session_that_is_dropped_cancels_its_run_and_one_that_leaves_does_not() {
    for breakpoint in ["write", "@model"] {
        let w = World::new();
        let session = w.debug(&[with_n("write", 1)], &[breakpoint]).await;
        paused(&session).await;
        session.leave().await.unwrap();
        drop(session);
        assert_eq!(w.run().await.status(), RunStatus::Queued);

        let session = w.debug(&[with_n("write", 1)], &[breakpoint]).await;
        paused(&session).await;
        drop(session);
        sleep(SECOND).await;
        assert_eq!(
            (w.run().await.status(), w.ran().len()),
            (RunStatus::Cancelled, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_person_does_elsewhere_reaches_a_run_that_waits_or_is_paused() {
    let w = World::new();
    let session = w.debug(&[with_n("pay", 1)], &["pay"]).await;
    let hash = rested(&session)
        .await
        .pending_approvals()
        .next()
        .unwrap()
        .hash();
    w.operator()
        .approve(&id(), &Answer::new("lead", hash))
        .await
        .unwrap();
    let pause = session.debugger().paused().await;

    w.operator().cancel(&id(), "lead").await.unwrap();
    session.debugger().released(pause.id).await;
    assert_eq!(session.debugger().history()[0].by, ReleasedBy::Interrupt);
    assert_eq!(
        (rested(&session).await.status(), w.ran().len()),
        (RunStatus::Cancelled, 0)
    );
}
