//! `plan`: a run's plan, and what its checks last found.

use clap::{Args, ValueEnum};
use stepgate_core::{Error, RunId};
use stepgate_plan::Plan;

use crate::context::{Context, find_run};
use crate::display;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, prose};

#[derive(Debug, Args)]
pub(super) struct ShowPlan {
    /// The run's id, or a prefix of it
    run: RunId,
    /// Print it as a document
    #[arg(long, value_enum, conflicts_with = "json")]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Json,
    #[value(alias = "yml")]
    Yaml,
    /// A checklist
    #[value(alias = "md")]
    Markdown,
}

impl ShowPlan {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let reader = context.reader().await?;
        let id = find_run(&reader, &self.run).await?;
        let journal = reader.journal(&id).await?;
        let journal = journal.masked();
        let plan = Plan::of(journal.run()).map_err(Failure::error)?;
        let damage = journal.damage().cloned().map(Error::Damaged);
        let Some(plan) = plan else {
            let none = Failure::error(format!("run {id} has no plan and no checks"));
            let none = none.with_help("add [plan] or [[check]] to the config to get them");
            return Err(damage.map_or(none, Into::into));
        };
        match self.format.or(context.json.then_some(Format::Json)) {
            None => terminal::print(display::plan::lines(&journal.run().summary(), &plan))?,
            Some(Format::Json) => terminal::print_json(&plan)?,
            Some(Format::Markdown) => terminal::print(prose(&plan.to_markdown()))?,
            Some(Format::Yaml) => {
                let yaml = serde_saphyr::to_string(&plan).map_err(Failure::error)?;
                terminal::print(prose(&yaml))?
            }
        };
        damage.map_or(Ok(Exit::Done), |damage| Err(damage.into()))
    }
}
