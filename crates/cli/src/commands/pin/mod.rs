//! `mcp pin`: recording servers' tools as they are now, and suggesting entries for those that have none.

mod classify;
mod diff;
mod overview;
mod person;
mod profile;
mod review;
mod suggestion;
mod survey;

use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::display::{counted, next};
use crate::exit::{Exit, Failure, Result};
use crate::terminal;
pub(super) use person::{Person, is_yes};
pub(super) use review::{report, review};
pub(super) use survey::{Cause, Silent, Survey};

#[derive(Debug, Args)]
pub(super) struct Pin {
    /// The servers to pin [default: all]
    servers: Vec<String>,
    /// Accept the table without asking, and add its entries to the config
    #[arg(short, long, conflicts_with_all = ["dry_run", "interactive"])]
    yes: bool,
    /// Show each tool that has no entry in full, and ask for its class
    #[arg(short, long, conflicts_with_all = ["dry_run", "json"])]
    interactive: bool,
    /// Write nothing, and exit 1 if anything has changed
    #[arg(long)]
    dry_run: bool,
}

impl Pin {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let mut names = self.servers.clone();
        if names.is_empty() {
            names.extend(config.server_names().map(str::to_owned));
        }
        if names.is_empty() {
            return Err(Failure::usage("the config has no [mcp.NAME] table")
                .with_help("add one, or start from your hosts' servers with `init --from`"));
        }
        names.sort();
        names.dedup();
        if self.interactive && terminal::Keyboard::attached().is_none() {
            return Err(Failure::usage("--interactive needs a terminal"));
        }
        let database = context.database(Some(&config))?;
        let (survey, silent) =
            Survey::take(&context.config_path(), config, &database, &names).await?;
        let failed: Vec<_> = silent.iter().map(|it| it.server.clone()).collect();
        let exits = silent.into_iter().map(|it| it.failure.report());
        let exit = exits.fold(Exit::Done, |_, last| last);

        let may_ask = !(self.yes || self.dry_run || context.json);
        let person = if may_ask { Person::attached()? } else { None };
        let is_pinned = match person {
            Some(mut person) => self.ask([survey], &mut person).await?,
            None => self.print([survey], &failed, context)?,
        };
        Ok(if is_pinned { exit } else { Exit::Failed })
    }

    /// Writes what `person` accepts, and says whether the tools are pinned as they are now.
    async fn ask(&self, mut surveys: [Survey; 1], person: &mut Person) -> Result<bool> {
        if self.interactive {
            terminal::tell(overview::changes(&surveys));
            terminal::tell(overview::new_text_of_the_classified(&surveys));
            classify::ask_about_each(&mut surveys[0], person).await;
        } else if !review(&mut surveys, person).await? {
            terminal::remark("Nothing was written.");
            return Ok(false);
        }
        accept(&surveys[0])?;
        Ok(true)
    }

    /// As [`ask`](Self::ask), with nobody to ask. Entries are added only under `--yes`.
    fn print(&self, surveys: [Survey; 1], failed: &[String], context: &Context) -> Result<bool> {
        let [survey] = &surveys;
        let json = json!({"dry_run": self.dry_run, "servers": survey.to_json(), "failed": failed});
        context.print(&json, || report(&surveys))?;
        let mut listings = survey.listings.iter();
        if self.dry_run {
            return Ok(listings.all(|listing| listing.change_count() == 0));
        }
        if self.yes {
            accept(survey)?;
            return Ok(true);
        }
        survey.pin()?;
        if listings.any(|listing| !listing.suggestions.is_empty()) {
            terminal::remark("Pinned. The tools in the table are not offered until you accept it.");
            terminal::tell(next::lines(&[context.advice().command("mcp pin --yes")]));
        }
        Ok(true)
    }
}

fn accept(survey: &Survey) -> Result<()> {
    let added = survey.accept()?;
    if added > 0 {
        let (tools, config) = (counted(added, "tool"), survey.path.display());
        terminal::remark(format!("Added {tools} to {config}."));
    }
    Ok(())
}
