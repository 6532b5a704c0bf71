//! Tying a run's call to the host that made it, and keeping what a record leaves out of its answer.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::ErrorData;
use stepgate_core::RunId;

use crate::{Host, ToolResult};

/// Give one to [`GateBuilder::state`](stepgate_core::GateBuilder::state), and each
/// [`McpTool`](crate::McpTool) tells it of the runs that are watched.
#[derive(Clone, Debug, Default)]
pub struct Watchers(Arc<Mutex<HashMap<RunId, Watched>>>);

#[derive(Debug)]
struct Watched {
    host: Arc<dyn Host>,
    result: Option<ToolResult>,
    demand: Option<ErrorData>,
    halt: Option<Halt>,
    was_held_back: bool,
}

/// Why a call is not to be sent any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Halt {
    /// Nobody waits for its answer.
    #[display("its caller had stopped waiting")]
    CallerLeft,
    /// It was judged by settings that are no longer in force.
    #[display("the gate's settings had just changed")]
    SettingsChanged,
}

/// One run's place among the [`Watchers`]. Dropping it ends the watch.
#[derive(Debug)]
pub struct Watch {
    watchers: Watchers,
    run: RunId,
}

impl Watchers {
    /// Watches a run for `host`, unless it is being watched already.
    pub fn watch(&self, run: &RunId, host: Arc<dyn Host>) -> Option<Watch> {
        match self.0.lock().entry(run.clone()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(place) => place.insert(Watched {
                host,
                result: None,
                demand: None,
                halt: None,
                was_held_back: false,
            }),
        };
        Some(Watch {
            watchers: self.clone(),
            run: run.clone(),
        })
    }

    pub(crate) fn host_of(&self, run: &RunId) -> Option<Arc<dyn Host>> {
        self.with(run, |watched| watched.host.clone())
    }

    pub(crate) fn keep_result(&self, run: &RunId, result: ToolResult) {
        self.with(run, |watched| watched.result = Some(result));
    }

    pub(crate) fn keep_demand(&self, run: &RunId, demand: ErrorData) {
        self.with(run, |watched| watched.demand = Some(demand));
    }

    /// The reason not to send the run's call, if there is one. The call must then not be sent.
    pub(crate) fn hold_back(&self, run: &RunId) -> Option<Halt> {
        self.with(run, |watched| {
            watched.was_held_back = watched.halt.is_some();
            watched.halt
        })?
    }

    pub(crate) fn is_left(&self, run: &RunId) -> bool {
        self.with(run, |watched| watched.halt) == Some(Some(Halt::CallerLeft))
    }

    fn with<T>(&self, run: &RunId, read: impl FnOnce(&mut Watched) -> T) -> Option<T> {
        self.0.lock().get_mut(run).map(read)
    }
}

impl Watch {
    /// Makes the run's call fail, unless it has already been sent.
    pub fn halt(&self, why: Halt) {
        (self.watchers).with(&self.run, |watched| watched.halt = Some(why));
    }

    /// Whether the call has failed for that reason.
    pub fn was_held_back(&self) -> bool {
        (self.watchers).with(&self.run, |watched| watched.was_held_back) == Some(true)
    }

    /// The latest result exactly as the server sent it, with every field that a record leaves out.
    pub fn result(&self) -> Option<ToolResult> {
        (self.watchers).with(&self.run, |watched| watched.result.clone())?
    }

    /// The error with which the server turned the call away until its host does something, such as open
    /// a page.
    pub fn demand(&self) -> Option<ErrorData> {
        (self.watchers).with(&self.run, |watched| watched.demand.clone())?
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.watchers.0.lock().remove(&self.run);
    }
}
