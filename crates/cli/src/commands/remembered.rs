//! `remembered` and `revoke`: the approvals that allow later calls.

use clap::Args;
use stepgate_core::{ApprovalId, RunId, Timestamp};

use super::flags::Actor;
use crate::context::Context;
use crate::display::remembered::entry;
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Tone};

pub(super) async fn list(context: &Context) -> Result<Exit> {
    let all = context.reader().await?.remembered().await?;
    if all.is_empty() && !context.json {
        terminal::remark("No approval is remembered.");
        return Ok(Exit::Done);
    }
    let entries = || Vec::from_iter(all.iter().map(|it| entry(it, Timestamp::now())));
    context.print(&all, || entries().join(&Line::default()))?;
    Ok(Exit::Done)
}

#[derive(Debug, Args)]
pub(super) struct Revoke {
    /// The run in which it was given, or a prefix of its id
    run: RunId,
    /// The approval, such as ap_2_0 [default: each of the run's that is remembered]
    #[arg(long, value_name = "ID")]
    approval: Option<ApprovalId>,
    #[command(flatten)]
    actor: Actor,
}

impl Revoke {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (operator, id) = super::decide::operator_for(context, &self.run).await?;
        let mut revoked = operator.reader().remembered().await?;
        revoked.retain(|it| it.run == id && self.approval.is_none_or(|only| only == it.approval));
        operator
            .revoke(&id, self.approval, &self.actor.name())
            .await?;
        let lines = revoked
            .iter()
            .map(|it| Line::new(Tone::Strong, "Revoked").plain(format!(": {}", it.allows())));
        context.print(&revoked, || Vec::from_iter(lines))?;
        Ok(Exit::Done)
    }
}
