//! `forget`: erasing one user's runs, or one label's.

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use serde_json::json;
use stepgate_core::{EffectPolicy, Forgotten, Operator, Owner, Spared};

use super::decide::refuse_tools;
use super::flags::{Actor, label};
use super::prune::spared;
use crate::context::Context;
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("whose").required(true))]
pub(super) struct Forget {
    /// The runs and calls that were made for this user
    #[arg(long, value_name = "NAME", group = "whose", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// The runs and calls that have this label
    #[arg(long, value_name = "KEY=VALUE", group = "whose", value_parser = label)]
    label: Option<(String, String)>,
    /// List the runs, and erase none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    actor: Actor,
}

impl Forget {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let owner = (self.user.map(Owner::User))
            .or(self.label.map(|(key, value)| Owner::Label(key, value)))
            .ok_or_else(|| Failure::usage("give --user or --label"))?;
        refuse_tools()?;
        let config = context.config_if_any()?;
        let operator = context.operator_under(config.as_ref()).await?;
        if self.dry_run {
            return rehearse(context, &operator, &owner).await;
        }
        // The policy's caps count each call before it goes.
        let operator = match &config {
            Some(config) => operator.with_policy(config.policy_for_callers()?),
            None => operator.with_policy(EffectPolicy::default()),
        };
        let done = operator.forget(&owner, &self.actor.name()).await?;
        let database = context.database(config.as_ref())?;
        let is_a_file = database.file().is_some();
        let store = database.open_existing().await?;
        stepgate_server::webhook::forget_pruned(&store).await?;
        store.erase_deleted().await?;

        let total = Line::new(
            Tone::Strong,
            format!("Erased {}.", counted(done.erased.len(), "run")),
        );
        context.print(&done, || {
            done.spared
                .iter()
                .map(|(run, why)| spared(run, *why))
                .chain([total])
        })?;
        if !done.spared.is_empty() {
            terminal::remark(
                "Cancel or resolve the runs that were kept, and run this command again.",
            );
        }
        if !is_a_file {
            terminal::remark(
                "PostgreSQL keeps deleted bytes in its files until you run VACUUM FULL.",
            );
        }
        Ok(Exit::done_if(done.spared.is_empty()))
    }
}

async fn rehearse(context: &Context, operator: &Operator, owner: &Owner) -> Result<Exit> {
    let (audit, mut done, mut lines) =
        (operator.reader().audit(), Forgotten::default(), Vec::new());
    for run in operator.runs_of(owner).await? {
        match audit.prunable(&run.id).await? {
            Ok(_) | Err(Spared::Remembered) => {
                let what = format!("{} {:.19} {}", run.id, run.created_at, run.goal);
                lines.push(
                    Line::new(Tone::Faint, "would erase ")
                        .plain(what)
                        .clipped(120),
                );
                done.erased.push(run.id);
            }
            Err(why) => {
                lines.push(spared(&run.id, why));
                done.spared.insert(run.id, why);
            }
        }
    }
    let total = format!(
        "{} would be erased. Nothing was changed.",
        counted(done.erased.len(), "run")
    );
    lines.push(Line::new(Tone::Strong, total));
    context.print(
        &json!({"dry_run": true, "erased": done.erased, "spared": done.spared}),
        || lines,
    )?;
    Ok(Exit::done_if(done.spared.is_empty()))
}
