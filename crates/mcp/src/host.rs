//! The host behind a request, and what a server may ask of it.

use std::fmt;

use rmcp::model::ErrorData;
use serde_json::{Map, Value, json};
use stepgate_core::{Digest, Json, async_trait};

use crate::{Server, ServerError};

/// The application for which a request is made. A server's questions and notices go to it.
#[async_trait]
pub trait Host: fmt::Debug + Send + Sync {
    /// What it lets a server ask.
    fn offer(&self) -> Offer;

    /// Who is behind the request.
    fn party(&self) -> Party;

    /// What it has put in its request's `_meta` for the server.
    fn meta(&self) -> Map<String, Value>;

    /// Passes a notice on. It must not block.
    fn notify(&self, notice: Notice);

    /// Puts a question to it. If the future is dropped, the question is withdrawn.
    async fn ask(&self, server: &str, question: &Question) -> Response;

    /// Tells it that a call could not be sent.
    fn note_trouble(&self, server: &Server, error: &ServerError);
}

/// Who is behind a request. A server's question goes to no other party than the one that caused it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Party {
    /// Whose calls these are, if the host serves several people. One must never see what is another's.
    pub person: Option<Digest>,
    /// The session, which tells one person's hosts and windows apart.
    pub session: u64,
}

/// A notification from a server, as its parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// How far a request has come.
    Progress(Value),
    /// A line of the server's log, which may be about another request.
    Log(Value),
    /// The user has done what a page that the server named was for.
    ElicitationComplete(Value),
}

/// What a server can ask of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum QuestionKind {
    /// An answer from the user, in a form or on a web page.
    Elicitation,
    /// A reply from the host's model.
    Sampling,
    /// The folders that the user works in.
    Roots,
}

impl QuestionKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Elicitation, Self::Sampling, Self::Roots];

    /// MCP's name for the request.
    pub fn method(self) -> &'static str {
        match self {
            Self::Elicitation => "elicitation/create",
            Self::Sampling => "sampling/createMessage",
            Self::Roots => "roots/list",
        }
    }

    pub(crate) fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.method() == method)
    }
}

/// A server's request to a host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// What it asks for.
    pub kind: QuestionKind,
    /// Its parameters, in the server's order, which is that of a form's fields.
    pub params: Json,
    /// The server's name for it, if it has given one.
    pub key: Option<String>,
}

/// What came of a [`Question`].
#[derive(Clone, Debug)]
pub enum Response {
    /// The host gave this result.
    Result(Value),
    /// The host, or the gate, refused with this JSON-RPC error.
    Error(ErrorData),
    /// The host cannot be asked now, as when its request is over.
    Unreachable,
}

/// What a host lets a server ask. A server is told this when it starts, and may show other tools for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offer {
    forms: bool,
    pages: bool,
    sampling: bool,
    sampling_context: bool,
    sampling_tools: bool,
    roots: bool,
}

impl Offer {
    /// Everything that can be passed on.
    pub const ALL: Self = Self {
        forms: true,
        pages: true,
        sampling: true,
        sampling_context: true,
        sampling_tools: true,
        roots: true,
    };

    /// The offer in a client's capabilities.
    pub fn of(capabilities: &Value) -> Self {
        let (elicitation, sampling) = (&capabilities["elicitation"], &capabilities["sampling"]);
        let pages = elicitation["url"].is_object();
        Self {
            // An offer that names no mode is one of forms.
            forms: elicitation["form"].is_object() || (elicitation.is_object() && !pages),
            pages,
            sampling: sampling.is_object(),
            sampling_context: sampling["context"].is_object(),
            sampling_tools: sampling["tools"].is_object(),
            roots: capabilities["roots"].is_object(),
        }
    }

    /// Whether a host with this offer takes `question`.
    pub fn covers(self, question: &Question) -> bool {
        match question.kind {
            QuestionKind::Elicitation if question.params.value()["mode"] == "url" => self.pages,
            QuestionKind::Elicitation => self.forms,
            QuestionKind::Sampling => self.sampling,
            QuestionKind::Roots => self.roots,
        }
    }

    pub(crate) fn capabilities(self) -> Value {
        let mut capabilities = json!({});
        if self.sampling {
            capabilities["sampling"] = json!({});
        }
        if self.roots {
            capabilities["roots"] = json!({"listChanged": true});
        }
        for (is_offered, capability, part) in [
            (self.forms, "elicitation", "form"),
            (self.pages, "elicitation", "url"),
            (self.sampling_context, "sampling", "context"),
            (self.sampling_tools, "sampling", "tools"),
        ] {
            if is_offered {
                capabilities[capability][part] = json!({});
            }
        }
        capabilities
    }
}
