//! The independent account of a schedule, and the promises as checks against it.
//!
//! It is told what reaches a tool, a model or the store at the moment that it does. It asks the
//! runtime nothing until the final audit.
//!
//! | Promise | The ledger requires that |
//! |---|---|
//! | 1 | a call that starts is valid, was put to the starting process's policy, and is not denied by it; a rule over history holds, across a scope too |
//! | 2 | enough distinct people were shown exactly those arguments and agreed; the grant was given in time and is fresh |
//! | 3 | an attempt has a durable intent; a second one has a person's "once more", or the same idempotency key within its window; however often a single call is sent, only one of its runs has an effect |
//! | 4 | only the latest holder of a live lease advances a run or starts anything; no live lease is taken over |
//! | 5 | a request has a durable reservation, and its worst case fits beside what the provider has billed; recorded usage covers the bills; what is really paid under a declared cap never passes its maximum |
//! | 6 | every chain verifies, and every cap's total is the sum of its charges; callers and observers see only durable state; an accepted command is recorded once and a refused one never; a call's status agrees with its effects, and so does what the sender of a single call is told |

mod calls;
mod caps;
mod commands;
mod leases;
mod record;
mod remembered;
mod single_calls;
mod spending;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use stepgate_core::journal::Entry;
use stepgate_core::store::Record;
use stepgate_core::{CallId, Limits, RunId};
use tokio::time::Instant;

use super::life::Pid;
use super::outside::Order;
use super::{Promise, Report, Violation};

pub(super) use calls::Start;
pub(super) use commands::{Command, Consent};
pub(super) use leases::{LeaseNow, Sender};
pub(super) use spending::Bill;

#[derive(Default)]
pub(super) struct Ledger {
    planned: Vec<RunId>,
    logs: BTreeMap<RunId, RunLog>,
    tickets: u64,
    judged: BTreeSet<(Pid, Order)>,
    /// By ticket and run. Only a single call has its ticket in several runs.
    calls: BTreeMap<(u64, RunId), calls::Account>,
    /// The processes that have the declared cap.
    capped: BTreeSet<Pid>,
    /// The attempts that started under a remembered approval, each with the tool that it was for.
    remembered: BTreeMap<(RunId, CallId, u32), String>,
    intents: Vec<caps::Intent>,
    /// Results that a session's task has been handed since that task began.
    answers: Vec<(tokio::task::Id, Start)>,
    requests: Vec<spending::Request>,
    commands: Vec<commands::Sent>,
    report: Report,
    narrated_since: Option<Instant>,
}

/// What has become durable of one run.
#[derive(Default)]
struct RunLog {
    records: Vec<Record>,
    entries: Vec<Entry>,
    limits: Arc<Limits>,
    scope: Option<String>,
    is_single_call: bool,
    is_handed_over: bool,
    /// The process that last took the lease.
    holder: Option<Pid>,
    open_approvals: BTreeSet<String>,
    has_ended: bool,
}

impl Ledger {
    pub(super) fn new(planned: Vec<RunId>, narrate: bool) -> Self {
        Self {
            planned,
            narrated_since: narrate.then(Instant::now),
            ..Self::default()
        }
    }

    pub(super) fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    pub(super) fn agents_runs(&self) -> Vec<RunId> {
        let logs = self.logs.iter().filter(|(_, log)| !log.is_single_call);
        logs.map(|(run, _)| run.clone()).collect()
    }

    pub(super) fn uncreated_runs(&self) -> Vec<RunId> {
        let mut runs = self.planned.clone();
        runs.retain(|run| !self.logs.contains_key(run));
        runs
    }

    /// Whether there is nothing more to learn from the schedule.
    pub(super) fn is_over(&self) -> bool {
        let is_settled = |log: &RunLog| log.has_ended && log.open_approvals.is_empty();
        self.logs.values().all(is_settled) && self.uncreated_runs().is_empty()
    }

    pub(super) fn count(&mut self, what: &'static str) {
        self.report.tally.count(what);
    }

    pub(super) fn tell(&mut self, line: impl FnOnce() -> String) {
        if let Some(began) = self.narrated_since {
            let seconds = began.elapsed().as_secs_f64();
            self.report.story.push(format!("{seconds:8.3} {}", line()));
        }
    }

    pub(super) fn violate(&mut self, promise: Promise, what: impl Display) {
        let violation = Violation {
            promise,
            what: what.to_string(),
        };
        self.tell(|| format!("BROKEN {violation}"));
        self.report.violations.push(violation);
    }

    fn require(&mut self, promise: Promise, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.violate(promise, otherwise());
        }
    }

    fn records(&self, run: &RunId) -> &[Record] {
        self.logs.get(run).map_or(&[], |log| &log.records)
    }

    fn entries(&self, run: &RunId) -> &[Entry] {
        self.logs.get(run).map_or(&[], |log| &log.entries)
    }

    pub(super) fn report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}
