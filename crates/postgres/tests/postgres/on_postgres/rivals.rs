//! The store suite, and transactions that are slow to commit.

use stepgate_core::Timestamp;
use stepgate_core::store::{ClaimQuery, Cursor, Store};

use crate::support::{Schema, append, commit, eventually, execute, follow, id};

#[tokio::test(flavor = "multi_thread")]
async fn it_passes_the_store_suite() {
    stepgate_testkit::check_store(|| Schema::new().builder().open())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_commit_that_lands_late_holds_up_no_other_run_and_is_not_skipped() {
    let schema = Schema::new();
    let (store, mut cursor) = (schema.open().await, Cursor::default());
    commit(&store, [append("early", 0), append("slow", 0)]).await;
    follow(&store, &mut cursor, 2).await;

    // A commit to `slow` stalls once it has its transaction's id.
    let mut blocker = schema
        .run("SELECT pg_advisory_lock(1, hashtext(current_schema))")
        .await;
    schema
        .run(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN PERFORM pg_advisory_xact_lock(1, hashtext(current_schema)); RETURN NEW; END $$;
             CREATE TRIGGER stall AFTER UPDATE ON runs FOR EACH ROW WHEN (NEW.id = 'slow') EXECUTE FUNCTION stall()",
        )
        .await;
    let late = store.clone();
    let late = tokio::spawn(async move { commit(&late, [append("slow", 1)]).await });
    let is_stalled = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))";
    eventually(async || {
        sqlx::query_scalar(is_stalled)
            .fetch_one(&mut blocker)
            .await
            .unwrap()
    })
    .await;

    commit(&store, [append("early", 1)]).await;
    let claim = ClaimQuery::new(vec!["agent".into()], Timestamp::now(), 9);
    assert_eq!(store.claim(&claim).await.unwrap(), [id("early")]);
    assert_eq!(store.follow(&cursor, 9).await.unwrap().records, []);

    execute(&mut blocker, "SELECT pg_advisory_unlock_all()").await;
    late.await.unwrap();
    assert_eq!(follow(&store, &mut cursor, 2).await, ["slow:2", "early:2"]);
}
