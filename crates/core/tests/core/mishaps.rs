//! Seeded mixtures of failed commits, lost acknowledgements, stalls, rivals and operators.

use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;

use crate::support::*;

const SEEDS: u64 = 50;

fn random_step(rng: &mut Rng, step: usize) -> Decision {
    let count = rng.usize(1..4);
    batch((0..count).map(|index| {
        let tool = rng.choice(["look", "write", "write", "pay"]).unwrap();
        let first = rng
            .choice(["work", "work", "work", "fail", "error"])
            .unwrap();
        (tool, json!({"first": first, "amount": step * 10 + index}))
    }))
}

/// Asks the model, and then follows its script.
struct Busy(Arc<FakeModel>, Script);

#[async_trait]
impl Agent for Busy {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        input.generate(&self.0, FakeModel::request()).await?;
        self.1.decide(input).await
    }
}

fn assert_expected<T>(outcome: Result<T, Error>) {
    use Error::{Held, LeaseLost, Refused, Store};
    if let Err(error) = outcome {
        assert!(
            matches!(error, Held { .. } | LeaseLost(_) | Refused(_) | Store(_)),
            "{error}"
        );
    }
}

fn arm(w: &World, rng: &mut Rng, rival: &Driver) {
    let kinds = [
        "lease_taken",
        "attempt_reserved",
        "decided",
        "call_started",
        "call_started",
        "call_finished",
        "call_finished",
        "lease_released",
        "run_ended",
    ];
    let kind = rng.choice(kinds).unwrap();
    let (operator, lease_clock, rival) = (w.operator(), w.lease_clock.clone(), rival.clone());
    let happening = rng.u8(..10);
    let happening = Box::pin(async move {
        match happening {
            0 => assert_expected(operator.cancel(&id(), "lead").await),
            1 | 2 => assert_expected(operator.pause(&id(), "lead").await),
            3 | 4 => assert_expected(operator.steer(&id(), "hurry", "lead").await),
            5 => lease_clock.advance(HOUR),
            _ => {
                lease_clock.advance(HOUR);
                assert_expected(rival.resume(&id()).await);
            }
        }
    });
    match rng.u8(..8) {
        0 => (0..rng.u8(1..4)).for_each(|_| w.store.on(kind, Mishap::Fail)),
        1 => w.store.on(kind, Mishap::LoseAck),
        2..=4 => w.store.on(kind, Mishap::Before(happening)),
        _ => w.store.on(kind, Mishap::After(happening)),
    }
}

/// Approves what is asked, and settles unknown outcomes without running anything again.
async fn answer_all(w: &World) {
    for asked in w.pending().await {
        let answer = Answer::new("lead", asked.hash);
        assert_expected(if asked.is_interruption() {
            w.operator()
                .resolve(&id(), &answer, Resolution::Happened)
                .await
        } else {
            w.operator().approve(&id(), &answer).await
        });
    }
}

async fn schedule(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let w = World::new().await;
    let script = (0..3).map(|step| random_step(&mut rng, step)).collect();
    let model = Arc::new(FakeModel::new([]));
    let gate = w
        .gate()
        .limits(Limits::default().with_max_consecutive_failures(0));
    let driver = Driver::new(gate.build().unwrap(), Busy(model.clone(), Script(script)));
    driver.enqueue(goal()).await.unwrap();

    for round in 0..20 {
        if round < 4 {
            (0..2).for_each(|_| arm(&w, &mut rng, &driver));
        } else {
            w.store.calm();
        }
        assert_expected(driver.resume(&id()).await);
        w.lease_clock.advance(HOUR);
        answer_all(&w).await;
    }

    let run = w.load().await;
    assert!(
        run.status().is_final() && w.pending().await.is_empty(),
        "seed {seed} is stuck"
    );
    assert!(
        run.usage().model_calls >= model.sent() as u64,
        "seed {seed} sent a request unmetered"
    );
    let mut effects = HashSet::new();
    for effect in w.ran().into_iter().filter(|ran| !ran.starts_with("look")) {
        let call = run
            .calls()
            .find(|call| effect == format!("{} {}", call.tool(), call.args().unwrap()));
        let call = call.unwrap_or_else(|| panic!("seed {seed} ran {effect} off the record"));
        let approvals = run.step(call.id().step()).unwrap().approvals();
        let is_approved = approvals
            .iter()
            .any(|a| a.call() == Some(call.id()) && a.status() == ApprovalStatus::Spent);
        assert_eq!(is_approved, call.tool() == "pay", "seed {seed}: {effect}");
        assert!(
            call.may_have_effect() || effect.contains("fail"),
            "seed {seed} denies {effect}"
        );
        assert!(effects.insert(effect), "seed {seed} repeated an effect");
    }
}

#[tokio::test]
async fn no_mixture_repeats_an_effect_or_leaves_a_run_that_cannot_finish() {
    for seed in 0..SEEDS {
        schedule(seed).await;
    }
}
