//! The record is the state: what happens when the database is not as it was written.

use stepgate_core::store::RunQuery;

use crate::support::*;

const RAISE_THE_AMOUNT: &str =
    "UPDATE events SET payload = replace(payload, ':40', ':4000') WHERE kind = 'decided'";

/// What the store does by itself once it has many events.
const FILE_ALL: &str = "INSERT INTO positions SELECT run, position, number FROM events;
                        UPDATE filed SET through = (SELECT max(number) FROM events)";

#[tokio::test]
async fn any_edit_of_the_journal_is_named_and_nothing_runs() {
    let edits = [
        (RAISE_THE_AMOUNT, (3, Fault::Altered)),
        (
            "UPDATE events SET at = at + 1 WHERE position = 7",
            (7, Fault::Altered),
        ),
        (
            "UPDATE events SET kind = 'resumed' WHERE position = 6",
            (6, Fault::Altered),
        ),
        (
            "UPDATE events SET hash = 'x' WHERE position = 2",
            (2, Fault::Altered),
        ),
        ("DELETE FROM events WHERE position = 4", (4, Fault::Missing)),
        ("DELETE FROM events WHERE position = 7", (7, Fault::Missing)),
        (
            "UPDATE events SET position = 9 - position WHERE position IN (4, 5)",
            (4, Fault::Missing),
        ),
        (
            "UPDATE events SET position = 9 - position, number = -number WHERE position IN (4, 5);
             UPDATE events SET number = 9 + number WHERE number < 0",
            (4, Fault::Altered),
        ),
    ];
    let filings = ["", FILE_ALL];
    for (filing, (sql, expected)) in filings.iter().flat_map(|f| edits.clone().map(|e| (f, e))) {
        let stored = Stored::approved().await;
        stored.tamper(filing);
        stored.tamper(sql);

        assert_eq!(
            damage(stored.w.reader().verify(&id()).await),
            expected,
            "{sql}"
        );
        assert_eq!(
            damage(drive(stored.gate(), []).resume(&id()).await),
            expected
        );
        assert_eq!(stored.w.ran(), [""; 0]);
        let cancelled = stored
            .gate()
            .build()
            .unwrap()
            .operator()
            .cancel(&id(), "lead")
            .await;
        assert_eq!(cancelled.unwrap().status, RunStatus::Cancelled);
    }
}

#[tokio::test]
async fn arguments_edited_under_a_resealed_chain_do_not_match_the_approval() {
    let stored = Stored::approved().await;
    stored.tamper(RAISE_THE_AMOUNT);
    stored.reseal();
    let run = drive(stored.gate(), []).resume(&id()).await.unwrap();

    assert_eq!(
        (statuses(&run), stored.w.ran()),
        ("awaiting_approval".into(), vec![])
    );
}

#[tokio::test]
async fn a_keyed_chain_cannot_be_resealed_or_extended_without_the_key() {
    let stored = Stored::new().await;
    let key = || AuditKey::new(b"sixteen bytes or more").unwrap();
    let driver = drive(stored.gate().audit_key(key()), [pay(40)]);
    driver.start(goal()).await.unwrap();
    let keyless = Operator::new(stored.w.store.inner.clone());

    assert_eq!(
        damage(keyless.approve(&id(), &stored.w.answer("lead").await).await),
        (1, Fault::Altered)
    );
    assert_eq!(
        damage(keyless.cancel(&id(), "lead").await),
        (1, Fault::Altered)
    );
    assert_eq!(
        keyless
            .reader()
            .steps(&id(), Page::default())
            .await
            .unwrap()
            .steps
            .len(),
        1
    );
    assert_eq!(
        keyless
            .reader()
            .with_audit_key(key())
            .verify(&id())
            .await
            .unwrap()
            .events,
        6
    );
    stored.reseal();
    assert_eq!(damage(driver.resume(&id()).await), (1, Fault::Altered));
    assert!(AuditKey::new(b"short").is_err());
}

