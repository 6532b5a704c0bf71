//! Notices between stores that share nothing but the server.

use std::time::Duration;

use stepgate_core::RunStatus;
use stepgate_core::store::{Store, Topic, Watch};

use crate::support::{Schema, append, commit, url};

const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(200);

/// A listener rings once when it has connected.
async fn listening(mut watch: Watch) -> Watch {
    assert!(watch.wait(LONG).await);
    watch
}

#[tokio::test]
async fn a_queued_run_wakes_workers_and_any_commit_followers_though_its_store_is_dropped_at_once() {
    let schema = Schema::new();
    let (worker, follower) = (
        schema.open().await,
        schema.builder().open_read_only().await.unwrap(),
    );
    let mut work = listening(worker.watch(Topic::Work)).await;
    let mut events = listening(follower.watch(Topic::Events)).await;

    let mut waiting = append("a", 0);
    waiting.index.status = RunStatus::Waiting;
    commit(&schema.open().await, [waiting]).await;
    commit(&Schema::new().open().await, [append("elsewhere", 0)]).await;
    assert!(events.wait(LONG).await);
    assert!(!work.wait(SHORT).await);
    commit(&schema.open().await, [append("a", 1)]).await;
    assert!(work.wait(LONG).await);
}

#[tokio::test]
async fn a_listener_that_is_cut_off_comes_back_and_rings_for_what_it_may_have_missed() {
    let (schema, mut url) = (Schema::new(), url::Url::parse(&url()).unwrap());
    url.query_pairs_mut()
        .append_pair("application_name", &schema.0);
    let store = stepgate_postgres::PostgresStore::builder(url.as_str())
        .schema(&schema.0)
        .open()
        .await
        .unwrap();
    let mut work = listening(store.watch(Topic::Work)).await;
    let own = "FROM pg_stat_activity WHERE application_name = current_schema()";
    schema
        .run(&format!("SELECT pg_terminate_backend(pid) {own}"))
        .await;
    assert!(work.wait(LONG).await);
    commit(&schema.open().await, [append("a", 0)]).await;
    assert!(work.wait(LONG).await);
}
