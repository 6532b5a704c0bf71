//! Workers: which runs they take, how they stop, and what they survive.

use std::sync::Arc;
use std::time::Duration;

use stepgate_core::store::{ClaimQuery, Store};

use crate::support::*;

fn holding() -> Decision {
    call("write", json!({"first": "hold"}))
}

fn spawn(worker: &Worker) -> tokio::task::JoinHandle<Result<(), Error>> {
    let worker = worker.clone();
    tokio::spawn(async move { worker.run().await })
}

struct Other;

#[async_trait]
impl Agent for Other {
    fn id(&self) -> AgentId {
        AgentId::new("other", "1")
    }

    async fn decide(&self, _: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(Decision::complete("done"))
    }
}

/// Blocks in each decision, which is where a test kills its holder.
struct Deadly(Arc<Outside>);

#[async_trait]
impl Agent for Deadly {
    async fn decide(&self, _: &AgentInput<'_>) -> Result<Decision, AgentError> {
        self.0.hold().await;
        Ok(Decision::complete("done"))
    }
}

#[tokio::test]
async fn a_queued_run_is_taken_and_so_is_one_whose_wait_is_over_with_no_poll() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([pay(40)]);
    let worker = log.worker(driver.clone()).poll(HOUR).build().unwrap();
    let working = spawn(&worker);
    driver.enqueue(goal()).await.unwrap();
    log.comes_to_say("left r1 waiting").await;
    w.approve().await;
    log.comes_to_say("left r1 completed").await;

    worker.interrupt().finish();
    working.await.unwrap().unwrap();
    assert_eq!(w.ran(), [r#"pay {"amount":40}"#]);
    assert_eq!(log.lines("took"), ["took r1 queued"; 2]);
}

#[tokio::test]
async fn only_the_runs_of_its_own_agents_are_taken_and_no_paused_one() {
    let (w, log) = (World::new().await, Log::default());
    let (driver, other) = (w.driver([]), Driver::new(w.gate().build().unwrap(), Other));
    other.enqueue(named("foreign")).await.unwrap();
    driver.enqueue(named("own")).await.unwrap();
    driver.enqueue(goal()).await.unwrap();
    w.operator().pause(&id(), "lead").await.unwrap();
    log.work(&driver).await;
    assert_eq!(log.lines("left"), ["left own completed"]);

    let both = log.worker(driver.clone()).driver(other).build().unwrap();
    both.run_until_idle().await.unwrap();
    assert_eq!(
        log.lines("left"),
        ["left own completed", "left foreign completed"]
    );
    assert!(log.worker(driver.clone()).driver(driver).build().is_err());
}

#[tokio::test]
async fn an_overdue_approval_is_expired() {
    let (w, log) = (World::new().await, Log::default());
    let driver = drive(
        w.gate().limits(Limits::default().with_approval_ttl(HOUR)),
        [pay(40)],
    );
    driver.start(goal()).await.unwrap();
    log.work(&driver).await;
    assert_eq!(log.lines(""), [""; 0]);
    w.clock.advance(HOUR);
    log.work(&driver).await;
    assert_eq!(
        ending(&w.load().await),
        (RunStatus::Failed, Some(Reason::ApprovalExpired))
    );
}

#[tokio::test]
async fn a_dead_holders_run_is_taken_over_and_its_mutation_is_not_repeated() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([holding()]);
    w.crash(driver.start(goal())).await;
    log.work(&driver).await;
    assert_eq!(log.lines(""), ["took r1 running", "left r1 waiting"]);
    assert_eq!(
        (w.ran().len(), statuses(&w.load().await)),
        (1, "unknown".into())
    );
}

#[tokio::test]
async fn it_is_not_idle_until_a_lease_or_a_claim_shows_whether_its_holder_lives() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([]);
    drop(
        w.gate()
            .build()
            .unwrap()
            .begin(named("dead"))
            .await
            .unwrap(),
    );
    driver.enqueue(named("hidden")).await.unwrap();
    let claim = ClaimQuery::new(vec![AgentId::default().name], Timestamp::now(), 9);
    assert_eq!(w.store.claim(&claim).await.unwrap().len(), 1);
    let alive = w.gate().lease_ttl(HOUR).build().unwrap();
    let session = alive.begin(goal()).await.unwrap();

    let time_passes = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        w.lease_clock.advance(60 * SECOND);
        eventually(async || log.lines("left").len() == 2).await;
        // Each commit extends the lease.
        loop {
            session
                .note(Note::new("test", "beat", json!(1)))
                .await
                .unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = log.work(&driver) => {}
        () = time_passes => {}
    }
    assert_eq!(log.lines("left").len(), 2);
    assert_eq!(w.load().await.status(), RunStatus::Running);
}

