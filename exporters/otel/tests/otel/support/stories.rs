//! Runs that between them record every kind of event. Each has the id of its function.

use stepgate_core::model::ModelReply;

use super::*;

pub(crate) fn call(tool: &str) -> Decision {
    Decision::call(tool, json!({"memo": PRIVATE, "cvc": "cvc-4815"}))
}

pub(crate) async fn all() -> World {
    let w = World::new().await;
    approved(&w).await;
    paused(&w).await;
    taken_over(&w).await;
    cancelled(&w).await;
    delegated(&w).await;
    refused(&w).await;
    intercepted(&w).await;
    remembered(&w).await;
    regrouped(&w).await;
    w
}

/// The model is retried, and a payment waits an hour.
pub(crate) async fn approved(w: &World) {
    let (run, driver) = (id("approved"), w.driver(&[call("pay")]));
    w.fail_next_request();
    let goal = goal("approved").label("team", "support");
    driver.start(goal).await.unwrap();
    w.clock.advance(HOUR);
    let answer = w.answer(&run, "lead").await;
    w.operator().approve(&run, &answer).await.unwrap();
    driver.resume(&run).await.unwrap();
}

/// An approval is remembered, and revoked after its run has ended.
async fn remembered(w: &World) {
    let (run, driver) = (id("remembered"), w.driver(&[call("pay")]));
    driver.start(goal("remembered")).await.unwrap();
    let answer = w
        .answer(&run, "lead")
        .await
        .remembering(Remembering::new(Remember::Command));
    w.operator().approve(&run, &answer).await.unwrap();
    driver.resume(&run).await.unwrap();
    w.operator().revoke(&run, None, "lead").await.unwrap();
}

/// Someone who joined the group after it was asked approves, and the call is then asked for again.
async fn regrouped(w: &World) {
    let driver_with = |members: &'static [&'static str]| {
        let policy = policy_fn("leads", |_| {
            let leads = Approvers::any(1)
                .among(members.to_vec())
                .of_group("leads", false);
            Ok(Verdict::require_approval().with_approvers(leads))
        });
        w.driver_on(w.gate().policy(policy), &[call("pay")])
    };
    let (run, driver) = (id("regrouped"), driver_with(&["lead", "deputy"]));
    driver_with(&["lead"])
        .start(goal("regrouped"))
        .await
        .unwrap();
    let members = ["lead", "deputy"].map(str::to_owned).into();
    let operator = w
        .operator()
        .with_groups(Groups::from([("leads".to_owned(), members)]));
    let answer = w.answer(&run, "deputy").await;
    operator.approve(&run, &answer).await.unwrap();
    driver.resume(&run).await.unwrap();
    operator.note_repeat(&run, "succeeded").await.unwrap();
}

/// It asks a question, stops at a limit, and goes on three days later.
pub(crate) async fn paused(w: &World) {
    let (run, operator) = (id("paused"), w.operator());
    let driver = w.driver(&[Decision::ask(PRIVATE), call("look")]);
    let limits = Limits::default().with_on_limit(OnStop::Pause);
    let goal = goal("paused").limits(limits.clone().with_max_steps(2));
    driver.start(goal).await.unwrap();
    w.clock.advance(HOUR / 60);
    operator.reply(&run, PRIVATE, "user").await.unwrap();
    driver.resume(&run).await.unwrap();
    w.clock.advance(HOUR * 72);
    operator.steer(&run, PRIVATE, "lead").await.unwrap();
    operator.set_limits(&run, &limits, "lead").await.unwrap();
    driver.resume(&run).await.unwrap();
}

/// One holder dies in a request and the next in a tool, whose outcome a person settles.
pub(crate) async fn taken_over(w: &World) {
    let (run, driver) = (id("taken_over"), || w.driver(&[call("slow")]));
    w.hold_next_request();
    w.crash(driver().start(goal("taken_over"))).await;
    w.crash(driver().resume(&run)).await;
    driver().resume(&run).await.unwrap();
    let (operator, answer) = (w.operator(), w.answer(&run, "lead").await);
    let resolved = operator.resolve(&run, &answer, Resolution::Happened);
    resolved.await.unwrap();
    driver().resume(&run).await.unwrap();
}

/// Its tool answers after the cancel.
pub(crate) async fn cancelled(w: &World) {
    let driver = w.driver(&[call("slow")]);
    let cancel = async {
        w.latch.entered.notified().await;
        let operator = w.operator();
        operator.cancel(&id("cancelled"), "lead").await.unwrap();
        w.latch.released.notify_one();
    };
    tokio::join!(driver.start(goal("cancelled")), cancel)
        .0
        .unwrap();
}

/// It has a child, which has a child.
pub(crate) async fn delegated(w: &World) {
    let child = |run: Run| run.calls().find_map(Call::child).unwrap().clone();
    let driver = w.driver(&[call("delegate")]);
    let middle = child(driver.start(goal("delegated")).await.unwrap());
    let last = child(driver.resume(&middle).await.unwrap());
    w.driver(&[]).resume(&last).await.unwrap();
    driver.resume(&middle).await.unwrap();
    driver.resume(&id("delegated")).await.unwrap();
}

/// A made-up tool, a denial, a flawed decision, a rejection, an edit and an expiry.
pub(crate) async fn refused(w: &World) {
    let (run, operator) = (id("refused"), w.operator());
    let driver = w.driver(&[
        Decision::calls([
            ProposedCall::new("PRIVATE_tool", json!({})),
            ProposedCall::raw("look", "PRIVATE"),
            ProposedCall::new("wipe", json!({})),
        ]),
        call("look").with_flaw(PRIVATE),
        call("pay"),
        call("pay"),
        call("pay"),
    ]);
    let limits = Limits::default().with_approval_ttl(HOUR);
    driver.start(goal("refused").limits(limits)).await.unwrap();
    let answer = w.answer(&run, "lead").await;
    let rejected = operator.reject(&run, &answer, AfterRejection::Continue);
    rejected.await.unwrap();
    driver.resume(&run).await.unwrap();
    let answer = w.answer(&run, "lead").await;
    let edited = operator.edit(&run, &answer, r#"{"memo": "PRIVATE too"}"#);
    edited.await.unwrap();
    driver.resume(&run).await.unwrap();
    w.clock.advance(HOUR * 2);
    driver.resume(&run).await.unwrap();
}

/// An interceptor answers for the model and for the tool.
pub(crate) async fn intercepted(w: &World) {
    struct Answers(stepgate_testkit::VirtualClock);

    #[async_trait]
    impl Interceptor for Answers {
        async fn before_model(&self, _: ModelCall<'_>) -> BeforeModel {
            BeforeModel::Answer(Ok(ModelReply::new(PRIVATE, [])))
        }

        async fn after_call(&self, _: &Run, _: &Call) -> Option<Injection> {
            self.0.advance(std::time::Duration::from_secs(2));
            Some(Injection::Fail(Output::text(PRIVATE)))
        }
    }

    let driver = w.driver_on(
        w.gate().interceptor(Answers(w.clock.clone())),
        &[call("look")],
    );
    let limits = Limits::default().with_max_active_time(HOUR);
    driver
        .start(goal("intercepted").limits(limits))
        .await
        .unwrap();
}
