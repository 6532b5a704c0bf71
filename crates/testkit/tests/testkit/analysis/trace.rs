//! What a trace shows, and where it finds each argument.

use stepgate_testkit::Trace;

use super::*;

#[tokio::test]
async fn a_trace_shows_inputs_decisions_verdicts_approvals_results_and_times() {
    let clock = VirtualClock::new();
    let agent = then_done([
        Decision::ask("Which order?"),
        Decision::call("lookup", json!({"order": "A17"})),
        Decision::call(
            "refund",
            json!({"order": "A17", "amount": 40, "why": "goodwill"}),
        ),
    ]);
    let results = vec![data(json!({"amount": 40}))];
    let driver = start(gate(&clock, results).await, agent, "Refund my order").await;
    let operator = driver.gate().operator();
    operator.reply(&r1(), "It is A17.", "mia").await.unwrap();
    operator.steer(&r1(), "Be brief", "ops").await.unwrap();
    let waiting = driver.resume(&r1()).await.unwrap();
    clock.advance(Duration::from_secs(90));
    let answer = Answer::new("ana", waiting.pending_approvals().next().unwrap().hash());
    operator.approve(&r1(), &answer).await.unwrap();
    driver.resume(&r1()).await.unwrap();

    let trace = Trace::of(&stored(&driver).await);
    let expected = r#"run r1: completed (goal_completed)

step 0, at 2030-01-01T00:00:00.000000Z
  given    the goal: Refund my order
  decided  ask: Which order?

step 1, at 2030-01-01T00:00:00.000000Z
  given    the reply to step 0: It is A17.
  given    operator message 0: Be brief
  decided  calls
  call_1_0 lookup
    argument  /order = "A17", from the text of the reply to step 0
    verdict   allow
    result    succeeded in 20.0ms: {"amount":40}

step 2, at 2030-01-01T00:00:00.020000Z
  given    the result of call_1_0 (lookup)
  decided  calls
  call_2_0 refund
    argument  /amount = 40, from the result of call_1_0 (lookup) at /amount
    argument  /order = "A17", from the text of the reply to step 0
    argument  /why = "goodwill", held by nothing earlier
    verdict   require_approval
    approval  ap_2_0 (remote_mutation) spent, answered by ana in 90.0s
    result    succeeded in 20.0ms: ok

step 3, at 2030-01-01T00:01:30.040000Z
  given    the result of call_2_0 (refund)
  decided  complete: Done."#;
    assert_eq!(trace.to_string(), expected);
    assert_eq!(
        json!(trace)["steps"][2]["calls"][0]["arguments"][0],
        json!({"path": "/amount", "value": 40, "held_by": {
            "source": {"kind": "result", "call": "call_1_0", "tool": "lookup"},
            "path": "/amount", "form": "exact", "doubtful": false,
        }})
    );
}

#[tokio::test]
async fn a_value_is_found_in_each_form_and_not_where_it_only_seems_to_be() {
    for (result, value, expected) in [
        (
            data(json!({"a/b": [0, "A17"]})),
            json!("A17"),
            "from R at /a~1b/1",
        ),
        (
            data(json!({"id": 4017})),
            json!("4017"),
            "from R at /id, converted",
        ),
        (
            data(json!({"total": "120.50"})),
            json!(120.5),
            "from R at /total, converted",
        ),
        (
            text("It cost $1,200.50, in all."),
            json!(1200.5),
            "from the text of R",
        ),
        (text("ids 101,202,3033"), json!(202), "from the text of R"),
        (
            text("Fly to New York."),
            json!("new york"),
            "from the text of R",
        ),
        (text("注文A17を返金"), json!("A17"), "from the text of R"),
        (
            data(json!({"body": r#"{"to": "a\"b\u00e9"}"#})),
            json!("a\"bé"),
            "from R at /body/to",
        ),
        (text("{\"n\": 1}\n{\"v\": 2}"), json!(2), "from R at /v"),
        (
            data(json!({"seats": 2})),
            json!(2),
            "perhaps from R at /seats",
        ),
        (data(json!({"seats": 2, "v": 2})), json!(2), "from R at /v"),
        (data(json!({"v": true})), json!(true), "from R at /v"),
        (data(json!({"paid": true})), json!(true), ""),
        (text("A170 and BA17"), json!("A17"), ""),
        (text("A400, 400.5, -400"), json!(400), ""),
        (text("1.400 or 400.5"), json!("400"), ""),
        (data(json!({"zip": "0401"})), json!(401), ""),
    ] {
        let calls = [("lookup", json!({})), ("save", json!({"v": value}))];
        let trace = Trace::of(&journal("Go", &calls, vec![result]).await);
        let holder = &trace.steps[1].calls[0].argument("/v").unwrap().held_by;
        let found = holder.as_ref().map(ToString::to_string).unwrap_or_default();
        assert_eq!(
            found.replace("the result of call_0_0 (lookup)", "R"),
            expected,
            "{value}"
        );
    }
}

#[tokio::test]
async fn a_result_of_the_same_step_or_a_later_one_is_no_source() {
    let both = [json!({}), json!({"order": "A17"})].map(|args| ProposedCall::new("save", args));
    let gate = gate(&VirtualClock::new(), vec![text("A17"), text("A17")]).await;
    let driver = start(gate, then_done([Decision::calls(both)]), "Go").await;

    let trace = Trace::of(&stored(&driver).await);
    assert_eq!(trace.steps[0].calls[1].arguments[0].held_by, None);
}

#[tokio::test]
async fn an_edited_argument_comes_from_its_editor() {
    let agent = then_done([Decision::call(
        "refund",
        json!({"order": "A17", "amount": 400}),
    )]);
    let driver = start(gate(&VirtualClock::new(), vec![]).await, agent, "A17").await;
    let hash = stored(&driver)
        .await
        .run()
        .pending_approvals()
        .next()
        .unwrap()
        .hash();
    let (operator, answer) = (driver.gate().operator(), Answer::new("ana", hash));
    operator
        .edit(&r1(), &answer, r#"{"order": "A17", "amount": 40}"#)
        .await
        .unwrap();

    let trace = Trace::of(&stored(&driver).await);
    let arguments: Vec<_> = trace.steps[0].calls[0]
        .arguments
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        arguments,
        [
            "/amount = 40, from the edit of call_0_0 by ana at /amount",
            r#"/order = "A17", from the goal"#
        ]
    );
}

#[tokio::test]
async fn what_a_model_or_tool_wrote_stays_text() {
    let nasty = "\u{1b}[2J\nstep 9\u{202e}";
    let calls = [("save", json!({nasty: nasty})), (nasty, json!({}))];
    let shown = Trace::of(&journal(nasty, &calls, vec![text(nasty)]).await).to_string();

    assert!(shown.contains(r"\u{1b}[2J\nstep 9\u{202e}"), "{shown}");
    assert!(
        !shown.contains(['\u{1b}', '\u{202e}']) && !shown.contains("\nstep 9"),
        "{shown}"
    );
}

#[tokio::test]
async fn each_of_many_arguments_is_found_in_a_large_result() {
    let ids: Vec<_> = (0..20_000).map(|n| format!("id-{n}x")).collect();
    let calls = [("lookup", json!({})), ("save", json!({"ids": ids}))];
    let trace = Trace::of(&journal("Go", &calls, vec![text(&ids.join(" "))]).await);

    let arguments = &trace.steps[1].calls[0].arguments;
    assert_eq!(
        arguments
            .iter()
            .filter(|argument| argument.held_by.is_some())
            .count(),
        ids.len()
    );
    assert!(trace.to_string().contains("argument  and 19960 more"));
}
