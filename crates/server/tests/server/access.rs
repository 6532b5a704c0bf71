//! Who may ask for what, from where, and how much.

use axum::body::Body;
use axum::{Extension, Router};

use crate::support::*;

#[tokio::test]
async fn each_operation_takes_the_role_that_the_document_states_and_changes_nothing_without_it() {
    let w = World::new().await;
    let nobody = Caller::of(w.builder()).await;
    for index in 0..operations("").len() {
        let run = format!("r{index}");
        let (answer, (method, path, operation)) =
            (w.waiting(&run).await, operations(&run).remove(index));
        let (body, before) = (body_for(&path, &answer), w.events(&run).await);
        let send = async |caller: Caller| caller.send(&method, &path, body.clone()).await;
        send(nobody.clone()).await.refused(401, "unauthenticated");
        send(nobody.named("unknown"))
            .await
            .refused(401, "unauthenticated");
        let needed = operation["security"][0]["token"][0].as_str().unwrap();
        for lesser in ["viewer", "approver"]
            .into_iter()
            .take_while(|role| *role != needed)
        {
            send(nobody.named(lesser)).await.refused(403, "forbidden");
        }
        assert_eq!(w.events(&run).await, before, "{path}");
        let status = send(nobody.named(needed)).await.status;
        assert!(matches!(status, 200 | 201 | 409 | 422), "{path}: {status}");
    }
}

#[tokio::test]
async fn to_a_confined_operator_another_tenants_run_is_one_that_does_not_exist() {
    let (w, empty) = (World::new().await, World::new().await);
    let answer = w.waiting("globex-1").await;
    let (before, acme, alone) = (
        w.events("globex-1").await,
        w.caller("acme").await,
        empty.caller("acme").await,
    );
    let (acme, alone) = (acme.with("origin", ORIGIN), alone.with("origin", ORIGIN));
    let routes = operations("globex-1")
        .into_iter()
        .filter(|(_, path, _)| path.contains("globex"));
    let mut requests: Vec<_> = routes
        .map(|(method, path, _)| (method, body_for(&path, &answer), path))
        .collect();
    let form = format!("action=approve&hash={}", answer["hash"].as_str().unwrap());
    for (method, body, path) in [
        ("GET", "", "/runs/globex-1"),
        ("GET", "", "/runs/globex-1/chain"),
        ("GET", "", "/runs/globex-1/steps/0"),
        ("GET", "", "/runs/globex-1/approvals/ap_0_0"),
        ("POST", &form, "/runs/globex-1/approvals/ap_0_0"),
        ("POST", "action=cancel&step=0", "/runs/globex-1"),
        ("GET", "", "/api/v1/runs?after=globex-1"),
    ] {
        requests.push((method.into(), body.into(), path.into()));
    }
    for (method, body, path) in requests {
        let hidden = acme.send(&method, &path, body.clone()).await;
        let absent = alone.send(&method, &path, body).await;
        assert_eq!((hidden.status, hidden.text), (404, absent.text), "{path}");
    }
    for path in [
        "/inbox?after=globex-1",
        "/calls?run=globex-1",
        "/calls?before=globex-1:1",
    ] {
        assert_eq!(
            acme.page(path).await.text,
            alone.page(path).await.text,
            "{path}"
        );
    }
    assert_eq!(w.events("globex-1").await, before);
}

#[tokio::test]
async fn a_confined_operators_lists_and_new_runs_keep_to_their_labels() {
    let w = World::new().await;
    w.waiting("globex-1").await;
    w.start("globex-2", &asking()).await;
    w.waiting("acme-1").await;
    let acme = w.caller("acme").await;

    assert_eq!(
        column(&acme.get("runs").await.ok()["runs"], "id"),
        json!(["acme-1"])
    );
    assert_eq!(
        acme.get("runs?label=tenant=globex").await.ok()["runs"],
        json!([])
    );
    assert_eq!(
        column(&acme.get("approvals").await.ok()["approvals"], "run"),
        json!(["acme-1"])
    );
    for path in ["/inbox", "/runs"] {
        let page = acme.page(path).await.text;
        assert!(
            page.contains("acme-1") && !page.contains("globex"),
            "{page}"
        );
    }

    let goal = json!({"goal": "hello"});
    let started = acme.post("runs", &goal).await.ok();
    assert_eq!(
        (&started["labels"], &started["requester"]),
        (&json!({"tenant": "acme"}), &json!("acme"))
    );
    for (key, name) in [
        ("labels", "tenant"),
        ("labels", "owner"),
        ("context", "tenant"),
    ] {
        acme.post("runs", &with(&goal, key, json!({name: "globex"})))
            .await
            .refused(403, "forbidden");
    }
}

