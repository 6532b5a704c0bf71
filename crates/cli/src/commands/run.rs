//! `run`: starting a run.

use clap::Args;
use stepgate_config::{Config, Purpose};
use stepgate_core::{Driver, Error, Glob, Json, NewRun, RunId};

use super::breaks::Breaks;
use super::drive::{Drive, DriveOptions};
use super::flags::{label, not_blank};
use super::report::Report;
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::{servers, terminal};

#[derive(Debug, Args)]
pub(super) struct Run {
    /// What you want the agent to do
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
    /// Runs with the same scope share a history and a budget [default: the config's]
    #[arg(long, value_name = "NAME")]
    scope: Option<String>,
    /// The tools that the task needs; a mutation by any other then asks a person
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    task_tools: Option<Vec<String>>,
    /// Only queue the run, for a worker. With an --id, doing so twice queues one run
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    options: DriveOptions,
    #[command(flatten)]
    breaks: Breaks,
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        self.breaks.check(&self.options)?;
        let config = context.config()?;
        let database = context.database(Some(&config))?;
        let gate = config.gate(&database)?;
        let purpose = if self.detach {
            Purpose::Inspect
        } else {
            Purpose::Drive
        };
        let agents = config.agents(purpose, &database)?;
        if config.run_limits().scope_budget().is_some()
            && self.scope.is_none()
            && config.scope().is_none()
        {
            return Err(Failure::usage("the config's `scope_budget` needs a scope")
                .with_help("give `scope` in [agent], or --scope"));
        }
        let mut run = config
            .new_run(NewRun::new(&self.goal))
            .context(self.context.clone().unwrap_or_default())
            .requester(self.options.actor.name());
        let id = match &self.id {
            Some(id) => id.clone(),
            None => RunId::random().map_err(Error::from)?,
        };
        run = run.id(id.clone());
        if let Some(scope) = &self.scope {
            run = run.scope(scope);
        }
        if let Some(names) = &self.task_tools {
            run = run.task_tools(known_tools(names, &config)?);
        }
        for (key, value) in &self.label {
            run = run.label(key, value);
        }
        run.check().map_err(Error::from)?;

        let mut bridges = Vec::new();
        if !self.detach {
            agents.verifier.check_checklist().map_err(Failure::usage)?;
            let warnings = config.lacks_of(&agents.verifier).await;
            warnings.iter().for_each(terminal::warn);
            bridges.clone_from(&gate.bridges);
        }
        let running = async {
            let store = database.open().await?;
            // Refuse a taken id early, or the breakpoints would be stored on the existing run.
            if self.breaks.are_given() && store.head(&id).await?.is_some() {
                return Err(Error::AlreadyExists(id).into());
            }
            let gate = gate.over(store, &agents);
            let (gate, debugger) = if self.breaks.are_given() {
                self.breaks.gate(gate, &id, &self.options).await?
            } else {
                (gate.build()?, None)
            };
            let driver = Driver::new(gate, agents.team);
            if self.detach {
                let reader = driver.gate().reader();
                let (done, queued) = match driver.enqueue(run).await {
                    Err(Error::AlreadyExists(id)) => match reader.run(&id).await? {
                        earlier if self.asks_for(&earlier, &config) => ("Already created", earlier),
                        _ => return Err(Error::AlreadyExists(id).into()),
                    },
                    queued => ("Created", queued?),
                };
                return Report::of(&queued, &reader)
                    .await?
                    .acknowledge(done, context);
            }
            Drive::new(context, &config, driver, debugger, &self.options)?
                .start(run)
                .await
        };
        servers::connected(bridges, running).await
    }

    /// Whether `run` is what this command would have created.
    fn asks_for(&self, run: &stepgate_core::Run, config: &Config) -> bool {
        run.goal() == self.goal
            && run.agent().name == config.agent_id().name
            && *run.context() == self.context.clone().unwrap_or_default()
            && *run.labels() == self.label.iter().cloned().collect()
            && match self.scope.as_deref().or(config.scope()) {
                None if config.scopes_each_run() => true,
                scope => run.scope() == scope,
            }
    }
}

/// An empty name stands for none, so `--task-tools ''` asks about every mutation.
fn known_tools<'a>(names: &'a [String], config: &Config) -> Result<Vec<&'a str>> {
    let (tools, names) = (config.specs()?, names.iter().map(|name| name.trim()));
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
    let is_known = |name: &str| {
        tools
            .specs()
            .iter()
            .any(|tool| Glob::lenient(name).matches(tool.name()))
    };
    match names.iter().find(|name| !is_known(name)) {
        Some(name) => Err(Failure::usage(format!(
            "--task-tools names `{name}`, which matches no tool"
        ))
        .with_help("`stepgate check` lists the tools")),
        None => Ok(names),
    }
}
