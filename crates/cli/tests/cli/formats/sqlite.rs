//! The samples in SQLite, whose chains have no key.

use std::fmt::Write;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use stepgate_core::journal::Event;

use super::{NEWEST, RUNS, Sample, called, proxied};
use crate::support::Project;

pub(super) fn released(sample: &Sample, format: u32) -> Project {
    let project = sample.project(format);
    let sql = sample.take(&project, format, "sqlite");
    project.database().execute_batch(&sql).unwrap();
    project
}

fn written_today(sample: &Sample) -> Project {
    let project = sample.project(NEWEST);
    (sample.fill)(&project);
    sample.keep(&project, "sqlite", || dump(&project.database()).unwrap());
    project
}

#[test]
fn every_released_format_opens_verifies_and_resumes() {
    super::open_every_format(released);
}

#[test]
fn so_does_what_is_written_today() {
    let mut kinds = (RUNS.go_on)(&written_today(&RUNS));
    for sample in [proxied::SAMPLE, called::SAMPLE] {
        kinds.extend((sample.go_on)(&written_today(&sample)));
    }
    assert_eq!(kinds.len(), Event::KINDS.len());
}

#[test]
fn a_released_proxys_calls_pins_notices_cursor_and_recording_go_on() {
    for format in 1..=NEWEST {
        (proxied::SAMPLE.go_on)(&released(&proxied::SAMPLE, format));
    }
}

#[test]
fn only_a_command_that_writes_raises_the_format() {
    let project = released(&proxied::SAMPLE, 1);
    let format = || {
        let read = |row: &rusqlite::Row<'_>| row.get::<_, u32>(0);
        project
            .database()
            .pragma_query_value(None, "user_version", read)
    };
    super::read_and_then_write(&project, || format().unwrap());
}

/// As SQL in which the payloads can be read.
fn dump(database: &Connection) -> Result<String, Box<dyn std::error::Error>> {
    let mut sql = "PRAGMA journal_mode = wal;\nBEGIN;\n".to_owned();
    for pragma in ["application_id", "user_version"] {
        let value: i64 = database.pragma_query_value(None, pragma, |row| row.get(0))?;
        writeln!(sql, "PRAGMA {pragma} = {value};")?;
    }
    let mut schema =
        database.prepare("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL")?;
    for object in schema.query_map([], |row| <(String, String, String)>::try_from(row))? {
        let (kind, name, definition) = object?;
        writeln!(sql, "{definition};")?;
        if kind != "table" {
            continue;
        }
        let mut select = database.prepare(&format!("SELECT * FROM {name}"))?;
        let columns = 0..select.column_count();
        let values = |row: &rusqlite::Row<'_>| {
            Ok(Vec::from_iter(
                columns.clone().map(|at| literal(row.get_ref_unwrap(at))),
            ))
        };
        for row in select.query_map([], values)? {
            writeln!(sql, "INSERT INTO {name} VALUES ({});", row?.join(", "))?;
        }
    }
    Ok(sql + "COMMIT;\n")
}

fn literal(value: ValueRef<'_>) -> String {
    let quoted = |bytes| format!("'{}'", String::from_utf8_lossy(bytes).replace('\'', "''"));
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(text) => quoted(text),
        ValueRef::Blob(bytes)
            if str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control)) =>
        {
            format!("CAST({} AS BLOB)", quoted(bytes))
        }
        ValueRef::Blob(bytes) => format!(
            "X'{}'",
            String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")))
        ),
    }
}
