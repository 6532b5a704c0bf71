//! Sessions and forms.

use crate::support::*;

async fn log_in(browser: &Caller, name: &str, next: &str) -> (Caller, Answered) {
    let answer = browser
        .send(
            "POST",
            "/login",
            format!("token={}&next={next}", token(name)),
        )
        .await;
    let cookie = answer.header("set-cookie").split(';').next().unwrap();
    (browser.with("cookie", cookie), answer)
}

async fn browser(w: &World) -> Caller {
    Caller::of(w.builder()).await.with("origin", ORIGIN)
}

#[tokio::test]
async fn a_session_ends_at_a_logout_or_after_twelve_hours_and_opens_no_api() {
    let w = World::new().await;
    let browser = browser(&w).await;
    assert_eq!(
        browser.page("/runs?status=failed").await.header("location"),
        "/login?next=%2Fruns%3Fstatus%3Dfailed"
    );
    let ((one, entered), (other, _)) = (
        log_in(&browser, "viewer", "").await,
        log_in(&browser, "viewer", "").await,
    );
    assert!(
        entered
            .header("set-cookie")
            .contains("HttpOnly; SameSite=Lax")
    );
    one.get("me").await.refused(401, "unauthenticated");

    one.send("POST", "/logout", ()).await;
    assert_eq!(
        (
            one.page("/inbox").await.status,
            other.page("/inbox").await.status
        ),
        (303, 200)
    );
    w.clock.advance(12 * HOUR);
    assert_eq!(other.page("/inbox").await.status, 303);
}

#[tokio::test]
async fn a_login_leads_only_to_a_page_of_the_console() {
    let browser = browser(&World::new().await).await;
    for next in [
        "//other.example",
        "https://other.example",
        "/%5Cother.example",
        "/runs%0d%0aa:b",
    ] {
        assert_eq!(
            log_in(&browser, "viewer", next).await.1.header("location"),
            "/inbox"
        );
    }
    let refused = browser
        .send("POST", "/login", format!("token={}", token("unknown")))
        .await;
    assert_eq!(
        (refused.status, refused.headers.get("set-cookie")),
        (403, None)
    );
}

#[tokio::test]
async fn a_form_counts_only_from_a_page_of_the_console_and_within_the_role() {
    let w = World::new().await;
    let form = format!(
        "action=approve&hash={}",
        w.waiting("r").await["hash"].as_str().unwrap()
    );
    let (api, path) = (w.caller("approver").await, "/runs/r/approvals/ap_0_0");
    let (approver, before) = (api.with("origin", ORIGIN), w.events("r").await);
    let viewer = approver.named("viewer");
    for caller in [&api, &viewer] {
        assert_eq!(caller.send("POST", path, form.clone()).await.status, 403);
    }
    assert_eq!(
        approver
            .send("POST", "/runs/r", "action=cancel&step=0")
            .await
            .status,
        403
    );
    assert_eq!(w.events("r").await, before);
    assert!(
        !viewer.page(path).await.text.contains("<form")
            && approver.page(path).await.text.contains("<form")
    );
    assert_eq!(approver.send("POST", path, form).await.status, 303);
}

