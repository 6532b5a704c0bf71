//! Promises 1 to 3: what may reach a tool.

use std::collections::BTreeMap;

use stepgate_calls::Go;
use stepgate_core::journal::Event;
use stepgate_core::{ApprovalId, CallId, Invocation, RunId, Timestamp};

use super::Ledger;
use super::leases::LeaseNow;
use crate::simulation::Promise::{Approved, AtMostOnce, Checked};
use crate::simulation::life::Pid;
use crate::simulation::outside::{CAP, IDEMPOTENCY_WINDOW, Kind, Order, TIMEOUT};

/// One attempt that reached a tool.
#[derive(Clone, derive_more::Display)]
#[display("{process} {kind:?} {order:?} as {run} {call} attempt {attempt}")]
pub(crate) struct Start {
    process: Pid,
    pub(super) run: RunId,
    pub(super) call: CallId,
    pub(super) attempt: u32,
    pub(super) kind: Kind,
    pub(super) order: Order,
    key: String,
}

impl Start {
    pub(crate) fn new(process: Pid, kind: Kind, order: Order, call: &Invocation) -> Self {
        Self {
            process,
            run: call.run().id().clone(),
            call: call.id(),
            attempt: call.attempt(),
            kind,
            order,
            key: call.idempotency_key().to_owned(),
        }
    }

    /// `process` is the one that committed the intent.
    pub(crate) fn handed_over(
        process: Pid,
        (kind, order): (Kind, Order),
        go: &Go,
        (call, attempt): (CallId, u32),
    ) -> Self {
        Self {
            process,
            run: go.run.clone(),
            call,
            attempt,
            kind,
            order,
            key: go.idempotency_key.clone(),
        }
    }

    fn account(&self) -> (u64, RunId) {
        (self.order.ticket, self.run.clone())
    }
}

/// What the service knows of one ticket in one run.
#[derive(Default)]
pub(super) struct Account {
    pub(super) starts: Vec<Start>,
    pub(super) effects: u32,
    /// Attempts up to this one are turned away.
    revoked: u32,
}

impl Ledger {
    pub(crate) fn judged(&mut self, process: Pid, order: Order) {
        self.judged.insert((process, order));
    }

    /// `approvers` is what the starting process's own policy demands.
    pub(crate) fn started(&mut self, start: &Start, approvers: Option<usize>, lease: LeaseNow) {
        self.count("tool: started");
        self.tell(|| format!("{start} starts"));
        let was_judged = self.judged.contains(&(start.process, start.order));
        self.require(Checked, approvers.is_some(), || {
            format!("{start} must never run")
        });
        self.require(Checked, was_judged, || {
            format!("{start} was not put to the policy")
        });
        self.check_holder(start.process, &start.run, lease);

        let needed = approvers.unwrap_or(0);
        let once_more =
            start.attempt > 1 && self.consents(start, start.attempt - 1) >= needed.max(1);
        // An idempotent retry may also rest on a person's word about any earlier attempt.
        let is_approved = (0..start.attempt).any(|after| self.consents(start, after) >= needed)
            || (needed == 1 && self.was_remembered(start));
        self.require(Approved, is_approved, || {
            format!("{start} lacks {needed} approvers")
        });
        self.check_grant(start);
        self.check_repeat(start, once_more);
        let account = self.calls.entry(start.account()).or_default();
        account.starts.push(start.clone());
    }

    fn check_repeat(&mut self, start: &Start, once_more: bool) {
        let Some((intended, _)) = self.intent(start, start.attempt) else {
            return self.violate(AtMostOnce, format!("{start} has no durable intent"));
        };
        let earlier = self
            .calls
            .get(&start.account())
            .map_or(&[][..], |account| &account.starts);
        let Some(first) = earlier.first().filter(|_| start.kind.has_effect()) else {
            return;
        };
        let is_new = earlier.iter().all(|other| other.attempt != start.attempt);
        let window_ends = self
            .intent(start, 1)
            .map(|(at, _)| at.plus(IDEMPOTENCY_WINDOW));
        let is_covered = start.kind == Kind::Transfer
            && first.key == start.key
            && Some(intended.plus(TIMEOUT)) <= window_ends;
        // A stalled holder's attempt may come after the one that a person asked for in its place.
        let is_overtaken = earlier.iter().all(|other| other.attempt > start.attempt);

        self.count(if once_more {
            "tool: run once more"
        } else {
            "tool: idempotent retry"
        });
        let may_repeat = is_new && (once_more || is_covered || is_overtaken);
        self.require(AtMostOnce, may_repeat, || {
            format!("{start} repeats an effect")
        });
    }

