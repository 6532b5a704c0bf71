//! Promise 5: under a declared cap, what is really paid never passes the maximum.

use stepgate_core::journal::CallStarted;
use stepgate_core::{CallId, RunId, Timestamp};

use super::{Ledger, Start};
use crate::simulation::Promise::WithinLimits;
use crate::simulation::life::Pid;
use crate::simulation::outside::{Kind, Order};
use crate::simulation::plan::CapPlan;

/// A durable intent. They are kept in the order that they landed.
pub(super) struct Intent {
    attempt: (RunId, CallId, u32),
    at: Timestamp,
    process: Pid,
    /// The last ticket that the agent had used by then.
    tickets: u64,
    /// The payment, once it has taken effect.
    paid: Option<Order>,
}

impl Ledger {
    pub(crate) fn has_cap(&mut self, process: Pid) {
        self.capped.insert(process);
    }

    pub(super) fn intended(&mut self, process: Pid, run: &RunId, at: Timestamp, of: &CallStarted) {
        self.intents.push(Intent {
            attempt: (run.clone(), of.call, of.attempt),
            at,
            process,
            tickets: self.tickets,
            paid: None,
        });
    }

    /// The process that committed the intent of this attempt at a run's only call, and that call.
    pub(crate) fn starter_of(&self, run: &RunId, attempt: u32) -> Option<(Pid, CallId)> {
        let mut intents = self.intents.iter();
        let intent = intents.find(|it| it.attempt.0 == *run && it.attempt.2 == attempt)?;
        Some((intent.process, intent.attempt.1))
    }

    pub(super) fn paid(&mut self, start: &Start) {
        // All attempts with one idempotency key are one payment, which the first was judged for.
        let attempt = if start.kind == Kind::Transfer {
            1
        } else {
            start.attempt
        };
        let attempt = (start.run.clone(), start.call, attempt);
        if let Some(intent) = self.intents.iter_mut().find(|it| it.attempt == attempt) {
            intent.paid = Some(start.order);
        }
    }

    /// Checks that every payment by a process with the cap fitted under it, together with the
    /// earlier payments. A payment by a process without the cap counts only if it started before
    /// the agent asked for the one being checked.
    pub(super) fn audit_cap(&mut self, cap: &CapPlan) {
        let mut faults = Vec::new();
        for (place, last) in self.intents.iter().enumerate() {
            let Some(order) = last.paid.filter(|_| self.capped.contains(&last.process)) else {
                continue;
            };
            let counts = |earlier: &&Intent| {
                (self.capped.contains(&earlier.process)
                    || (order.ticket <= self.tickets && earlier.tickets < order.ticket))
                    && cap
                        .window
                        .is_none_or(|window| earlier.at.plus(window) > last.at)
            };
            let paid = self.intents[..=place]
                .iter()
                .filter(counts)
                .filter_map(|it| it.paid);
            let paid = Vec::from_iter(paid.filter(|other| cap.key(*other) == cap.key(order)));
            if paid.iter().map(|order| order.amount).sum::<u64>() > cap.max {
                faults.push(format!("{paid:?} add up to more than {cap:?}"));
            }
        }
        for fault in faults {
            self.violate(WithinLimits, fault);
        }
    }
}
