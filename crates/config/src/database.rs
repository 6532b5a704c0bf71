//! Where the runs are: a SQLite file, or a PostgreSQL server.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepgate_core::SqliteStore;
use stepgate_core::store::{SqliteBuilder, Store, StoreError, Successor};
use stepgate_postgres::{PostgresBuilder, PostgresStore};

/// A store of either kind.
pub type AnyStore = Arc<dyn Store>;

/// A database that has been named, and not yet opened. It is displayed without any password.
#[derive(Clone, Debug)]
pub enum Database {
    /// A SQLite file, and its path.
    File(SqliteBuilder, PathBuf),
    /// A PostgreSQL server, and its URL as it may be shown.
    Server(PostgresBuilder, String),
}

impl Database {
    /// A path or a URL. A relative path starts at `folder`. An error never quotes a URL, which may hold a
    /// password.
    pub fn named(name: &Path, folder: &Path) -> Result<Self, StoreError> {
        let text = name.to_string_lossy();
        if text.contains("://") {
            let server = PostgresStore::builder(text.trim());
            return server
                .url_without_password()
                .map(|shown| Self::Server(server, shown));
        }
        if may_hold_a_password(&text) {
            return Err(StoreError::Unsafe(
                "a server is named by a URL such as postgres://user@host/database".to_owned(),
            ));
        }
        let path = folder.join(name);
        Ok(Self::File(SqliteStore::builder(&path), path))
    }

    /// Its path, if it is a file.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(_, path) => Some(path),
            Self::Server(..) => None,
        }
    }

    /// The files that SQLite keeps beside it.
    pub(crate) fn side_files(&self) -> impl Iterator<Item = PathBuf> {
        let beside = |file: &Path| {
            ["-wal", "-shm", "-journal"].map(|suffix| {
                let mut name = file.as_os_str().to_owned();
                name.push(suffix);
                PathBuf::from(name)
            })
        };
        self.file().into_iter().flat_map(beside)
    }

    /// Calls `tell` when the store has waited a second or two. Its text completes the phrase "waiting
    /// for".
    #[must_use]
    pub fn on_wait(self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        match self {
            Self::File(file, path) => Self::File(file.on_wait(tell), path),
            Self::Server(server, shown) => Self::Server(server.on_wait(tell), shown),
        }
    }

    /// Opens it, and creates it if there is none.
    pub async fn open(self) -> Result<AnyStore, StoreError> {
        Ok(match self {
            Self::File(file, _) => Arc::new(file.open().await?),
            Self::Server(server, _) => Arc::new(server.open().await?),
        })
    }

    /// Opens it, if it is there.
    pub async fn open_existing(self) -> Result<AnyStore, StoreError> {
        Ok(match self {
            Self::File(file, _) => Arc::new(file.open_existing().await?),
            Self::Server(server, _) => Arc::new(server.open_existing().await?),
        })
    }

    /// Opens it for reading only. If its runs have been copied elsewhere, this also says where.
    pub async fn open_read_only(self) -> Result<(AnyStore, Option<Successor>), StoreError> {
        Ok(match self {
            Self::File(file, _) => {
                let store = file.open_read_only().await?;
                let successor = store.successor().await?;
                (Arc::new(store), successor)
            }
            Self::Server(server, _) => (Arc::new(server.open_read_only().await?), None),
        })
    }
}

/// Whether `text` looks like a server's URL or connection string.
pub fn may_hold_a_password(text: &str) -> bool {
    let text = text.to_lowercase();
    ["postgres:", "postgresql:", "password=", "host="]
        .iter()
        .any(|sign| text.contains(sign))
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(_, path) => path.display().fmt(f),
            Self::Server(_, shown) => shown.fmt(f),
        }
    }
}
