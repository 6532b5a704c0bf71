//! `review`: auditing a run from its record.

use clap::Args;
use stepgate_config::{Config, Purpose};
use stepgate_core::{Error, RunId};
use stepgate_plan::{Bundle, Reviewer};

use crate::context::{Context, find_run};
use crate::display;
use crate::exit::{Exit, Failure, Result};
use crate::terminal;

#[derive(Debug, Args)]
pub(super) struct Review {
    /// The run's id, or a prefix of it
    run: RunId,
    /// Print what the reviewers would get, as JSON, and review nothing
    #[arg(long, conflicts_with_all = ["model", "no_model"])]
    bundle: bool,
    #[command(flatten)]
    panel: ReviewerFlags,
}

/// Who reviews.
#[derive(Debug, Args)]
pub(super) struct ReviewerFlags {
    /// A profile of the config to review with [default: its `review.model`, else the agent's model]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only check the journal, and ask no model
    #[arg(long, conflicts_with = "model")]
    no_model: bool,
}

impl ReviewerFlags {
    pub(super) fn is_chosen(&self) -> bool {
        self.model.is_some() || self.no_model
    }

    pub(super) fn reviewer(&self, config: Option<&Config>) -> Result<Reviewer> {
        match config.filter(|_| !self.no_model) {
            Some(config) => (config.reviewer(self.model.as_deref(), Purpose::Drive))
                .map_err(|error| Failure::from(error).with_help("--no-model reviews without one")),
            None if self.model.is_some() => Err(Failure::usage("--model needs a config")),
            None => Ok(Reviewer::new()),
        }
    }
}

impl Review {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config_if_any()?;
        let reader = context.reader_under(config.as_ref()).await?;
        let id = find_run(&reader, &self.run).await?;
        let journal = reader.journal(&id).await?;
        if self.bundle {
            terminal::print_json(&Bundle::of(&journal))?;
            return Ok(Exit::Done);
        }
        let reviewer = self.panel.reviewer(config.as_ref())?;
        let chain = match reader.verify(&id).await {
            Ok(_) => Ok(()),
            Err(Error::Damaged(damage)) => Err(damage.to_string()),
            Err(error) => return Err(error.into()),
        };
        let report = reviewer.review(&journal, chain).await?;
        context.print(&report, || display::review::lines(&report))?;
        Ok(Exit::done_if(report.passed))
    }
}
