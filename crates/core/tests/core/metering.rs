//! Limits hold before dispatch. Each request here reserves eight cents, and costs five.

use std::sync::Arc;
use std::time::Duration;

use stepgate_core::journal::AttemptEnd;
use stepgate_core::model::*;

use crate::support::*;

fn cents(n: u64) -> Money {
    Money::from_cents(n)
}

fn error(failure: Failure) -> Result<ModelReply, ModelError> {
    Err(ModelError::new(failure, "no luck"))
}

fn busy_for(wait: Duration) -> Result<ModelReply, ModelError> {
    error(Failure::RefusedForNow).map_err(|error| error.with_retry_after(wait))
}

async fn run_with(
    w: &World,
    limits: Limits,
    outcomes: impl IntoIterator<Item = Result<ModelReply, ModelError>>,
) -> (Run, usize) {
    let model = Arc::new(FakeModel::new(outcomes));
    let run = Asker::driver(w.gate().limits(limits), &model)
        .start(goal())
        .await;
    (run.unwrap(), model.sent())
}

#[tokio::test]
async fn a_request_is_durably_reserved_before_it_leaves_and_settled_at_its_usage() {
    let w = World::new().await;
    let handle = Asker::driver(w.gate(), &FakeModel::holding(&w))
        .spawn(goal())
        .await
        .unwrap();
    w.entered().await;
    assert_eq!(w.load().await.usage().cost, cents(8));
    w.release();

    let usage = handle.wait().await.unwrap().usage();
    assert_eq!(
        (usage.model_calls, usage.input_tokens, usage.output_tokens),
        (1, 10, 500)
    );
    assert_eq!((usage.cost, usage.estimated_calls), (cents(5), 0));
}

/// Makes five requests at once.
struct FanOut(Arc<FakeModel>);

#[async_trait]
impl Agent for FanOut {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let requests = (0..5).map(|_| input.generate(&self.0, FakeModel::request()));
        let replies = futures_util::future::join_all(requests).await;
        replies.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Decision::complete("done"))
    }
}

#[tokio::test]
async fn concurrent_requests_share_one_budget_which_survives_a_restart_and_can_be_raised() {
    let w = World::new().await;
    let model = Arc::new(FakeModel::new([]));
    let limits = Limits::default()
        .with_max_cost(cents(10))
        .with_on_limit(OnStop::Pause);
    let driver = || {
        Driver::new(
            w.gate().limits(limits.clone()).build().unwrap(),
            FanOut(model.clone()),
        )
    };

    driver().start(goal()).await.unwrap();
    let run = driver().resume(&id()).await.unwrap();
    assert_eq!(ending(&run), (RunStatus::Paused, Some(Reason::LimitCost)));
    assert_eq!((model.sent(), run.usage().cost), (1, cents(5)));

    w.operator()
        .set_limits(&id(), &limits.clone().with_max_cost(cents(45)), "lead")
        .await
        .unwrap();
    let run = driver().resume(&id()).await.unwrap();
    assert_eq!(
        (run.status(), model.sent(), run.usage().cost),
        (RunStatus::Completed, 6, cents(30))
    );
}

#[tokio::test]
async fn a_request_is_sent_only_if_its_whole_reservation_fits() {
    let tokens = FakeModel::request().estimate_input_tokens() + 800;
    let base = Limits::default;
    for (just_enough, too_little, reason) in [
        (
            base().with_max_model_calls(1),
            base().with_max_model_calls(0),
            Reason::LimitModelCalls,
        ),
        (
            base().with_max_tokens(tokens),
            base().with_max_tokens(tokens - 1),
            Reason::LimitTokens,
        ),
        (
            base().with_max_cost(cents(8)),
            base().with_max_cost(Money::from_micros(79_999)),
            Reason::LimitCost,
        ),
    ] {
        let (run, sent) = run_with(&World::new().await, just_enough, []).await;
        assert_eq!((run.status(), sent), (RunStatus::Completed, 1));
        let (run, sent) = run_with(&World::new().await, too_little, []).await;
        assert_eq!((ending(&run), sent), ((RunStatus::Failed, Some(reason)), 0));
    }
}

