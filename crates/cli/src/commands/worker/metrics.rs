//! What a worker counts. No label holds text that a model or a user chose.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use stepgate_core::journal::{Entry, Event};
use stepgate_core::{Observer, Reason, Run, RunStatus, Timestamp, WorkerNews};

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

#[derive(Debug)]
pub(super) struct Metrics {
    registry: Registry,
    taken: Counters<1>,
    left: Counters<2>,
    lost: Counter,
    skipped: Counter,
    probes: Counter,
    calls: Counters<2>,
    cost: Counter<f64, AtomicU64>,
    queue_wait: Histogram,
    active: Gauge,
    store_up: Gauge,
    pub(super) queued: Gauge,
    is_stopping: AtomicBool,
    until_idle: bool,
    undone: AtomicU64,
}

/// Registers a new metric, and returns a handle to it.
fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(super) fn new(concurrency: usize, until_idle: bool) -> Self {
        let mut registry = Registry::with_prefix("stepgate");
        let to = &mut registry;
        let slots: Gauge = add(to, "concurrency", "How many runs it may drive at once");
        slots.set(concurrency.try_into().unwrap_or(i64::MAX));
        let metrics = Self {
            taken: add(to, "runs_taken", "Runs taken, by the status that they had"),
            left: add(
                to,
                "runs_left",
                "Runs that the worker released, by status and reason",
            ),
            lost: add(to, "runs_lost", "Runs that the worker could not continue"),
            skipped: add(to, "runs_skipped", "Runs that it could not read"),
            probes: add(to, "probes", "Runs queued to see whether an outage is over"),
            calls: add(to, "calls", "Attempts at tools, by how they ended"),
            cost: add(
                to,
                "model_cost_dollars",
                "What its requests to models have cost",
            ),
            queue_wait: {
                let waits = Histogram::new(exponential_buckets(0.005, 4.0, 9));
                let help = "How long runs were queued before it took them";
                to.register("queue_wait_seconds", help, waits.clone());
                waits
            },
            active: add(to, "runs_in_hand", "Runs that it is driving"),
            store_up: add(to, "store_up", "Whether the store answers"),
            queued: add(to, "runs_queued", "Queued runs of its agent, up to 1000"),
            is_stopping: AtomicBool::new(false),
            until_idle,
            undone: AtomicU64::new(0),
            registry,
        };
        metrics.store_up.set(1);
        metrics
    }

    pub(super) fn count(&self, news: WorkerNews<'_>) {
        match news {
            WorkerNews::Took { run, .. } => {
                self.active.inc();
                let labels = [("status", run.status.to_string())];
                self.taken.get_or_create(&labels).inc();
                if run.status == RunStatus::Queued {
                    self.queue_wait
                        .observe(Timestamp::now().since(run.updated_at).as_secs_f64());
                }
            }
            WorkerNews::Left { run, .. } => {
                self.active.dec();
                let reason = run.reason().map_or("", Reason::as_str).to_owned();
                let labels = [("status", run.status().to_string()), ("reason", reason)];
                self.left.get_or_create(&labels).inc();
            }
            WorkerNews::Lost { .. } => {
                self.active.dec();
                self.lost.inc();
                if self.is_stopping.load(Ordering::Relaxed) {
                    self.undone.fetch_add(1, Ordering::Relaxed);
                }
            }
            WorkerNews::Skipped { .. } => {
                self.skipped.inc();
                self.undone
                    .fetch_add(self.until_idle.into(), Ordering::Relaxed);
            }
            WorkerNews::Probing { .. } => _ = self.probes.inc(),
            WorkerNews::StoreDown { .. } => _ = self.store_up.set(0),
            WorkerNews::StoreBack => _ = self.store_up.set(1),
            _ => {}
        }
    }

    pub(super) fn active_runs(&self) -> i64 {
        self.active.get()
    }

    /// How many runs the worker left unfinished: those lost while stopping, and with `--until-idle`
    /// those skipped.
    pub(super) fn undone(&self) -> u64 {
        self.undone.load(Ordering::Relaxed)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    pub(super) fn mark_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// Whether the worker is ready. An error says why it takes no runs.
    pub(super) fn readiness(&self) -> Result<(), &'static str> {
        if self.is_stopping.load(Ordering::Relaxed) {
            Err("stopping")
        } else if self.store_up.get() == 0 {
            Err("the store does not answer")
        } else {
            Ok(())
        }
    }

    /// All metrics, in the OpenMetrics format.
    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

impl Observer for Metrics {
    fn event(&self, run: &Run, entry: &Entry) {
        let (call, end) = match &entry.event {
            Event::CallFinished(finished) => (finished.call, finished.end.as_str()),
            Event::CallInterrupted(interrupted) => (interrupted.call, "unknown"),
            Event::AttemptSettled(settled) => {
                self.cost.inc_by(settled.charged.cost.micros() as f64 / 1e6);
                return;
            }
            _ => return,
        };
        if let Some(call) = run.call(call) {
            let labels = [("tool", call.tool().to_owned()), ("end", end.to_owned())];
            self.calls.get_or_create(&labels).inc();
        }
    }
}
