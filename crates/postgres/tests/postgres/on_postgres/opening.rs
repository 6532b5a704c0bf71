//! Formats, migrations and ways of opening.

use futures_util::future::join_all;
use stepgate_core::store::{Commit, Cursor, Store, StoreError};
use stepgate_postgres::PostgresStore;

use crate::support::{Schema, append, commit, execute, follow, id, url};

#[tokio::test]
async fn many_open_a_new_schema_at_once() {
    let schema = Schema::new();
    let stores = join_all((0..8).map(|_| schema.open())).await;

    for (revision, store) in (0..).zip(&stores) {
        commit(store, [append("a", revision)]).await;
    }
}

#[tokio::test]
async fn only_open_creates_a_schema_and_a_reader_writes_nothing() {
    let schema = Schema::new();
    for opened in [
        schema.builder().open_existing().await,
        schema.builder().open_read_only().await,
    ] {
        assert!(matches!(opened, Err(StoreError::Missing(_))), "{opened:?}");
    }
    schema.run(&format!("CREATE SCHEMA {}", schema.0)).await;
    commit(&schema.open().await, [append("a", 0)]).await;

    let reader = schema.builder().open_read_only().await.unwrap();
    assert_eq!(reader.head(&id("a")).await.unwrap().unwrap().revision, 1);
    assert_eq!(
        reader.commit(Commit::default()).await,
        Err(StoreError::ReadOnly)
    );
    assert_eq!(reader.delete(&id("a")).await, Err(StoreError::ReadOnly));
}

#[tokio::test]
async fn a_newer_format_and_somebody_elses_tables_are_refused() {
    let (newer, foreign) = (Schema::new(), Schema::new());
    newer.open().await;
    newer
        .run("UPDATE stepgate_format SET version = version + 1")
        .await;
    foreign
        .run(&format!(
            "CREATE SCHEMA {}; CREATE TABLE orders ()",
            foreign.0
        ))
        .await;

    for (schema, advice) in [
        (newer, "upgrade Stepgate"),
        (foreign, "a schema of its own"),
    ] {
        let error = schema.builder().open().await.unwrap_err();
        assert!(error.to_string().ends_with(advice), "{error}");
    }
}

#[tokio::test]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let name = Schema::new().0;
    let create = format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'");
    let mut connection = Schema::new().run(&create).await;
    let joint = if url().contains('?') { '&' } else { '?' };

    let store = PostgresStore::builder(&format!("{}{joint}dbname={name}", url()));
    let opened = store.open().await.map(drop);
    execute(&mut connection, &format!("DROP DATABASE {name} (FORCE)")).await;
    let error = opened.unwrap_err();
    assert!(matches!(error, StoreError::Format(_)), "{error}");
    assert!(error.to_string().contains("encoded in LATIN1"), "{error}");
}

#[tokio::test]
async fn a_follower_goes_on_after_a_restore_on_a_younger_server() {
    let schema = Schema::new();
    commit(&schema.open().await, [append("a", 0), append("b", 0)]).await;
    let aged = "SET stamp = stamp + 1000000000";
    schema
        .run(&format!("UPDATE events {aged}; UPDATE runs {aged}"))
        .await;

    let (store, mut cursor) = (schema.open().await, Cursor::default());
    assert_eq!(follow(&store, &mut cursor, 2).await, ["a:1", "b:1"]);
    commit(&store, [append("c", 0), append("a", 1)]).await;
    assert_eq!(follow(&store, &mut cursor, 2).await, ["a:2", "c:1"]);
}
