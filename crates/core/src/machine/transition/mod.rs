//! Transitions: a state, an input and a time give events. Nothing here does I/O, reads a clock or
//! draws a random number.

mod approval;
pub(crate) mod child;
pub(crate) mod command;
pub(crate) mod completion;
pub(crate) mod fact;
pub(crate) mod fork;
pub(crate) mod handover;
pub(crate) mod import;
pub(crate) mod judge;
pub(crate) mod late;
pub(crate) mod lifecycle;
pub(crate) mod outlook;
pub(crate) mod reconcile;
pub(crate) mod retry;
pub(crate) mod start;
mod unknown;

use crate::machine::journal::{Entry, Event, RunStarted};
use crate::{Call, CallId, Error, Run, RunId, Timestamp};

/// One change of state being worked out. Each event is folded in as it is emitted, so later
/// parts of a transition see the earlier ones.
pub(crate) struct Draft {
    run: Run,
    now: Timestamp,
    entries: Vec<Entry>,
    children: Vec<(RunId, RunStarted)>,
    fault: Option<String>,
}

/// What a transition came to.
pub(crate) struct Drafted {
    pub(crate) run: Run,
    pub(crate) entries: Vec<Entry>,
    /// Runs to create in the same commit.
    pub(crate) children: Vec<(RunId, RunStarted)>,
}

/// The call may not start now. The reason has been recorded in the draft.
struct Withheld;

impl Draft {
    pub(crate) fn new(run: Run, now: Timestamp) -> Self {
        Self {
            run,
            now,
            // Most changes are one or two events, and an event is large.
            entries: Vec::with_capacity(2),
            children: Vec::new(),
            fault: None,
        }
    }

    pub(crate) fn run(&self) -> &Run {
        &self.run
    }

    pub(crate) fn emit(&mut self, event: impl Into<Event>) {
        let entry = Entry {
            position: self.run.revision() + 1,
            at: self.now,
            event: event.into(),
        };
        if let Err(why) = self.run.apply(&entry)
            && self.fault.is_none()
        {
            self.fault = Some(format!(
                "a `{}` event is impossible: {why}",
                entry.event.kind()
            ));
        }
        self.entries.push(entry);
    }

    /// Takes back all that was emitted.
    pub(crate) fn discard(&mut self) {
        (self.entries, self.children, self.fault) = Default::default();
    }

    /// Fails if the fold refused an event, so that a faulty transition can never be committed.
    pub(crate) fn finish(self) -> Result<Drafted, Error> {
        match self.fault {
            Some(fault) => Err(Error::Internal(fault)),
            None => Ok(Drafted {
                run: self.run,
                entries: self.entries,
                children: self.children,
            }),
        }
    }

    fn call(&self, id: CallId) -> Option<Call> {
        self.run.call(id).cloned()
    }

    /// The ids of the current step's calls that satisfy `wanted`.
    fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        let calls = self.run.current_calls().iter();
        calls.filter(|call| wanted(call)).map(Call::id).collect()
    }
}
