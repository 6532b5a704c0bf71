//! What every form comes down to: words, calls and results.

use serde::{Serialize, Serializer};
use stepgate_core::{Json, Output, Part, Timestamp};

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Words(Speaker, String),
    Call(Request),
    /// The result of the call with this id.
    Result(Option<String>, ToolResult),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Speaker {
    System,
    User,
    Agent,
}

/// A call as the file has it.
#[derive(Clone, Debug, Default)]
pub(super) struct Request {
    pub(super) id: Option<String>,
    pub(super) tool: String,
    pub(super) args: String,
    pub(super) at: Option<Timestamp>,
    /// Where a coding agent was.
    pub(super) folder: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ToolResult {
    pub(super) text: Written,
    pub(super) is_error: bool,
}

/// A call's arguments or result. The conversation's hash uses the canonical form, while the run keeps
/// the original text.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Written {
    Text(String),
    Json(#[serde(serialize_with = "canonical")] Json),
    /// JSON with a number that its canonical form rounds.
    Rounded(#[serde(serialize_with = "canonical_of_first")] (Json, String)),
}

impl Written {
    /// A result that is JSON in the file.
    pub(super) fn result(json: &str) -> Self {
        match Output::from_bytes(json.into()).parts() {
            [Part::Json(exact)] => Self::Json(exact.clone()),
            _ => match Json::parse(json) {
                Ok(rounded) => Self::Rounded((rounded, json.to_owned())),
                Err(_) => Self::Text(json.to_owned()),
            },
        }
    }

    pub(super) fn into_text(self) -> String {
        match self {
            Self::Text(text) | Self::Rounded((_, text)) => text,
            Self::Json(json) => json.as_written().to_owned(),
        }
    }
}

fn canonical<S: Serializer>(json: &Json, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(json.as_str())
}

fn canonical_of_first<S: Serializer>((json, _): &(Json, String), to: S) -> Result<S::Ok, S::Error> {
    canonical(json, to)
}
