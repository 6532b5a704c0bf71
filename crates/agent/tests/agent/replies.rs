//! What the agent makes of a reply, and what the model is told next.

use crate::support::*;

#[tokio::test]
async fn the_model_is_told_what_became_of_each_call_in_order_and_nothing_of_the_runs_context() {
    let step = calls([
        ("look", r#"{"b":1.0,"a":2}"#),
        ("wipe", "{}"),
        ("a tool", "[1"),
        ("write", r#"{"end":"fail"}"#),
        ("pay", r#"{"amount":500}"#),
        ("pay", "{}"),
    ]);
    let model = Spy::new([step, text("Paid.")]);
    let gate = gate(&store().await).build().unwrap();
    let (operator, driver) = (
        gate.operator(),
        Driver::new(gate, ModelAgent::new(model.clone())),
    );
    let run = driver
        .start(
            NewRun::new("Pay")
                .label("team", "unseen")
                .context(json!("unseen")),
        )
        .await
        .unwrap();
    let answers: Vec<_> = run
        .pending_approvals()
        .map(|asked| Answer::new("lead", asked.hash()).with_note("too much"))
        .collect();
    operator
        .edit(run.id(), &answers[0], r#"{"amount":50}"#)
        .await
        .unwrap();
    operator
        .reject(run.id(), &answers[1], AfterRejection::Continue)
        .await
        .unwrap();
    operator.steer(run.id(), "Be brief.", "lead").await.unwrap();
    driver.resume(run.id()).await.unwrap();

    let [_, request] = &model.requests()[..] else {
        panic!("not two requests")
    };
    assert_eq!(
        transcript(&request.messages),
        [
            "user: Pay",
            r#"assistant: [look {"a":2,"b":1}][wipe {}][a_tool {}][write {"end":"fail"}][pay {"amount":500}][pay {}]"#,
            r#"result: {"a":2,"b":1}"#,
            "error: Not run, denied by policy: the policy does not allow destructive tools",
            "error: Not run, invalid: there is no tool named \"a tool\"; the tools are: look, write, pay, wipe",
            "error: The call failed.\nout of stock",
            "result: A reviewer changed the arguments to {\"amount\":50}. Their note: too much\n{\"amount\":50}",
            "error: Not run, rejected by a person: too much",
            "user: Message from the operator: Be brief.",
        ]
    );
    assert!(!format!("{request:?}").contains("unseen"));
}

#[tokio::test]
async fn a_truncated_or_empty_reply_runs_nothing_and_the_model_is_told_why() {
    for (reply, said, told) in [
        (
            calls([("write", "{}")]).with_truncated(true),
            "(no reply)",
            "cut off",
        ),
        (
            text("The total is").with_truncated(true),
            "The total is",
            "cut off",
        ),
        (text(" \n"), "(no reply)", "empty"),
    ] {
        let model = Spy::new([reply, text("Done.")]);
        let driver = Driver::new(
            gate(&store().await).build().unwrap(),
            ModelAgent::new(model.clone()),
        );
        let run = driver.start("Go").await.unwrap();

        assert!(run.calls().all(|call| call.attempts() == 0));
        assert_eq!(run.result().unwrap().value(), "Done.");
        let lines = transcript(&model.requests()[1].messages);
        assert_eq!(lines[1], format!("assistant: {said}"));
        assert!(
            lines[2].starts_with("user: ") && lines[2].contains(told),
            "{lines:?}"
        );
    }
}

#[tokio::test]
async fn text_can_be_a_question_whose_answer_comes_back_as_the_users() {
    let model = Spy::new([text("Which order?"), text("Anything else?")]);
    let agent = ModelAgent::new(model.clone()).with_on_text(OnText::Ask);
    let driver = Driver::new(gate(&store().await).build().unwrap(), agent);
    let run = driver.start("Refund").await.unwrap();
    driver
        .gate()
        .operator()
        .reply(run.id(), "A17", "customer")
        .await
        .unwrap();
    driver.resume(run.id()).await.unwrap();

    assert_eq!(
        transcript(&model.requests()[1].messages),
        ["user: Refund", "assistant: Which order?", "user: A17"]
    );
}

#[tokio::test]
async fn a_reply_is_capped_as_the_user_said_or_else_only_when_a_limit_needs_it() {
    let limited = Limits::default().with_max_tokens(100_000);
    for (limits, set, sent) in [
        (Limits::default(), None, None),
        (limited.clone(), None, Some(4096)),
        (limited, Some(99), Some(99)),
    ] {
        let model = Spy::new([text("Done.")]);
        let agent = ModelAgent::new(model.clone()).with_max_output_tokens(set);
        Driver::new(gate(&store().await).limits(limits).build().unwrap(), agent)
            .start("Go")
            .await
            .unwrap();

        assert_eq!(model.requests()[0].max_output_tokens, sent);
    }
}
