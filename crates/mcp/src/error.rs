//! Why a server gave no answer.

use rmcp::ServiceError;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::Value;

use crate::secrets::mask_json;

/// The server takes a request up only once the user has been to a page that it names.
const OPEN_A_PAGE: ErrorCode = ErrorCode(-32042);

/// Why a server did not do what was asked.
///
/// Its message may be shown to a model: it has no command, address or credential in it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    message: String,
    detail: Option<String>,
    stated: Option<Box<ErrorData>>,
    needs_login: bool,
}

impl ServerError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            detail: None,
            stated: None,
            needs_login: false,
        }
    }

    pub(crate) fn wanting_login(self) -> Self {
        Self {
            needs_login: true,
            ..self
        }
    }

    /// Whether a person must [sign in](crate::Server::sign_in) before the server answers.
    pub fn needs_login(&self) -> bool {
        self.needs_login
    }

    pub(crate) fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into()).filter(|detail| !detail.is_empty());
        self
    }

    pub(crate) fn masked(mut self, mask: impl Fn(&str) -> String) -> Self {
        self.message = mask(&self.message);
        self.detail = self.detail.as_deref().map(&mask);
        if let Some(stated) = &mut self.stated {
            stated.message = mask(&stated.message).into();
            if let Some(data) = &mut stated.data {
                mask_json(data, &mask);
            }
        }
        self
    }

    /// Details for the operator only, such as the end of the server's stderr.
    pub fn detail(&self) -> Option<&str> {
        self.detail.as_deref()
    }

    /// The JSON-RPC error that the server answered with, if it did.
    pub fn stated(&self) -> Option<Value> {
        serde_json::to_value(self.stated.as_ref()?).ok()
    }

    /// The error, if it says what the host must do or offer before the request can be taken up.
    pub(crate) fn demand(&self) -> Option<&ErrorData> {
        let codes = [OPEN_A_PAGE, ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY];
        self.stated.as_deref().filter(|it| codes.contains(&it.code))
    }

    pub(crate) fn is_no_such_method(&self) -> bool {
        (self.stated.as_ref()).is_some_and(|it| it.code == ErrorCode::METHOD_NOT_FOUND)
    }

    /// What the server said, if it blamed the request's parameters.
    pub(crate) fn invalid_params_message(&self) -> Option<&str> {
        let stated = self.stated.as_ref()?;
        (stated.code == ErrorCode::INVALID_PARAMS).then_some(&stated.message)
    }

    /// Whether the server turned the request away, as opposed to failing somewhere inside it.
    pub(crate) fn is_refusal(&self) -> bool {
        const BEFORE_ANY_WORK: [ErrorCode; 8] = [
            OPEN_A_PAGE,
            ErrorCode::PARSE_ERROR,
            ErrorCode::INVALID_REQUEST,
            ErrorCode::METHOD_NOT_FOUND,
            ErrorCode::INVALID_PARAMS,
            ErrorCode::HEADER_MISMATCH,
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ];
        self.stated
            .as_ref()
            .is_some_and(|error| BEFORE_ANY_WORK.contains(&error.code))
    }

    pub(crate) fn of_stated(error: ErrorData) -> Self {
        let mut message = format!("error {}: {}", error.code.0, error.message);
        let data = error.data.as_ref().filter(|_| error.code == OPEN_A_PAGE);
        let pages = data.and_then(|data| data["elicitations"].as_array());
        for url in pages
            .into_iter()
            .flatten()
            .flat_map(|it| it["url"].as_str())
        {
            message += &format!(" The user must first open {url}");
        }
        Self {
            stated: Some(Box::new(error)),
            ..Self::new(message)
        }
    }
}

pub(crate) fn of_request(error: ServiceError) -> ServerError {
    match error {
        ServiceError::McpError(stated) => ServerError::of_stated(stated),
        other => {
            ServerError::new("the connection to the server was lost").with_detail(innermost(&other))
        }
    }
}

/// The root cause of an error. The outer errors may quote the URL, which may hold a credential.
pub(crate) fn innermost(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let text = chain.last().unwrap_or(error).to_string();
    let words = text.split(' ').map(|word| {
        if word.contains("://") {
            "(its URL)"
        } else {
            word
        }
    });
    // Cut between words, because half of a credential would escape masking.
    let mut length = 0;
    let kept = words.take_while(|word| {
        length += word.len() + 1;
        length <= 500
    });
    Vec::from_iter(kept).join(" ")
}
