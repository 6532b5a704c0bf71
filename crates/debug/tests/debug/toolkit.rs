//! The ten tools, in JSON alone.

use stepgate_debug::{Setup, Subject, Toolkit};

use crate::support::*;

/// An agent that looks a customer up, and then writes to an address that it never got.
struct Shop(World);

#[async_trait]
impl Subject for Shop {
    async fn driver(&self, gate: GateBuilder, setup: &Setup) -> Result<Driver, BoxError> {
        let gate = if setup.is_stored {
            gate.clock(self.0.clock)
        } else {
            gate
        };
        Ok(driver(
            self.0.equip(gate),
            &[with_n("look", 1), call("write", json!({"email": null}))],
        ))
    }

    async fn stored(&self) -> Result<Option<Gate>, BoxError> {
        Ok(Some(self.0.gate().build()?))
    }
}

struct Client(Toolkit);

impl Client {
    async fn ok(&self, tool: &str, args: Value) -> Value {
        self.0.call(tool, &args).await.unwrap()
    }

    async fn code(&self, tool: &str, args: Value) -> Value {
        json!(self.0.call(tool, &args).await.unwrap_err())["code"].take()
    }
}

fn kit() -> (World, Client) {
    let w = World::new();
    (w.clone(), Client(Toolkit::new(Shop(w))))
}

