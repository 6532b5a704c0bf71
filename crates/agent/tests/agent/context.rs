//! The context budget.

use std::sync::Arc;

use crate::support::*;

/// Amber is at 8,000 tokens and red at 10,000. A byte is half a token.
fn budget() -> ContextBudget {
    ContextBudget::new(20_000).unwrap()
}

/// A result of so many bytes.
fn page(bytes: usize) -> ProposedCall {
    ProposedCall::new("page", json!({"bytes": bytes}))
}

fn read(call: &str, offset: usize, length: usize) -> ProposedCall {
    ProposedCall::new(
        "context_read",
        json!({"call": call, "offset": offset, "length": length}),
    )
}

fn pin(call: &str, pinned: bool) -> ProposedCall {
    ProposedCall::new("context_pin", json!({"call": call, "pinned": pinned}))
}

fn agent(budget: ContextBudget, model: impl Model) -> ModelAgent {
    ModelAgent::new(model)
        .with_context_budget(budget)
        .with_instructions("Read on.")
}

/// A page's text is its call's id and its own offsets, so any part of it says where it is from.
async fn play(budget: ContextBudget, steps: Vec<Vec<ProposedCall>>) -> (Run, Vec<ModelRequest>) {
    let replies = steps.into_iter().map(|calls| ModelReply::new("", calls));
    let spy = Spy::new(replies.chain([text("Done.")]));
    let agent = agent(budget, Arc::clone(&spy));
    let spec = ToolSpec::new("page", "", Effect::ReadOnly, json!({"type": "object"}));
    let pages = dynamic_tool(spec, async |call| {
        let bytes = call.args().value()["bytes"].as_u64().unwrap() as usize;
        let mut text = String::from_iter(
            (0..bytes)
                .step_by(64)
                .map(|at| format!("{:<14}@{at:<49}", call.id().to_string())),
        );
        text.truncate(bytes);
        Ok(text)
    });
    let limits = Limits::default()
        .with_max_steps(2000)
        .with_loop_threshold(0);
    let gate = Gate::builder(store().await)
        .tool(pages)
        .tools(agent.tools());
    let gate = gate
        .limits(limits.with_max_consecutive_failures(0))
        .build()
        .unwrap();
    let run = Driver::new(gate, agent).start("The goal").await.unwrap();
    assert_eq!(run.status(), RunStatus::Completed, "{:?}", run.detail());
    (run, spy.requests())
}

async fn last_request(steps: Vec<Vec<ProposedCall>>) -> ModelRequest {
    play(budget(), steps).await.1.pop().unwrap()
}

fn results(request: &ModelRequest) -> impl Iterator<Item = &ToolResult> {
    request.messages.iter().filter_map(|message| match message {
        Message::Result(result) => Some(result),
        _ => None,
    })
}

/// The steps whose pages are shown whole.
fn shown(request: &ModelRequest) -> Vec<usize> {
    let pages = results(request).filter(|result| result.tool == "page");
    let whole = pages.filter(|result| !result.output.to_text().contains("Not shown"));
    whole.map(|result| result.call.step()).collect()
}

fn last_result(request: &ModelRequest) -> String {
    results(request).last().unwrap().output.to_text()
}

#[tokio::test]
async fn nothing_changes_until_red_and_then_the_oldest_go_until_it_is_green() {
    let (_, requests) = play(budget(), vec![vec![page(2400)]; 8]).await;
    let zones = requests
        .iter()
        .map(|it| budget().zone(it.estimate_input_tokens()));
    let (green, amber) = (Zone::Green, Zone::Amber);
    assert_eq!(Vec::from_iter(zones.skip(5)), [green, amber, amber, green]);
    assert!(requests[7].messages.starts_with(&requests[6].messages));
    assert_eq!(
        (shown(&requests[7]).len(), shown(&requests[8])),
        (7, vec![3, 4, 5, 6, 7])
    );
}

