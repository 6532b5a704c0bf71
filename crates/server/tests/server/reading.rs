//! Lists, pages and the document.

use crate::support::*;

#[tokio::test]
async fn every_answer_fits_the_document_and_none_shows_a_secret() {
    let w = World::new().await;
    let api = w.caller("admin").await;
    for index in 0..operations("").len() {
        let run = format!("r{index}");
        let (answer, (method, path, operation)) =
            (w.waiting(&run).await, operations(&run).remove(index));
        let answered = api.send(&method, &path, body_for(&path, &answer)).await;
        assert!(!answered.text.contains(CVC), "{path}");
        let responses = &operation["responses"];
        let response = responses
            .get(answered.status.to_string())
            .unwrap_or(&responses["default"]);
        let schema = &response["content"][answered.header("content-type")]["schema"];
        match schema.get("contentSchema") {
            Some(event) => {
                let mut stream = api.stream(&format!("{path}?after=start")).await;
                for one in stream.take(w.events(&run).await).await {
                    assert_fits(event, &one);
                    assert!(!one.to_string().contains(CVC));
                }
            }
            None => assert_fits(schema, &answered.text.parse().unwrap()),
        }
    }
    for path in [
        "/inbox",
        "/runs/r0",
        "/runs/r0/steps/0",
        "/runs/r0/approvals/ap_0_0",
    ] {
        let page = api.page(path).await.text;
        assert!(page.contains("cvc") && !page.contains(CVC), "{path}");
    }
    assert_eq!(
        api.get("openapi.json").await.ok(),
        stepgate_server::openapi()
    );
}

#[tokio::test]
async fn pages_give_each_item_once_and_say_when_they_end() {
    let w = World::new().await;
    for run in ["a", "b", "c", "d"] {
        w.waiting(run).await;
    }
    w.start(
        "e",
        &[
            vec![Decision::call("none", json!({})); 2],
            paying()[1..].to_vec(),
        ]
        .concat(),
    )
    .await;
    let api = w.caller("viewer").await;
    for (route, count) in [
        ("runs", 5),
        ("approvals", 4),
        ("runs/e/steps", 3),
        ("runs/a/events", w.events("a").await as usize),
    ] {
        let field = route.rsplit('/').next().unwrap();
        let (mut items, mut query) = (Vec::new(), String::new());
        loop {
            let page = api.get(&format!("{route}?limit=2{query}")).await.ok();
            let found = page[field].as_array().unwrap();
            assert!((1..=2).contains(&found.len()), "{page}");
            items.extend(found.clone());
            if page["next"].is_null() {
                break;
            }
            query = format!("&after={}", page["next"].to_string().trim_matches('"'));
        }
        assert_eq!(
            (items.len(), json!(items)),
            (count, api.get(route).await.ok()[field].take())
        );
    }
    assert_eq!(
        column(
            &api.get("runs?status=completed&status=failed").await.ok()["runs"],
            "id"
        ),
        json!(["e"])
    );
}

#[tokio::test]
async fn a_query_that_makes_no_sense_is_refused_and_not_passed_over() {
    let api = World::new().await.caller("viewer").await;
    for query in [
        "limit=0",
        "limit=501",
        "limit=x",
        "status=done",
        "state=waiting",
        "label=tenant",
        "agent=%00",
    ] {
        api.get(&format!("runs?{query}"))
            .await
            .refused(400, "invalid");
    }
    api.get("runs?limit=500").await.ok();
    api.get("nothing").await.refused(404, "not_found");
    api.get("runs/r/cancel")
        .await
        .refused(405, "method_not_allowed");
}

#[tokio::test]
async fn a_chain_that_does_not_verify_is_shown_as_broken_and_takes_no_approval() {
    let store = SqliteStore::in_memory().await.unwrap();
    let w = World::over(store.clone());
    let answer = w.waiting("r").await;
    assert_eq!(
        w.caller("viewer").await.get("runs/r/chain").await.ok()["status"],
        "intact"
    );

    let key = AuditKey::new(&[7; 32]).unwrap();
    let keyed = World {
        gate: Gate::builder(store).audit_key(key).build().unwrap(),
        ..w
    };
    let api = keyed.caller("admin").await;
    assert_eq!(api.get("runs/r/chain").await.ok()["status"], "damaged");
    assert!(
        api.page("/runs/r/chain")
            .await
            .text
            .contains("Chain broken at event 1")
    );
    api.decide("r", "approve", &answer)
        .await
        .refused(409, "damaged");
}

#[tokio::test]
async fn a_run_is_shown_with_its_whole_goal_and_what_its_children_wait_for() {
    let (w, goal) = (World::new().await, "goal".repeat(100));
    let spawn = ToolSpec::new("spawn", "", Effect::ReadOnly, json!({}));
    let pay = ToolSpec::new("pay", "", Effect::RemoteMutation, json!({}));
    let gate = Gate::builder(w.gate.store())
        .tool(dynamic_tool(spawn, async |_| {
            Ok(Reply::child(ChildRun::new("Pay")))
        }))
        .tool(dynamic_tool(pay, async |_| Ok("paid")));
    let gate = gate.build().unwrap();
    let calling = |tool| {
        Driver::new(
            gate.clone(),
            stepgate_testkit::ScriptedAgent::new([Decision::call(tool, json!({}))]),
        )
    };
    let parent = calling("spawn")
        .start(NewRun::new(&goal).id(id("r")))
        .await
        .unwrap();
    let child = parent.calls().find_map(Call::child).unwrap();
    calling("pay").resume(child).await.unwrap();

    let shown = w.caller("viewer").await.get("runs/r").await.ok();
    assert_eq!(shown["goal"], goal);
    assert_eq!(column(&shown["children"], "id"), json!([child]));
    assert_eq!(column(&shown["approvals"], "run"), json!([child]));
}

/// They come from the names of private functions and types, and generated clients are made of them.
#[test]
fn the_names_in_the_openapi_document_stay() {
    let document = stepgate_server::openapi();
    let paths = document["paths"].as_object().unwrap().values();
    let operations = paths.flat_map(|methods| methods.as_object().unwrap().values());
    let ids = operations.map(|operation| operation["operationId"].as_str().unwrap());
    let schemas = document["components"]["schemas"]
        .as_object()
        .unwrap()
        .keys();
    let names = Vec::from_iter(ids.chain(schemas.map(String::as_str)));
    let released = "
        list_approvals me list_runs start_run show_run show_approval approve edit reject resolve
        cancel verify_run list_events pause reply resume steer list_steps follow_run follow_all
        receive_webhook AgentId ApprovalId ApprovalPage ApprovalStatus ApprovalView Approve
        Approvers CallId CallStatus CallView Chain Digest Edit Effect EventPage EventView Identity
        Json Lease Money Need Notice NoticeData Origin Outcome Problem ProblemCode Question Reason
        Reject Reply Resolve Role RunDetail RunId RunPage RunStatus RunSummary Secrets Shadow
        SignedDecision SignedDecisionData SignedDecisionType StartRun Steer StepPage StepView
        Timestamp Topic Usage Vote WaitingFor";
    for name in released.split_whitespace() {
        assert!(names.contains(&name), "no {name} among {}", names.join(" "));
    }
}
