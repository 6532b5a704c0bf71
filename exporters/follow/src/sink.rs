//! Where events go.

use std::time::Duration;

use stepgate_core::store::Followed;
use stepgate_core::{BoxError, async_trait};

/// Takes the events that a [`Follower`](crate::Follower) reads.
#[async_trait]
pub trait Sink: Send {
    /// Takes a batch, which is never empty. `Ok` says that all of it is safe at its destination,
    /// and moves the cursor past it. A retry offers the same batch again.
    async fn deliver(&mut self, batch: &Followed) -> Result<(), SinkError>;
}

/// Why a sink did not accept a batch. It is shown to the operator, so it must hold no credentials.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SinkError {
    cause: BoxError,
    is_transient: bool,
    retry_after: Option<Duration>,
}

impl SinkError {
    /// A failure that may pass by itself.
    pub fn transient(cause: impl Into<BoxError>) -> Self {
        Self {
            is_transient: true,
            ..Self::permanent(cause)
        }
    }

    /// A failure that lasts until somebody does something about it.
    pub fn permanent(cause: impl Into<BoxError>) -> Self {
        Self {
            cause: cause.into(),
            is_transient: false,
            retry_after: None,
        }
    }

    /// Adds how long the destination asked to be left alone.
    #[must_use]
    pub fn with_retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.retry_after = wait.into();
        self
    }

    /// Whether it is worth trying again.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// How long the destination asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The error that it was made from.
    pub fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }
}
