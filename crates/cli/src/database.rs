//! Where the runs are: a SQLite file, or a PostgreSQL server.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepgate_core::SqliteStore;
use stepgate_core::store::{SqliteBuilder, Store, StoreError};
use stepgate_postgres::{PostgresBuilder, PostgresStore};

use crate::terminal;

pub(crate) type AnyStore = Arc<dyn Store>;

#[derive(Debug)]
pub(crate) enum Database {
    File(PathBuf),
    /// With its URL as it may be shown.
    Server(PostgresBuilder, String),
}

impl Database {
    /// A relative path starts at `folder`. An error never quotes a URL, which may hold a password.
    pub(crate) fn named(name: &Path, folder: &Path) -> Result<Self, StoreError> {
        let text = name.to_string_lossy();
        if !text.contains("://") && may_hold_a_password(&text) {
            return Err(StoreError::Unsafe(
                "a server is named by a URL such as postgres://user@host/database".to_owned(),
            ));
        }
        if !text.contains("://") {
            return Ok(Self::File(folder.join(name)));
        }
        let server = PostgresStore::builder(text.trim()).on_wait(tell_of_wait);
        server
            .url_without_password()
            .map(|shown| Self::Server(server, shown))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Server(..) => None,
        }
    }

    /// Creates it if there is none.
    pub(crate) async fn open(self) -> Result<AnyStore, StoreError> {
        self.open_telling(tell_of_wait).await
    }

    /// As [`open`](Self::open), for a command that has its own way of saying what it waits for.
    pub(crate) async fn open_telling(
        self,
        on_wait: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<AnyStore, StoreError> {
        Ok(match self {
            Self::File(path) => Arc::new(sqlite(&path).on_wait(on_wait).open().await?),
            Self::Server(server, _) => Arc::new(server.on_wait(on_wait).open().await?),
        })
    }

    pub(crate) async fn open_existing(self) -> Result<AnyStore, StoreError> {
        Ok(match self {
            Self::File(path) => Arc::new(sqlite(&path).open_existing().await?),
            Self::Server(server, _) => Arc::new(server.open_existing().await?),
        })
    }

    pub(crate) async fn open_read_only(self) -> Result<AnyStore, StoreError> {
        Ok(match self {
            Self::File(path) => {
                let store = sqlite(&path).open_read_only().await?;
                if let Some(successor) = store.successor().await? {
                    terminal::warn(format!(
                        "this is how things stood when the runs moved to {}",
                        successor.place
                    ));
                }
                Arc::new(store)
            }
            Self::Server(server, _) => Arc::new(server.open_read_only().await?),
        })
    }
}

/// A SQLite file, whose long waits are told on stderr.
pub(crate) fn sqlite(path: &Path) -> SqliteBuilder {
    SqliteStore::builder(path).on_wait(tell_of_wait)
}

fn tell_of_wait(awaited: &str) {
    terminal::remark(format!("Waiting for {awaited}."));
}

/// Whether `text` looks like some way of naming a server.
pub(crate) fn may_hold_a_password(text: &str) -> bool {
    let text = text.to_lowercase();
    ["postgres:", "postgresql:", "password=", "host="]
        .iter()
        .any(|sign| text.contains(sign))
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(_, shown) => shown.fmt(f),
        }
    }
}
