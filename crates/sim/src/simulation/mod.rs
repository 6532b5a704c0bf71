//! Deterministic simulation of the core.
//!
//! A seed decides everything: the workload, the limits, which faults are on, and each delay.
//! Several executors, callers and operators then work on one store, on one thread and in virtual
//! time. A schedule has two phases. In the *storm*, faults are injected. In the *calm* that follows
//! there are none, and every run must end. A ledger that shares no state with the runtime sees all
//! that reaches a tool, a model or the store, and checks promises 1 to 6 against it.
//!
//! In every second schedule, one or two more processes send up to three single calls again and again, as a proxy
//! does for a host that keeps retrying. In two thirds of those, the processes answer callers instead, which run the
//! tools themselves. A caller sends each request to any process until it hears an answer. It may vanish, stall past
//! its lease, or report twice. Either its key or its conversation alone keeps a call from running twice.
//!
//! | Where | Faults |
//! |---|---|
//! | a process | a crash; a stall, often past its lease; its clock set forward or back; a stricter policy or other tools than its neighbour's; a cap that its neighbour lacks |
//! | all processes | a power cut, which loses every commit that is not yet synced |
//! | the store | failed reads and commits; outages; a commit that lands though it is reported as failed, at once or later; its clock set forward or back |
//! | a tool | an error, a panic or a hang, before or after its effect; an effect that lands after its caller died |
//! | a model | each class of failure; usage that is missing, absurd or beyond the estimate |
//! | a caller's loop | a future dropped halfway; a session interrupted, closed, or used again after an error |
//! | an interceptor | edited arguments and requests; injected results |
//! | operators | racing approvals, edits, rejections, pauses, messages and cancels; stale answers and wrong hashes |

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
