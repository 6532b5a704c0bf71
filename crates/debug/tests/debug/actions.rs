//! What is done at a pause, and where it lands.

use stepgate_testkit::Mocks;

use crate::support::*;

fn made_up() -> Action {
    Action::Override(json!({"n": 7}).into())
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_given_is_recorded_as_injected_and_is_what_the_model_is_told() {
    let fail = || Action::Fail("no stock".into());
    for (breakpoint, action, status, told, ran) in [
        ("write", made_up(), CallStatus::Succeeded, "7", 0),
        ("write", fail(), CallStatus::Failed, "no stock", 0),
        ("write", Action::Skip, CallStatus::Skipped, "skipped", 0),
        ("after:write", made_up(), CallStatus::Succeeded, "7", 1),
        ("after:write", fail(), CallStatus::Failed, "no stock", 1),
    ] {
        let w = World::new();
        let mocks = Mocks::new()
            .model("*", stepgate_testkit::ModelAnswer::real())
            .tool("*", stepgate_testkit::ToolAnswer::real());
        let session = w
            .debug_on(
                w.gate().relay(mocks.relay()),
                &[with_n("write", 1)],
                vec![breakpoint.parse().unwrap()],
            )
            .await;
        act(&session, action).await;
        let run = rested(&session).await;

        assert_eq!(
            (
                first_call(&run).status,
                first_call(&run).injected,
                w.ran().len()
            ),
            (status, true, ran)
        );
        assert_eq!(
            run.last_error(),
            (status == CallStatus::Failed).then_some("no stock")
        );
        let last = mocks
            .log()
            .last()
            .unwrap()
            .as_request()
            .unwrap()
            .request
            .clone();
        assert!(
            json!(last.messages.last()).to_string().contains(told),
            "{last:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn injected_failures_count_towards_the_limit_and_an_injected_end_completes_the_run() {
    let script = Vec::from_iter((0..20).map(|n| with_n("write", n)));
    let session = World::new().debug(&script, &["write"]).await;
    stops(&session, &Action::Fail("no".into())).await;
    assert_eq!(
        rested(&session).await.reason(),
        Some(Reason::RepeatedToolFailures)
    );

    let (w, both) = (
        World::new(),
        ["finish", "write"].map(|tool| ProposedCall::new(tool, json!({}))),
    );
    let session = w.debug(&[ModelReply::new("", both)], &["finish"]).await;
    act(&session, made_up()).await;
    assert_eq!(
        (
            rested(&session).await.result().unwrap().value(),
            w.ran().len()
        ),
        (&json!({"n": 7}), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_checked_at_once_keeps_its_secret_and_needs_a_new_approval() {
    let w = World::new();
    let session = w
        .debug(&[call("pay", json!({"n": 1, "cvc": CVC}))], &["pay#1"])
        .await;
    let approve = async || {
        assert_eq!(
            rested(&session).await.waiting_for(),
            Some(WaitingFor::Approval)
        );
        session
            .answer(Action::Approve("lead".into()))
            .await
            .unwrap();
    };
    approve().await;
    let pause = paused(&session).await;
    let edit = |n: Value| {
        Action::Edit(
            json!({"n": n, "cvc": pause.call.as_ref().unwrap().args.value()["cvc"]}).into(),
        )
    };
    assert_eq!(
        session
            .debugger()
            .act(pause.id, edit("many".into()))
            .await
            .unwrap_err()
            .code(),
        ErrorCode::InvalidEdit
    );
    act(&session, edit(900.into())).await;

    approve().await;
    assert_eq!((paused(&session).await.step, w.ran().len()), (0, 0));
    act(&session, Action::Continue).await;
    let statuses = Vec::from_iter(
        rested(&session)
            .await
            .step(0)
            .unwrap()
            .approvals()
            .iter()
            .map(Approval::status),
    );
    assert_eq!(statuses, [ApprovalStatus::Void, ApprovalStatus::Spent]);
    assert_eq!(w.ran(), [format!(r#"pay {{"cvc":"{CVC}","n":900}}"#)]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_cannot_get_a_call_past_the_policy() {
    let small = policy_fn("small", |input| {
        Ok(if input.args().value()["n"] == 1 {
            Verdict::allow()
        } else {
            Verdict::deny("large")
        })
    });
    let w = World::new();
    let session = w
        .debug_on(
            w.gate().policy(small),
            &[with_n("write", 1)],
            vec![Breakpoint::default()],
        )
        .await;
    act(&session, Action::Edit(json!({"n": 2}).into())).await;
    assert_eq!(
        (first_call(&rested(&session).await).status, w.ran().len()),
        (CallStatus::Denied, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_note_and_a_message_leave_the_run_stopped_and_are_on_its_record() {
    let w = World::new();
    let session = w.debug(&[with_n("write", 1)], &["write", "@model#2"]).await;
    act(
        &session,
        Action::Note {
            namespace: "app".into(),
            key: "tier".into(),
            value: json!("gold").into(),
        },
    )
    .await;
    act(&session, Action::Message("Be brief.".into())).await;
    assert_eq!(paused(&session).await.id, 1);
    act(&session, Action::Continue).await;

    assert_eq!(
        json!(paused(&session).await.notes),
        json!({"app": {"tier": "gold"}})
    );
    act(&session, Action::Continue).await;
    assert_eq!(
        (
            rested(&session).await.step(1).unwrap().heard(),
            w.ran().len()
        ),
        (1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_models_reply_can_be_made_up_replaced_or_failed() {
    let reply = json!({"calls": [{"tool": "write", "args": {"n": 5}}]});
    for (breakpoint, requests) in [("@model#1", 1), ("after:@model#1", 2)] {
        let w = World::new();
        let session = w.debug(&[with_n("look", 1)], &[breakpoint]).await;
        act(&session, Action::Override(reply.clone().into())).await;
        assert_eq!(
            (rested(&session).await.usage().model_calls, w.ran()),
            (requests, vec![r#"write {"n":5}"#.to_owned()])
        );
    }
    let session = World::new().debug(&[], &["@model"]).await;
    act(&session, Action::Fail("down".into())).await;
    assert_eq!(rested(&session).await.reason(), Some(Reason::AgentError));
}

#[tokio::test(start_paused = true)]
async fn an_action_that_does_not_fit_or_is_meant_for_an_earlier_pause_changes_nothing() {
    let session = World::new()
        .debug(&[with_n("write", 1)], &["write", "after:write"])
        .await;
    act(&session, Action::Continue).await;
    let (debugger, pause) = (session.debugger(), paused(&session).await);
    for (id, action, code) in [
        (pause.id - 1, made_up(), ErrorCode::StalePause),
        (pause.id, Action::Skip, ErrorCode::WrongAction),
        (
            pause.id,
            Action::Edit(json!({}).into()),
            ErrorCode::WrongAction,
        ),
        (
            pause.id,
            Action::Approve("lead".into()),
            ErrorCode::WrongAction,
        ),
    ] {
        assert_eq!(debugger.act(id, action).await.unwrap_err().code(), code);
    }
    act(&session, Action::Continue).await;
    assert!(!first_call(&rested(&session).await).injected);
    assert_eq!(
        debugger
            .act(pause.id, Action::Continue)
            .await
            .unwrap_err()
            .code(),
        ErrorCode::NotPaused
    );
}

#[tokio::test(start_paused = true)]
async fn no_pause_shows_a_secret() {
    let reply = ModelReply::new(
        format!("Using {CVC}"),
        [ProposedCall::new("write", json!({"cvc": CVC}))],
    );
    let session = World::new().debug(&[reply], &["@model"]).await;
    let mut shown = String::new();
    while let Standing::Paused(pause) = session.wait().await {
        shown += &json!(pause).to_string();
        act(&session, Action::Step).await;
    }
    assert!(
        shown.contains(Secrets::MASK) && !shown.contains(CVC),
        "{shown}"
    );
}
