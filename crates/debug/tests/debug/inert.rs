//! Looking changes nothing.

use stepgate_core::journal::{Entry, Event};
use stepgate_core::model::Failure;
use stepgate_testkit::{Answers, Diagnosis, Mocks, ModelAnswer, ToolAnswer, Trace, VirtualClock};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Watcher {
    Nobody,
    Inert,
    Inspecting,
    Tracing,
}

/// Steps of several calls, of which some fail, wait, are invalid or have unknown outcomes.
fn mocks(seed: u64) -> Mocks {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut replies = Vec::new();
    for _ in 0..rng.usize(1..7) {
        let calls = Vec::from_iter((0..rng.usize(1..4)).map(|_| {
            let tool = rng
                .choice([
                    "look", "look", "write", "write", "pay", "pay", "none", "finish",
                ])
                .unwrap();
            ProposedCall::new(
                tool,
                json!({rng.choice(["n", "n", "n", "fail", "wrong"]).unwrap(): rng.u8(..)}),
            )
        }));
        replies.extend((rng.u8(..5) == 0).then(|| ModelAnswer::failed(Failure::MaybeServed)));
        replies.push(ModelAnswer::reply(ModelReply::new("", calls)));
    }
    replies.push(ModelAnswer::text("Done."));
    let lost = stepgate_testkit::Pattern::new("write").at_step(rng.usize(..6));
    Mocks::new()
        .model("*", Answers::sequence(replies))
        .tool(lost, ToolAnswer::unknown("lost"))
        .tool("*", ToolAnswer::real())
}

/// The run's events, and how often it was stopped.
async fn record(seed: u64, watcher: Watcher) -> (Vec<Entry>, usize) {
    let (w, mocks, debugger) = (World::new(), mocks(seed), Debugger::new());
    let mut gate = w.gate().clock(VirtualClock::new()).relay(mocks.relay());
    if watcher != Watcher::Nobody {
        gate = gate.interceptor(debugger.interceptor());
    }
    if matches!(watcher, Watcher::Inspecting | Watcher::Tracing) {
        debugger.step();
    }
    let driver = driver(gate, &[]);
    let reader = driver.gate().reader();
    driver.enqueue(goal()).await.unwrap();
    let session = Session::start(driver, debugger, &id(), []).await.unwrap();
    loop {
        match session.wait().await {
            Standing::Paused(pause) => {
                if watcher == Watcher::Tracing {
                    let journal = reader.journal(&id()).await.unwrap();
                    assert_eq!(Trace::of(&journal).steps.len(), journal.run().step_count());
                    Diagnosis::of(&journal);
                }
                session
                    .debugger()
                    .act(pause.id, Action::Step)
                    .await
                    .unwrap();
            }
            Standing::Resting(run) if run.status().is_final() => break,
            _ if session.answer(Action::Happened(true)).await.is_ok() => {}
            _ => session
                .answer(Action::Approve("lead".into()))
                .await
                .unwrap(),
        }
    }
    let mut entries = reader.journal(&id()).await.unwrap().entries().to_vec();
    for entry in &mut entries {
        if let Event::LeaseTaken(taken) = &mut entry.event {
            taken.holder = "a random name".into();
        }
    }
    (entries, session.debugger().history().len())
}

#[tokio::test(start_paused = true)]
async fn an_inert_interceptor_an_inspecting_one_and_the_tracer_change_nothing_in_the_record() {
    let mut kinds = std::collections::BTreeSet::new();
    for seed in 0..48 {
        let (plain, _) = record(seed, Watcher::Nobody).await;
        kinds.extend(plain.iter().map(|entry| entry.event.kind()));
        for watcher in [Watcher::Inert, Watcher::Inspecting, Watcher::Tracing] {
            let (watched, pauses) = record(seed, watcher).await;
            assert_eq!(watched, plain, "seed {seed}, {watcher:?}");
            assert_eq!(pauses == 0, watcher == Watcher::Inert);
        }
    }
    assert!(
        ["approval_voted", "call_resolved", "call_invalid"]
            .iter()
            .all(|kind| kinds.contains(kind))
    );
}