#[tokio::test]
async fn no_more_runs_are_driven_at_once_than_it_was_told() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([holding()]);
    for name in ["a", "b", "c"] {
        driver.enqueue(named(name)).await.unwrap();
    }
    let worker = log.worker(driver).concurrency(2).build().unwrap();
    let watch = async {
        w.entered().await;
        w.entered().await;
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(log.lines("took").len(), 2);
        (0..3).for_each(|_| w.release());
    };
    tokio::join!(worker.run_until_idle(), watch).0.unwrap();
    assert_eq!(log.lines("left").len(), 3);
}

#[tokio::test]
async fn finishing_waits_for_a_read_and_a_request_in_flight_and_queues_their_runs() {
    let (w, log) = (World::new().await, Log::default());
    let model = FakeModel::holding(&w);
    let reading = w.driver([call("look", json!({"first": "hold"})), pay(1)]);
    for (name, driver) in [("r1", reading), ("r2", Asker::driver(w.gate(), &model))] {
        let id = driver.enqueue(named(name)).await.unwrap().id().clone();
        let worker = log.worker(driver).build().unwrap();
        let working = spawn(&worker);
        w.entered().await;
        worker.interrupt().finish();
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert!(!working.is_finished());
        w.release();
        working.await.unwrap().unwrap();

        let run = w.reader().run(&id).await.unwrap();
        assert_eq!(
            (run.status(), run.step_count(), run.usage().estimated_calls),
            (RunStatus::Queued, 1, 0)
        );
        assert_eq!(w.reader().lease(&id).await.unwrap(), None);
        assert!(
            run.calls()
                .all(|call| call.status() == CallStatus::Succeeded)
        );
        w.operator().pause(&id, "lead").await.unwrap();
    }
}

#[tokio::test]
async fn abandoning_leaves_a_mutation_unknown_and_its_lease_released() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([holding()]);
    driver.enqueue(goal()).await.unwrap();
    let worker = log.worker(driver).build().unwrap();
    let working = spawn(&worker);
    w.entered().await;
    worker.interrupt().abandon();
    working.await.unwrap().unwrap();
    assert_eq!(statuses(&w.load().await), "unknown");
    assert_eq!(w.reader().lease(&id()).await.unwrap(), None);
}

#[tokio::test]
async fn a_run_that_keeps_killing_its_holder_is_parked_until_a_person_resumes_it() {
    let (w, log) = (World::new().await, Log::default());
    let deadly = Driver::new(w.gate().build().unwrap(), Deadly(w.outside.clone()));
    deadly.enqueue(goal()).await.unwrap();
    for deaths in 0..3 {
        w.crash(log.work(&deadly)).await;
        assert_eq!(
            w.reader().summary(&id()).await.unwrap().crashes_in_a_row,
            deaths
        );
    }
    log.work(&deadly).await;
    let parked = w.load().await;
    assert_eq!(
        ending(&parked),
        (RunStatus::Paused, Some(Reason::RepeatedCrashes))
    );
    assert!(parked.detail().unwrap().starts_with("3 holders in a row"));

    w.operator().unpause(&id(), "lead").await.unwrap();
    log.work(&w.driver([])).await;
    assert_eq!(w.load().await.status(), RunStatus::Completed);
}

#[tokio::test]
async fn a_run_that_gets_further_between_deaths_is_never_parked() {
    let (w, log) = (World::new().await, Log::default());
    let driver =
        w.driver((0..5).map(|amount| call("look", json!({"first": "hold", "amount": amount}))));
    driver.enqueue(goal()).await.unwrap();
    for _ in 0..5 {
        w.crash(log.work(&driver)).await;
    }
    log.work(&driver).await;
    assert_eq!(w.load().await.status(), RunStatus::Completed);
}

#[tokio::test]
async fn runs_that_died_twice_together_are_tried_one_at_a_time() {
    let (w, log) = (World::new().await, Log::default());
    let deadly = Driver::new(w.gate().build().unwrap(), Deadly(w.outside.clone()));
    for name in ["a", "b"] {
        let run = deadly.enqueue(named(name)).await.unwrap();
        for _ in 0..2 {
            w.crash(deadly.resume(run.id())).await;
        }
    }
    let watch = async {
        w.entered().await;
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(log.lines("took").len(), 1);
        (0..2).for_each(|_| w.release());
    };
    tokio::join!(log.work(&deadly), watch);
    assert_eq!(log.lines("left").len(), 2);
}

