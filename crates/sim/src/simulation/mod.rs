//! Deterministic simulation of the core.
//!
//! A seed decides everything: the workload, the limits, which faults are on, and each delay.
//! Several executors, callers and operators then work on one store, on one thread and in virtual
//! time. A schedule has two phases. In the *storm*, faults are injected. In the *calm* that follows
//! there are none, and every run must end. A ledger that shares no state with the runtime sees all
//! that reaches a tool, a model or the store, and checks promises 1 to 6 against it.

mod actors;
mod fault;
mod ledger;
mod life;
mod link;
mod outside;
mod plan;
mod process;
mod report;
mod world;

use std::sync::Arc;
use std::time::Duration;

use stepgate_core::{BoxError, SqliteStore};
use stepgate_testkit::{MemoryStore, VirtualClock};
use tokio::task::JoinSet;

pub use report::{Promise, Report, Tally, Violation};
use world::World;

/// The storm ends by then, in virtual time, however few operations it has seen.
const STORM: Duration = Duration::from_secs(60);
/// How long the calm may last before a run counts as stuck.
const CALM: Duration = Duration::from_secs(300);

/// The store beneath a simulation. A seed gives the same schedule on each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The test kit's memory store, which is several times faster.
    Memory,
    /// The real SQLite store, in memory.
    Sqlite,
}

/// Runs the schedule of `seed`. With `narrate`, the report tells all that happened.
pub fn simulate(seed: u64, backend: Backend, narrate: bool) -> Result<Report, BoxError> {
    let clock = VirtualClock::new();
    let store: Box<dyn stepgate_core::store::Store> = match backend {
        Backend::Memory => Box::new(MemoryStore::new().with_lease_clock(clock.clone())),
        Backend::Sqlite => {
            Box::new(pollster::block_on(SqliteStore::in_memory())?.with_lease_clock(clock.clone()))
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()?;
    runtime.block_on(async {
        let world = Arc::new(World::new(seed, store.into(), clock, narrate)?);
        play(&world).await;
        world.audit();
        Ok(world.ledger().report())
    })
}

async fn play(world: &Arc<World>) {
    let mut actors = JoinSet::new();
    for _ in 0..world.plan.executors {
        actors.spawn(process::supervise(world.clone(), actors::execute));
    }
    for &name in &outside::OPERATORS[..world.plan.operators] {
        let operate = move |process| actors::operate(process, name);
        actors.spawn(process::supervise(world.clone(), operate));
    }
    for _ in 0..world.plan.callers {
        match world.plan.keys {
            Some(_) => actors.spawn(process::supervise(world.clone(), actors::serve)),
            None => actors.spawn(process::supervise(world.clone(), actors::call)),
        };
    }

    let settle = async {
        let storm = world.until(|| world.is_calm() || world.ledger().is_over());
        let _ = tokio::time::timeout(STORM, storm).await;
        world.calm_down();
        // What is still on its way to a tool or the store must do no harm either. A single call that
        // lands that late is a new run, which must then end too.
        for _ in 0..3 {
            let rest = tokio::time::timeout(CALM, world.until(|| world.ledger().is_over())).await;
            tokio::time::sleep(4 * plan::LEASE).await;
            if rest.is_err() || world.ledger().is_over() {
                break;
            }
        }
    };
    tokio::select! {
        biased;
        () = settle => {}
        Some(Err(panic)) = actors.join_next() => world.ledger().violate(Promise::Finishes, panic),
    }
    actors.shutdown().await;
}
