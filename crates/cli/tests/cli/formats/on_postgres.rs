//! The samples in PostgreSQL, whose chains are keyed.

use std::collections::BTreeSet;
use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use stepgate_core::journal::Event;

use super::reading::open_verify_and_resume;
use super::{CONFIGS, NEWEST, keep, project, take, writing};
use crate::support::Project;

/// What the schema is called in a sample.
const SCHEMA: &str = "stepgate_sample";

fn server() -> String {
    std::env::var("STEPGATE_TEST_POSTGRES").unwrap()
}

/// A format's project, and the new schema that it keeps its runs in.
fn keyed(format: u32) -> (Project, String) {
    let url = crate::on_postgres::url().0;
    let schema = url.rsplit_once("schema=").unwrap().1.to_owned();
    let project = project(format)
        .with_variable("STEPGATE_DB", url)
        .with_variable("AUDIT_KEY", "a key that guards nothing");
    for config in CONFIGS {
        project.write(
            config,
            format!("audit_key_env = 'AUDIT_KEY'\n{}", project.read(config)),
        );
    }
    (project, schema)
}

#[tokio::test]
async fn every_released_format_opens_verifies_and_resumes() {
    let mut kinds = BTreeSet::new();
    for format in 1..=NEWEST {
        let (project, schema) = keyed(format);
        let sql = take(&project, format, "postgres").replace(SCHEMA, &schema);
        let mut server = PgConnection::connect(&server()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut server)
            .await
            .unwrap();
        kinds.extend(open_verify_and_resume(&project));
    }
    assert_eq!(kinds.len(), Event::KINDS.len());
}

#[test]
fn so_does_what_is_written_today() {
    let (project, schema) = keyed(NEWEST);
    writing::fill(&project);
    keep(&project, "postgres", || dump(&schema));
    open_verify_and_resume(&project);
}

/// As SQL in which the payloads can be read, without what is meant for `psql` alone.
fn dump(schema: &str) -> String {
    let mut dump = Command::new("pg_dump");
    dump.args([
        "--inserts",
        "--no-owner",
        "--no-privileges",
        "--schema",
        schema,
        &server(),
    ]);
    let dump = dump
        .env("PGOPTIONS", "-c bytea_output=escape")
        .output()
        .unwrap();
    assert!(dump.status.success(), "{dump:?}");
    let sql = String::from_utf8(dump.stdout)
        .unwrap()
        .replace(schema, SCHEMA);
    let lines = sql.split_inclusive('\n');
    lines
        .filter(|line| {
            !["\\", "--", "\n"]
                .iter()
                .any(|start| line.starts_with(start))
        })
        .collect()
}
