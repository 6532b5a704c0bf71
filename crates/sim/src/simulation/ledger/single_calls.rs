//! Promise 3 for single calls: however often one is sent, one run has its effect, and the caller is told
//! the truth.

use stepgate_calls::CallOutcome;
use stepgate_core::{Run, RunId};

use super::{Ledger, Start};
use crate::simulation::Promise::{AtMostOnce, Recorded};
use crate::simulation::outside::Kind;

impl Ledger {
    pub(crate) fn open_single_calls(&self) -> Vec<RunId> {
        let logs = self.logs.iter();
        let open = logs.filter(|(_, log)| log.is_single_call && !log.has_ended);
        open.map(|(run, _)| run.clone()).collect()
    }

    /// `start` has just taken effect.
    pub(super) fn check_other_runs(&mut self, start: &Start) {
        let is_second = self.calls.iter().any(|((ticket, run), account)| {
            *ticket == start.order.ticket && *run != start.run && account.effects > 0
        });
        self.require(AtMostOnce, !is_second, || {
            format!("{start} repeats the effect of another run")
        });
    }

    /// A caller was told what came of the call of `run`.
    pub(crate) fn told(&mut self, run: &Run, outcome: &CallOutcome) {
        let (name, says_it_happened) = match outcome {
            CallOutcome::Succeeded(_) => ("single call: succeeded", Some(true)),
            CallOutcome::Duplicate { .. } => ("single call: duplicate", Some(true)),
            CallOutcome::Replayed(_) => ("single call: replayed", Some(true)),
            CallOutcome::Go(_) => ("single call: handed over", None),
            CallOutcome::Pending(_) => ("single call: pending", None),
            CallOutcome::Unknown(_) => ("single call: unknown", None),
            CallOutcome::InProgress | CallOutcome::Paused => ("single call: open", None),
            _ => ("single call: did nothing", Some(false)),
        };
        self.count(name);
        self.tell(|| format!("{} is answered as {name}", run.id()));
        let mut accounts = self.calls.iter();
        let happened = accounts.any(|((_, of), account)| of == run.id() && account.effects > 0);
        let is_read = Kind::named(run.goal()).is_some_and(|kind| !kind.has_effect());
        self.require(
            Recorded,
            is_read || says_it_happened != Some(!happened),
            || format!("the caller of {} was wrongly told {outcome:?}", run.id()),
        );
    }
}
