//! The list of event kinds, and their encoding.

use stepgate_store::Record;

use super::payloads::*;
use crate::{CallId, Fault, Timestamp, ToolSet};

/// The version of every payload that this crate writes.
pub(super) const VERSION: u32 = 1;

macro_rules! events {
    ($($name:ident = $kind:literal,)+) => {
        /// One change to a run.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Event {
            $(
                #[doc = concat!("Stored as `", $kind, "`.")]
                $name($name),
            )+
        }

        impl Event {
            /// The stored name of every kind of event.
            pub const KINDS: &[&str] = &[$($kind),+];

            /// The stored name of this kind of event.
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $kind,)+
                }
            }

            pub(crate) fn encode(&self) -> serde_json::Result<Vec<u8>> {
                // Room for a usual event.
                let mut bytes = Vec::with_capacity(256);
                match self {
                    $(Self::$name(payload) => serde_json::to_writer(&mut bytes, payload)?,)+
                }
                Ok(bytes)
            }

            fn decode(kind: &str, payload: &[u8]) -> Result<Self, String> {
                // Validating the UTF-8 once is cheaper than validating each string.
                let payload = str::from_utf8(payload).map_err(|error| error.to_string())?;
                let event = match kind {
                    $($kind => serde_json::from_str(payload).map(Self::$name),)+
                    _ => return Err(format!("its kind is {kind:?}")),
                };
                event.map_err(|error| error.to_string())
            }
        }

        $(
            impl From<$name> for Event {
                fn from(payload: $name) -> Self {
                    Self::$name(payload)
                }
            }
        )+
    };
}

events! {
    RunStarted = "run_started",
    Reconfigured = "reconfigured",
    LeaseTaken = "lease_taken",
    LeaseReleased = "lease_released",
    AttemptReserved = "attempt_reserved",
    AttemptSettled = "attempt_settled",
    ModelIntercepted = "model_intercepted",
    Parked = "parked",
    Decided = "decided",
    DecisionRefused = "decision_refused",
    CallInvalid = "call_invalid",
    CallJudged = "call_judged",
    CallEdited = "call_edited",
    CallStarted = "call_started",
    CallFinished = "call_finished",
    CallInterrupted = "call_interrupted",
    CallResolved = "call_resolved",
    CallInjected = "call_injected",
    CallRepeated = "call_repeated",
    ChildStarted = "child_started",
    ChildEnded = "child_ended",
    ApprovalRequested = "approval_requested",
    ApprovalVoted = "approval_voted",
    ApprovalRemembered = "approval_remembered",
    ApprovalRevoked = "approval_revoked",
    ApproversChanged = "approvers_changed",
    ApprovalRejected = "approval_rejected",
    ApprovalExpired = "approval_expired",
    Replied = "replied",
    Steered = "steered",
    Noted = "noted",
    Paused = "paused",
    Resumed = "resumed",
    RunEnded = "run_ended",
}

impl Event {
    /// The call that the event names, if any.
    pub fn call(&self) -> Option<CallId> {
        match self {
            Self::CallInvalid(CallInvalid { call, .. })
            | Self::CallJudged(CallJudged { call, .. })
            | Self::CallEdited(CallEdited { call, .. })
            | Self::CallStarted(CallStarted { call, .. })
            | Self::CallFinished(CallFinished { call, .. })
            | Self::CallInterrupted(CallInterrupted { call, .. })
            | Self::CallResolved(CallResolved { call, .. })
            | Self::CallInjected(CallInjected { call, .. })
            | Self::ChildStarted(ChildStarted { call, .. })
            | Self::ChildEnded(ChildEnded { call, .. }) => Some(*call),
            Self::ApprovalRequested(request) => request.call,
            _ => None,
        }
    }

    /// The tools that the event puts on offer, if it changes them.
    pub fn tools(&self) -> Option<&ToolSet> {
        match self {
            Self::RunStarted(started) => Some(&started.tools),
            Self::Reconfigured(change) => change.tools.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn tools_mut(&mut self) -> Option<&mut ToolSet> {
        match self {
            Self::RunStarted(started) => Some(&mut started.tools),
            Self::Reconfigured(change) => change.tools.as_mut(),
            _ => None,
        }
    }
}

/// An event at its place in a journal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Its position, from one.
    pub position: u64,
    /// When it happened, by the writer's clock.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

impl Entry {
    /// Decodes a stored record. This does not check its hash.
    pub fn decode(record: &Record) -> Result<Self, Fault> {
        if record.version != VERSION {
            let version = record.version;
            return Err(Fault::Unreadable(format!("its version is {version}")));
        }
        Ok(Self {
            position: record.position,
            at: record.at,
            event: Event::decode(&record.kind, &record.payload).map_err(Fault::Unreadable)?,
        })
    }
}
