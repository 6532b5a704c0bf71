//! What a durable step costs, and the least that it could.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use stepgate_core::Driver;
use tokio::task::JoinSet;

use super::bare::Floor;
use super::{memory_kib, tenths};
use crate::{Scratch, Workload};

/// What some steps cost.
#[derive(Debug, Serialize)]
pub struct Cost {
    /// `stepgate` or `floor`.
    pub peer: &'static str,
    /// For the floor, SQLite's version.
    pub version: Option<&'static str>,
    /// The steps of each run.
    pub steps: usize,
    /// How many runs went on at once.
    pub runs: usize,
    /// The size of each step's result.
    pub result_bytes: usize,
    /// The wall time, over the steps of all runs.
    pub us_per_step: f64,
    /// How much the database grew.
    pub db_bytes: u64,
    /// The most memory that the process has had.
    pub peak_rss_kib: Option<u64>,
}

pub(super) fn per_step(span: Duration, steps: usize) -> f64 {
    tenths(span.as_secs_f64() * 1e6 / steps as f64)
}

/// Drives `runs` runs at once, each on a task of its own, over one SQLite file.
pub async fn steps(
    (warm_up, steps): (usize, usize),
    result_bytes: usize,
    runs: usize,
    asks_model: bool,
    dir: &Path,
) -> Result<Cost> {
    let scratch = Scratch::within(dir)?;
    let store = scratch.store().await?;
    let workload = |steps| Workload::new(steps, result_bytes).asking_a_model(asks_model);
    let (warm_up, workload) = (workload(warm_up), workload(steps));
    warm_up.run(&warm_up.driver(store.clone())?).await?;

    let driver = workload.driver(store)?;
    let before = scratch.bytes()?;
    let took = at_once(runs, workload, &driver).await?;
    Ok(Cost {
        peer: "stepgate",
        version: None,
        steps,
        runs,
        result_bytes,
        us_per_step: per_step(took, steps.saturating_mul(runs)),
        db_bytes: scratch.bytes()? - before,
        peak_rss_kib: memory_kib("VmHWM"),
    })
}

/// How long so many runs take, each on a task of its own.
pub(super) async fn at_once(runs: usize, workload: Workload, driver: &Driver) -> Result<Duration> {
    let (began, mut tasks) = (Instant::now(), JoinSet::new());
    for _ in 0..runs {
        let driver = driver.clone();
        tasks.spawn(async move { workload.run(&driver).await.map(drop) });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(began.elapsed())
}

/// Makes `steps` bare SQLite commits of one integer, once the log has stopped growing.
pub fn floor(steps: usize, dir: &Path) -> Result<Cost> {
    let floor = Floor::within(dir)?;
    let (before, began) = (floor.scratch.bytes()?, Instant::now());
    (0..steps).try_for_each(|_| floor.commit())?;
    Ok(Cost {
        peer: "floor",
        version: Some(rusqlite::version()),
        steps,
        runs: 1,
        result_bytes: 0,
        us_per_step: per_step(began.elapsed(), steps),
        db_bytes: floor.scratch.bytes()? - before,
        peak_rss_kib: memory_kib("VmHWM"),
    })
}
