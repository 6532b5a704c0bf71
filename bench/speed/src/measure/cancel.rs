//! How soon an operator's command wins against a busy loop.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use stepgate_core::{RunStatus, Update};

use super::millis;
use crate::{Scratch, Workload};

/// The run is cancelled after so many steps, and has as many more as bound it if the cancel fails.
const STEPS_BEFORE: usize = 500;
const MOST_STEPS: usize = 50_000;

/// How long a cancel took.
#[derive(Debug, Serialize)]
pub struct Cancel {
    /// From starting the other process until the loop had stopped and the process had ended.
    pub ms: f64,
    /// How many steps the run had taken by then.
    pub steps: usize,
}

/// Steps flat out while the `stepgate` binary at `cli` cancels the run.
pub async fn cancel(cli: &Path, dir: &Path) -> Result<Cancel> {
    let scratch = Scratch::within(dir)?;
    let driver = Workload::new(MOST_STEPS, 64).driver(scratch.store().await?)?;
    let mut handle = driver.spawn(Workload::new_run()).await?;
    while let Some(update) = handle.next().await {
        if matches!(update, Update::Event { run, .. } if run.step_count() >= STEPS_BEFORE) {
            break;
        }
    }

    let mut cancel = Command::new(cli);
    cancel
        .arg("--db")
        .arg(scratch.path())
        .args(["cancel", handle.id().as_str()]);
    let began = Instant::now();
    let cancelling = tokio::task::spawn_blocking(move || cancel.stdin(Stdio::null()).output());
    let run = handle.wait().await?;
    let output = cancelling
        .await?
        .with_context(|| format!("cannot start {}", cli.display()))?;
    let ms = millis(began.elapsed());
    ensure!(
        run.status() == RunStatus::Cancelled,
        "the run is {}: {}",
        run.status(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Cancel {
        ms,
        steps: run.step_count(),
    })
}
