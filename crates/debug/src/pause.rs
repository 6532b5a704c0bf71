//! A run that has stopped, as plain data with its secrets masked.

use std::collections::BTreeMap;

use serde::Serialize;
use stepgate_core::model::{ModelReply, ModelRequest};
use stepgate_core::{CallId, CallView, Json, RunId};

use crate::Point;
use crate::stops::Arrival;

/// Where a run has stopped, and what it has in hand there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// What an action names, so that it cannot land on a later pause.
    pub id: u64,
    /// The point.
    pub at: Point,
    /// The run.
    pub run: RunId,
    /// The step that the call is in, or that the request is for.
    pub step: usize,
    /// The breakpoints that stopped it. There are none after a step.
    pub breakpoints: Vec<u64>,
    /// Why the condition of one of them could not be worked out.
    pub condition_error: Option<String>,
    /// The call, with its result if it has one.
    pub call: Option<CallView>,
    /// The request that is about to be sent. In a run that has secrets, its messages are left out.
    pub request: Option<ModelRequest>,
    /// The model's reply.
    pub reply: Option<ModelReply>,
    /// Why the model gave none.
    pub error: Option<String>,
    /// The run's notes as the pause found them, by namespace and key.
    pub notes: BTreeMap<String, BTreeMap<String, Json>>,
}

impl Pause {
    pub(crate) fn at(Arrival { at, run, call, .. }: Arrival<'_>) -> Self {
        let notes = |namespace: &str| {
            let masked = run
                .notes(namespace)
                .map(|(key, value)| (key.to_owned(), run.secrets().mask(value)));
            (namespace.to_owned(), masked.collect())
        };
        Self {
            id: 0,
            at,
            run: run.id().clone(),
            step: call.map_or(run.step_count(), |call| call.id().step()),
            breakpoints: Vec::new(),
            condition_error: None,
            call: call.map(|call| run.view_call(call)),
            request: None,
            reply: None,
            error: None,
            notes: run.note_namespaces().map(notes).collect(),
        }
    }

    pub(crate) fn call_id(&self) -> Option<CallId> {
        self.call.as_ref().map(|call| call.id)
    }
}

/// A pause that is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Released {
    /// Its id.
    pub pause: u64,
    /// Its point.
    pub at: Point,
    /// Its step.
    pub step: usize,
    /// Its call, unless it was at the model.
    pub call: Option<CallId>,
    /// What ended it.
    pub by: ReleasedBy,
}

/// What ended a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReleasedBy {
    /// An action that changed nothing.
    Continue,
    /// An action that edited the call, or gave a result or a reply.
    Change,
    /// The debugger was detached or dropped, and the run went on.
    Detach,
    /// Nobody acted in time, and the run went on.
    Timeout,
    /// The run was interrupted or cancelled.
    Interrupt,
}
