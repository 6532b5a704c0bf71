//! Promise 2, for a call that starts under a remembered approval.

use stepgate_core::journal::{CallStarted, Event};
use stepgate_core::{Remembered, RunId, Timestamp};

use super::{Ledger, Start};
use crate::simulation::Promise::Approved;
use crate::simulation::outside::Kind;

impl Ledger {
    /// An intent has become durable. Any remembered approval that its verdict names must stand at this moment.
    pub(super) fn check_remembered(&mut self, run: &RunId, at: Timestamp, intent: &CallStarted) {
        let verdict = self
            .entries(run)
            .iter()
            .rev()
            .find_map(|entry| match &entry.event {
                Event::CallJudged(verdict) if verdict.call == intent.call => Some(verdict),
                _ => None,
            });
        for remembered in verdict.map(|it| it.remembered.clone()).unwrap_or_default() {
            self.count("tool: started under a remembered approval");
            let scope = |run| self.logs.get(run).and_then(|log| log.scope.as_ref());
            let is_there = remembered.conversation.is_none()
                || remembered.run == *run
                || (scope(run).is_some() && scope(run) == scope(&remembered.run));
            let holds = is_there && at < remembered.until && self.stands(&remembered);
            self.require(Approved, holds, || {
                format!(
                    "{run} {} starts under {remembered}, which does not hold",
                    intent.call
                )
            });
            self.remembered.insert(
                (run.clone(), intent.call, intent.attempt),
                remembered.tool.clone(),
            );
        }
    }

    /// Whether a remembered approval for its tool stood when this attempt was committed.
    pub(super) fn was_remembered(&self, start: &Start) -> bool {
        let tool = self
            .remembered
            .get(&(start.run.clone(), start.call, start.attempt));
        tool.is_some_and(|tool| Kind::named(tool) == Some(start.kind))
    }

    fn stands(&self, remembered: &Remembered) -> bool {
        let mut latest = self.entries(&remembered.run).iter().rev();
        let stands = latest.find_map(|entry| match &entry.event {
            Event::ApprovalRevoked(it) if it.approval == remembered.approval => Some(false),
            Event::ApprovalRemembered(it) if *it.remembered == *remembered => Some(true),
            _ => None,
        });
        stands == Some(true)
    }
}
