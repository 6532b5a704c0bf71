//! `run`: starting a run.

use clap::Args;
use stepgate_core::{Driver, Json, NewRun, RunId};

use super::drive::{Drive, Manner};
use super::flags::{label, not_blank};
use super::report::Report;
use crate::config::Purpose;
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::servers;

#[derive(Debug, Args)]
pub(super) struct Run {
    /// What the agent is to achieve
    #[arg(value_parser = not_blank)]
    goal: String,
    /// The run's id, which can be used only once [default: a random one]
    #[arg(long)]
    id: Option<RunId>,
    /// A label to find the run by; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// A value that is recorded with the run and that the model never sees
    #[arg(long, value_name = "JSON", value_parser = Json::parse)]
    context: Option<Json>,
    /// Only queue the run
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    manner: Manner,
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let database = context.database(Some(&config))?;
        let gate = config.gate(&database)?;
        let agent = config.agent(if self.detach {
            Purpose::Inspect
        } else {
            Purpose::Drive
        })?;
        let mut run = NewRun::new(self.goal)
            .context(self.context.unwrap_or_default())
            .requested_by(self.manner.actor.name());
        if let Some(id) = self.id {
            run = run.id(id);
        }
        for (key, value) in self.label {
            run = run.label(key, value);
        }
        run.check().map_err(stepgate_core::Error::from)?;

        let bridges = if self.detach {
            Vec::new()
        } else {
            gate.bridges.clone()
        };
        let running = async {
            let driver = Driver::new(gate.over(database.open().await?)?, agent);
            if self.detach {
                let queued = driver.enqueue(run).await?;
                return Report::of(&queued, &driver.gate().reader())
                    .await?
                    .acknowledge("Created", context);
            }
            Drive::new(context, &config, driver, &self.manner)?
                .start(run)
                .await
        };
        servers::connected(bridges, running).await
    }
}
