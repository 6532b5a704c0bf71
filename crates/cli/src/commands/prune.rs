//! `prune`: removing old finished runs.

use clap::{ArgGroup, Args};
use serde::Serialize;
use stepgate_core::{EffectPolicy, Error, Kept, Reader, RunId, Spared, Timestamp};

use super::decide::refuse_tools;
use super::flags::{Actor, Filters};
use crate::context::{Context, find_run_to_change};
use crate::display::counted;
use crate::exit::{Exit, Result};
use crate::terminal::{Line, Tone};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("which").args(["run", "older_than"]).required(true))]
pub(super) struct Prune {
    /// One run's id, or a prefix of it. Without it, --older-than is needed, and counts from a
    /// run's last event
    #[arg(conflicts_with_all = Filters::IDS)]
    run: Option<RunId>,
    /// List the runs that would be removed, and remove none
    #[arg(long)]
    dry_run: bool,
    /// Then write a SQLite file anew, which shrinks it and leaves no trace of the runs in unused
    /// space. Other writers wait meanwhile
    #[arg(long, conflicts_with = "dry_run")]
    vacuum: bool,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Default, Serialize)]
struct Pruned {
    dry_run: bool,
    pruned: Vec<RunId>,
    events: u64,
    spared: Vec<Left>,
    /// What rules still read of pruned calls.
    kept: Kept,
}

#[derive(Debug, Serialize)]
struct Left {
    run: RunId,
    reason: Spared,
}

impl Prune {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config_if_any()?;
        let reader = context.reader_under(config.as_ref()).await?;
        let operator = if self.dry_run {
            None
        } else {
            refuse_tools()?;
            let operator = context.operator_under(config.as_ref()).await?;
            Some(match &config {
                Some(config) => operator.with_policy(config.policy_for_callers()?),
                None => operator.with_policy(EffectPolicy::default()),
            })
        };
        let (audit, by) = (reader.audit(), self.actor.name());
        let mut done = Pruned {
            dry_run: self.dry_run,
            ..Pruned::default()
        };
        for run in self.chosen(&reader).await? {
            let answer = match &operator {
                Some(operator) => operator.prune_noting(&run, &by, &mut done.kept).await,
                None => audit.prunable(&run).await,
            };
            match answer {
                Ok(Ok(last)) => {
                    done.events += last.events;
                    done.pruned.push(run);
                }
                Ok(Err(reason)) => done.spared.push(Left { run, reason }),
                // Another process has pruned it meanwhile.
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(operator) = operator {
            if self.run.is_none() {
                done.kept = operator.erase_leftovers().await?;
            }
            let store = context.database(config.as_ref())?.open_existing().await?;
            stepgate_server::webhook::forget_pruned(&store).await?;
            if self.vacuum {
                store.erase_deleted().await?;
            }
        }
        context.print(&done, || done.lines())?;
        let is_fault = |left: &Left| self.run.is_some() || left.reason == Spared::Damaged;
        Ok(Exit::done_if(!done.spared.iter().any(is_fault)))
    }

    async fn chosen(&self, reader: &Reader) -> Result<Vec<RunId>> {
        if let Some(name) = &self.run {
            return Ok(vec![find_run_to_change(reader, name).await?]);
        }
        let query = self.filters.query(Timestamp::now());
        let cutoff = query.created_before;
        let runs = reader.all_runs(query).await?.into_iter();
        let old = runs.filter(|run| cutoff.is_some_and(|cutoff| run.updated_at < cutoff));
        Ok(old.map(|run| run.id).collect())
    }
}

impl Pruned {
    fn lines(&self) -> Vec<Line> {
        let listed = self.pruned.iter().filter(|_| self.dry_run);
        let listed = listed.map(|run| Line::new(Tone::Faint, "would remove ").plain(run));
        let spared = self
            .spared
            .iter()
            .map(|left| spared(&left.run, left.reason));
        let runs = counted(self.pruned.len(), "run");
        let amount = format!("{runs} ({})", counted(self.events, "event"));
        let total = if self.dry_run {
            format!("{amount} would be pruned. Nothing was changed.")
        } else {
            format!("Pruned {amount}.")
        };
        let kept = self.kept.tools().map(|(tool, parts)| {
            let parts = Vec::from_iter(parts.iter().map(String::as_str)).join(", ");
            Line::new(Tone::Attention, "kept ").plain(format!(
                "{parts} of pruned calls of {tool}, which a rule reads"
            ))
        });
        let total = Line::new(Tone::Strong, total);
        listed.chain(spared).chain(kept).chain([total]).collect()
    }
}

pub(super) fn spared(run: &RunId, reason: Spared) -> Line {
    let why = match reason {
        Spared::Open => "it has not ended",
        Spared::Unsettled => "it has an unknown outcome to `resolve`",
        Spared::Damaged => "it is damaged; see `verify`",
        Spared::Remembered => "one of its approvals is remembered; see `remembered`",
        Spared::Uncounted => {
            "a cap has not counted it yet; prune with the config that has that cap"
        }
        _ => "its parent still needs it",
    };
    Line::new(Tone::Attention, "spared ").plain(format!("{run}: {why}"))
}
