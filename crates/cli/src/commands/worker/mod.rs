//! `worker`: the library's worker as a service.

mod endpoints;
mod log;
mod metrics;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures_util::StreamExt;
use stepgate_config::{AnyStore, Config, Database, Purpose, Stamps};
use stepgate_core::{Driver, Interrupt, Run, Timestamp, WorkerNews};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tracing::{info, warn};

use super::flags::{self, address};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::notify::Notifier;
use crate::reload::Changes;
use crate::servers;
use crate::terminal::Signals;
use metrics::Metrics;

/// Notifications are sent concurrently, so that a slow one does not hold up the rest.
const NOTICES_AT_ONCE: usize = 8;

#[derive(Debug, Args)]
pub(super) struct Work {
    /// Exit when there is no more work
    #[arg(long)]
    until_idle: bool,
    /// How many runs to drive at once [default: the config's, else 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Serve /healthz, /readyz and /metrics at this address or port [default: 127.0.0.1:8760]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8760", value_parser = address)]
    listen: Option<SocketAddr>,
}

impl Work {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let stamps = Stamps::of_config(&context.config_path());
        let first = context.config()?;
        let database = context.database(Some(&first))?;
        check(&first, &database)?;
        log::start(context.json);
        let listener = match self.listen {
            Some(address) => Some(flags::listen(address).await?.into_std()?),
            None => None,
        };
        let concurrency = self.concurrency.unwrap_or(first.worker().concurrency).get();
        let slow = database
            .clone()
            .on_wait(|waiting_for| warn!(waiting_for, "store_slow"));
        let mut shift = Shift {
            until_idle: self.until_idle,
            concurrency,
            metrics: Arc::new(Metrics::new(concurrency, self.until_idle)),
            store: slow.open().await?,
            listener,
            database: &database,
            changes: Changes::of(&first, &database, stamps),
            signals: Signals::catch()?,
            has_started: false,
        };
        let (mut config, mut earlier) = (Some(first.clone()), None);
        while let Some(current) = config {
            shift.has_started = false;
            (config, earlier) = match (shift.work(&current).await, earlier) {
                // Only starting shows whether its servers can be reached.
                (Err(error), Some(earlier)) if !shift.has_started => {
                    warn!(%error, "config_refused");
                    (Some(earlier), None)
                }
                (next, _) => (next?, Some(current)),
            };
        }
        let undone = shift.metrics.undone();
        info!(undone, "stopped");
        Ok(Exit::done_if(undone == 0))
    }
}

fn check(config: &Config, database: &Database) -> Result<()> {
    config.gate(database)?;
    config.agents(Purpose::Drive, database)?;
    Ok(Notifier::of(config).map(drop)?)
}

/// What stays the same when the config changes.
struct Shift<'a> {
    until_idle: bool,
    concurrency: usize,
    metrics: Arc<Metrics>,
    store: AnyStore,
    listener: Option<std::net::TcpListener>,
    database: &'a Database,
    changes: Changes<'a>,
    signals: Signals,
    /// Whether it has got as far as taking runs under the latest config.
    has_started: bool,
}

impl Shift<'_> {
    /// Works under `config`, and gives the config to go on under, if it stopped because there is a new one.
    async fn work(&mut self, config: &Config) -> Result<Option<Config>> {
        let Self {
            until_idle,
            concurrency,
            ref metrics,
            ref store,
            database,
            ..
        } = *self;
        let (name, db) = (config.agent_id().name, database.to_string());
        let (plan, agents) = (
            config.gate(database)?,
            config.agents(Purpose::Drive, database)?,
        );
        let notifier = Notifier::of(config)?.on_warning(|error| warn!(%error, "notify_failed"));
        let listener = self
            .listener
            .as_ref()
            .map(|it| TcpListener::from_std(it.try_clone()?))
            .transpose()?;
        let listen = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let (changes, signals, has_started) =
            (&mut self.changes, &mut self.signals, &mut self.has_started);

        servers::connected(plan.bridges.clone(), async {
            let gate = plan.over(store.clone(), &agents).observer(metrics.clone()).build()?;
            let (waiting, waits) = mpsc::unbounded_channel();
            let counts = metrics.clone();
            let on_news = move |news: WorkerNews<'_>| {
                counts.count(news);
                if let WorkerNews::Left { run, since, .. } = news
                    && (run.waiting_for().is_some() || run.pending_approvals().next().is_some())
                {
                    let _ = waiting.send((run.clone(), since));
                }
            };
            let worker = config.worker().builder(Driver::new(gate, agents.team));
            let worker = worker.concurrency(concurrency).on_news(on_news).build()?;
            let interrupt = worker.interrupt();
            // Dropping the worker at the end closes the channel, which ends `send_notices`.
            let working = async move {
                if until_idle {
                    worker.run_until_idle().await
                } else {
                    worker.run().await
                }
            };
            info!(agent = name, db, concurrency, listen = listen.map(|it| it.to_string()), "started");
            *has_started = true;
            let mut next = None;
            let reloading = async {
                loop {
                    match changes.next(|it| check(it, database)).await {
                        Ok(config) => next = Some(config),
                        Err(error) => warn!(%error, "config_refused"),
                    }
                    if next.is_some() {
                        info!("config_changed");
                        interrupt.stop();
                    }
                }
            };
            tokio::select! {
                () = reloading => {}
                (worked, ()) = async { tokio::join!(working, send_notices(&notifier, waits)) } => worked?,
                never = endpoints::serve(listener, metrics, store, &name) => match never {},
                () = stop_on_request(&interrupt, signals, config.worker().grace(), metrics) => {
                    return Err(Failure::error("stopped with runs still held"));
                }
            }
            Ok(next.filter(|_| !metrics.is_stopping()))
        })
        .await
    }
}

async fn send_notices(notifier: &Notifier, mut waits: mpsc::UnboundedReceiver<(Run, Timestamp)>) {
    let waits = futures_util::stream::poll_fn(|task| waits.poll_recv(task));
    let tell = |(run, since)| async move { notifier.notify_waits(&run, since).await };
    waits.for_each_concurrent(NOTICES_AT_ONCE, tell).await;
}

/// Shuts the worker down in stages. The first signal lets runs finish, and the second abandons their
/// calls. This returns on the third, which exits at once.
async fn stop_on_request(
    interrupt: &Interrupt,
    signals: &mut Signals,
    grace: Duration,
    metrics: &Metrics,
) {
    signals.next().await;
    interrupt.finish();
    metrics.mark_stopping();
    info!(runs = metrics.active_runs(), "finishing");
    if tokio::time::timeout(grace, signals.next()).await.is_err() {
        interrupt.stop();
        warn!(runs = metrics.active_runs(), "waiting_for_mutations");
        signals.next().await;
    }
    interrupt.abandon();
    warn!(runs = metrics.active_runs(), "abandoning");
    signals.next().await;
}
