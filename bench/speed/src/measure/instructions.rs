//! Instructions, as callgrind counts them. Unlike a time, the count hardly changes from run to run.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::host::{Host, proxy_command};
use crate::Scratch;

/// The difference between these two lengths is counted, so that starting up cancels out.
const LENGTHS: [usize; 2] = [100, 400];

/// The instructions of all threads.
#[derive(Debug, Serialize)]
pub struct Instructions {
    /// For a step with a 64 B result.
    pub per_step: u64,
    /// For an allowed mutation through the proxy.
    pub per_call: u64,
}

/// Counts for the `bench` and the `cli` of any commit.
pub fn instructions(bench: &Path, cli: &Path, dir: &Path) -> Result<Instructions> {
    let per_step = for_each(dir, |mut callgrind, _, steps| {
        callgrind
            .arg(bench)
            .args(["steps", "--steps", &steps.to_string(), "--dir"])
            .arg(dir);
        ensure!(callgrind.output()?.status.success(), "the steps failed");
        Ok(())
    })?;
    let per_call = for_each(dir, |mut callgrind, scratch, calls| {
        callgrind
            .arg(cli)
            .args(proxy_command(cli, scratch, "")?.get_args());
        let mut host = Host::of(callgrind, 0)?;
        host.time("write", calls)?;
        host.finish()
    })?;
    Ok(Instructions { per_step, per_call })
}

fn for_each(dir: &Path, run: impl Fn(Command, &Scratch, usize) -> Result<()>) -> Result<u64> {
    let count = |length| {
        let scratch = Scratch::within(dir)?;
        let file = scratch.path().with_file_name("callgrind.out");
        let mut callgrind = Command::new("valgrind");
        callgrind.args([
            "--quiet",
            "--tool=callgrind",
            &format!("--callgrind-out-file={}", file.display()),
        ]);
        run(callgrind, &scratch, length)?;
        let counts = std::fs::read_to_string(file)?;
        let total = counts
            .lines()
            .find_map(|line| line.strip_prefix("summary: "));
        anyhow::Ok(total.context("callgrind gave no total")?.parse::<u64>()?)
    };
    let [short, long] = LENGTHS;
    Ok(count(long)?.saturating_sub(count(short)?) / (long - short) as u64)
}
