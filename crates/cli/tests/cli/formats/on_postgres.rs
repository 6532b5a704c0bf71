//! The samples in PostgreSQL, whose chains are keyed.

use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{NEWEST, RUNS, Sample, called, proxied};
use crate::support::Project;

/// What the schema is called in a sample.
const SCHEMA: &str = "stepgate_sample";

fn server() -> String {
    std::env::var("STEPGATE_TEST_POSTGRES").unwrap()
}

/// A format's project, and the new schema that it keeps its runs in.
fn keyed(sample: &Sample, format: u32) -> (Project, String) {
    let url = crate::on_postgres::url().0;
    let schema = url.rsplit_once("schema=").unwrap().1.to_owned();
    let project = sample
        .project(format)
        .with_variable("STEPGATE_DB", url)
        .with_variable("AUDIT_KEY", "a key that guards nothing");
    for config in sample.configs {
        project.write(
            config,
            format!("audit_key_env = 'AUDIT_KEY'\n{}", project.read(config)),
        );
    }
    (project, schema)
}

#[tokio::main(flavor = "current_thread")]
async fn released(sample: &Sample, format: u32) -> (Project, String) {
    let (project, schema) = keyed(sample, format);
    let sql = sample.take(&project, format, "postgres");
    let mut server = PgConnection::connect(&server()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql.replace(SCHEMA, &schema)))
        .execute(&mut server)
        .await
        .unwrap();
    (project, schema)
}

fn written_today(sample: &Sample) -> Project {
    let (project, schema) = keyed(sample, NEWEST);
    (sample.fill)(&project);
    sample.keep(&project, "postgres", || dump(&schema));
    project
}

#[test]
fn every_released_format_opens_verifies_and_resumes() {
    super::open_every_format(|sample, format| released(sample, format).0);
}

#[test]
fn so_does_what_is_written_today() {
    for sample in [RUNS, called::SAMPLE] {
        (sample.go_on)(&written_today(&sample));
    }
}

#[test]
fn a_released_proxys_calls_pins_notices_cursor_and_recording_go_on() {
    for format in 1..=NEWEST {
        (proxied::SAMPLE.go_on)(&released(&proxied::SAMPLE, format).0);
    }
}

#[test]
fn so_do_those_of_todays_proxy() {
    (proxied::SAMPLE.go_on)(&written_today(&proxied::SAMPLE));
}

#[test]
fn only_a_command_that_writes_raises_the_format() {
    #[tokio::main(flavor = "current_thread")]
    async fn format_of(schema: &str) -> u32 {
        let mut server = PgConnection::connect(&server()).await.unwrap();
        let sql = AssertSqlSafe(format!("SELECT version FROM {schema}.stepgate_format"));
        let found = sqlx::query_scalar::<_, i64>(sql).fetch_one(&mut server);
        found.await.unwrap().try_into().unwrap()
    }
    let (project, schema) = released(&proxied::SAMPLE, 1);
    super::read_and_then_write(&project, || format_of(&schema));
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
