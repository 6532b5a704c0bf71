//! What runs cost while they wait, and to take up again.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use stepgate_core::{Answer, Driver, RunStatus, SqliteStore};
use tokio::task::JoinSet;

use super::{memory_kib, millis};
use crate::{Scratch, Workload};

/// How many runs are started at once to fill a store.
const BATCH: usize = 100;

/// What it took to go on with a long run.
#[derive(Debug, Serialize)]
pub struct Resume {
    /// The steps that it had.
    pub steps: usize,
    /// From opening the store until the run had made its approved call and completed.
    pub ms: f64,
}

/// Resumes a run of `steps` steps in a fresh store and gate, which checks its whole chain.
pub async fn resume(steps: usize, result_bytes: usize, dir: &Path) -> Result<Resume> {
    let scratch = Scratch::within(dir)?;
    let workload = Workload::new(steps, result_bytes).ending_in_a_wait();
    let id = {
        let driver = workload.driver(scratch.store().await?)?;
        let run = workload.run(&driver).await?;
        for asked in run.pending_approvals() {
            let answer = Answer::new("bench", asked.hash());
            driver.gate().operator().approve(run.id(), &answer).await?;
        }
        run.id().clone()
    };

    let began = Instant::now();
    let driver = workload.driver(scratch.store().await?)?;
    let run = driver.resume(&id).await?;
    let ms = millis(began.elapsed());
    ensure!(
        run.status() == RunStatus::Completed,
        "the run is {}",
        run.status()
    );
    Ok(Resume { steps, ms })
}

/// The memory of a process beside runs that wait.
#[derive(Debug, Serialize)]
pub struct Waiting {
    /// How many runs were added between the two readings.
    pub runs: usize,
    /// With as many runs waiting already, by when SQLite's page cache is full.
    pub rss_kib_before: Option<u64>,
    /// With twice as many.
    pub rss_kib_after: Option<u64>,
}

/// Leaves twice `runs` runs waiting for an approval, in one gate that stays open.
pub async fn waiting(runs: usize, dir: &Path) -> Result<Waiting> {
    let scratch = Scratch::within(dir)?;
    let workload = Workload::new(1, 64).ending_in_a_wait();
    let driver = workload.driver(scratch.store().await?)?;
    start_many(workload, &driver, runs).await?;
    let rss_kib_before = memory_kib("VmRSS");
    start_many(workload, &driver, runs).await?;
    Ok(Waiting {
        runs,
        rss_kib_before,
        rss_kib_after: memory_kib("VmRSS"),
    })
}

/// Makes a database of `runs` short runs, of which every tenth waits for an approval.
pub async fn fill(runs: usize, database: &Path) -> Result<()> {
    ensure!(!database.exists(), "{} exists already", database.display());
    let store = SqliteStore::open(database).await?;
    let completing = Workload::new(1, 64);
    let waiting = completing.ending_in_a_wait();
    let drivers = [completing.driver(store.clone())?, waiting.driver(store)?];
    for done in (0..runs).step_by(10 * BATCH) {
        let count = (runs - done).min(10 * BATCH);
        start_many(completing, &drivers[0], count - count / 10).await?;
        start_many(waiting, &drivers[1], count / 10).await?;
    }
    Ok(())
}

async fn start_many(workload: Workload, driver: &Driver, runs: usize) -> Result<()> {
    let mut tasks = JoinSet::new();
    for _ in 0..runs {
        if tasks.len() >= BATCH {
            tasks.join_next().await.transpose()?.transpose()?;
        }
        let driver = driver.clone();
        tasks.spawn(async move { workload.run(&driver).await.map(drop) });
    }
    tasks.join_all().await.into_iter().collect()
}