fn paying(answer: &str) -> Value {
    json!({"goal": "goal", "mocks": [{"tool": "pay", "answer": answer}], "replies": [{"calls": [{"tool": "pay", "args": {"cvc": CVC}}]}, {"text": "Paid."}]})
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

#[tokio::test(start_paused = true)]
async fn a_null_argument_is_found_stopped_at_and_put_right() {
    let (w, kit) = kit();
    let mocks = json!([{"tool": "look", "answer": {"result": {"email": null}}}, {"tool": "write", "answer": "echo"}]);
    let tried = kit
        .ok(
            "test_run",
            json!({"goal": "Send the receipt", "mocks": mocks}),
        )
        .await;
    assert_eq!(tried["run"]["status"], "completed");
    let finding = &tried["diagnosis"]["findings"][0];
    assert_eq!(finding["kind"], "null_argument");

    let traced = kit
        .ok(
            "test_trace",
            json!({"session": tried["session"], "offset": 1, "limit": 1}),
        )
        .await;
    let culprit = &traced["trace"]["steps"][0]["calls"][0];
    assert_eq!(culprit["id"], finding["call"]);
    let step = kit
        .ok("test_step", json!({"session": tried["session"], "step": 1}))
        .await;
    assert_eq!(step["step"]["calls"][0]["args"], json!({"email": null}));

    let started = kit
        .ok(
            "debug_start",
            json!({"goal": "Send the receipt", "mocks": mocks, "stepping": true}),
        )
        .await;
    let own = json!({"session": started["session"]});
    let release = async |action: Value| {
        let pause = kit.ok("debug_wait", own.clone()).await["pause"]["id"].take();
        kit.ok(
            "debug_release",
            with(with(own.clone(), "pause", pause), "action", action),
        )
        .await
    };
    kit.ok(
        "debug_breakpoint",
        with(
            own.clone(),
            "add",
            json!([{"tool": culprit["tool"], "when": "args.email == null"}]),
        ),
    )
    .await;
    release(json!("continue")).await;
    let stopped = kit.ok("debug_wait", own.clone()).await;
    assert_eq!(
        (&stopped["state"], &stopped["pause"]["call"]["args"]),
        (&json!("paused"), &json!({"email": null}))
    );
    assert_eq!(kit.ok("debug_status", own.clone()).await, stopped);
    release(json!({"edit": {"email": "a@shop.example"}})).await;

    assert_eq!(
        kit.ok("debug_wait", own.clone()).await["run"]["status"],
        "completed"
    );
    let traced = kit.ok("debug_trace", own.clone()).await;
    assert_eq!(
        (&traced["diagnosis"]["findings"], &traced["pauses"][1]["by"]),
        (&json!([]), &json!("change"))
    );
    assert_eq!(
        traced["trace"]["steps"][1]["calls"][0]["result"],
        r#"{"email":"a@shop.example"}"#
    );
    kit.ok("debug_stop", own.clone()).await;
    assert_eq!(kit.code("debug_status", own).await, "no_such_session");
    assert!(w.ran().is_empty());
}

fn assert_closed(schema: &Value) {
    if schema["type"] == "object" && !schema["additionalProperties"].is_object() {
        assert_eq!(schema["additionalProperties"], false, "{schema}");
    }
    let members = schema
        .as_object()
        .into_iter()
        .flat_map(|object| object.values());
    members
        .chain(schema.as_array().into_iter().flatten())
        .for_each(assert_closed);
}

#[tokio::test(start_paused = true)]
async fn there_are_ten_tools_whose_closed_schemas_are_enforced() {
    let (_, kit) = kit();
    let session = kit
        .ok("debug_start", json!({"goal": "goal", "stepping": true}))
        .await["session"]
        .take();
    assert_eq!(Toolkit::specs().len(), 10);
    for spec in Toolkit::specs() {
        assert_closed(spec.schema().value());
        let all = json!({"session": session, "goal": "goal", "step": 0, "action": "continue", "stray": 1});
        let mut args = all.as_object().unwrap().clone();
        args.retain(|key, _| {
            key == "stray" || spec.schema().value()["properties"].get(key).is_some()
        });
        let refused = kit.0.call(spec.name(), &args.into()).await.unwrap_err();
        assert!(
            refused.code() == ErrorCode::InvalidArguments && refused.to_string().contains("stray"),
            "{refused}"
        );
    }
    kit.ok("debug_wait", json!({"session": session})).await;
    for (tool, args, code) in [
        ("debug_begin", json!({}), "unknown_tool"),
        ("debug_status", json!([session]), "invalid_arguments"),
        (
            "debug_wait",
            json!({"session": session, "timeout_seconds": 301}),
            "invalid_arguments",
        ),
        ("debug_start", json!({}), "invalid_arguments"),
        (
            "debug_start",
            json!({"goal": "g", "mocks": [{"tool": "none", "answer": "echo"}]}),
            "invalid_arguments",
        ),
        (
            "debug_start",
            json!({"goal": "g", "breakpoints": [{"on_error": true}]}),
            "invalid_breakpoint",
        ),
        (
            "debug_breakpoint",
            json!({"session": session, "remove": [9]}),
            "no_such_breakpoint",
        ),
        (
            "debug_release",
            json!({"session": session, "action": "continue"}),
            "stale_pause",
        ),
        (
            "test_step",
            json!({"session": session, "step": 9}),
            "no_such_step",
        ),
        ("test_trace", json!({"run": "none"}), "no_such_run"),
    ] {
        assert_eq!(kit.code(tool, args).await, code, "{tool}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fork_replays_its_record_until_it_is_given_other_replies_and_shows_no_secret() {
    let (w, kit) = kit();
    let tried = kit
        .ok(
            "test_run",
            with(paying("echo"), "actions", json!([{"approve": "lead"}])),
        )
        .await;
    assert_eq!(tried["run"]["result"], "Paid.");
    let fork = |step: usize| json!({"fork": {"session": tried["session"], "step": step}});

    let again = kit.ok("test_run", fork(0)).await;
    assert_eq!(
        (&again["state"], &again["approvals"][0]["tool"]),
        (&json!("waiting"), &json!("pay"))
    );
    let other = kit
        .ok(
            "test_run",
            with(fork(1), "replies", json!([{"text": "Other."}])),
        )
        .await;
    assert_eq!(other["run"]["result"], "Other.");
    assert_eq!(
        kit.code(
            "test_run",
            with(fork(1), "instructions", json!("Be brief."))
        )
        .await,
        "invalid_arguments"
    );

    let own = json!({"session": other["session"]});
    let shown = [
        tried,
        again,
        kit.ok("debug_trace", own.clone()).await,
        kit.ok("test_step", with(own, "step", json!(0))).await,
    ];
    assert!(!json!(shown).to_string().contains(CVC) && w.ran().is_empty());
}

#[tokio::test(start_paused = true)]
async fn nothing_real_is_touched_unless_it_is_live_and_even_then_only_a_person_approves() {
    let (w, kit) = kit();
    driver(w.gate(), &[with_n("pay", 1)])
        .start(goal())
        .await
        .unwrap();
    for start in [paying("real"), json!({"attach": "r"})] {
        assert_eq!(kit.code("test_run", start).await, "not_allowed");
    }
    let kit = Client(kit.0.live());
    for start in [paying("real"), json!({"attach": "r"})] {
        assert_eq!(
            kit.code("test_run", with(start.clone(), "policy", json!("[policy]")))
                .await,
            "not_allowed"
        );
        let tried = kit
            .ok(
                "test_run",
                with(start, "actions", json!([{"approve": "lead"}])),
            )
            .await;
        assert_eq!(tried["refused"]["code"], "not_allowed");
    }
    assert_eq!(
        (w.run().await.status(), w.ran().len()),
        (RunStatus::Waiting, 0)
    );
    let session = kit.ok("debug_start", json!({"attach": "r"})).await["session"].take();
    kit.ok("debug_wait", json!({"session": session})).await;
    let note = json!({"note": {"namespace": "stepgate.plan", "key": "evidence/tests", "value": 1}});
    let release = json!({"session": session, "action": note});
    assert_eq!(kit.code("debug_release", release).await, "not_allowed");
    kit.ok("test_run", json!({"goal": "goal", "mocks": [{"tool": "look", "answer": "real"}, {"tool": "*", "answer": "echo"}]})).await;
    assert_eq!(w.ran(), [r#"look {"n":1}"#]);

    let mocks = json!([{"tool": "pay", "answer": "echo"}, {"tool": "*", "answer": "real"}]);
    let start = with(
        with(paying("echo"), "mocks", mocks),
        "actions",
        json!([{"approve": "lead"}]),
    );
    assert_eq!(
        (
            kit.ok("test_run", start).await["run"]["result"].take(),
            w.ran().len()
        ),
        (json!("Paid."), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn idle_sessions_are_cleared_and_a_stored_run_outlives_its_own() {
    let (w, kit) = kit();
    let kit = Client(kit.0.live());
    driver(w.gate(), &[with_n("pay", 1)])
        .start(goal())
        .await
        .unwrap();
    let idle = json!({"session": kit.ok("debug_start", json!({"attach": "r"})).await["session"]});
    let used = json!({"session": kit.ok("test_run", paying("echo")).await["session"]});
    for _ in 0..2 {
        tokio::time::sleep(Duration::from_secs(20 * 60)).await;
        kit.ok("debug_status", used.clone()).await;
    }
    assert_eq!(kit.code("debug_status", idle).await, "no_such_session");
    assert_eq!(w.run().await.status(), RunStatus::Waiting);
}

#[tokio::test(start_paused = true)]
async fn ended_sessions_make_room_and_open_ones_do_not() {
    let (_, kit) = kit();
    for _ in 0..20 {
        kit.ok(
            "test_run",
            json!({"goal": "goal", "replies": [{"text": "Done."}]}),
        )
        .await;
    }
    for _ in 0..16 {
        kit.ok("test_run", paying("echo")).await;
    }
    assert_eq!(
        kit.code("test_run", paying("echo")).await,
        "too_many_sessions"
    );
}
