//! `reply`, `steer`, `pause` and `cancel`, and choosing the runs that a command applies to.

use clap::Args;
use stepgate_core::{Error, Reader, Reason, Refusal, RunId, RunStatus, RunSummary};

use super::decide::{operator_for, refuse_tools};
use super::flags::{Actor, Filters, not_blank};
use super::report::acknowledge;
use super::runs::print_list;
use crate::context::{Context, find_run_to_change};
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal;

#[derive(Debug, Args)]
pub(super) struct Message {
    /// The run's id, or a prefix of it
    run: RunId,
    /// What the agent is told
    #[arg(value_parser = not_blank, allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    actor: Actor,
}

#[derive(Debug, Args)]
pub(super) struct Reply {
    #[command(flatten)]
    message: Message,
    /// Reply only if the question of this step is still open
    #[arg(long, value_name = "N")]
    step: Option<usize>,
}

impl Reply {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let Message { run, text, actor } = &self.message;
        let (operator, id) = operator_for(context, run).await?;
        let run = match self.step {
            Some(step) => operator.reply_to(&id, step, text, &actor.name()).await?,
            None => operator.reply(&id, text, &actor.name()).await?,
        };
        acknowledge("Replied", run, &operator.reader(), context).await
    }
}

impl Message {
    pub(super) async fn steer(self, context: &Context) -> Result<Exit> {
        let (operator, id) = operator_for(context, &self.run).await?;
        let run = operator.steer(&id, &self.text, &self.actor.name()).await?;
        acknowledge("Message left", run, &operator.reader(), context).await
    }
}

#[derive(Debug, Args)]
pub(super) struct Control {
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    selection: Selection,
}

impl Control {
    pub(super) async fn pause(self, context: &Context) -> Result<Exit> {
        refuse_tools()?;
        let (operator, by) = (context.operator().await?, self.actor.name());
        let pause = async |id: &RunId| operator.pause(id, &by).await;
        // A run that an outage paused still counts as going, because a worker would retry it.
        let is_going = |run: &RunSummary| match run.status {
            RunStatus::Paused => run.reason == Some(Reason::ModelUnavailable),
            status => !status.is_final(),
        };
        self.selection
            .apply(context, &operator.reader(), "Paused", is_going, pause)
            .await
    }

    pub(super) async fn cancel(self, context: &Context) -> Result<Exit> {
        refuse_tools()?;
        let (operator, by) = (context.operator().await?, self.actor.name());
        let cancel = async |id: &RunId| operator.cancel(id, &by).await;
        let is_open = |run: &RunSummary| !run.status.is_final();
        self.selection
            .apply(context, &operator.reader(), "Cancelled", is_open, cancel)
            .await
    }
}

/// One run by its name, or all that match filters.
#[derive(Debug, Args)]
pub(super) struct Selection {
    /// The run's id, or a prefix of it
    #[arg(required_unless_present_any = Filters::IDS, conflicts_with_all = Filters::IDS)]
    run: Option<RunId>,
    /// List the runs that would be changed, and change none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Selection {
    /// The name of the run to act on, unless this is a dry run or filters choose.
    pub(super) fn single(&self) -> Option<&RunId> {
        self.run.as_ref().filter(|_| !self.dry_run)
    }

    /// Runs `command` on the selected runs. Filters select only runs for which `concerns` is true.
    pub(super) async fn apply(
        &self,
        context: &Context,
        reader: &Reader,
        done: &str,
        concerns: impl Fn(&RunSummary) -> bool,
        command: impl AsyncFn(&RunId) -> Result<RunSummary, Error>,
    ) -> Result<Exit> {
        if let Some(name) = self.single() {
            let run = command(&find_run_to_change(reader, name).await?).await?;
            return acknowledge(done, run, reader, context).await;
        }
        let mut chosen = match &self.run {
            Some(name) => {
                let id = find_run_to_change(reader, name).await?;
                vec![reader.summary(&id).await?]
            }
            None => self.filters.runs(reader).await?,
        };
        chosen.retain(concerns);
        if self.dry_run {
            let count = counted(chosen.len(), "run");
            print_list(context, reader, chosen).await?;
            let done = done.to_lowercase();
            terminal::remark(format!("{count} would be {done}. Nothing was changed."));
            return Ok(Exit::Done);
        }

        let mut exit = Exit::Done;
        let mut changed = Vec::new();
        for run in chosen {
            match command(&run.id).await {
                Ok(run) => changed.push(run),
                Err(Error::Refused(Refusal::Ended(_))) => {}
                Err(error) => exit = Failure::error(format!("{}: {error}", run.id)).report(),
            }
        }
        let count = counted(changed.len(), "run");
        print_list(context, reader, changed).await?;
        terminal::remark(format!("{done} {count}."));
        Ok(exit)
    }
}
