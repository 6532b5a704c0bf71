//! Moving a SQLite store to the server.

use std::time::Duration;

use stepgate_core::store::*;
use stepgate_core::{RunStatus, SqliteStore};

use crate::support::{Schema, append, commit, follow, id};

async fn land(
    store: &SqliteStore,
    appends: Vec<Append>,
    rows: Vec<RowWrite>,
) -> Result<(), StoreError> {
    store
        .commit(Commit::new(appends, rows))
        .await
        .map(Result::unwrap)
}

fn held(name: &str, ttl: Duration) -> Append {
    let mut held = append(name, 0);
    held.index.status = RunStatus::Running;
    let holder = "holder".into();
    held.lease = LeaseChange::Set {
        holder,
        fence: 3,
        ttl,
    };
    held
}

/// More than a page of runs, approvals and rows, and one run of more than a batch.
async fn source() -> SqliteStore {
    let store = SqliteStore::in_memory().await.unwrap();
    let runs = (0..MAX_PAGE + 5).rev().map(|number| {
        let mut run = append(&format!("r{number}"), 0);
        run.labels.insert("number".into(), number.to_string());
        let body = format!(r#"{{"run":"r{number}","id":"ap_0_0"}}"#);
        run.approvals
            .push(ApprovalRow::Put("ap_0_0".into(), body.into()));
        run
    });
    let rows = |change: RowChange| {
        Vec::from_iter(
            (0..250)
                .map(|key| RowWrite::new(format!("é/{key}"), RowCondition::Any, change.clone())),
        )
    };
    land(&store, runs.collect(), rows(RowChange::Add(-7)))
        .await
        .unwrap();
    land(
        &store,
        vec![held("dead", Duration::ZERO)],
        rows(RowChange::Put(b"\0".into())),
    )
    .await
    .unwrap();
    for revision in 1..4 {
        let mut large = append("r7", revision);
        large.records[0].payload = vec![revision as u8 - 1; 3 << 20];
        land(&store, vec![large], Vec::new()).await.unwrap();
    }
    store
}

async fn contents(store: &dyn Store) -> impl PartialEq {
    let (mut runs, mut approvals, mut query) = (Vec::new(), Vec::new(), RunQuery::default());
    for offset in [0, MAX_PAGE] {
        query.page = Page::new(offset, MAX_PAGE);
        approvals.extend(store.approvals(None, query.page).await.unwrap());
        for Head {
            run,
            revision,
            index,
            lease,
            ..
        } in store.heads(&query).await.unwrap()
        {
            let records = store.read(&run, 1, MAX_PAGE).await.unwrap();
            let own = (
                store.labels(&run).await.unwrap(),
                store.approvals(Some(&run), Page::default()).await.unwrap(),
            );
            runs.push((
                run,
                revision,
                index,
                lease.map(|lease| (lease.holder, lease.fence)),
                records,
                own,
            ));
        }
    }
    (
        runs,
        approvals,
        store.rows(&RowQuery::between("é", "ê")).await.unwrap(),
    )
}

#[tokio::test]
async fn all_is_copied_as_it_is_and_only_once_and_the_source_takes_no_more_writes() {
    let (source, target) = (source().await, Schema::new().open().await);
    let copied = target.copy_from(&source, |_| ()).await.unwrap().unwrap();
    assert_eq!(
        (copied.runs, copied.events, copied.approvals),
        (1006, 1009, 1005)
    );
    assert!(contents(&source).await == contents(&target).await);
    assert_eq!(
        follow(&target, &mut Cursor::default(), 1009).await.len(),
        1009
    );

    let refused = land(&source, vec![append("new", 0)], Vec::new()).await;
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("have moved to postgres://")
    );
    commit(&target, [append("r0", 1)]).await;
    assert_eq!(target.copy_from(&source, |_| ()).await, Ok(None));
    let second = Schema::new().open().await.copy_from(&source, |_| ()).await;
    assert!(second.unwrap_err().to_string().contains("already moved"));
}

#[tokio::test]
async fn a_held_run_or_a_target_in_use_is_refused_and_leaves_the_source_as_it_was() {
    let (source, used) = (
        SqliteStore::in_memory().await.unwrap(),
        Schema::new().open().await,
    );
    commit(&used, [append("theirs", 0)]).await;
    let refused = used.copy_from(&source, |_| ()).await;
    assert!(refused.unwrap_err().to_string().contains("is not empty"));

    land(
        &source,
        vec![held("busy", Duration::from_secs(3600))],
        Vec::new(),
    )
    .await
    .unwrap();
    let refused = Schema::new().open().await.copy_from(&source, |_| ()).await;
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("run busy is held")
    );
    assert_eq!(source.successor().await, Ok(None));
}

#[tokio::test]
async fn a_copy_that_fails_midway_leaves_nothing_and_can_be_made_again() {
    let (source, schema) = (source().await, Schema::new());
    let target = schema.open().await;
    schema
        .run("ALTER TABLE keyed_rows ADD CONSTRAINT fails CHECK (false)")
        .await;
    target.copy_from(&source, |_| ()).await.unwrap_err();
    assert_eq!(target.head(&id("r0")).await, Ok(None));
    assert_eq!(source.successor().await, Ok(None));
    schema
        .run("ALTER TABLE keyed_rows DROP CONSTRAINT fails")
        .await;
    assert_eq!(
        target
            .copy_from(&source, |_| ())
            .await
            .unwrap()
            .unwrap()
            .runs,
        1006
    );
}

#[tokio::test]
async fn a_copy_that_has_vanished_is_made_again_only_after_an_undo() {
    let (source, schema) = (source().await, Schema::new());
    let target = schema.open().await;
    target.copy_from(&source, |_| ()).await.unwrap();
    let refused = target.undo_copy(&source).await.unwrap_err();
    assert!(refused.to_string().contains("in both"));
    schema
        .run("TRUNCATE runs, events, keyed_rows CASCADE")
        .await;

    let refused = target.copy_from(&source, |_| ()).await.unwrap_err();
    assert!(refused.to_string().contains("which is not there"));
    Schema::new()
        .open()
        .await
        .undo_copy(&source)
        .await
        .unwrap_err();
    target.undo_copy(&source).await.unwrap();
    assert!(target.copy_from(&source, |_| ()).await.unwrap().is_some());
}
