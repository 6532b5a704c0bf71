//! `mcp pin`: recording servers' tools as they are now, and suggesting entries for those that have none.

mod classify;
mod diff;
pub(super) mod edit;
mod overview;
mod person;
mod profile;
mod review;
mod sensitive;
mod suggestion;
mod survey;
mod words;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use stepgate_config::Config;

use super::mcp::configs;
use crate::context::Context;
use crate::display::{counted, next};
use crate::exit::{Exit, Failure, Result};
use crate::terminal;
pub(super) use person::{Person, is_yes};
pub(super) use review::{Answer, report, review};
pub(super) use survey::{Cause, Silent, Survey};

#[derive(Debug, Args)]
pub(super) struct Pin {
    /// The servers to pin [default: all, with those of the configs in `hosts` unless --config names one]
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

/// A config, and which of its servers to pin.
struct Part {
    path: PathBuf,
    config: Config,
    servers: Vec<String>,
}

impl Pin {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let parts = self.parts(context)?;
        if self.interactive && terminal::Keyboard::attached().is_none() {
            return Err(Failure::usage("--interactive needs a terminal"));
        }
        let (mut surveys, mut failed, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
        for part in parts {
            let database = context.database(Some(&part.config))?;
            let (survey, silent) =
                Survey::take(&part.path, part.config, &database, &part.servers).await?;
            surveys.push(survey);
            for server in silent {
                failed.push(server.server);
                exit = server.failure.report();
            }
        }

        let may_ask = !(self.yes || self.dry_run || context.json);
        let person = if may_ask { Person::attached()? } else { None };
        let pinning = match person {
            Some(mut person) => self.ask(&mut surveys, &mut person).await?,
            None => self.print(&surveys, &failed, context)?,
        };
        Ok(if pinning == Exit::Done { exit } else { pinning })
    }

    fn parts(&self, context: &Context) -> Result<Vec<Part>> {
        let all = configs::all(context)?;
        let is_named =
            |name: &&str| self.servers.is_empty() || self.servers.iter().any(|it| it == name);
        let is_known = |name: &&String| all.iter().any(|(_, config)| configs::has(config, name));
        // They go to the main config, whose survey reports them.
        let mut unknown: Vec<_> = self
            .servers
            .iter()
            .filter(|name| !is_known(name))
            .cloned()
            .collect();
        let mut parts = Vec::new();
        for (path, config) in all {
            let mut servers = std::mem::take(&mut unknown);
            servers.extend(config.server_names().filter(is_named).map(str::to_owned));
            servers.sort();
            servers.dedup();
            if !servers.is_empty() {
                parts.push(Part {
                    path,
                    config,
                    servers,
                });
            }
        }
        if parts.is_empty() {
            return Err(Failure::usage("the config has no [mcp.NAME] table")
                .with_help("add one, or start from your hosts' servers with `init --from`"));
        }
        Ok(parts)
    }

    /// Writes what `person` accepts. It is done if the tools are pinned as they are now.
    async fn ask(&self, surveys: &mut [Survey], person: &mut Person) -> Result<Exit> {
        if self.interactive {
            terminal::tell(overview::changes(surveys));
            terminal::tell(overview::new_text_of_the_classified(surveys));
            classify::ask_about_each(surveys, person).await;
        } else if review(surveys, person).await? == Answer::Declined {
            terminal::remark("Nothing was written.");
            return Ok(Exit::Failed);
        }
        surveys.iter().try_for_each(accept)?;
        Ok(Exit::Done)
    }

    /// As [`ask`](Self::ask), with nobody to ask. Entries are added only under `--yes`.
    fn print(&self, surveys: &[Survey], failed: &[String], context: &Context) -> Result<Exit> {
        let servers = Vec::from_iter(surveys.iter().flat_map(Survey::to_json));
        let json = json!({"dry_run": self.dry_run, "servers": servers, "failed": failed});
        context.print(&json, || report(surveys))?;
        let mut listings = surveys.iter().flat_map(|survey| &survey.listings);
        if self.dry_run {
            return Ok(Exit::done_if(listings.all(|it| it.change_count() == 0)));
        }
        if self.yes {
            surveys.iter().try_for_each(accept)?;
            return Ok(Exit::Done);
        }
        surveys.iter().try_for_each(Survey::pin)?;
        if listings.any(|listing| !listing.suggestions.is_empty()) {
            terminal::remark("Pinned. The tools in the table are not offered until you accept it.");
            terminal::tell(next::lines(&[context.advice().command("mcp pin --yes")]));
        }
        Ok(Exit::Done)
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
