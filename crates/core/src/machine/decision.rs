//! What an agent wants. It is stored verbatim before anything is checked.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepgate_text::words;

use crate::machine::model::Opaque;
use crate::machine::secret::Redactor;
use crate::{CallStatus, Json};

words! {
    /// Who made a decision.
    Origin as "origin" {
        /// The agent.
        Model = "model",
        /// A plan that code is following.
        Plan = "plan",
        /// A person.
        Operator = "operator",
    }
}

/// A request for a tool, unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProposedCall {
    /// The tool's name.
    pub tool: String,
    /// The arguments as they were written, which need not be JSON.
    pub args: String,
    /// What the provider attached to the call and wants back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

impl ProposedCall {
    /// A call with arguments built in code.
    pub fn new(tool: impl Into<String>, args: Value) -> Self {
        Self::raw(tool, args.to_string())
    }

    /// A call with arguments as a model or a client wrote them.
    pub fn raw(tool: impl Into<String>, args: impl Into<String>) -> Self {
        Self {
            tool: tool.into(),
            args: args.into(),
            opaque: None,
        }
    }

    /// Attaches provider data.
    #[must_use]
    pub fn with_opaque(mut self, opaque: impl Into<Option<Opaque>>) -> Self {
        self.opaque = opaque.into();
        self
    }
}

/// The kind of a [`Decision`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Run these tools.
    Calls(Vec<Arc<ProposedCall>>),
    /// Put the decision's text to the user and wait for a reply.
    Ask,
    /// The goal is met, and the decision's text is the result.
    Complete,
    /// The goal is met, with this result.
    CompleteWith(Json),
    /// The goal cannot be met, for the reason in the decision's text.
    Fail,
}

impl Action {
    /// Its kind in a word: `calls`, `ask`, `complete` or `fail`.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Calls(_) => "calls",
            Self::Ask => "ask",
            Self::Complete | Self::CompleteWith(_) => "complete",
            Self::Fail => "fail",
        }
    }
}

/// What an agent wants to do in one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    origin: Origin,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    flaw: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    opaque: Option<Opaque>,
}

impl Decision {
    fn new(action: Action) -> Self {
        Self {
            origin: Origin::Model,
            text: String::new(),
            action,
            flaw: None,
            truncated: false,
            opaque: None,
        }
    }

    /// Asks for one tool.
    pub fn call(tool: impl Into<String>, args: Value) -> Self {
        Self::calls([ProposedCall::new(tool, args)])
    }

    /// Asks for several tools. Neighbouring reads run side by side, and mutations alone, in order.
    pub fn calls(calls: impl IntoIterator<Item = ProposedCall>) -> Self {
        Self::new(Action::Calls(calls.into_iter().map(Arc::new).collect()))
    }

    /// Asks the user, and waits for the reply.
    pub fn ask(question: impl Into<String>) -> Self {
        Self::new(Action::Ask).with_text(question)
    }

    /// Says that the goal is met, with a text as the result.
    pub fn complete(text: impl Into<String>) -> Self {
        Self::new(Action::Complete).with_text(text)
    }

    /// Says that the goal is met, with a structured result.
    pub fn complete_with(result: impl Into<Json>) -> Self {
        Self::new(Action::CompleteWith(result.into()))
    }

    /// Gives up.
    pub fn fail(reason: impl Into<String>) -> Self {
        Self::new(Action::Fail).with_text(reason)
    }

    /// Ends a run that was made for one call, as that call ended.
    pub fn after_only_call(status: CallStatus) -> Self {
        match status {
            CallStatus::Succeeded => Self::complete(""),
            CallStatus::Failed => Self::fail("its call failed"),
            status => Self::fail(format!("its call was {status}")),
        }
    }

    /// Adds what the agent said.
    #[must_use]
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.text = text.into();
        self
    }

    /// Says that somebody other than the agent decided.
    #[must_use]
    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.origin = origin;
        self
    }

    /// Attaches provider data that must come back with later requests.
    #[must_use]
    pub fn with_opaque(mut self, opaque: impl Into<Option<Opaque>>) -> Self {
        self.opaque = opaque.into();
        self
    }

    /// Marks the decision as one that must not be acted on, such as an empty reply. It is
    /// recorded, nothing runs, and `why` becomes the step's feedback.
    #[must_use]
    pub fn with_flaw(mut self, why: impl Into<String>) -> Self {
        self.flaw = Some(why.into());
        self
    }

    /// As [`with_flaw`](Self::with_flaw), for a reply that was cut off before its end.
    #[must_use]
    pub fn with_truncation(mut self, why: impl Into<String>) -> Self {
        self.truncated = true;
        self.with_flaw(why)
    }

    /// The decision for showing. Provider data may repeat any of it in any form, and is left out.
    pub(crate) fn masked(&self, redactor: &Redactor) -> Self {
        let call = |call: &Arc<ProposedCall>| {
            ProposedCall::raw(&call.tool, redactor.args_text(&call.args))
        };
        Self {
            text: redactor.text(&self.text),
            action: match &self.action {
                Action::Calls(calls) => {
                    Action::Calls(calls.iter().map(call).map(Arc::new).collect())
                }
                Action::CompleteWith(result) => Action::CompleteWith(redactor.json(result)),
                other => other.clone(),
            },
            opaque: None,
            ..self.clone()
        }
    }

    /// Whether it comes from a reply that was cut off.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// Who decided.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// What the agent said.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What it wants.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// The provider data that came with it.
    pub fn opaque(&self) -> Option<&Opaque> {
        self.opaque.as_ref()
    }

    /// Why it must not be acted on, if so.
    pub fn flaw(&self) -> Option<&str> {
        let is_empty = matches!(&self.action, Action::Calls(calls) if calls.is_empty());
        (self.flaw.as_deref()).or(is_empty.then_some("The decision asked for nothing."))
    }
}