#[tokio::test]
async fn a_result_that_was_read_or_pinned_outlasts_newer_ones_until_it_is_let_go() {
    let pages = |count| vec![vec![page(2400)]; count];
    let read = [pages(6), vec![vec![read("call_0_0", 0, 10)]], pages(2)].concat();
    assert_eq!(shown(&last_request(read).await)[..2], [0, 4]);

    let pinned = [pages(1), vec![vec![pin("call_0_0", true)]], pages(60)].concat();
    assert_eq!(shown(&last_request(pinned.clone()).await)[0], 0);
    let let_go = [pinned, vec![vec![pin("call_0_0", false)]], pages(9)].concat();
    assert!(shown(&last_request(let_go).await)[0] > 60);
}

#[tokio::test]
async fn what_does_not_fit_is_a_reference_that_can_be_read_in_parts_but_not_pinned() {
    let steps = vec![
        vec![page(50_000)],
        vec![read("call_0_0", 49_984, 99)],
        vec![pin("call_0_0", true)],
    ];
    let (run, requests) = play(budget(), steps).await;

    assert!(last_result(&requests[1]).starts_with("[call_0_0, 50000 bytes. Not shown."));
    assert_eq!(
        last_result(&requests[2]),
        "[call_0_0, bytes 49984 to 50000 of 50000]\ncall_0_0      @4"
    );
    assert!(last_result(&requests[3]).contains("does not fit under the amber zone"));
    let recorded = run.step(1).unwrap().calls()[0].output().unwrap();
    assert_eq!(recorded.to_text(), "call_0_0 from byte 49984");
}

#[tokio::test]
async fn reads_may_fill_amber_and_the_one_that_would_reach_red_is_refused() {
    let reads = vec![
        read("call_0_0", 0, 8000),
        read("call_0_0", 8000, 8000),
        read("call_0_0", 16_000, 8000),
    ];
    let (run, requests) = play(budget(), vec![vec![page(50_000)], reads]).await;

    let statuses = run
        .step(1)
        .unwrap()
        .calls()
        .iter()
        .map(|call| call.status().as_str());
    assert_eq!(
        Vec::from_iter(statuses),
        ["succeeded", "succeeded", "failed"]
    );
    assert!(last_result(&requests[2]).contains("into the red zone"));
    assert_eq!(
        budget().zone(requests[2].estimate_input_tokens()),
        Zone::Amber
    );
}

#[tokio::test]
async fn a_step_that_was_left_out_can_be_found_read_and_pinned_back() {
    let list = ProposedCall::new("context_list", json!({"from": 2}));
    let later = vec![
        vec![list],
        vec![read("call_2_0", 0, 8)],
        vec![pin("call_2_0", true)],
    ];
    let (_, requests) = play(budget(), [vec![vec![page(2400)]; 60], later].concat()).await;

    assert!(results(&requests[60]).all(|result| result.call.step() > 2));
    assert!(transcript(&requests[60].messages)[1].contains("earlier steps are not shown"));
    assert!(
        last_result(&requests[61])
            .starts_with("call_2_0 page {\"bytes\":2400}: succeeded, 2400 bytes")
    );
    assert!(last_result(&requests[62]).ends_with("]\ncall_2_0"));
    assert_eq!(shown(&requests[63])[0], 2);
}

#[tokio::test]
async fn a_read_of_nothing_says_why() {
    for (asked, why) in [
        (
            read("call_9_0", 0, 1),
            "No earlier step has a call call_9_0.",
        ),
        (
            read("call_2_0", 0, 1),
            "No earlier step has a call call_2_0.",
        ),
        (read("call_0_0", 11, 1), "call_0_0 has only 10 bytes."),
        (
            read("call_1_0", 0, 1),
            "call_1_0 is itself a read: read call_0_0.",
        ),
    ] {
        let steps = vec![vec![page(10)], vec![read("call_0_0", 0, 5)], vec![asked]];
        assert!(last_result(&last_request(steps).await).ends_with(why));
    }
}

