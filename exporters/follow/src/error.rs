//! Why an export stopped.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use stepgate_core::Error;
use stepgate_core::store::StoreError;

use crate::SinkError;

/// Why an export could not start or go on. The cursor is never past an event that was not accepted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// Stop the other exporter, or give each a file of its own.
    #[error("another exporter is using the cursor file {}", .0.display())]
    CursorHeld(PathBuf),
    /// Restore the file, or remove it to start over.
    #[error("{} is damaged, or is not a cursor file of this version", .0.display())]
    CursorDamaged(PathBuf),
    /// Check the database, or remove the file to start over.
    #[error(
        "the cursor file {} belongs to another database, or this one was restored from a backup",
        .0.display()
    )]
    CursorForeign(PathBuf),
    /// Check the folder and its permissions.
    #[error("the cursor file {} cannot be used: {cause}", path.display())]
    #[non_exhaustive]
    CursorIo {
        /// The cursor file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The store could not be read.
    #[error(transparent)]
    Read(#[from] Error),
    /// The sink did not accept a batch.
    #[error(transparent)]
    Sink(#[from] SinkError),
}

impl ExportError {
    /// The least wait before another try, if that could help.
    pub(crate) fn least_wait(&self) -> Option<Duration> {
        match self {
            Self::Read(Error::Store(StoreError::Failed(_))) => Some(Duration::ZERO),
            Self::Sink(error) if error.is_transient() => {
                Some(error.retry_after().unwrap_or_default())
            }
            _ => None,
        }
    }
}
