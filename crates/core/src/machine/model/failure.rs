//! How a request to a model fails, and when it is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepgate_text::shorten;

use super::Tokens;
use crate::{Backoff, Digest, RunId};

const MAX_MESSAGE_BYTES: usize = 4096;

/// What is known about a request that brought no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// It never reached the provider. It is retried, and costs no tokens.
    NotSent,
    /// The provider may have worked on it. It is retried, and charged.
    MaybeServed,
    /// The provider is busy. It is retried, and costs no tokens.
    RefusedForNow,
    /// Asking again will not help. It costs no tokens, unless it came [in mid-reply](ModelError::in_mid_reply).
    RefusedForGood(Rejection),
}

/// Why a provider refused a request for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rejection {
    /// The key is missing, wrong or not allowed this.
    Credentials,
    /// The account's quota or credit is used up.
    Quota,
    /// The model, or the endpoint, is not there.
    NoSuchModel,
    /// The request does not fit the model's context.
    ContextTooLong,
    /// The provider's usage policy stopped it. The run pauses for a person, since asking again can
    /// count against the account.
    UsagePolicy,
    /// Something else about the request is wrong.
    Request,
}

/// A failed attempt. Its message is recorded, so it must hold no credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    failure: Failure,
    message: String,
    retry_after: Option<Duration>,
    tokens: Option<Tokens>,
    is_in_mid_reply: bool,
    forbids_retry: bool,
}

impl ModelError {
    /// A failure with a message for the operator, of which 4 KiB are kept.
    pub fn new(failure: Failure, message: impl AsRef<str>) -> Self {
        Self {
            failure,
            message: shorten(message.as_ref(), MAX_MESSAGE_BYTES),
            retry_after: None,
            tokens: None,
            is_in_mid_reply: false,
            forbids_retry: false,
        }
    }

    /// The same failure in other words.
    #[must_use]
    pub fn with_message(mut self, message: impl AsRef<str>) -> Self {
        self.message = shorten(message.as_ref(), MAX_MESSAGE_BYTES);
        self
    }

    /// Adds how long the provider asked to wait before a retry.
    #[must_use]
    pub fn with_retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.retry_after = wait.into();
        self
    }

    /// Says that the provider asked for no retry, whatever the class of the failure.
    #[must_use]
    pub fn without_retry(mut self) -> Self {
        self.forbids_retry = true;
        self
    }

    /// Adds usage that the provider reported despite the failure. It is charged.
    #[must_use]
    pub fn with_tokens(mut self, tokens: impl Into<Option<Tokens>>) -> Self {
        self.tokens = tokens.into();
        self
    }

    /// Says that the provider had begun to reply, so that it is charged whatever its class.
    #[must_use]
    pub fn in_mid_reply(mut self) -> Self {
        self.is_in_mid_reply = true;
        self
    }

    /// Whether the provider may bill for it.
    pub fn may_be_billed(&self) -> bool {
        self.is_in_mid_reply || self.failure == Failure::MaybeServed
    }

    /// Whether only a person may have the request sent again.
    pub(crate) fn needs_person(&self) -> bool {
        self.failure == Failure::RefusedForGood(Rejection::UsagePolicy)
    }

    /// Its class.
    pub fn failure(&self) -> Failure {
        self.failure
    }

    /// How long the provider asked to wait before a retry.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The usage that the provider reported.
    pub fn tokens(&self) -> Option<Tokens> {
        self.tokens
    }

    /// Whether the fault lies with the provider or the account and not with the request, so that
    /// the same request may succeed later.
    pub fn is_unavailable(&self) -> bool {
        use Rejection::{ContextTooLong, Request, UsagePolicy};
        !matches!(
            self.failure,
            Failure::RefusedForGood(ContextTooLong | Request | UsagePolicy)
        )
    }
}

/// When a failed request to a model is sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    max_retries: u32,
    first_wait: Duration,
    max_wait: Duration,
}

/// Three retries, after about 0.5, 1 and 2 seconds, and no wait longer than a minute.
impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_retries: 3,
            first_wait: Duration::from_millis(500),
            max_wait: Duration::from_secs(60),
        }
    }
}

impl RetryPolicy {
    /// Sets how many attempts may follow the first.
    #[must_use]
    pub fn with_max_retries(mut self, retries: u32) -> Self {
        self.max_retries = retries;
        self
    }

    /// Sets the first wait, which doubles with each retry.
    #[must_use]
    pub fn with_first_wait(mut self, wait: Duration) -> Self {
        self.first_wait = wait;
        self
    }

    /// Sets the longest wait. A provider that asks for more is unavailable.
    #[must_use]
    pub fn with_max_wait(mut self, wait: Duration) -> Self {
        self.max_wait = wait;
        self
    }

    /// The wait before the next attempt after `retries` retries, or `None` to give up.
    pub(crate) fn wait(&self, error: &ModelError, retries: u32, run: &RunId) -> Option<Duration> {
        let is_final = error.forbids_retry || matches!(error.failure, Failure::RefusedForGood(_));
        if is_final || retries >= self.max_retries {
            return None;
        }
        if let Some(asked) = error.retry_after {
            return (asked <= self.max_wait).then_some(asked);
        }
        // The jitter comes from the run's id: runs spread out, and each is reproducible.
        let noise = Digest::of_fields(&[run.as_str().as_bytes(), &retries.to_be_bytes()]);
        let backoff = Backoff::new(self.first_wait, self.max_wait);
        Some(backoff.wait(retries, f64::from(noise.as_bytes()[0]) / 1024.0))
    }
}
