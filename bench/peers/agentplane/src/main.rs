//! Times the workload of `stepgate-bench steps` on agentplane, and prints the same line of JSON.

mod workload;

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentplane::prelude::{RedbStore, Runtime};
use anyhow::{Context, Result};
use lexopt::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use workload::Writer;

const USAGE: &str = "usage: agentplane-steps [--steps N] [--result-bytes B] --dir DIR";
const WARM_UP_STEPS: u64 = 2;

struct Options {
    steps: u64,
    result_bytes: usize,
    dir: PathBuf,
}

impl Options {
    fn from_env() -> Result<Self, lexopt::Error> {
        let (mut steps, mut result_bytes, mut dir) = (100, 64, None);
        let mut parser = lexopt::Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Long("steps") => steps = parser.value()?.parse::<NonZeroU64>()?.get(),
                Long("result-bytes") => result_bytes = parser.value()?.parse()?,
                Long("dir") => dir = Some(parser.value()?.into()),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Self {
            steps,
            result_bytes,
            dir: dir.ok_or("--dir is missing")?,
        })
    }
}

fn main() -> Result<()> {
    let Options {
        steps,
        result_bytes,
        dir,
    } = Options::from_env().context(USAGE)?;
    let folder = fs::create_dir_all(&dir)
        .and_then(|()| TempDir::new_in(&dir))
        .with_context(|| format!("cannot make a folder in {}", dir.display()))?;

    // A store must be closed to be sized, so a twin stands for it as it was after the warm-up.
    let twin = folder.path().join("twin.redb");
    timed_run(&twin, None, result_bytes)?;

    let database = folder.path().join("peer.redb");
    let took = timed_run(&database, Some(steps), result_bytes)?;
    let us_per_step = took.as_secs_f64() * 1e6 / steps as f64;
    let peak_rss_kib = peak_rss_kib();

    let line = json!({
        "peer": "agentplane",
        "version": pinned_version(),
        "steps": steps,
        "runs": 1,
        "result_bytes": result_bytes,
        "us_per_step": (us_per_step * 10.0).round() / 10.0,
        "db_bytes": stored_bytes(&database)?.saturating_sub(stored_bytes(&twin)?),
        "peak_rss_kib": peak_rss_kib,
    });
    println!("{line}");
    Ok(())
}

/// Warms a new store up, and times a run of `steps` on it, if any.
///
/// The executor ends with this call, since tasks of agentplane's would keep the store open.
#[tokio::main]
async fn timed_run(database: &Path, steps: Option<u64>, result_bytes: usize) -> Result<Duration> {
    let runtime = Runtime::builder(Arc::new(RedbStore::open(database)?))
        .skill(Writer { result_bytes })
        .build();
    workload::run(&runtime, WARM_UP_STEPS).await?;
    let began = Instant::now();
    if let Some(steps) = steps {
        workload::run(&runtime, steps).await?;
    }
    Ok(began.elapsed())
}

/// The pages in use. The file's length would count the room that redb reserves ahead of need.
fn stored_bytes(database: &Path) -> Result<u64> {
    let stats = redb::Database::open(database)?.begin_write()?.stats()?;
    Ok(stats.allocated_pages() * stats.page_size() as u64)
}

fn pinned_version() -> Option<&'static str> {
    include_str!("../Cargo.toml")
        .lines()
        .find_map(|line| line.strip_prefix("agentplane = \"=")?.strip_suffix('"'))
}

/// The most memory that this process has had. Only Linux says.
fn peak_rss_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    rest.split_whitespace().next()?.parse().ok()
}
