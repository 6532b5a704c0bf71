//! Learning from a refusal what to send next time. The retry is still the gate's, and metered.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use stepgate_core::RunId;
use stepgate_core::model::{Failure, ModelError, Rejection};

use super::{Conversation, Turn};

/// A run that drops out of this list costs one more refused attempt.
const REMEMBERED_RUNS: usize = 1024;

const NO_IMAGES: &[&str] = &["image", "vision", "multimodal", "content must be a string"];
/// Reasoning is signed for one account and one history, so new instructions or a late result can
/// void it.
const VOID_REASONING: &[&str] = &[
    "invalid `signature`",
    "could not be verified",
    "could not be decrypted",
];
/// The server cannot use a tool's schema.
const BAD_SCHEMA: &[&str] = &[
    "invalid schema for function",
    "invalid tool schema",
    "invalid function schema",
    "failed to parse grammar",
    "too many states",
    "invalid json schema",
    "json schema conversion failed",
    "function.parameters",
    "function_declarations",
    "functiondeclaration",
    "input_schema",
    "inputschema",
];

/// `error`, with `advice` after it.
pub fn advise(error: &ModelError, advice: impl Display) -> ModelError {
    error.clone().with_message(format!("{error} ({advice})"))
}

/// Turns `error` into one that is retried at once. `differs` completes the phrase "the next attempt".
pub fn try_again(error: &ModelError, differs: impl Display) -> ModelError {
    let failure = match error.failure() {
        Failure::RefusedForGood(_) => Failure::RefusedForNow,
        other => other,
    };
    ModelError::new(failure, format!("{error} (the next attempt {differs})"))
        .with_retry_after(Duration::ZERO)
}

/// Whether a word in the error begins with one of `signs`, so that "provisioned" does not match
/// "vision". The server's name, which starts every error, is skipped.
fn mentions(error: &ModelError, signs: &[&str]) -> bool {
    let message = error.to_string().to_lowercase();
    let (_server, complaint) = message.split_once(' ').unwrap_or_default();
    let begins_a_word = |(at, _)| !complaint[..at].ends_with(char::is_alphanumeric);
    (signs.iter()).any(|sign| complaint.match_indices(sign).any(begins_a_word))
}

/// A way in which a server may turn out to depart from its protocol.
#[derive(Debug)]
pub struct Quirk {
    signs: &'static [&'static str],
    differs: &'static str,
    is_known: AtomicBool,
}

impl Quirk {
    /// A quirk that is detected by a refusal with one of the lower-case `signs`. `differs` completes the
    /// phrase "the next attempt".
    pub const fn new(signs: &'static [&'static str], differs: &'static str) -> Self {
        Self {
            signs,
            differs,
            is_known: AtomicBool::new(false),
        }
    }

    /// Whether the server has shown it.
    pub fn is_known(&self) -> bool {
        self.is_known.load(Ordering::Relaxed)
    }

    /// Looks for the quirk in a request's `error`. `exposed` says whether the request could have
    /// triggered it.
    pub fn learn(&self, exposed: bool, error: ModelError) -> ModelError {
        let is_refusal = error.failure() == Failure::RefusedForGood(Rejection::Request);
        if !(exposed && is_refusal && mentions(&error, self.signs)) {
            return error;
        }
        self.is_known.store(true, Ordering::Relaxed);
        try_again(&error, self.differs)
    }
}

/// The first message whose images are shown, and the first whose opaque data goes back.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Starts {
    pub(super) images: usize,
    pub(super) opaque: usize,
    pub(super) has_plain_schemas: bool,
}

/// What the server has refused of each run's history. One bad image in one run must not blind the
/// model for all.
#[derive(Debug, Default)]
pub(super) struct Withheld {
    runs: Mutex<VecDeque<(RunId, Starts)>>,
    /// Runs share their tools, so this holds for all. Each may still have sent a schema before it was known.
    needs_plain_schemas: AtomicBool,
}

impl Withheld {
    pub(super) fn of(&self, run: &RunId) -> Starts {
        Starts {
            has_plain_schemas: self.needs_plain_schemas.load(Ordering::Relaxed),
            ..self.refused_of(run)
        }
    }

    fn refused_of(&self, run: &RunId) -> Starts {
        let runs = self.runs.lock();
        let newest = runs.iter().rfind(|(known, _)| known == run);
        newest.map(|&(_, starts)| starts).unwrap_or_default()
    }

    pub(super) fn learn(
        &self,
        run: &RunId,
        sent: &Conversation<'_>,
        error: ModelError,
    ) -> ModelError {
        use Rejection::{NoSuchModel, Request};
        // OpenRouter answers an image for a model that cannot see with 404, and llama.cpp with 500.
        let (Failure::RefusedForGood(Request | NoSuchModel) | Failure::MaybeServed) =
            error.failure()
        else {
            return error;
        };
        let has_image = |turn| match turn {
            Turn::Result(_, shown) => shown.iter().any(|piece| piece.image().is_some()),
            _ => false,
        };
        let has_opaque = |turn| matches!(turn, Turn::Assistant(_, Some(_)));

        let (mut starts, request) = (self.refused_of(run), sent.request());
        let differs = if mentions(&error, BAD_SCHEMA)
            && !request.tools.is_empty()
            && !starts.has_plain_schemas
        {
            starts.has_plain_schemas = true;
            self.needs_plain_schemas.store(true, Ordering::Relaxed);
            "has simpler schemas for its tools"
        } else if mentions(&error, VOID_REASONING) && sent.turns().any(has_opaque) {
            starts.opaque = request.messages.len();
            "leaves out the model's earlier reasoning"
        } else if mentions(&error, NO_IMAGES) && sent.turns().any(has_image) {
            starts.images = request.messages.len();
            "has placeholders for the images"
        } else {
            return error;
        };

        let mut runs = self.runs.lock();
        if runs.len() == REMEMBERED_RUNS {
            runs.pop_front();
        }
        runs.push_back((run.clone(), starts));
        try_again(&error, differs)
    }
}