#[tokio::test]
async fn usage_beyond_the_estimate_counts_and_missing_or_absurd_usage_is_charged_the_reservation() {
    for (tokens, cost, estimated) in [
        (Some(Tokens::new(10, 2000)), 20, 0),
        (None, 8, 1),
        (Some(Tokens::new(0, 0)), 8, 1),
        (Some(Tokens::new(10, u64::MAX)), 8, 1),
        (Some(Tokens::new(10, 1).with_cache(11, 0)), 8, 1),
    ] {
        let reply = ModelReply::new("done", []).with_tokens(tokens);
        let (run, _) = run_with(&World::new().await, Limits::default(), [Ok(reply)]).await;
        assert_eq!(
            (run.usage().cost, run.usage().estimated_calls),
            (cents(cost), estimated)
        );
    }
}

#[tokio::test]
async fn passing_failures_are_retried_with_backoff_and_only_served_ones_are_charged() {
    let w = World::new().await;
    let outcomes = [
        error(Failure::NotSent),
        error(Failure::MaybeServed),
        busy_for(SECOND * 7),
    ];
    let (run, sent) = run_with(&w, Limits::default(), outcomes).await;

    assert_eq!(
        (run.status(), sent, run.usage().model_calls),
        (RunStatus::Completed, 4, 4)
    );
    assert_eq!(run.usage().cost, cents(8 + 5));
    let waits: Vec<_> = w.clock.sleeps().iter().map(Duration::as_millis).collect();
    assert!(
        matches!(waits[..], [375..=500, 750..=1000, 7000]),
        "{waits:?}"
    );
}

#[tokio::test]
async fn a_retry_must_fit_the_limits_too() {
    let limits = Limits::default().with_max_cost(cents(15));
    let (run, sent) = run_with(&World::new().await, limits, [error(Failure::MaybeServed)]).await;

    assert_eq!((run.reason(), sent), (Some(Reason::LimitCost), 1));
}

#[tokio::test]
async fn an_unavailable_model_pauses_the_run_and_a_bad_request_fails_it() {
    let refused = |why| vec![error(Failure::RefusedForGood(why))];
    let paused = (RunStatus::Paused, Some(Reason::ModelUnavailable));
    for (outcomes, expected) in [
        (vec![error(Failure::NotSent); 4], paused),
        (refused(Rejection::Quota), paused),
        (refused(Rejection::Credentials), paused),
        (
            refused(Rejection::ContextTooLong),
            (RunStatus::Failed, Some(Reason::AgentError)),
        ),
    ] {
        let attempts = outcomes.len();
        let (run, sent) = run_with(&World::new().await, Limits::default(), outcomes).await;
        assert_eq!(
            (ending(&run), sent, run.detail()),
            (expected, attempts, Some("no luck"))
        );
    }

    let w = World::new().await;
    let model = Arc::new(FakeModel::new(refused(Rejection::Quota)));
    let run = Asker::driver(w.gate().on_unavailable(OnStop::Fail), &model)
        .start(goal())
        .await;
    assert_eq!(
        ending(&run.unwrap()),
        (RunStatus::Failed, Some(Reason::ModelUnavailable))
    );
}

#[tokio::test]
async fn a_wait_that_cannot_fit_is_not_begun() {
    let base = Limits::default;
    for (limits, wait) in [
        (base().with_max_active_time(SECOND * 10), SECOND * 10),
        (base().with_max_elapsed_time(SECOND * 10), SECOND * 10),
        (base(), HOUR),
    ] {
        let w = World::new().await;
        let (run, sent) = run_with(&w, limits, [busy_for(wait)]).await;
        assert_eq!(
            (run.reason(), sent, w.clock.sleeps()),
            (Some(Reason::ModelUnavailable), 1, vec![])
        );
    }
}

