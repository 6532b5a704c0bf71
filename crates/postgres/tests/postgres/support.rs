//! A schema for each test, and a way round the store into it.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use stepgate_core::store::{Append, Commit, Cursor, Index, Record, Store};
use stepgate_core::{Digest, RunId, RunStatus, Timestamp};
use stepgate_postgres::{PostgresBuilder, PostgresStore};

pub(crate) fn url() -> String {
    std::env::var("STEPGATE_TEST_POSTGRES")
        .expect("run `cargo xtask test`, or set STEPGATE_TEST_POSTGRES")
}

pub(crate) struct Schema(pub(crate) String);

impl Schema {
    pub(crate) fn new() -> Self {
        Self(format!("test_{:016x}", fastrand::u64(..)))
    }

    pub(crate) fn builder(&self) -> PostgresBuilder {
        PostgresStore::builder(&url()).schema(&self.0)
    }

    pub(crate) async fn open(&self) -> PostgresStore {
        self.builder().open().await.unwrap()
    }

    /// Runs `sql` in the schema, on a connection that stays open.
    pub(crate) async fn run(&self, sql: &str) -> PgConnection {
        let mut connection = PgConnection::connect(&url()).await.unwrap();
        execute(&mut connection, &format!("SET search_path = {}", self.0)).await;
        execute(&mut connection, sql).await;
        connection
    }
}

pub(crate) async fn execute(connection: &mut PgConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(connection)
        .await
        .unwrap();
}

pub(crate) fn id(name: &str) -> RunId {
    name.parse().unwrap()
}

/// One record after `revision`.
pub(crate) fn append(name: &str, revision: u64) -> Append {
    let at = Timestamp::from_micros(1);
    let record = Record::new(revision + 1, at, "kind", 1, Vec::new(), Digest::of(b""));
    Append::new(
        id(name),
        revision,
        vec![record],
        Index::new(RunStatus::Queued, "agent".into(), at, Vec::new()),
    )
}

pub(crate) async fn commit(store: &PostgresStore, appends: impl Into<Vec<Append>>) {
    assert_eq!(
        store.commit(Commit::new(appends.into(), Vec::new())).await,
        Ok(Ok(()))
    );
}

/// The next `count` records, as `run:position`. Other tests' transactions hold them back for a moment.
pub(crate) async fn follow(
    store: &PostgresStore,
    cursor: &mut Cursor,
    count: usize,
) -> Vec<String> {
    let mut seen = Vec::new();
    eventually(async || {
        let page = store.follow(cursor, 99).await.unwrap();
        *cursor = page.cursor;
        seen.extend(
            page.records
                .iter()
                .map(|(run, record)| format!("{run}:{}", record.position)),
        );
        seen.len() >= count
    })
    .await;
    seen
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never came to hold");
}