#[tokio::test]
async fn each_form_does_what_its_button_says() {
    let w = World::new().await;
    let admin = browser(&w).await.named("admin");
    for (run, script, form, call) in [
        ("a", wiring(), "happened", CallStatus::Succeeded),
        ("b", wiring(), "not_happened", CallStatus::Failed),
        ("c", paying(), "reject_and_go_on", CallStatus::Rejected),
    ] {
        let hash = answer_to(&w.start(run, &script).await)["hash"].take();
        let form = format!("action={form}&hash={}", hash.as_str().unwrap());
        assert_eq!(
            admin
                .send("POST", &format!("/runs/{run}/approvals/ap_0_0"), form)
                .await
                .status,
            303
        );
        let run = w.resume(run, &script).await;
        assert_eq!(
            (run.status(), run.calls().next().unwrap().status()),
            (RunStatus::Completed, call)
        );
    }
    w.start("q", &asking()).await;
    for (action, status) in [
        ("reply", "queued"),
        ("pause", "paused"),
        ("resume", "queued"),
        ("cancel", "cancelled"),
    ] {
        admin
            .send(
                "POST",
                "/runs/q",
                format!("action={action}&step=0&text=one%0D%0Atwo"),
            )
            .await;
        assert_eq!(admin.get("runs/q").await.ok()["status"], status);
    }
    assert!(
        admin
            .get("runs/q/events")
            .await
            .text
            .contains(r#""one\ntwo""#)
    );
    let started = admin.send("POST", "/runs", "goal=Count+the+stock").await;
    assert!(
        admin
            .page(started.header("location"))
            .await
            .text
            .contains("Count the stock")
    );
}

#[tokio::test]
async fn every_answer_forbids_inline_script_and_framing() {
    let api = World::new().await.caller("viewer").await;
    for path in [
        "/inbox",
        "/login",
        "/nothing",
        "/runs/none",
        "/api/v1/me",
        "/api/v1/nothing",
    ] {
        let answer = api.page(path).await;
        let policy = answer.header("content-security-policy");
        assert!(
            policy.contains("default-src 'none'")
                && policy.contains("frame-ancestors 'none'")
                && !policy.contains("unsafe")
        );
        assert_eq!(answer.header("cache-control"), "no-store");
    }
}

#[tokio::test]
async fn a_form_counts_for_nobody_but_whom_its_page_was_made_for_and_says_so() {
    let w = World::new().await;
    let form = format!(
        "action=approve&hash={}",
        w.waiting("r").await["hash"].as_str().unwrap()
    );
    let (browser, before) = (browser(&w).await, w.events("r").await);
    let ((own, _), (other, _)) = (
        log_in(&browser, "approver", "").await,
        log_in(&browser, "admin", "").await,
    );
    let page = own.page("/runs/r/approvals/ap_0_0").await.text;
    let action = page
        .rsplit("action=\"")
        .next()
        .unwrap()
        .split('"')
        .next()
        .unwrap();

    let refused = other.send("POST", action, form.clone()).await;
    assert!(refused.status == 412 && refused.text.contains("logged in as admin"));
    let login = browser.send("POST", action, form.clone()).await;
    assert!(
        browser
            .page(login.header("location"))
            .await
            .text
            .contains("nothing was recorded")
    );
    assert_eq!(w.events("r").await, before);
    assert_eq!(own.send("POST", action, form).await.status, 303);
}

#[tokio::test]
async fn no_number_of_approvals_hides_an_unknown_outcome_or_a_question() {
    let w = World::new().await;
    for run in 0..51 {
        w.waiting(&format!("r{run}")).await;
    }
    w.start("wired", &wiring()).await;
    w.gate
        .operator()
        .cancel(&id("wired"), "admin")
        .await
        .unwrap();
    w.start("asked", &asking()).await;
    let viewer = w.caller("viewer").await;
    let page = viewer.page("/inbox").await.text;
    for (link, is_shown) in [
        ("runs/wired/", true),
        ("runs/asked", true),
        ("runs/r50/", false),
        ("inbox?after=r49", true),
    ] {
        assert_eq!(page.contains(link), is_shown, "{link}");
    }
    assert!(
        viewer
            .page("/inbox?after=r49")
            .await
            .text
            .contains("runs/r50/")
    );
    assert_eq!(
        column(&viewer.get("runs?need=outcome").await.ok()["runs"], "id"),
        json!(["wired"])
    );
}

#[tokio::test]
async fn white_space_cannot_make_two_requests_look_alike() {
    let w = World::new().await;
    w.start("r", &[Decision::call("pay", json!({"a ": "ok #\nrm\tx"}))])
        .await;
    let page = w
        .caller("viewer")
        .await
        .page("/runs/r/approvals/ap_0_0")
        .await
        .text;
    for shown in [
        "<q><bdi class=\"prose\">a </bdi></q>",
        "ok #<span class=\"newline\"></span>\nrm<span class=\"tab\">",
    ] {
        assert!(page.contains(shown), "{shown}");
    }
}

#[tokio::test]
async fn a_filter_shows_its_hidden_characters_and_means_the_same_when_it_is_sent_again() {
    let w = World::new().await;
    let run = stepgate_core::NewRun::new("The wanted one").label("to", "a\u{202e}\u{e0041}\\u0041");
    w.gate.enqueue(run).await.unwrap();
    let (viewer, _) = log_in(&browser(&w).await, "viewer", "").await;

    for label in [
        "a%E2%80%AE%F3%A0%81%81%5Cu0041",
        "a%5Cu202e%5Cudb40%5Cudc41%5Cu0041",
    ] {
        let page = viewer.page(&format!("/runs?label=to%3D{label}")).await.text;
        assert!(
            page.contains(r#"value="to=a\u202e\udb40\udc41\u0041""#),
            "{page}"
        );
        assert!(page.contains("The wanted one"), "{page}");
    }
    let page = viewer.page("/runs?agent=%E2%80%AE&id=%E2%80%AE&status=%E2%80%AE");
    assert!(!page.await.text.contains('\u{202e}'));
}

#[tokio::test]
async fn a_session_holds_on_any_server_that_knows_its_token_and_the_store_does_not_give_it_away() {
    let w = World::new().await;
    let (_, entered) = log_in(&browser(&w).await, "viewer", "").await;
    let cookie = entered.header("set-cookie").split(';').next().unwrap();
    assert_eq!(
        browser(&w)
            .await
            .with("cookie", cookie)
            .page("/inbox")
            .await
            .status,
        200
    );
    let without = Server::builder(w.gate.clone())
        .operator(Identity::new("viewer", Role::Viewer), Digest::ZERO);
    assert_eq!(
        Caller::of(without)
            .await
            .with("cookie", cookie)
            .page("/inbox")
            .await
            .status,
        303
    );

    let rows = w
        .gate
        .store()
        .rows(&store::RowQuery::between("login/", "login0"))
        .await
        .unwrap();
    let stored = format!(
        "{} {}",
        rows[0].key,
        String::from_utf8_lossy(&rows[0].value)
    );
    assert!(
        !stored.contains("viewer") && !stored.contains(cookie.rsplit('_').next().unwrap()),
        "{stored}"
    );
}

#[tokio::test]
async fn a_confined_person_finds_only_their_own_calls_and_conversations() {
    let w = World::new().await;
    for tenant in ["acme", "other"] {
        let run = NewRun::new(format!("goal of {tenant}"))
            .label("tenant", tenant)
            .scope("shared");
        let script = stepgate_testkit::ScriptedAgent::new(vec![Decision::call(
            "pay",
            json!({"to": format!("{tenant}-payee")}),
        )]);
        Driver::new(w.gate.clone(), script)
            .start(run)
            .await
            .unwrap();
    }
    let acme = w.caller("acme").await;
    for path in [
        "/calls",
        "/calls?text=payee",
        "/calls?conversation=shared",
        "/runs?goal=goal+of",
    ] {
        let page = acme.page(path).await.text;
        assert!(
            page.contains("acme-payee") || page.contains("goal of acme"),
            "{path}"
        );
        assert!(
            !page.contains("other-payee") && !page.contains("of other"),
            "{path}"
        );
    }
    assert!(acme.page("/conversations").await.text.contains(">1 call<"));
    assert!(
        w.caller("viewer")
            .await
            .page("/conversations")
            .await
            .text
            .contains(">2 calls<")
    );
}