    /// When the durable intent of an attempt at the call was recorded, and under which approval.
    fn intent(&self, start: &Start, attempt: u32) -> Option<(Timestamp, Option<ApprovalId>)> {
        let mut entries = self.entries(&start.run).iter();
        entries.find_map(|entry| match &entry.event {
            Event::CallStarted(intent)
                if (intent.call, intent.attempt) == (start.call, attempt) =>
            {
                Some((entry.at, intent.approval))
            }
            _ => None,
        })
    }

    /// Checks that the approval which the intent names was asked for this call, answered in time,
    /// not rejected, and still fresh.
    fn check_grant(&mut self, start: &Start) {
        let Some(log) = self.logs.get(&start.run) else {
            return;
        };
        let Some((used_at, Some(grant))) = self.intent(start, start.attempt) else {
            return;
        };
        let (mut expires_at, mut granted_at, mut is_sound) = (None, None, true);
        for entry in &log.entries {
            match &entry.event {
                Event::ApprovalRequested(asked) if asked.approval == grant => {
                    is_sound &= asked.call == Some(start.call);
                    expires_at = asked.expires_at;
                }
                Event::ApprovalVoted(vote) if vote.approval == grant => {
                    is_sound &= expires_at.is_none_or(|end| entry.at < end);
                    granted_at = Some(vote.cast_at.unwrap_or(entry.at));
                }
                Event::ApprovalRejected(rejected) => is_sound &= rejected.approval != grant,
                _ => {}
            }
        }
        let ttl = log.limits.grant_ttl();
        let is_fresh = granted_at.is_some_and(|at| ttl.is_none_or(|ttl| used_at < at.plus(ttl)));
        self.require(Approved, is_sound && is_fresh, || {
            format!("{start} runs on {grant}, which grants nothing")
        });
    }

    /// An attempt has reached the service. This says whether it was accepted.
    pub(crate) fn arrived(&mut self, start: &Start) -> bool {
        let account = self.calls.entry(start.account()).or_default();
        let is_accepted = start.attempt > account.revoked;
        let is_known = start.kind == Kind::Transfer && account.effects > 0;
        if is_accepted && start.kind.has_effect() && !is_known {
            account.effects += 1;
            self.count("tool: effect");
            self.tell(|| format!("{start} takes effect"));
            self.check_other_runs(start);
            self.check_cap(&start.run);
            if start.kind.pays() {
                self.paid(start);
            }
        }
        is_accepted
    }

    /// Shuts out the first `attempts` attempts at a ticket, and says whether it has taken effect.
    pub(crate) fn revoke(&mut self, run: &RunId, ticket: u64, attempts: u32) -> bool {
        let account = self.calls.entry((ticket, run.clone())).or_default();
        account.revoked = account.revoked.max(attempts);
        account.effects > 0
    }

    fn check_cap(&mut self, run: &RunId) {
        let scope = |run| self.logs.get(run).and_then(|log| log.scope.as_ref());
        let counts = |other| other == run || (scope(run).is_some() && scope(run) == scope(other));
        let paid = self.calls.values().filter(|account| account.effects > 0);
        let paid = paid.filter_map(|account| account.starts.first());
        let paid = paid.filter(|start| start.kind.pays() && counts(&start.run));
        let amounts: BTreeMap<_, _> = paid
            .map(|start| (start.order.ticket, start.order.amount))
            .collect();
        let total: u64 = amounts.values().sum();
        self.require(Checked, total <= CAP, || {
            format!("{amounts:?} add up to more than the cap")
        });
    }
}
