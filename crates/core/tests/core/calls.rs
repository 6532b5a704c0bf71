//! From a decision to results: validation, the policy, order, and how tools end.

use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn an_allowed_call_is_recorded_judged_started_and_finished() {
    let w = World::new().await;
    let run = w
        .driver([call("write", json!({"amount": 10.0}))])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(
        ending(&run),
        (RunStatus::Completed, Some(Reason::GoalCompleted))
    );
    assert_eq!(run.result().unwrap().value(), "done");
    assert_eq!(w.ran(), [r#"write {"amount":10}"#]);
    assert_eq!(first_call(&run).proposed().args, r#"{"amount":10.0}"#);
    assert_eq!(
        w.kinds().await,
        "run_started lease_taken decided call_judged call_started call_finished decided run_ended"
    );
}

#[tokio::test]
async fn nothing_runs_that_fails_its_check() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(64), "]".repeat(64));
    let long = format!("{{\"a\":\"{}\"}}", "x".repeat(1 << 20));
    let cases = [
        (
            "nope",
            "{}",
            "there is no tool named \"nope\"; the tools are: look, write",
        ),
        ("write", r#"{"amount":"10"}"#, "at /amount:"),
        ("write", r#"{"amount":1"#, "ends too soon"),
        ("write", r#"{"a":1,"a":2}"#, "is repeated"),
        ("write", r#"{"a":"\ud800"}"#, "lone surrogate"),
        ("write", r#"{"a":18446744073709551616}"#, "64 bits"),
        (
            "write",
            r#"{"a":{"$serde_json::private::RawValue":"9"}}"#,
            "is reserved",
        ),
        ("write", &deep, "64 levels"),
        ("write", &long, "max_argument_bytes"),
    ];
    let w = World::new().await;
    let calls = cases
        .iter()
        .map(|(tool, args, _)| ProposedCall::raw(*tool, *args));
    let run = w
        .driver([Decision::calls(calls)])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(w.ran(), [""; 0]);
    assert_eq!(run.calls().count(), cases.len());
    for (call, (_, args, problem)) in run.calls().zip(cases) {
        assert_eq!(call.status(), CallStatus::Invalid);
        assert!(
            call.reason().unwrap().contains(problem),
            "{:?}",
            call.reason()
        );
        assert_eq!(call.proposed().args, args);
    }
}

#[tokio::test]
async fn a_policy_that_errs_or_panics_denies() {
    let w = World::new().await;
    let policy = policy_fn("broken", |request| match amount(request.args()) {
        1 => Err("no rates loaded".into()),
        2 => panic!("in the policy"),
        _ => Ok(Verdict::require_approval().with_kind(Terms::INTERRUPTED)),
    });
    let run = drive(w.gate().policy(policy), [pay(1), pay(2), pay(3)])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(statuses(&run), "denied denied denied");
    let reasons: Vec<_> = run.calls().filter_map(Call::reason).collect();
    assert_eq!(
        reasons[..2],
        [
            "the policy failed: no rates loaded",
            "the policy panicked: in the policy"
        ]
    );
    assert_eq!(w.ran(), [""; 0]);
}

#[tokio::test]
async fn a_denial_lets_the_run_go_on_and_an_abort_ends_it_before_anything_in_the_step_runs() {
    let w = World::new().await;
    let policy = EffectPolicy::default().with(Effect::RemoteMutation, Outcome::Abort);
    let both = batch([
        ("write", json!({})),
        ("pay", json!({})),
        ("look", json!({})),
    ]);
    let run = drive(w.gate().policy(policy), [call("wipe", json!({})), both])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(ending(&run), (RunStatus::Failed, Some(Reason::PolicyAbort)));
    assert_eq!(statuses(&run), "denied skipped denied skipped");
    assert_eq!(w.ran(), [""; 0]);
}

#[tokio::test]
async fn a_batch_cannot_slip_past_a_cumulative_rule() {
    let w = World::new().await;
    let cap = policy_fn("cap", |request| {
        let others = request.history().filter(|call| call.may_have_effect());
        let total: u64 = others.filter_map(Call::args).map(amount).sum();
        Ok(if total + amount(request.args()) > 500 {
            Verdict::deny("cap")
        } else {
            Verdict::allow()
        })
    });
    let step = batch([300, 300, 200].map(|n| ("pay", json!({"amount": n}))));
    let run = drive(w.gate().policy(cap), [step])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(statuses(&run), "succeeded denied succeeded");
}

#[tokio::test]
async fn neighbouring_reads_run_side_by_side_and_a_mutation_alone() {
    let w = World::new().await;
    let held = |tool| (tool, json!({"always": "hold"}));
    let step = batch([held("look"), held("look"), held("write"), held("look")]);
    let handle = w.driver([step]).spawn(goal()).await.unwrap();

    for (in_flight, expected) in [
        (2, "executing executing proposed proposed"),
        (1, "succeeded succeeded executing proposed"),
        (1, "succeeded succeeded succeeded executing"),
    ] {
        for _ in 0..in_flight {
            w.entered().await;
        }
        assert_eq!(statuses(&w.load().await), expected);
        (0..in_flight).for_each(|_| w.release());
    }
    assert_eq!(handle.wait().await.unwrap().status(), RunStatus::Completed);
}

#[tokio::test]
async fn a_read_that_errs_panics_or_times_out_has_failed() {
    let w = World::new().await;
    let look = w
        .tool("look", Effect::ReadOnly)
        .with_timeout(Duration::from_millis(5));
    let step = batch(["error", "panic", "hold"].map(|how| ("look", json!({"always": how}))));
    let run = drive(w.bare().tool(look), [step])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(statuses(&run), "failed failed failed");
    let said: Vec<_> = run.calls().map(|c| c.output().unwrap().to_text()).collect();
    assert_eq!(
        said,
        [
            "connection reset",
            "the tool panicked: in the tool",
            "the tool timed out after 5ms"
        ]
    );
}

#[tokio::test]
async fn a_stated_failure_is_told_to_the_agent_and_a_tools_abort_ends_the_run() {
    let w = World::new().await;
    let step = batch(["fail", "abort", "work"].map(|how| ("write", json!({"always": how}))));
    let run = w.driver([step]).start(goal()).await.unwrap();

    assert_eq!(ending(&run), (RunStatus::Failed, Some(Reason::ToolAbort)));
    assert_eq!(run.detail(), Some("write: account frozen"));
    assert_eq!(statuses(&run), "failed failed skipped");
}

#[tokio::test]
async fn a_terminal_tool_completes_the_run_after_the_calls_before_it() {
    let w = World::new().await;
    let gate = w
        .gate()
        .tool(w.tool("hand_over", Effect::ReadOnly).terminal());
    let step = batch([
        ("look", json!({})),
        ("hand_over", json!({"to": "desk"})),
        ("look", json!({})),
    ]);
    let run = drive(gate, [step]).start(goal()).await.unwrap();

    assert_eq!(run.result().unwrap().as_str(), r#"{"to":"desk"}"#);
    assert_eq!(statuses(&run), "succeeded succeeded skipped");
}

#[tokio::test]
async fn a_flawed_empty_or_oversized_decision_runs_nothing() {
    let w = World::new().await;
    let writes = |count| batch((0..count).map(|n| ("write", json!({"amount": n}))));
    let limits = Limits::default()
        .with_max_calls_per_step(2)
        .with_max_consecutive_failures(0);
    let script = [
        writes(1).with_flaw("cut off"),
        writes(0),
        writes(3),
        Decision::complete("half").with_flaw("cut off"),
        writes(2),
    ];
    let run = drive(w.gate().limits(limits), script)
        .start(goal())
        .await
        .unwrap();

    let feedback: Vec<_> = run.steps().filter_map(Step::feedback).collect();
    assert_eq!(
        feedback,
        [
            "cut off",
            "The decision asked for nothing.",
            "A step may hold 2 calls (max_calls_per_step) and this has 3.",
            "cut off"
        ]
    );
    assert_eq!(w.ran().len(), 2);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Ping {
    /// Where to.
    host: std::net::Ipv4Addr,
}

#[tokio::test]
async fn a_typed_tool_gets_its_arguments_the_runs_context_and_application_state() {
    let w = World::new().await;
    let ping = tool_with_invocation(
        "ping",
        "",
        Effect::ReadOnly,
        async |args: Ping, call: Invocation| {
            let run = call.run();
            Ok(format!(
                "{} {} {} {:?}",
                args.host,
                run.context(),
                run.labels()["team"],
                call.state::<u8>()
            ))
        },
    );
    assert_eq!(
        ping.spec().schema().value()["properties"]["host"]["description"],
        "Where to."
    );
    let step = batch(["127.0.0.1", "nowhere"].map(|host| ("ping", json!({"host": host}))));
    let new = goal().context(json!({"tenant": 7})).label("team", "ops");
    let run = drive(w.bare().tool(ping).state(9_u8), [step])
        .start(new)
        .await
        .unwrap();

    assert_eq!(statuses(&run), "succeeded invalid");
    assert_eq!(
        first_call(&run).output(),
        Some(&Output::text(r#"127.0.0.1 {"tenant":7} ops Some(9)"#))
    );
}

#[tokio::test]
async fn a_result_is_never_refused() {
    let w = World::new().await;
    let results: [&[u8]; 4] = [b"a\0b", b"\xff\xfe\0", b"{\"a\":1,\"a\":2}", &[b'x'; 21]];
    let dump = dynamic_tool(
        ToolSpec::new("dump", "", Effect::LocalMutation, json!(true)),
        move |call| async move { Ok(Output::from_bytes(results[call.id().index()].to_vec())) },
    );
    let gate = w
        .bare()
        .tool(dump)
        .limits(Limits::default().with_max_result_bytes(20));
    drive(gate, [batch(results.map(|_| ("dump", json!({}))))])
        .start(goal())
        .await
        .unwrap();

    let stored = w.load().await;
    let outputs: Vec<_> = stored
        .calls()
        .map(|call| call.output().unwrap().parts())
        .collect();
    assert_eq!(outputs[0], [Part::Text("a\0b".into())]);
    assert_eq!(
        outputs[1],
        [Part::Other(Blob::new(
            "application/octet-stream",
            results[1]
        ))]
    );
    assert_eq!(outputs[2], [Part::Text("{\"a\":1,\"a\":2}".into())]);
    assert_eq!(outputs[3], [Part::Text("x".repeat(20)), Part::Cut(1)]);
}

#[tokio::test]
async fn a_gate_with_a_bad_tool_is_not_built() {
    let w = World::new().await;
    let named = |name| w.tool(name, Effect::ReadOnly);
    let with_schema = |schema| {
        dynamic_tool(
            ToolSpec::new("t", "", Effect::ReadOnly, schema),
            async |_| Ok(()),
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    for (tools, problem) in [
        (vec![named("a"), named("a")], "two tools are named `a`"),
        (vec![named("a.b")], "not a valid tool name"),
        (
            vec![with_schema(json!({"type": 5}))],
            "is not usable: at /type",
        ),
        (
            vec![with_schema(
                json!({"$ref": format!("file://{}", file.display())}),
            )],
            "is not usable",
        ),
    ] {
        let error = w.bare().tools(tools).build().unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