#[tokio::test]
async fn a_forged_intent_with_no_grant_behind_it_is_impossible() {
    let stored = Stored::approved().await;
    stored.tamper(
        r#"UPDATE events SET kind = 'call_started',
               payload = '{"call":"call_0_0","attempt":1,"approval":"ap_0_0"}' WHERE position = 6"#,
    );
    stored.reseal();

    assert!(matches!(
        damage(stored.w.reader().run(&id()).await),
        (6, Fault::Impossible(_))
    ));
}

#[tokio::test]
async fn a_run_with_an_event_from_the_future_is_listed_shown_and_cancelled_and_never_continues() {
    let stored = Stored::new().await;
    stored
        .w
        .driver([call("look", json!({})), pay(40)])
        .start(goal())
        .await
        .unwrap();
    stored.tamper("UPDATE events SET kind = 'teleported' WHERE kind = 'lease_released'");
    stored.reseal();
    let reader = stored.w.reader();

    assert!(matches!(
        damage(drive(stored.gate(), []).resume(&id()).await),
        (10, Fault::Unreadable(_))
    ));
    assert_eq!(
        reader.runs(&RunQuery::default()).await.unwrap()[0].status,
        RunStatus::Waiting
    );
    let shown = reader.steps(&id(), Page::default()).await.unwrap();
    assert_eq!((shown.steps.len(), shown.damage.unwrap().position), (2, 10));

    let operator = Operator::new(stored.w.store.inner.clone());
    let cancelled = operator.cancel(&id(), "lead").await.unwrap();
    assert_eq!(
        (cancelled.status, cancelled.pending_approvals),
        (RunStatus::Cancelled, 0)
    );
    assert_eq!(stored.w.pending().await, []);
    assert_eq!(
        refusal(operator.cancel(&id(), "lead").await),
        Refusal::Ended(RunStatus::Cancelled)
    );
}

#[tokio::test]
async fn an_index_row_that_disagrees_with_the_journal_is_found() {
    for sql in [
        "UPDATE runs SET status = 'completed'",
        "UPDATE runs SET summary = 'junk'",
        "UPDATE runs SET revision = 6",
    ] {
        let stored = Stored::approved().await;
        stored.tamper(sql);

        assert_eq!(
            damage(stored.w.reader().verify(&id()).await).1,
            Fault::Index,
            "{sql}"
        );
        assert_eq!(stored.w.reader().summary(&id()).await.unwrap().id, id());
    }
}

#[tokio::test]
async fn every_page_of_steps_agrees_with_the_whole_fold() {
    let w = World::new().await;
    let step = |n: u64| {
        batch((0..=n % 7).map(|m| {
            (
                ["look", "wipe", "write"][m as usize % 3],
                json!({"amount": n}),
            )
        }))
    };
    let run = w
        .driver((0..12).map(step).chain([pay(1)]))
        .start(goal())
        .await
        .unwrap();
    let whole: Vec<_> = run.steps().map(|step| run.view_step(step)).collect();

    for (offset, limit) in (0..15).flat_map(|offset| [(offset, 0), (offset, 1), (offset, 5)]) {
        let page = w
            .reader()
            .steps(&id(), Page::new(offset, limit))
            .await
            .unwrap();
        let expected: Vec<_> = whole.iter().skip(offset).take(limit).cloned().collect();
        assert_eq!((page.steps, page.damage), (expected, None));
    }
}

/// Stored approvals must keep matching under every later version, and under any features of
/// `serde_json`.
#[tokio::test]
async fn the_hash_of_an_approval_is_pinned() {
    let w = World::new().await;
    let args = r#"{"z": [1e20, 0.1, 18446744073709551615], "amount": 10.0}"#;
    w.driver([Decision::calls([ProposedCall::raw("pay", args)])])
        .start(goal())
        .await
        .unwrap();

    assert_eq!(
        w.pending().await[0].hash.to_string(),
        "f2accd54a27f7a0f30180f352e80150576fccabf188a3633d9dcb0ed24bb26db"
    );
}

#[tokio::test]
async fn a_listed_approval_that_does_not_match_its_hash_is_not_shown() {
    for (from, to) in [
        (":40", ":4"),
        ("\"pay\"", "\"look\""),
        ("remote_mutation", "read_only"),
        ("{", "["),
    ] {
        let stored = Stored::new().await;
        stored.w.driver([pay(40)]).start(goal()).await.unwrap();
        let recorded = stored.w.pending().await;
        stored.tamper(&format!(
            "UPDATE open_approvals SET body = replace(body, '{from}', '{to}')"
        ));

        assert_eq!(stored.w.pending().await, recorded, "{from}");
        assert_eq!(
            damage(stored.w.reader().verify(&id()).await).1,
            Fault::Index
        );
    }
}

