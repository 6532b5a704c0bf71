//! What is refused before any server is reached.

use stepgate_core::store::StoreError;
use stepgate_postgres::PostgresStore;

#[tokio::test]
async fn a_url_that_cannot_be_read_is_refused_without_being_quoted() {
    for url in [
        "mysql://me:hunter2@127.0.0.1/db",
        "postgres://me:hunter2@127.0.0.1:port/db",
        "postgres://me:12/hunter2@127.0.0.1/db",
        "postgres://me:12#hunter2@127.0.0.1/db",
        "postgres://127.0.0.1/db?sslmode=hunter2",
        "postgres://127.0.0.1:0/db?password=a#hunter2",
        "postgres://127.0.0.1:0/db?password=a&hunter2",
        "postgres://127.0.0.1:0/db?sslmod=verify-full",
        "hunter2",
    ] {
        let builder = PostgresStore::builder(url);
        let shown = format!("{builder:?}");
        let error = builder.open().await.unwrap_err();
        assert!(matches!(error, StoreError::Format(_)), "{url}");
        assert!(
            !format!("{shown} {error} {error:?}").contains("hunter2"),
            "{url}"
        );
    }
}

#[tokio::test]
async fn a_schemas_name_is_never_sql() {
    for name in ["", "a\"; DROP SCHEMA b; --", "Upper", &"x".repeat(64)] {
        let refused = PostgresStore::builder("postgres://127.0.0.1:0")
            .schema(name)
            .open()
            .await;
        assert!(
            refused
                .unwrap_err()
                .to_string()
                .starts_with("a schema's name")
        );
    }
}

#[test]
fn a_url_is_shown_without_its_password() {
    let url = "postgres://me:hunter2@127.0.0.1/db?p%61ssword=hunter2&schema=a&sslkey=hunter2";
    let shown = PostgresStore::builder(url).url_without_password();
    assert_eq!(shown.unwrap(), "postgres://me@127.0.0.1/db?schema=a");
}
