//! Opening a connection: its settings, the format check and forward-only migrations.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::in_place::{self, OpenFiles};
use super::int;
use super::lock::{is_busy, wait_for_lock};
use crate::StoreError;

/// The format of a database is the number of these that it has had. Never edit a released one.
/// A reader migrates nothing, so reads must work on every format.
const MIGRATIONS: &[&str] = &[
    include_str!("0001_initial.sql"),
    include_str!("0002_claims.sql"),
];

/// "SGAT", in the file's header.
const APPLICATION_ID: i64 = 0x5347_4154;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Create,
    Write,
    Read,
}

enum Failure {
    Sqlite(rusqlite::Error),
    Unsafe(&'static str),
    Format(String),
    Empty,
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Format("is not a Stepgate database".into()),
            _ => Self::Sqlite(error),
        }
    }
}

impl Failure {
    fn at(self, place: impl std::fmt::Display) -> StoreError {
        match self {
            Self::Sqlite(error) => StoreError::Failed(format!("{place}: {error}")),
            Self::Unsafe(why) => StoreError::Unsafe(format!("{place} {why}")),
            Self::Format(why) => StoreError::Format(format!("{place} {why}")),
            Self::Empty => StoreError::Missing(place.to_string()),
        }
    }
}

pub(super) fn file(path: &Path, access: Access) -> Result<(Connection, OpenFiles), StoreError> {
    let path = super::file::prepare(path, access == Access::Create)?;
    in_place::refuse_lost_log(&path)?;
    let db = connect(&path, access).map_err(|failure| failure.at(path.display()))?;
    Ok((db, OpenFiles::of(&path)))
}

pub(super) fn memory() -> Result<(Connection, OpenFiles), StoreError> {
    let connect = || {
        let mut db = Connection::open_in_memory()?;
        configure(&mut db)?;
        migrate(&mut db)?;
        Ok((db, OpenFiles::default()))
    };
    connect().map_err(|failure: Failure| failure.at("the database in memory"))
}

fn connect(path: &Path, access: Access) -> Result<Connection, Failure> {
    let mode = match access {
        Access::Read => OpenFlags::SQLITE_OPEN_READ_ONLY,
        Access::Create | Access::Write => OpenFlags::SQLITE_OPEN_READ_WRITE,
    };
    let mut db = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    configure(&mut db)?;
    // Checked before anything is written, so that somebody else's database is left as it is.
    if format_of(&db)? == 0 && access != Access::Create {
        return Err(Failure::Empty);
    }
    if access == Access::Read {
        return Ok(db);
    }
    use_wal(&db)?;
    db.execute_batch(
        "PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON;
         PRAGMA journal_size_limit = 8388608;",
    )?;
    // Read again, since only a read opens the log of a database that has just been given one.
    if format_of(&db)? < int(MIGRATIONS.len()) {
        migrate(&mut db)?;
    }
    Ok(db)
}

fn configure(db: &mut Connection) -> rusqlite::Result<()> {
    db.busy_handler(Some(wait_for_lock))?;
    db.set_prepared_statement_cache_capacity(48);
    // Otherwise a statement is compiled anew each time that a limit is bound to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // A trigger or view that is added after the check does nothing either.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    Ok(())
}

/// SQLite does not call the busy handler when two connections both try to change the mode.
fn use_wal(db: &Connection) -> Result<(), Failure> {
    let mut tries = 0;
    loop {
        match db.query_row("PRAGMA journal_mode = WAL", [], |row| {
            row.get::<_, String>(0)
        }) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                return Err(Failure::Unsafe(
                    "is on a file system that does not support SQLite's write-ahead log",
                ));
            }
            Err(error) if is_busy(&error) && tries < 5_000 && wait_for_lock(tries) => tries += 1,
            Err(error) => return Err(error.into()),
        }
    }
}

/// One statement, so that it sees a concurrent first migration wholly or not at all.
fn format_of(db: &Connection) -> Result<i64, Failure> {
    let (application, format, objects, scripted): (i64, i64, i64, i64) = db.query_row(
        "SELECT application_id, user_version,
                (SELECT count(*) FROM sqlite_schema),
                (SELECT count(*) FROM sqlite_schema WHERE lower(type) IN ('trigger', 'view'))
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    let is_empty = (application, format, objects) == (0, 0, 0);
    let newest = int(MIGRATIONS.len());
    if !is_empty && (application != APPLICATION_ID || format < 1) {
        Err(Failure::Format("is not a Stepgate database".into()))
    } else if format > newest {
        Err(Failure::Format(format!(
            "has format {format} and this version reads up to {newest}: upgrade Stepgate"
        )))
    } else if scripted > 0 {
        Err(Failure::Unsafe(
            "carries triggers or views, which Stepgate never creates: find out who added them",
        ))
    } else {
        Ok(format)
    }
}

fn migrate(db: &mut Connection) -> Result<(), Failure> {
    let migration = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock, since another process may have got here first.
    let done = format_of(&migration)?;
    for (sql, format) in MIGRATIONS.iter().zip(1_i64..) {
        if format > done {
            migration.execute_batch(sql)?;
            migration.pragma_update(None, "user_version", format)?;
            migration.pragma_update(None, "application_id", APPLICATION_ID)?;
        }
    }
    Ok(migration.commit()?)
}
