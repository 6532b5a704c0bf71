//! Giving a run more of the limit that it has paused at.

use std::time::Duration;

use humantime::{format_duration, parse_duration};
use stepgate_core::{Limits, Money, Reason, RunId, RunStatus, RunSummary};

use super::ScopedStore;
use crate::problem::{Code, Result};

/// The limit that a run has paused at.
pub(crate) struct Limit {
    /// As in "Steps".
    pub(crate) name: &'static str,
    /// Its value, as it is typed.
    pub(crate) now: String,
    all: Limits,
    reason: Reason,
}

impl Limit {
    fn of(reason: Reason, all: Limits) -> Option<Self> {
        let (name, now) = match reason {
            Reason::LimitSteps => ("Steps", all.max_steps().to_string()),
            Reason::LimitModelCalls => ("Model calls", all.max_model_calls()?.to_string()),
            Reason::LimitTokens => ("Tokens", all.max_tokens()?.to_string()),
            Reason::LimitCost => ("Cost", all.max_cost()?.to_string()),
            Reason::LimitActiveTime => (
                "Active time",
                format_duration(all.max_active_time()?).to_string(),
            ),
            Reason::LimitElapsedTime => (
                "Elapsed time",
                format_duration(all.max_elapsed_time()?).to_string(),
            ),
            _ => return None,
        };
        Some(Self {
            name,
            now,
            all,
            reason,
        })
    }

    /// All limits with this one at `text`, if that is higher.
    fn raised_to(&self, text: &str) -> Option<Limits> {
        let (all, text) = (self.all.clone(), text.trim());
        let count = |now: u64| text.parse().ok().filter(|new: &u64| *new > now);
        let span = |now: Duration| parse_duration(text).ok().filter(|new| *new > now);
        let money = |now: Money| {
            text.trim_start_matches('$')
                .parse()
                .ok()
                .filter(|new: &Money| *new > now)
        };
        Some(match self.reason {
            Reason::LimitSteps => all.with_max_steps(count(self.all.max_steps())?),
            Reason::LimitModelCalls => {
                all.with_max_model_calls(count(self.all.max_model_calls()?)?)
            }
            Reason::LimitTokens => all.with_max_tokens(count(self.all.max_tokens()?)?),
            Reason::LimitCost => all.with_max_cost(money(self.all.max_cost()?)?),
            Reason::LimitActiveTime => all.with_max_active_time(span(self.all.max_active_time()?)?),
            _ => all.with_max_elapsed_time(span(self.all.max_elapsed_time()?)?),
        })
    }
}

impl ScopedStore {
    /// There is none for a scope's budget, which is not one run's to raise.
    pub(crate) async fn limit_reached(&self, run: &RunSummary) -> Result<Option<Limit>> {
        let is_at_limit = |reason: &Reason| {
            run.status == RunStatus::Paused
                && !run.waits_for_budget
                && reason.as_str().starts_with("limit_")
        };
        Ok(match run.reason.filter(is_at_limit) {
            Some(reason) => Limit::of(
                reason,
                self.shared.reader.run(&run.id).await?.limits().clone(),
            ),
            None => None,
        })
    }

    pub(super) async fn raise_limit(&self, run: &RunId, value: &str) -> Result<RunSummary> {
        let limit = self.limit_reached(&self.run(run).await?).await?;
        let limit = limit.ok_or_else(|| {
            Code::Invalid.because("the run is not paused at one of its own limits")
        })?;
        let raised = (limit.raised_to(value)).ok_or_else(|| {
            Code::Invalid.because(format!(
                "the new limit must be more than {}, in the same format",
                limit.now
            ))
        })?;
        let (operator, by) = (&self.shared.operator, self.identity.name());
        operator.set_limits(run, &raised, by).await?;
        operator.unpause(run, by).await?;
        self.run(run).await
    }
}