#[tokio::test]
async fn a_request_with_no_known_worst_case_is_refused_under_a_limit() {
    let uncapped = FakeModel::request().with_max_output_tokens(None);
    for (limits, request, priced, problem) in [
        (
            Limits::default().with_max_tokens(9000),
            uncapped.clone(),
            true,
            "max_output_tokens",
        ),
        (
            Limits::default().with_max_cost(cents(99)),
            uncapped,
            true,
            "max_output_tokens",
        ),
        (
            Limits::default().with_max_cost(cents(99)),
            FakeModel::request(),
            false,
            "no price",
        ),
    ] {
        let w = World::new().await;
        let mut model = FakeModel::new([]);
        model.info.price = model.info.price.filter(|_| priced);
        let mut session = w
            .gate()
            .limits(limits)
            .build()
            .unwrap()
            .begin(goal())
            .await
            .unwrap();
        let turn = turn(&mut session).await;
        let refused = turn
            .input()
            .await
            .unwrap()
            .generate(&model, request)
            .await
            .unwrap_err();

        assert!(refused.to_string().contains(problem), "{refused}");
        assert_eq!(model.sent(), 0);
    }
}

#[tokio::test]
async fn a_cancel_drops_a_request_in_flight_which_is_still_recorded_and_charged() {
    let w = World::new().await;
    let handle = Asker::driver(w.gate(), &FakeModel::holding(&w))
        .spawn(goal())
        .await
        .unwrap();
    w.entered().await;
    w.operator().cancel(&id(), "lead").await.unwrap();
    let run = handle.wait().await.unwrap();

    assert_eq!(
        (run.status(), run.usage().cost, run.usage().estimated_calls),
        (RunStatus::Cancelled, cents(8), 1)
    );
    assert_eq!(w.attempt_ends().await, [AttemptEnd::Cancelled]);
}

#[tokio::test]
async fn a_request_that_its_caller_drops_is_settled_before_the_decision() {
    let w = World::new().await;
    let model = FakeModel::holding(&w);
    let mut session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    let turn = turn(&mut session).await;
    let input = turn.input().await.unwrap();
    tokio::select! {
        _ = input.generate(&model, FakeModel::request()) => panic!("it was answered"),
        () = w.entered() => {}
    }
    turn.propose(Decision::fail("too slow"))
        .await
        .unwrap()
        .execute()
        .await
        .unwrap();

    assert!(
        w.kinds()
            .await
            .ends_with("attempt_reserved attempt_settled decided run_ended")
    );
    assert_eq!(w.load().await.detail(), Some("too slow"));
}

#[tokio::test]
async fn a_request_lost_in_a_crash_is_charged_its_reservation() {
    let w = World::new().await;
    w.crash(Asker::driver(w.gate(), &FakeModel::holding(&w)).start(goal()))
        .await;
    let run = Asker::driver(w.gate(), &Arc::new(FakeModel::new([])))
        .resume(&id())
        .await
        .unwrap();

    assert_eq!(
        (run.usage().cost, run.usage().estimated_calls),
        (cents(8 + 5), 1)
    );
    assert_eq!(
        w.attempt_ends().await,
        [AttemptEnd::Lost, AttemptEnd::Answered]
    );
}

#[tokio::test]
async fn a_request_that_is_left_unpolled_blocks_no_other() {
    let w = World::new().await;
    let model = FakeModel::new([]);
    let mut session = w.gate().build().unwrap().begin(goal()).await.unwrap();
    let turn = turn(&mut session).await;
    let input = turn.input().await.unwrap();
    let mut neglected = Box::pin(input.generate(&model, FakeModel::request()));
    assert!(futures_util::FutureExt::now_or_never(&mut neglected).is_none());

    let other = input.generate(&model, FakeModel::request());
    tokio::time::timeout(SECOND * 20, other)
        .await
        .expect("it is stuck")
        .unwrap();
    neglected.await.unwrap();
}

#[tokio::test]
async fn a_commit_that_failed_does_not_vouch_for_a_lease_that_another_request_outlasted() {
    let w = World::new().await;
    let (model, lease_clock) = (Arc::new(FakeModel::new([])), w.lease_clock.clone());
    // The second reservation stalls past the lease, and the third then fails for good.
    w.store
        .on("attempt_reserved", Mishap::After(Box::pin(async {})));
    let stall = async move { lease_clock.advance(HOUR) };
    w.store
        .on("attempt_reserved", Mishap::After(Box::pin(stall)));
    (0..3).for_each(|_| w.store.on("attempt_reserved", Mishap::Fail));

    let driver = Driver::new(w.gate().build().unwrap(), FanOut(model.clone()));
    driver.start(goal()).await.unwrap_err();
    assert_eq!(model.sent(), 1);
}
