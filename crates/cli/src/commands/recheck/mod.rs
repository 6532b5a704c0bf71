//! `recheck`: the config's policy, tried on recorded calls.

mod differences;
mod questions;
mod suggestions;

use std::sync::Arc;

use clap::{Args, ValueEnum};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use stepgate_core::{Error, Reader, Rechecked, RunId};

use super::flags::Filters;
use crate::context::{Context, find_run};
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal;
use questions::Questions;
use suggestions::Suggestions;

/// Enough to give every core a run to judge while the store reads others.
const RUNS_AT_ONCE: usize = 16;

#[derive(Debug, Args)]
pub(super) struct Recheck {
    /// The run's id, or a prefix of it [default: every run]
    #[arg(conflicts_with_all = Filters::IDS)]
    run: Option<RunId>,
    /// Where each tool's effect, schema and labels come from
    #[arg(long, value_enum, default_value_t = Specs::Recorded)]
    specs: Specs,
    /// Judge as if no rule were in shadow mode
    #[arg(long)]
    enforce_shadow: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Specs {
    /// As they were when the call was made
    Recorded,
    /// As the config has them now
    #[value(alias = "today")]
    Current,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    found: &'a Rechecked,
    questions: Questions,
    suggestions: Suggestions,
}

impl Recheck {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        config.policy()?;
        // The record may have calls of tools that only their callers declared.
        let mut policy = config.policy_for_callers()?;
        if self.enforce_shadow {
            policy = policy.enforcing_shadows();
        }
        let shadows = (policy.rules().iter().chain(policy.cap_rules()))
            .filter(|rule| rule.is_shadow())
            .count();
        let policy = config.hook_rules()?.around(policy);
        let policy = stepgate_calls::heeding_unknown_outcomes(config.as_recorded(policy)?);
        let recheck = match self.specs {
            Specs::Current => stepgate_core::Recheck::new(policy).with_specs(&config.specs()?)?,
            Specs::Recorded => {
                stepgate_core::Recheck::new(policy).comparing_specs(&config.specs()?)
            }
        };

        let reader = context.reader_under(Some(&config)).await?;
        let ids = self.chosen(&reader).await?;
        let shared = Arc::new((recheck, reader));
        let check = |id: RunId| {
            let shared = shared.clone();
            tokio::spawn(async move { shared.0.run(&shared.1, &id).await })
        };
        // Oldest first, so that a scope's history is read once from its start to its end.
        let mut each = stream::iter(ids.into_iter().rev())
            .map(check)
            .buffered(RUNS_AT_ONCE);
        let (mut runs, mut is_whole) = (Vec::new(), true);
        while let Some(run) = each.next().await {
            match run.map_err(Failure::error)? {
                Ok(run) => runs.push(run),
                Err(Error::NotFound(_)) => {}
                Err(damage @ Error::Damaged(_)) => {
                    is_whole = false;
                    Failure::error(format!("not checked: {damage}")).report();
                }
                Err(error) => return Err(error.into()),
            }
        }
        let mut found = Rechecked::default();
        runs.into_iter().rev().for_each(|run| found.add(run));

        let report = Report {
            found: &found,
            questions: Questions::of(&found),
            suggestions: Suggestions::for_asked(&found.asked, &config)?,
        };
        let parts = || {
            [
                differences::lines(&found),
                report.questions.lines(),
                report.suggestions.lines(),
            ]
        };
        context.print(&report, || parts().concat())?;
        if shadows > 0 {
            terminal::remark(format!(
                "{} left out. Add --enforce-shadow to see what would be stopped.",
                counted(shadows, "shadow rule")
            ));
        }
        if !found.changed_tools.is_empty() {
            terminal::warn(format!(
                "the config has another effect, schema or labels for {}, which this did not use. Add --specs current to judge by the config's",
                Vec::from_iter(found.changed_tools.iter().map(String::as_str)).join(", ")
            ));
        }
        let is_same = is_whole && found.checked > 0 && found.differences.is_empty();
        Ok(Exit::done_if(is_same))
    }

    async fn chosen(&self, reader: &Reader) -> Result<Vec<RunId>> {
        if let Some(name) = &self.run {
            return Ok(vec![find_run(reader, name).await?]);
        }
        let runs = self.filters.runs(reader).await?;
        Ok(runs.into_iter().map(|run| run.id).collect())
    }
}
