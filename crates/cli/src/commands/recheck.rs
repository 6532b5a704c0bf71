//! `recheck`: the config's policy, tried on recorded calls.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use futures_util::{StreamExt, stream};
use stepgate_core::{Difference, Error, Reader, Rechecked, Ruling, RunId, ToolSet, ToolSpec};

use super::flags::Filters;
use crate::context::{Context, find_run};
use crate::display::{counted, outcome};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone, table};

/// Enough to give every core a run to judge while the store reads others.
const RUNS_AT_ONCE: usize = 16;

#[derive(Debug, Args)]
pub(super) struct Recheck {
    /// The run's id, or a prefix of it [default: every run]
    #[arg(conflicts_with_all = Filters::IDS)]
    run: Option<RunId>,
    /// Where each tool's effect and schema come from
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
        let mut recheck = stepgate_core::Recheck::new(policy);
        if self.specs == Specs::Current {
            recheck = recheck.with_specs(&config.specs()?)?;
        }

        let reader = context.reader_under(Some(&config)).await?;
        let ids = self.chosen(&reader).await?;
        let have_specs_changed =
            self.specs == Specs::Recorded && specs_differ(&reader, &ids, &config.specs()?).await;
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

        context.print(&found, || lines(&found))?;
        if shadows > 0 {
            terminal::remark(format!(
                "{} left out. Add --enforce-shadow to see what would be stopped.",
                counted(shadows, "shadow rule")
            ));
        }
        if have_specs_changed {
            terminal::remark(
                "The config's tools are not as they were recorded. Add --specs current to judge by the config's.",
            );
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

/// Whether a recorded tool is gone, or has another effect or schema. It reads only the oldest run and
/// the newest, since reading all would double the command's work.
async fn specs_differ(reader: &Reader, ids: &[RunId], current: &ToolSet) -> bool {
    let is_kept = |was: &ToolSpec| {
        let now = current.get(was.name());
        now.is_some_and(|now| now.effect() == was.effect() && now.schema() == was.schema())
    };
    for id in ids.iter().take(1).chain(ids.iter().skip(1).next_back()) {
        if let Ok(run) = reader.run(id).await
            && !run.tools().iter().all(is_kept)
        {
            return true;
        }
    }
    false
}

fn lines(found: &Rechecked) -> Vec<Line> {
    let calls = counted(found.checked, "call");
    if found.differences.is_empty() {
        return vec![match found.checked {
            0 => Line::new(Tone::Bad, "✗ ").plain("There is no judged call to check."),
            _ => Line::new(Tone::Good, "✓ ").plain(format!(
                "{calls} checked: the policy answers each as it was answered"
            )),
        }];
    }

    let columns = terminal::columns(io::stdout());
    let mut lines = Vec::new();
    let mut by_rule: BTreeMap<_, usize> = BTreeMap::new();
    for difference in &found.differences {
        let (run, call, status) = (&difference.run, difference.call, difference.status);
        let place = format!("  run {run} · {call} · {status}");
        let args = Line::new(Tone::Faint, &difference.args);
        let change = change(difference)
            .plain(format!(" ({})", cause(difference)))
            .optional(Tone::Plain, ": ", difference.reason.as_ref());
        lines.push(Line::new(Tone::Strong, &difference.tool).faint(place));
        lines.push(args.indented(2).clipped(columns));
        lines.push(change.indented(2));
        *by_rule.entry(cause(difference)).or_default() += 1;
    }
    let changed = found.differences.len();
    let total = format!("{changed} of {calls} would be answered differently");
    lines.extend([Line::default(), Line::new(Tone::Strong, total)]);
    let rows = by_rule.into_iter().map(|(rule, count)| {
        vec![
            Line::new(Tone::Plain, count).indented(2),
            Line::new(Tone::Plain, rule),
        ]
    });
    lines.extend(table(rows));
    lines
}

fn change(difference: &Difference) -> Line {
    let was = outcome(difference.was);
    match difference.now {
        Ruling::Judged(now) if now == difference.was => was.plain(", under another hash"),
        Ruling::Judged(now) => was.plain(" → ").join(outcome(now)),
        other => was.plain(" → ").with(Tone::Bad, other),
    }
}

fn cause(difference: &Difference) -> String {
    match (&difference.rule, difference.now) {
        (Some(rule), _) if difference.policy_failed => format!("rule {rule}, which failed"),
        (Some(rule), _) => format!("rule {rule}"),
        (None, Ruling::Judged(_)) => "the default for its effect".to_owned(),
        (None, _) => "the tool's spec".to_owned(),
    }
}