#[tokio::test]
async fn a_thousand_steps_of_8_kib_stay_inside_32k_and_render_the_same_in_any_process() {
    let budget = ContextBudget::new(32_768).unwrap();
    let (run, requests) = play(budget, vec![vec![page(8 << 10)]; 1000]).await;

    for (step, request) in requests.iter().enumerate().skip(1) {
        assert!(request.estimate_input_tokens() < 16_384);
        assert_eq!(request.messages[0], Message::User("The goal".into()));
        assert_eq!(shown(request).last(), Some(&(step - 1)));
        assert_paired(&run, &request.messages);
    }
    let mut afresh = agent(budget, ScriptedModel::new([])).request(&run).messages;
    afresh.pop();
    assert_eq!(afresh, requests[1000].messages);
}

#[tokio::test]
async fn any_mix_of_results_reads_and_pins_stays_out_of_red_and_shows_each_granted_read() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let steps = (0..40).map(|step| {
            let calls = (0..random.usize(1..5)).map(|_| {
                let earlier = format!("call_{}_0", random.usize(..=step));
                match random.u8(..8) {
                    0 | 1 => read(&earlier, random.usize(..100), random.usize(..20_000)),
                    2 => pin(&earlier, random.u8(..3) == 0),
                    size => page(random.usize(..6_usize.pow(u32::from(size) - 1))),
                }
            });
            calls.collect()
        });
        let (run, requests) = play(budget(), steps.collect()).await;
        for (step, request) in requests.iter().enumerate() {
            assert_ne!(
                budget().zone(request.estimate_input_tokens()),
                Zone::Red,
                "seed {seed}"
            );
            assert_paired(&run, &request.messages);
            let newest = results(request).filter(|it| it.call.step() + 1 == step && !it.is_error);
            for read in newest.filter(|it| it.tool == "context_read") {
                assert!(!read.output.to_text().contains("Not shown"), "seed {seed}");
            }
        }
    }
}

#[tokio::test]
async fn an_operators_message_outlives_the_step_that_heard_it() {
    let store = store().await;
    let look = |n: usize| calls([("look", &json!({"n": format!("{n:3000}")}).to_string())]);
    let spy = Spy::new((0..30).map(look).chain([text("Done.")]));
    let driver = Driver::new(
        gate(&store).build().unwrap(),
        agent(budget(), Arc::clone(&spy)),
    );
    let run = driver.enqueue("Look").await.unwrap();
    driver
        .gate()
        .operator()
        .steer(run.id(), "Be brief.", "lead")
        .await
        .unwrap();
    driver.resume(run.id()).await.unwrap();

    let last = transcript(&spy.requests()[30].messages);
    assert!(last[1].contains("earlier steps are not shown"));
    assert_eq!(last[2], "user: Message from the operator: Be brief.");
}

#[tokio::test]
async fn a_window_with_no_room_for_any_result_fails_the_run_before_a_request() {
    let agent = agent(budget(), ScriptedModel::new([]));
    let driver = Driver::new(gate(&store().await).build().unwrap(), agent);
    let run = driver.start("long ".repeat(4000)).await.unwrap();
    assert!(run.detail().unwrap().contains("raise the window") && run.usage().is_zero());
}

#[tokio::test]
async fn neither_many_results_at_once_nor_long_feedback_takes_a_request_to_red() {
    let (_, requests) = play(budget(), vec![vec![page(9000); 64]]).await;
    assert_ne!(
        budget().zone(requests[1].estimate_input_tokens()),
        Zone::Red
    );

    let flawed =
        Decision::complete("").with_flaw(format!("It begins {} and ends.", "─".repeat(9000)));
    let gate = gate(&store().await).limits(Limits::default().with_max_steps(1));
    let agent = || agent(budget(), ScriptedModel::new([]));
    let run = Driver::new(gate.build().unwrap(), agent())
        .start_with("Go", flawed)
        .await
        .unwrap();
    let request = agent().request(&run);
    assert_eq!(budget().zone(request.estimate_input_tokens()), Zone::Green);
    assert!(transcript(&request.messages)[2].ends_with("and ends."));
}
