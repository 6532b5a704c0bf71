//! Where a run stops.

use stepgate_core::model::Failure;
use stepgate_testkit::{Answers, Mocks, ModelAnswer};

use crate::support::*;
use Point::*;

#[tokio::test(start_paused = true)]
async fn each_condition_picks_its_own_calls() {
    let script = [
        with_n("look", 1),
        with_n("write", 2),
        call("look", json!({"fail": 1, "n": 3})),
        with_n("write", 4),
        with_n("none", 5),
    ];
    for (text, at, steps) in [
        ("write", BeforeCall, &[1, 3][..]),
        ("*", BeforeCall, &[0, 1, 2, 3]),
        ("after:l*", AfterCall, &[0, 2]),
        ("error:*", AfterCall, &[2]),
        ("*#3", BeforeCall, &[2]),
        ("* if args.n > 2", BeforeCall, &[2, 3]),
        ("*#2 if args.n > 1", BeforeCall, &[2]),
        ("after:write if result.n == 4", AfterCall, &[3]),
        (
            "write if history.exists(c, c.status == 'failed')",
            BeforeCall,
            &[3],
        ),
        ("@model#2", BeforeModel, &[1]),
        ("after:@model#6", AfterModel, &[5]),
    ] {
        assert_eq!(text.parse::<Breakpoint>().unwrap().to_string(), text);
        let session = World::new().debug(&script, &[text]).await;
        assert_eq!(
            stops(&session, &Action::Continue).await,
            Vec::from_iter(steps.iter().map(|step| (at, *step))),
            "{text}"
        );
        assert_eq!(rested(&session).await.status(), RunStatus::Completed);
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_is_set_once_goes_after_its_pause_and_stepping_visits_every_point() {
    let mut once = Breakpoint::default();
    once.once = true;
    let (script, [one, other]) = (
        [with_n("look", 1), with_n("look", 2)],
        [World::new(), World::new()],
    );
    let session = one.debug_on(one.gate(), &script, vec![once.clone()]).await;
    let expected = [
        (BeforeCall, 0),
        (AfterCall, 0),
        (BeforeModel, 1),
        (AfterModel, 1),
        (BeforeCall, 1),
        (AfterCall, 1),
        (BeforeModel, 2),
        (AfterModel, 2),
    ];
    assert_eq!(stops(&session, &Action::Step).await, expected);

    let session = other.debug_on(other.gate(), &script, vec![once]).await;
    assert_eq!(stops(&session, &Action::Continue).await, [(BeforeCall, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_request_is_an_error_only_if_its_retries_failed_too() {
    let busy = || ModelAnswer::failed(Failure::RefusedForNow);
    for (answers, expected) in [
        (Answers::sequence([busy(), ModelAnswer::text("Done.")]), 0),
        (busy().into(), 1),
    ] {
        let (w, mocks) = (World::new(), Mocks::new().model("*", answers));
        let session = w
            .debug_on(
                w.gate().relay(mocks.relay()),
                &[],
                vec!["error:@model".parse().unwrap()],
            )
            .await;
        assert_eq!(stops(&session, &Action::Continue).await.len(), expected);
        assert!(mocks.log().len() > 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_condition_that_fails_stops_the_run_and_says_why() {
    let session = World::new()
        .debug(&[call("look", json!({}))], &["look if args.n > 1"])
        .await;
    assert!(paused(&session).await.condition_error.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_breakpoint_that_could_never_fire_is_refused_with_those_beside_it() {
    for text in ["", "later:look", "look#0", "look#x", "look args.n"] {
        assert_eq!(
            text.parse::<Breakpoint>().unwrap_err().code(),
            ErrorCode::InvalidBreakpoint,
            "{text}"
        );
    }
    let session = World::new().debug(&[], &["@model"]).await;
    for text in [
        "loook",
        "look if args.m > 1",
        "look if args.n",
        "look if \"é\\n\" +",
        "@model if true",
    ] {
        let refused = session
            .debugger()
            .set(["write", text].map(|text| text.parse().unwrap()))
            .await;
        assert_eq!(
            refused.unwrap_err().code(),
            ErrorCode::InvalidBreakpoint,
            "{text}"
        );
    }
    assert_eq!(session.debugger().breakpoints().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_childs_calls_stop_too() {
    let w = World::new();
    let session = w
        .debug(&[with_n("delegate", 0), with_n("write", 1)], &["write"])
        .await;
    assert_ne!(paused(&session).await.run, id());
    assert_eq!(stops(&session, &Action::Continue).await.len(), 2);
    assert_eq!(
        (rested(&session).await.id(), w.run().await.status()),
        (&id(), RunStatus::Completed)
    );
}

/// Drops all that drives the run while it is paused, and lets its lease run out.
async fn crash_at_a_pause(w: &World, script: &[ModelReply], breakpoint: &str) {
    let (debugger, mut durable) = (Debugger::new(), breakpoint.parse::<Breakpoint>().unwrap());
    durable.durable = true;
    let driver = driver(w.gate().interceptor(debugger.interceptor()), script);
    debugger.attach(driver.gate(), &id()).await.unwrap();
    debugger
        .set([durable, "after:look".parse().unwrap()])
        .await
        .unwrap();
    tokio::select! {
        _ = driver.start(goal()) => panic!("it did not stop"),
        _ = debugger.paused() => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_durable_breakpoint_stops_the_run_again_after_a_crash_and_repeats_no_effect() {
    let script = [
        with_n("write", 1),
        with_n("write", 2),
        with_n("look", 3),
        with_n("write", 4),
    ];
    for (breakpoint, at, ran_by_then) in
        [("write#2", BeforeCall, 1), ("after:write#2", AfterCall, 2)]
    {
        let w = World::new();
        crash_at_a_pause(&w, &script, breakpoint).await;
        assert_eq!(w.ran().len(), ran_by_then);

        let session = w.debug(&script, &[]).await;
        assert_eq!(stops(&session, &Action::Continue).await, [(at, 1)]);
        assert_eq!(
            (w.ran().len(), rested(&session).await.status()),
            (4, RunStatus::Completed)
        );
        assert!(
            w.gate()
                .build()
                .unwrap()
                .store()
                .rows(&store::RowQuery::at("debug/r"))
                .await
                .unwrap()
                .is_empty()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn reads_that_are_offered_again_after_a_crash_are_not_counted_again() {
    let reads = [1, 2, 3].map(|n| ProposedCall::new("look", json!({"n": n})));
    let (w, script) = (World::new(), [ModelReply::new("", reads)]);
    crash_at_a_pause(&w, &script, "look#2").await;
    let session = w.debug(&script, &[]).await;
    assert_eq!(paused(&session).await.call.as_ref().unwrap().id.index(), 1);
    assert_eq!(stops(&session, &Action::Continue).await.len(), 1);
}
