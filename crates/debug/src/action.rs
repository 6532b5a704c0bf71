//! What can be done where a run has stopped, and what each thing means to the gate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepgate_core::model::{Failure, ModelError, ModelReply, Rejection};
use stepgate_core::{CallId, Injection, Json, Output, ProposedCall, Run};

use crate::error::Result;
use crate::{ErrorCode, Point};

/// What to do where a run has stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Action {
    /// Go on.
    Continue,
    /// Go on, and stop at the next point, before or after a call or a request.
    Step,
    /// Give the agent this as the call's result. Before a call, the tool is not run. For the model it is
    /// text, or `{"text": …, "calls": [{"tool": …, "args": …}]}`.
    Override(Json),
    /// Do not run the call, and tell the agent so.
    Skip,
    /// Give the agent a failure with this message.
    Fail(String),
    /// Give the call these arguments. They are judged anew, and any approval is void.
    Edit(Json),
    /// Write one of the run's notes, and stay stopped. `null` removes it.
    Note {
        /// Whose note it is.
        namespace: String,
        /// Its name.
        key: String,
        /// Its value.
        value: Json,
    },
    /// Leave a message for the agent's next request, and stay stopped.
    Message(String),
    /// Remove every breakpoint, and go on.
    Detach,
    /// Approve what the run waits for, under this name.
    Approve(String),
    /// Reject what the run waits for, tell the agent this, and go on.
    Reject(String),
    /// Say whether the call whose outcome is unknown happened.
    Happened(bool),
    /// Answer the agent's question.
    Reply(String),
}

/// What the interceptor is to tell the gate.
#[derive(Debug)]
pub(crate) enum Change {
    None,
    Edit(Json),
    Result(Injection),
    Reply(Result<ModelReply, ModelError>),
}

impl Action {
    /// What the gate must do when this action releases a pause at `at`.
    pub(crate) fn change(&self, at: Point, run: &Run, call: Option<CallId>) -> Result<Change> {
        let wrong = |why: &str| Err(ErrorCode::WrongAction.because(why));
        Ok(match (self, call.and_then(|call| run.call(call))) {
            (Self::Continue | Self::Step | Self::Detach, _) => Change::None,
            (Self::Override(result), Some(_)) => {
                Change::Result(Injection::Succeed(Output::from_value(result.clone())))
            }
            (Self::Override(reply), None) => Change::Reply(Ok(reply_of(reply.value())?)),
            (Self::Fail(why), Some(_)) => Change::Result(Injection::Fail(Output::text(why))),
            (Self::Fail(why), None) => Change::Reply(Err(ModelError::new(
                Failure::RefusedForGood(Rejection::Request),
                why,
            ))),
            (Self::Skip, _) if at == Point::BeforeCall => Change::Result(Injection::Skip),
            (Self::Edit(args), Some(call)) if at == Point::BeforeCall => {
                let checked = run.check_edit(call, args.as_written());
                let args = checked.map_err(|why| ErrorCode::InvalidEdit.because(why))?;
                if call.args() == Some(&args) {
                    Change::None
                } else {
                    Change::Edit(args)
                }
            }
            (Self::Skip | Self::Edit(_), _) => return wrong("that can be done only before a call"),
            _ => {
                return wrong(
                    "the run is at a breakpoint, and is not waiting for an approval or a reply",
                );
            }
        })
    }
}

/// A model's reply, as it is written by hand.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WrittenReply {
    /// What it says. With no calls, that is its answer.
    text: String,
    calls: Vec<WrittenCall>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenCall {
    tool: String,
    args: Value,
}

impl From<&WrittenReply> for ModelReply {
    fn from(reply: &WrittenReply) -> Self {
        let calls = reply
            .calls
            .iter()
            .map(|call| ProposedCall::raw(&call.tool, call.args.to_string()));
        Self::new(&reply.text, calls)
    }
}

fn reply_of(written: &Value) -> Result<ModelReply> {
    let unfit = |why: &dyn std::fmt::Display| {
        ErrorCode::InvalidArguments.because(format!(
            "a reply is text, or an object with `text` and `calls`: {why}"
        ))
    };
    match written {
        Value::String(text) => Ok(ModelReply::new(text, [])),
        Value::Object(_) => {
            Ok((&WrittenReply::deserialize(written).map_err(|why| unfit(&why))?).into())
        }
        _ => Err(unfit(&"this is neither")),
    }
}
