//! Why a request was not carried out.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use stepgate_core::store::StoreError;
use stepgate_core::{Digest, Error, InvalidInput, Refusal};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ProblemCode")]
pub(crate) enum Code {
    Invalid,
    Unauthenticated,
    Forbidden,
    CrossOrigin,
    NotEligible,
    NotFound,
    MethodNotAllowed,
    Timeout,
    AlreadyDecided,
    AlreadyVoted,
    AlreadyExists,
    Ended,
    NoQuestion,
    NoSteering,
    Refused,
    Replayed,
    WrongTicket,
    LeaseLost,
    Damaged,
    Expired,
    Changed,
    TooLarge,
    WrongHost,
    InvalidEdit,
    WrongAnswer,
    TooManyRequests,
    Unavailable,
}

impl Code {
    pub(crate) fn status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::CrossOrigin | Self::NotEligible => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Timeout => StatusCode::REQUEST_TIMEOUT,
            Self::AlreadyDecided
            | Self::AlreadyVoted
            | Self::AlreadyExists
            | Self::Ended
            | Self::NoQuestion
            | Self::NoSteering
            | Self::Refused
            | Self::Replayed
            | Self::WrongTicket
            | Self::LeaseLost
            | Self::Damaged => StatusCode::CONFLICT,
            Self::Expired => StatusCode::GONE,
            Self::Changed => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::WrongHost => StatusCode::MISDIRECTED_REQUEST,
            Self::InvalidEdit | Self::WrongAnswer => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub(crate) fn because(self, message: impl Display) -> Problem {
        Problem {
            code: self,
            message: message.to_string(),
            current_hash: None,
            cause: None,
        }
    }
}

/// Why a request was not carried out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    pub(crate) code: Code,
    /// What went wrong, for a person.
    pub(crate) message: String,
    /// For `changed`, the hash of what waits now. Show that request before you answer it.
    #[serde(skip_serializing_if = "Option::is_none")]
    current_hash: Option<Digest>,
    /// A fault of the server's, which is for its log: it may name files and hosts.
    #[serde(skip)]
    pub(crate) cause: Option<Box<Error>>,
}

/// The problem is also put in the response's extensions, for the layers that log it or render it as a
/// page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.code.status(), Json(&self)).into_response();
        let hint = match self.code {
            Code::Unauthenticated => Some((WWW_AUTHENTICATE, "Bearer")),
            Code::TooManyRequests | Code::Unavailable => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let hint = hint.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(hint);
        response.extensions_mut().insert(self);
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            Error::Invalid(_) => Code::Invalid.because(error),
            Error::NotFound(_) => Code::NotFound.because(error),
            Error::AlreadyExists(_) => Code::AlreadyExists.because(error),
            Error::KeyTaken { key, .. } => {
                Code::AlreadyExists.because(format!("another run already has the key {key:?}"))
            }
            Error::LeaseLost(_) => Code::LeaseLost.because(error),
            Error::Damaged(_) => Code::Damaged.because(error),
            _ => Self {
                cause: Some(Box::new(error)),
                ..Code::Unavailable.because(
                    "the store failed, and a change may or may not have been made: look, and try again",
                )
            },
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Changed { current, .. } => {
                return Self {
                    current_hash: current,
                    ..Code::Changed.because(refusal)
                };
            }
            Refusal::OtherQuestion(_) => Code::Changed,
            Refusal::Ended(_) => Code::Ended,
            Refusal::NoSuchApproval => Code::NotFound,
            Refusal::Expired(_) => Code::Expired,
            Refusal::AlreadyDecided(_) => Code::AlreadyDecided,
            Refusal::AlreadyVoted(_) => Code::AlreadyVoted,
            Refusal::NotEligible(_) => Code::NotEligible,
            Refusal::InvalidEdit(_) => Code::InvalidEdit,
            Refusal::NoQuestion => Code::NoQuestion,
            Refusal::NoSteering => Code::NoSteering,
            Refusal::WrongAnswer(_) | Refusal::NotRemembered(_) => Code::WrongAnswer,
            Refusal::WrongTicket => Code::WrongTicket,
            _ => Code::Refused,
        };
        code.because(refusal)
    }
}

impl From<InvalidInput> for Problem {
    fn from(error: InvalidInput) -> Self {
        Code::Invalid.because(error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}
