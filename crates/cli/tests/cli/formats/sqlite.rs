//! The samples in SQLite, whose chains have no key.

use std::collections::BTreeSet;
use std::fmt::Write;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use stepgate_core::journal::Event;

use super::reading::open_verify_and_resume;
use super::{NEWEST, keep, project, take, writing};

#[test]
fn every_released_format_opens_verifies_and_resumes() {
    let mut kinds = BTreeSet::new();
    for format in 1..=NEWEST {
        let project = project(format);
        let sql = take(&project, format, "sqlite");
        project.database().execute_batch(&sql).unwrap();
        kinds.extend(open_verify_and_resume(&project));
    }
    assert_eq!(
        Vec::from_iter(kinds),
        Vec::from_iter(BTreeSet::from_iter(Event::KINDS.iter().copied()))
    );
}

#[test]
fn so_does_what_is_written_today() {
    let project = project(NEWEST);
    writing::fill(&project);
    keep(&project, "sqlite", || dump(&project.database()).unwrap());
    assert_eq!(open_verify_and_resume(&project).len(), Event::KINDS.len());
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
