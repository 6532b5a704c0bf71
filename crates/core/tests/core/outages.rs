//! How workers try again the runs that paused because their model was unavailable.

use std::sync::Arc;

use stepgate_core::model::{Failure, ModelError, RetryPolicy};

use crate::support::*;

/// The runs `a`, `b` and `c`, each paused by a model that then fails `more` times.
async fn outage(w: &World, more: usize) -> (Driver, Arc<FakeModel>) {
    let down = (0..3 + more).map(|_| Err(ModelError::new(Failure::NotSent, "no route")));
    let model = Arc::new(FakeModel::new(down));
    let driver = Asker::driver(
        w.gate().retry(RetryPolicy::default().with_max_retries(0)),
        &model,
    );
    for name in ["a", "b", "c"] {
        let run = driver.start(named(name)).await.unwrap();
        assert_eq!(
            ending(&run),
            (RunStatus::Paused, Some(Reason::ModelUnavailable))
        );
    }
    (driver, model)
}

#[tokio::test]
async fn rival_workers_send_one_probe_at_a_time_ever_more_slowly_and_then_release_the_rest() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, model) = outage(&w, 2).await;
    let probes_after = async |seconds: f64| {
        w.clock.advance(SECOND.mul_f64(seconds));
        tokio::join!(log.work(&driver), log.work(&driver), log.work(&driver));
        model.sent() - 3
    };
    assert_eq!(probes_after(0.0).await, 0);
    assert_eq!(probes_after(7.4).await, 0);
    assert_eq!(probes_after(7.7).await, 1);
    assert_eq!(probes_after(14.9).await, 1);
    assert_eq!(probes_after(15.2).await, 2);
    assert_eq!(probes_after(29.9).await, 2);
    probes_after(30.2).await;
    log.work(&driver).await;

    assert_eq!(
        log.lines("probing"),
        ["probing a", "probing b", "probing c"]
    );
    assert_eq!(log.lines("recovered"), ["recovered 2"]);
    let runs = w.reader().runs(&Default::default()).await.unwrap();
    assert!(runs.iter().all(|run| run.status == RunStatus::Completed));
}

#[tokio::test]
async fn a_persons_pause_during_an_outage_is_not_lifted() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, _) = outage(&w, 0).await;
    let held_back = "b".parse().unwrap();
    w.operator().pause(&held_back, "lead").await.unwrap();
    for _ in 0..3 {
        log.work(&driver).await;
        w.clock.advance(HOUR);
    }
    // Once the probe has decided a step, the two run side by side.
    let mut left = log.lines("left");
    left.sort();
    assert_eq!(left, ["left a completed", "left c completed"]);
    assert_eq!(
        ending(&w.reader().run(&held_back).await.unwrap()),
        (RunStatus::Paused, None)
    );
}

#[tokio::test]
async fn a_probe_that_could_not_be_queued_is_queued_later() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, _) = outage(&w, 0).await;
    log.work(&driver).await;
    w.clock.advance(HOUR);
    (0..3).for_each(|_| w.store.on("resumed", Mishap::Fail));
    log.work(&driver).await;
    log.work(&driver).await;
    assert_eq!(log.lines("probing"), ["probing a"]);
    assert_eq!(log.lines("left").len(), 3);
}

#[tokio::test]
async fn probing_can_be_turned_off() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, model) = outage(&w, 0).await;
    let worker = log.worker(driver).never_probe().build().unwrap();
    for _ in 0..2 {
        worker.run_until_idle().await.unwrap();
        w.clock.advance(HOUR);
    }
    assert_eq!(model.sent(), 3);
}

#[tokio::test]
async fn a_run_that_cannot_be_loaded_is_not_the_probe() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, _) = outage(&w, 0).await;
    w.append_a_novelty(&"a".parse().unwrap()).await;
    log.work(&driver).await;
    w.clock.advance(HOUR);
    log.work(&driver).await;
    assert_eq!(log.lines("probing"), ["probing b"]);
}

fn down(failure: Failure) -> Arc<FakeModel> {
    Arc::new(FakeModel::new(
        (0..100).map(|_| Err(ModelError::new(failure, "down"))),
    ))
}

#[tokio::test]
async fn probes_take_no_run_to_its_limit_and_run_up_no_endless_bill() {
    let limits = Limits::default;
    for (failure, limits, sent) in [
        (Failure::NotSent, limits().with_max_model_calls(10), 5),
        (
            Failure::MaybeServed,
            limits().with_max_cost(Money::from_cents(40)),
            3,
        ),
        (Failure::MaybeServed, limits(), 12),
        (
            Failure::NotSent,
            limits().with_max_cost(Money::from_cents(9)),
            20,
        ),
    ] {
        let (w, log, model) = (World::new().await, Log::default(), down(failure));
        let gate = w.gate().retry(RetryPolicy::default().with_max_retries(0));
        let driver = Asker::driver(gate.limits(limits), &model);
        driver.start(goal()).await.unwrap();
        for _ in 0..20 {
            log.work(&driver).await;
            w.clock.advance(HOUR);
        }
        assert_eq!(
            ending(&w.load().await),
            (RunStatus::Paused, Some(Reason::ModelUnavailable))
        );
        assert_eq!(model.sent(), sent);
    }
}
