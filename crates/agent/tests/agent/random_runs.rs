//! Rendering, over seeded random runs with random operators.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::support::*;

const RUNS: u64 = 2000;

/// Keeps the run as it was after each commit.
#[derive(Default)]
struct States(Mutex<Vec<Run>>);

impl Observer for States {
    fn event(&self, run: &Run, entry: &journal::Entry) {
        if entry.position == run.revision() {
            self.0.lock().unwrap().push(run.clone());
        }
    }
}

fn random_reply(rng: &mut Rng) -> ModelReply {
    let tools = ["look", "write", "pay", "pay", "wipe", "", "no such tool"];
    let args = [
        "{}",
        "{}",
        r#"{"end":"fail"}"#,
        r#"{"end":"lose"}"#,
        "[]",
        "{\"cut",
    ];
    let count = rng.usize(..4);
    let calls: Vec<_> = (0..count)
        .map(|_| ProposedCall::raw(rng.choice(tools).unwrap(), rng.choice(args).unwrap()))
        .collect();
    ModelReply::new(rng.choice(["", "Hm."]).unwrap(), calls).with_truncated(rng.u8(..10) == 0)
}

/// Does something that a person might, whether or not the run allows it.
async fn meddle(rng: &mut Rng, driver: &Driver, run: &Run, clock: &Hours) {
    let (id, operator) = (run.id(), driver.gate().operator());
    let pending: Vec<_> = run.pending_approvals().collect();
    let hash = rng.choice(pending).map_or(Digest::of(b""), Approval::hash);
    let answer = Answer::new("lead", hash);
    let outcome = match rng.u8(..20) {
        0..=5 => operator.approve(id, &answer).await,
        6 | 7 => operator.reject(id, &answer, AfterRejection::Continue).await,
        8 => operator.reject(id, &answer, AfterRejection::EndRun).await,
        9 => operator.edit(id, &answer, r#"{"edited":true}"#).await,
        10 | 11 => operator.resolve(id, &answer, Resolution::Happened).await,
        12 => operator.resolve(id, &answer, Resolution::NotHappened).await,
        13 | 14 => operator.reply(id, "Yes.", "customer").await,
        15 | 16 => operator.steer(id, "Hurry.", "lead").await,
        17 => operator.pause(id, "lead").await,
        18 => operator.cancel(id, "lead").await,
        _ => {
            return clock.advance();
        }
    };
    assert!(
        matches!(outcome, Ok(_) | Err(Error::Refused(_))),
        "{outcome:?}"
    );
}

/// Returns the statuses that the run's calls went through.
async fn random_run(store: &SqliteStore, seed: u64) -> BTreeSet<CallStatus> {
    let mut rng = Rng::with_seed(seed);
    let model = Spy::new((0..3).map(|_| random_reply(&mut rng)).collect::<Vec<_>>());
    let (clock, states) = (Arc::new(Hours::default()), Arc::new(States::default()));
    let limits = Limits::default().with_max_steps(3).with_approval_ttl(HOUR);
    let gate = gate(store)
        .limits(limits)
        .clock(clock.clone())
        .observer(states.clone());
    let on_text = rng.choice([OnText::Ask, OnText::Complete]).unwrap();
    let driver = Driver::new(
        gate.build().unwrap(),
        ModelAgent::new(model.clone()).with_on_text(on_text),
    );

    let mut run = driver
        .start(NewRun::new("Go").id(format!("seed-{seed}").parse().unwrap()))
        .await
        .unwrap();
    for _ in 0..5 {
        if !run.status().is_final() {
            meddle(&mut rng, &driver, &run, &clock).await;
            run = driver.resume(run.id()).await.unwrap();
        }
    }

    let fresh = driver.gate().reader().run(run.id()).await.unwrap();
    assert_eq!(render(&fresh), render(&run), "seed {seed}");
    for pair in model.requests().windows(2) {
        assert!(
            pair[1].messages.starts_with(&pair[0].messages),
            "seed {seed}"
        );
    }
    let states = states.0.lock().unwrap();
    states.iter().chain([&fresh]).for_each(assert_acceptable);
    states
        .iter()
        .chain([&fresh])
        .flat_map(Run::calls)
        .map(Call::status)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_state_renders_with_one_result_per_call_and_the_same_after_a_restart() {
    let halves = [0..RUNS / 2, RUNS / 2..RUNS].map(|seeds| {
        tokio::spawn(async move {
            let store = store().await;
            let mut reached = BTreeSet::new();
            for seed in seeds {
                reached.extend(random_run(&store, seed).await);
            }
            reached
        })
    });
    for half in halves {
        assert_eq!(Vec::from_iter(half.await.unwrap()), CallStatus::ALL);
    }
}
