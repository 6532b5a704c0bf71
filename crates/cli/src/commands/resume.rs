//! `resume`: going on with a run, and raising its limits.

use std::num::NonZeroU64;

use clap::Args;
use stepgate_config::{Config, Dollars, Purpose, Span};
use stepgate_core::{Driver, Error, Limits, Operator, Reader, RunId, RunStatus, RunSummary};
use stepgate_view::Source;

use super::breaks::Breaks;
use super::control::Selection;
use super::decide::refuse_tools;
use super::drive::{Drive, DriveOptions};
use crate::context::{Context, find_run_to_change};
use crate::exit::{Exit, Failure, Result};
use crate::{servers, terminal};

#[derive(Debug, Args)]
pub(super) struct Resume {
    /// Only queue the run again, for a worker
    #[arg(long)]
    detach: bool,
    /// If another process holds the run, wait for its lease to end
    #[arg(long, conflicts_with = "detach")]
    wait: bool,
    #[command(flatten)]
    options: DriveOptions,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    breaks: Breaks,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The most steps, in all
    #[arg(long, value_name = "N")]
    max_steps: Option<NonZeroU64>,
    /// The most requests to the model, retries included
    #[arg(long, value_name = "N")]
    max_model_calls: Option<u64>,
    /// The most tokens, input and output together
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The most that the model may cost, such as 0.50
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<Dollars>,
    /// The most time at work, not counting waits
    #[arg(long, value_name = "DURATION")]
    max_active_time: Option<Span>,
    /// The most time since the run was created
    #[arg(long, value_name = "DURATION")]
    max_elapsed_time: Option<Span>,
}

impl Resume {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        refuse_tools()?;
        self.breaks.check(&self.options)?;
        if let Some(run) = self.proxy_run(context).await {
            let exit = self.queue(context).await?;
            terminal::remark(match run.pending_approvals {
                0 => "The host's next identical call runs it.",
                _ => "Once it is approved, the host's next identical call runs it.",
            });
            return Ok(exit);
        }
        if self.detach {
            return self.queue(context).await;
        }
        let name = self
            .selection
            .single()
            .ok_or_else(|| Failure::usage("filters and --dry-run need --detach"))?;
        let config = context.config()?;
        let database = context.database(Some(&config))?;
        let gate = config.gate(&database)?;
        let agents = config.agents(Purpose::Drive, &database)?;
        self.check_price(&config)?;
        let store = database.open_existing().await?;
        servers::connected(gate.bridges.clone(), async {
            let id = find_run_to_change(&Reader::new(store.clone()), name).await?;
            let gate = gate.over(store, &agents);
            let (gate, debugger) = self.breaks.gate(gate, &id, &self.options).await?;
            self.raise_limits(&gate.operator(), &id, Some(&config))
                .await?;
            let driver = Driver::new(gate, agents.team);
            let drive = Drive::new(context, &config, driver, debugger, &self.options)?;
            drive.resume(&id, self.wait).await
        })
        .await
    }

    /// The named run, if it belongs to a proxy and so has no agent to drive it. Errors are ignored here,
    /// because the normal path meets and reports them.
    async fn proxy_run(&self, context: &Context) -> Option<RunSummary> {
        let name = self.selection.single()?;
        let config = context.config().ok();
        let reader = context.reader_under(config.as_ref()).await.ok()?;
        let id = find_run_to_change(&reader, name).await.ok()?;
        let run = reader.summary(&id).await.ok()?;
        Source::is_single_call(&run).then_some(run)
    }

    async fn queue(&self, context: &Context) -> Result<Exit> {
        let config = context.config_if_any()?;
        let with_a_model = config.as_ref().filter(|config| config.model().is_some());
        with_a_model.map_or(Ok(()), |config| self.check_price(config))?;
        let operator = context.operator_under(config.as_ref()).await?;
        let by = self.options.actor.name();
        let unpause = async |id: &RunId| {
            self.raise_limits(&operator, id, config.as_ref()).await?;
            operator.unpause(id, &by).await
        };
        let is_paused = |run: &RunSummary| run.status == RunStatus::Paused;
        self.selection
            .apply(context, &operator.reader(), "Resumed", is_paused, unpause)
            .await
    }

    fn check_price(&self, config: &Config) -> Result<()> {
        if self.limits.max_cost.is_some() && config.price()?.is_none() {
            return Err(Failure::usage(
                "--max-cost needs a `price` in the config's [model]",
            ));
        }
        Ok(())
    }

    async fn raise_limits(
        &self,
        operator: &Operator,
        id: &RunId,
        config: Option<&Config>,
    ) -> Result<(), Error> {
        let run = operator.reader().run(id).await?;
        // The config's limits apply only to its own agent's runs, and not to a child, which gets a share
        // of its parent's.
        let own_config = config
            .filter(|config| config.agent_id().name == run.agent().name && run.parent().is_none());
        let raised = own_config.map_or_else(
            || run.limits().clone(),
            |config| config.limits().raise(run.limits()),
        );
        let limits = self.limits.over(&raised);
        if limits == *run.limits() || run.status().is_final() {
            return Ok(());
        }
        operator
            .set_limits(id, &limits, &self.options.actor.name())
            .await?;
        if *operator.reader().run(id).await?.limits() != limits {
            terminal::warn(format!(
                "run {id} gets only what its parent has left for it; raise the parent's limits first"
            ));
        }
        if raised != *run.limits() {
            terminal::remark(format!("The config raises the limits of run {id}"));
        }
        Ok(())
    }
}

impl LimitFlags {
    fn over(&self, limits: &Limits) -> Limits {
        let time = |flag: Option<Span>| flag.map(|span| span.0);
        (limits.clone())
            .with_max_steps(self.max_steps.map_or(limits.max_steps(), NonZeroU64::get))
            .with_max_model_calls(self.max_model_calls.or(limits.max_model_calls()))
            .with_max_tokens(self.max_tokens.or(limits.max_tokens()))
            .with_max_cost(self.max_cost.map(|cost| cost.0).or(limits.max_cost()))
            .with_max_active_time(time(self.max_active_time).or(limits.max_active_time()))
            .with_max_elapsed_time(time(self.max_elapsed_time).or(limits.max_elapsed_time()))
    }
}