#[tokio::test]
async fn cancelling_a_damaged_run_reaches_its_parent_and_its_child() {
    let stored = Stored::new().await;
    let spec = ToolSpec::new("delegate", "", Effect::ReadOnly, json!({}));
    let delegate = dynamic_tool(spec, async |_| Ok(Reply::child(ChildRun::new("Help"))));
    let driver = drive(stored.gate().tool(delegate), [call("delegate", json!({}))]);
    let child_of = |run: Run| first_call(&run).child().unwrap().clone();
    let middle = child_of(driver.start(goal()).await.unwrap());
    let last = child_of(driver.resume(&middle).await.unwrap());
    stored.tamper("UPDATE events SET at = 0 WHERE run = 2 AND kind = 'child_started'");
    driver
        .gate()
        .operator()
        .cancel(&middle, "lead")
        .await
        .unwrap();

    assert_eq!(statuses(&stored.w.load().await), "unknown");
    assert_eq!(
        stored.w.reader().run(&last).await.unwrap().status(),
        RunStatus::Cancelled
    );
}

#[tokio::test]
async fn an_altered_approval_is_not_passed_over_when_its_journal_cannot_be_reached() {
    let stored = Stored::new().await;
    stored.w.driver([pay(40)]).start(goal()).await.unwrap();
    stored.tamper("UPDATE open_approvals SET body = replace(body, ':40', ':4')");
    stored.w.store.fail_reads(true);

    let listed = stored.w.reader().approvals(None, Page::default()).await;
    assert!(matches!(listed, Err(Error::Store(_))), "{listed:?}");
}

#[tokio::test]
async fn cancelling_a_damaged_run_keeps_a_row_that_may_be_an_unknown_outcome() {
    let stored = Stored::new().await;
    let write = call("write", json!({"first": "error"}));
    let gate = stored
        .gate()
        .tool(stored.w.tool("write", Effect::LocalMutation));
    drive(gate, [write]).start(goal()).await.unwrap();
    stored.tamper("UPDATE events SET at = 0 WHERE kind = 'call_started'");
    stored.tamper("UPDATE open_approvals SET body = replace(body, 'interrupted_side', 'some')");

    let cancelled = Operator::new(stored.w.store.inner.clone())
        .cancel(&id(), "lead")
        .await;
    assert_eq!(cancelled.unwrap().pending_approvals, 1);
    assert_eq!(
        store::Store::delete(&stored.w.store, &id()).await,
        Ok(false)
    );
}

#[tokio::test]
async fn a_journal_is_read_up_to_its_first_fault() {
    let unreadable: fn(&Fault) -> bool = |fault| matches!(fault, Fault::Unreadable(_));
    let impossible = |fault: &Fault| matches!(fault, Fault::Impossible(_));
    let missing = |fault: &Fault| *fault == Fault::Missing;
    let edits = [
        (
            "UPDATE events SET version = 2 WHERE position = 4",
            unreadable,
        ),
        (
            "UPDATE events SET payload = replace(payload, 'call_0', 'call_9') WHERE position = 4",
            impossible,
        ),
        ("DELETE FROM events WHERE position = 4", missing),
        ("DELETE FROM events WHERE position >= 4", missing),
    ];
    for (edit, is_expected) in edits {
        let stored = Stored::approved().await;
        let whole = stored.w.reader().journal(&id()).await.unwrap();
        assert_eq!(
            (whole.run(), whole.damage()),
            (&stored.w.load().await, None)
        );

        stored.tamper(edit);
        let cut = stored.w.reader().journal(&id()).await.unwrap();
        let damage = cut.damage().unwrap();
        assert!(
            damage.position == 4 && is_expected(&damage.fault),
            "{edit}: {damage}"
        );
        assert_eq!(
            (cut.entries(), cut.run().revision()),
            (&whole.entries()[..3], 3)
        );
    }
}