#[tokio::test]
async fn a_run_that_waits_for_its_trial_keeps_no_slot_from_the_others() {
    let (w, log) = (World::new().await, Log::default());
    let deadly = Driver::new(w.gate().build().unwrap(), Deadly(w.outside.clone()));
    for name in ["a", "b"] {
        let run = deadly.enqueue(named(name)).await.unwrap();
        for _ in 0..2 {
            w.crash(deadly.resume(run.id())).await;
        }
    }
    let other = Driver::new(w.gate().build().unwrap(), Other);
    other.enqueue(named("sound")).await.unwrap();

    let worker = log.worker(deadly).driver(other).concurrency(2);
    let worker = worker.build().unwrap();
    let working = spawn(&worker);
    log.comes_to_say("left sound completed").await;
    worker.interrupt().abandon();
    working.await.unwrap().unwrap();
    assert_eq!(log.lines("took").len(), 2);
}

#[tokio::test]
async fn a_store_that_can_be_read_but_gives_out_no_work_is_down_until_it_does() {
    let (w, log) = (World::new().await, Log::default());
    let worker = log.worker(w.driver([])).build().unwrap();
    w.store.fail_claims(40);
    worker.run_until_idle().await.unwrap();
    assert_eq!(log.lines(""), ["down", "back"]);
}

#[tokio::test]
async fn a_tools_answer_outlives_a_store_that_fails_for_a_while() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([call("write", json!({}))]);
    driver.enqueue(goal()).await.unwrap();
    (0..12).for_each(|_| w.store.on("call_finished", Mishap::Fail));
    log.work(&driver).await;
    assert_eq!(
        (statuses(&w.load().await), w.ran().len()),
        ("succeeded".into(), 1)
    );
    assert_eq!(log.lines("left"), ["left r1 completed"]);
    assert!(!log.lines("down").is_empty());
}

#[tokio::test]
async fn a_run_that_it_cannot_read_is_skipped_once_and_keeps_no_other_waiting() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([]);
    driver.enqueue(goal()).await.unwrap();
    driver.enqueue(named("next")).await.unwrap();
    w.append_a_novelty(&id()).await;

    let worker = log.worker(driver).concurrency(1).build().unwrap();
    let working = spawn(&worker);
    log.comes_to_say("left next completed").await;
    w.lease_clock.advance(HOUR);
    tokio::time::sleep(Duration::from_millis(50)).await;
    worker.interrupt().finish();
    working.await.unwrap().unwrap();
    assert_eq!(log.lines("skipped"), ["skipped r1"]);
    assert_eq!(w.store.head(&id()).await.unwrap().unwrap().revision, 2);
}

#[tokio::test]
async fn workers_share_the_runs_and_a_scopes_budget() {
    let (w, log) = (World::new().await, Log::default());
    let model = Arc::new(FakeModel::new([]));
    // Each request reserves eight cents and costs five.
    let limits =
        Limits::default().with_scope_budget(ScopeBudget::new(Money::from_cents(30), Period::Day));
    let drivers = [(); 3].map(|()| Asker::driver(w.gate().limits(limits.clone()), &model));
    for number in 0..12 {
        drivers[0]
            .enqueue(named(&format!("r{number}")).scope("team"))
            .await
            .unwrap();
    }
    futures_util::future::join_all(drivers.iter().map(|driver| log.work(driver))).await;
    assert_eq!(log.lines("took").len(), 12);
    assert!((3..=5).contains(&model.sent()), "{}", model.sent());
}

#[tokio::test]
async fn a_request_waits_for_those_in_flight_before_it_finds_a_budget_full() {
    let w = World::new().await;
    let limits =
        Limits::default().with_scope_budget(ScopeBudget::new(Money::from_cents(13), Period::Total));
    let gate = || w.gate().clock(SystemClock).limits(limits.clone());
    let first = Asker::driver(gate(), &FakeModel::holding(&w));
    let in_flight = first.spawn(named("first").scope("team")).await.unwrap();
    w.entered().await;
    let model = Arc::new(FakeModel::new([]));
    let second = Asker::driver(gate(), &model);
    let release = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(model.sent(), 0);
        w.release();
        in_flight.wait().await.unwrap();
    };
    let (run, ()) = tokio::join!(second.start(named("second").scope("team")), release);
    assert_eq!(run.unwrap().status(), RunStatus::Completed);
}