#[tokio::test]
async fn a_strange_host_or_origin_is_refused_whatever_the_credential() {
    let w = World::new().await;
    let answer = w.waiting("r").await;
    let admin = Caller::of(w.builder().url("https://ops.example"))
        .await
        .named("admin");
    let public = admin.with("host", "ops.example");
    for host in [
        "other.example",
        "localhost.other.example",
        "ops.example.other.example",
        "",
    ] {
        admin
            .with("host", host)
            .get("me")
            .await
            .refused(421, "wrong_host");
    }
    for origin in [
        "https://other.example",
        "http://ops.example",
        "https://ops.example:8443",
        "null",
    ] {
        public
            .with("origin", origin)
            .decide("r", "approve", &answer)
            .await
            .refused(403, "cross_origin");
    }
    public
        .with("sec-fetch-site", "same-site")
        .decide("r", "approve", &answer)
        .await
        .refused(403, "cross_origin");
    public
        .with("origin", "https://ops.example")
        .decide("r", "approve", &answer)
        .await
        .ok();
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_with_or_without_a_length() {
    let w = World::new().await;
    let admin = Caller::of(w.builder().max_body_bytes(64))
        .await
        .named("admin");
    let body = |size: usize| format!("{:size$}", json!({"goal": "g"}).to_string());
    let endless = Body::from_stream(futures_util::stream::repeat(Ok::<
        _,
        std::convert::Infallible,
    >(" ")));
    admin.send("POST", "/api/v1/runs", body(64)).await.ok();
    admin
        .send("POST", "/api/v1/runs", body(65))
        .await
        .refused(413, "too_large");
    admin
        .send("POST", "/api/v1/runs", endless)
        .await
        .refused(413, "too_large");
}

#[tokio::test]
async fn one_operators_requests_do_not_use_up_anothers() {
    let w = World::new().await;
    let server = Caller::of(w.builder().requests_per_minute(1.try_into().unwrap())).await;
    server.named("admin").get("me").await.ok();
    let second = server.named("admin").get("me").await;
    second.refused(429, "too_many_requests");
    assert!(second.headers.contains_key("retry-after"));
    server.named("viewer").get("me").await.ok();
}

#[tokio::test]
async fn mounted_in_another_router_it_takes_that_routers_word_and_links_under_its_path() {
    let w = World::new().await;
    w.waiting("r").await;
    let mut caller = Caller::of(Server::builder(w.gate.clone()).url("http://localhost/ops")).await;
    caller.router = Router::new().nest("/ops", caller.router);
    assert_eq!(caller.page("/ops/inbox").await.status, 401);

    caller.router = caller
        .router
        .layer(Extension(Identity::new("staff", Role::Viewer)));
    assert_eq!(caller.page("/ops/api/v1/me").await.ok()["name"], "staff");
    for path in [
        "/ops/inbox",
        "/ops/runs",
        "/ops/runs/r",
        "/ops/runs/r/approvals/ap_0_0",
    ] {
        let page = caller
            .page(path)
            .await
            .text
            .replace("aria-keyshortcuts=", "");
        let links: Vec<_> = page
            .split("=\"/")
            .skip(1)
            .map(|rest| rest.split('"').next().unwrap())
            .collect();
        assert!(
            links.len() > 5 && links.iter().all(|link| link.starts_with("ops/")),
            "{links:?}"
        );
    }
}

#[tokio::test]
async fn a_token_that_is_short_or_shared_admits_nobody() {
    let w = World::new().await;
    let other = || Identity::new("other", Role::Admin);
    let server = Caller::of(w.builder().operator(other(), Digest::of(b"guessable"))).await;
    server
        .with("authorization", "Bearer guessable")
        .get("me")
        .await
        .refused(401, "unauthenticated");
    let shared = w
        .builder()
        .operator(other(), Digest::of(token("viewer").as_bytes()));
    assert!(matches!(shared.build().await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn the_api_works_under_a_path_that_has_a_parameter_of_its_own() {
    let w = World::new().await;
    w.waiting("r").await;
    let mut caller = w.caller("viewer").await;
    caller.router = Router::new().nest("/in/{region}", caller.router);
    for route in ["me", "runs", "approvals", "runs/r"] {
        caller.page(&format!("/in/eu/api/v1/{route}")).await.ok();
    }
}
