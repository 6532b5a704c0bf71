//! Kills real processes that share a real database, fills its disk, and audits what is left.

mod approver;
mod audit;
mod callers;
mod fleet;
mod full_disk;
mod kills;
mod ledger;
mod site;
mod supervised;
mod worker;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

use full_disk::Method;
use site::Site;
use supervised::until_killed;

/// Kills real processes that share a SQLite database, fills its disk, and audits what is left
#[derive(Parser)]
#[command(bin_name = "cargo xtask torture")]
struct Options {
    /// How many processes to kill
    #[arg(long, value_name = "N", default_value_t = 1000)]
    kills: usize,
    /// How many times to fill the disk
    #[arg(long, value_name = "N", default_value_t = 40)]
    fills: usize,
    /// Torture callers over HTTP instead, and kill their servers this many times
    #[arg(long, value_name = "N", conflicts_with_all = ["kills", "fills", "method", "runs"])]
    callers: Option<usize>,
    /// Torture four workers, or the callers' servers, on a throwaway PostgreSQL
    #[arg(long, conflicts_with_all = ["kills", "fills", "method"])]
    postgres: bool,
    /// How many runs the workers are given
    #[arg(long, value_name = "N", default_value_t = 2000, requires = "postgres")]
    runs: usize,
    /// Fixes the lifetimes and the free space. The system's scheduling still varies
    #[arg(long, global = true)]
    seed: Option<u64>,
    /// How to fill the disk [default: tmpfs where that is permitted]
    #[arg(long, global = true)]
    method: Option<Method>,
    /// An empty folder to work in, which is kept [default: a temporary one, kept after a fault]
    #[arg(long, global = true, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    /// Audit a database and ledger that were kept, such as FOLDER/kills
    Audit { folder: PathBuf },
    #[command(hide = true)]
    Worker { folder: PathBuf, name: String },
    #[command(hide = true)]
    Member { folder: PathBuf, name: String },
    #[command(hide = true)]
    Approver { folder: PathBuf },
    #[command(hide = true)]
    Server {
        folder: PathBuf,
        number: usize,
        url: Option<String>,
    },
    #[command(hide = true)]
    FullDisk { folder: PathBuf, fills: usize },
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(options: Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    fastrand::seed(seed);
    match &options.role {
        None => torture(&options, seed),
        Some(Role::Audit { folder }) => runtime()?
            .block_on(audit::audit(&Site::at(folder)))?
            .report(),
        Some(Role::Worker { folder, name }) => until_killed(folder, async |site, store| {
            worker::work(site, store, name).await
        }),
        Some(Role::Member { folder, name }) => fleet::serve(&Site::at(folder), name),
        Some(Role::Approver { folder }) => until_killed(folder, approver::work),
        Some(Role::Server {
            folder,
            number,
            url,
        }) => callers::serve(&Site::at(folder), *number, url.as_deref()),
        Some(Role::FullDisk { folder, fills }) => full_disk::inside(
            &Site::at(folder),
            options.method.unwrap_or(Method::Rlimit),
            *fills,
        ),
    }
}

fn torture(options: &Options, seed: u64) -> Result<()> {
    let temporary = tempfile::Builder::new()
        .prefix("stepgate-torture-")
        .tempdir()?;
    let folder = options
        .keep
        .clone()
        .unwrap_or_else(|| temporary.path().to_owned());
    println!("seed {seed}");
    let outcome = if let Some(kills) = options.callers {
        callers::run(
            &Site::create(&folder.join("callers"))?,
            kills,
            options.postgres,
        )
    } else if options.postgres {
        fleet::run(&Site::create(&folder.join("fleet"))?, options.runs)
    } else {
        on_sqlite(options, &folder, seed)
    };
    if let Err(error) = outcome {
        let kept = options.keep.clone().unwrap_or_else(|| temporary.keep());
        bail!("{error:#}; the evidence is in {}", kept.display());
    }
    Ok(())
}

fn on_sqlite(options: &Options, folder: &Path, seed: u64) -> Result<()> {
    if options.kills > 0 {
        kills::run(&Site::create(&folder.join("kills"))?, options.kills, seed)?;
    }
    if options.fills > 0 {
        let site = Site::create(&folder.join("full-disk"))?;
        full_disk::run(&site, options.method, options.fills, seed)?;
    }
    Ok(())
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}
