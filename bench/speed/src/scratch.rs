//! A database that lasts for one measurement.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::Connection;
use stepgate_core::SqliteStore;
use tempfile::TempDir;

/// A new folder for one database, which is removed on drop.
#[derive(Debug)]
pub struct Scratch(TempDir);

impl Scratch {
    /// Makes the folder inside `parent`, which decides the disk that is measured.
    pub fn within(parent: &Path) -> Result<Self> {
        let create = || {
            std::fs::create_dir_all(parent)?;
            // The store refuses a path with a symbolic link on it.
            TempDir::new_in(parent.canonicalize()?)
        };
        create()
            .map(Self)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))
    }

    /// Where the database is.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("bench.db")
    }

    /// Opens the database as a store.
    pub async fn store(&self) -> Result<SqliteStore> {
        Ok(SqliteStore::open(self.path()).await?)
    }

    /// How large the database is, with all of its log folded in.
    pub fn bytes(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let bytes: i64 = Connection::open(self.path())?.query_row(sql, [], |row| row.get(0))?;
        Ok(bytes.try_into()?)
    }
}
