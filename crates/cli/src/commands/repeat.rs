//! `repeat`: letting a proxy's call be made again.

use clap::Args;
use stepgate_core::{Gate, RunId};

use super::decide::refuse_tools;
use super::flags::Actor;
use super::report::Report;
use crate::context::{Context, find_run_to_change};
use crate::exit::{Exit, Result};

#[derive(Debug, Args)]
pub(super) struct Repeat {
    /// The id of the earlier call, or a prefix of it. The host's message calls it the request
    run: RunId,
    #[command(flatten)]
    actor: Actor,
}

impl Repeat {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        refuse_tools()?;
        let config = context.config_if_any()?;
        let (database, key) = context.database_and_key(config.as_ref())?;
        let mut gate = Gate::builder(database.open_existing().await?);
        if let Some(key) = key {
            gate = gate.audit_key(key);
        }
        let gate = gate.build()?;
        let id = find_run_to_change(&gate.reader(), &self.run).await?;
        let next = stepgate_calls::permit_repeat(&gate, &id, &self.actor.name()).await?;
        Report::of(&next, &gate.reader())
            .await?
            .acknowledge("The same call may be made once more", context)
    }
}
