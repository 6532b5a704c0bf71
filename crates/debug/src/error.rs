//! Why the debugger did not do something.

use std::fmt::Display;

use serde::Serialize;
use stepgate_core::store::StoreError;
use stepgate_core::{Error, InvalidInput};

pub(crate) type Result<T, E = DebugError> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The toolkit has no tool of that name.
    UnknownTool,
    /// The arguments fail the tool's schema, or make no sense together.
    InvalidArguments,
    /// The breakpoint names no tool, or its condition does not compile.
    InvalidBreakpoint,
    /// The edited arguments fail their schema. The pause stands.
    InvalidEdit,
    /// There is no such session, or it was cleared.
    NoSuchSession,
    /// There is no such run.
    NoSuchRun,
    /// The run has no such step.
    NoSuchStep,
    /// There is no such breakpoint.
    NoSuchBreakpoint,
    /// The run is not stopped.
    NotPaused,
    /// The run is stopped at another pause than the one that was named.
    StalePause,
    /// The action does not fit where the run is stopped. The pause stands.
    WrongAction,
    /// It would touch something real, without leave to.
    NotAllowed,
    /// As many sessions are open as may be.
    TooManySessions,
    /// The gate or the agent could not be built.
    SetupFailed,
    /// The store failed, or the run is damaged or held by somebody else.
    Unavailable,
}

impl ErrorCode {
    pub(crate) fn because(self, message: impl Display) -> DebugError {
        DebugError {
            code: self,
            message: message.to_string(),
        }
    }
}

/// A code, and words for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct DebugError {
    code: ErrorCode,
    message: String,
}

impl DebugError {
    /// What went wrong.
    pub fn code(&self) -> ErrorCode {
        self.code
    }
}

impl From<Error> for DebugError {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(_) => ErrorCode::NoSuchRun,
            Error::Invalid(_) => ErrorCode::InvalidArguments,
            Error::Refused(_) => ErrorCode::WrongAction,
            Error::WrongAgent { .. } => ErrorCode::SetupFailed,
            _ => ErrorCode::Unavailable,
        }
        .because(error)
    }
}

impl From<StoreError> for DebugError {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<InvalidInput> for DebugError {
    fn from(error: InvalidInput) -> Self {
        ErrorCode::InvalidArguments.because(error)
    }
}
