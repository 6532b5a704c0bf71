//! Takes one measurement, and prints it as a line of JSON. `cargo xtask bench` takes them all.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};
use serde::Serialize;
use stepgate_bench::measure::{self, postgres};

/// Measure Stepgate, on a SQLite file unless it says otherwise
#[derive(Parser)]
#[command(version)]
enum Measurement {
    /// Concurrent scripted runs, in which each step is one allowed mutation
    Steps {
        #[command(flatten)]
        shape: Shape,
        /// How many runs go on at once
        #[arg(long, default_value = "1")]
        runs: NonZeroUsize,
        /// Begin each step with a metered request to a model that answers at once
        #[arg(long)]
        model: bool,
        /// The steps of a run that goes first, and is not timed
        #[arg(long, default_value = "2")]
        warm_up: usize,
        #[command(flatten)]
        place: Place,
    },
    /// Bare SQLite commits, which no durable step can beat
    Floor {
        /// How many commits
        #[arg(long, default_value = "100")]
        steps: NonZeroUsize,
        #[command(flatten)]
        place: Place,
    },
    /// Going on with a long run in a fresh gate
    Resume {
        #[command(flatten)]
        shape: Shape,
        #[command(flatten)]
        place: Place,
    },
    /// The memory that waiting runs take
    Waiting {
        /// How many runs to add between two readings
        #[arg(long, default_value = "10000")]
        runs: NonZeroUsize,
        #[command(flatten)]
        place: Place,
    },
    /// A cancel from another process against a loop that steps flat out
    Cancel {
        /// The `stepgate` binary
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// Importing calls, and judging them again under a policy that reads their history
    Recheck {
        /// How many calls
        #[arg(long, default_value = "100000")]
        calls: NonZeroUsize,
        /// The `stepgate` binary
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// What the proxy adds to a call, beside a bare relay
    Proxy {
        /// How many calls the full one holds
        #[arg(long, default_value = "100000")]
        stored: usize,
        /// The `stepgate` binary
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// What a call through the HTTP API costs, beside a bare server
    Api {
        /// How many calls are on record
        #[arg(long, default_value = "100000")]
        stored: usize,
        /// The `stepgate` binary
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// The instructions of a step and of a call through the proxy, by callgrind
    Instructions {
        /// The `stepgate-bench` binary, which may be another commit's
        #[arg(long)]
        bench: PathBuf,
        /// The `stepgate` binary of that commit
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// The console's pages, over many short runs and a long one
    Console {
        /// How many short runs
        #[arg(long, default_value = "100000")]
        stored: usize,
        /// The steps of the long one
        #[arg(long, default_value = "10000")]
        steps: usize,
        /// The `stepgate` binary
        #[arg(long)]
        cli: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// Measure on a PostgreSQL server
    Postgres {
        /// The server, on which it makes and drops schemas
        #[arg(long, env = "STEPGATE_BENCH_POSTGRES", hide_env_values = true)]
        url: String,
        #[command(subcommand)]
        measurement: OnServer,
    },
    /// Be the MCP server that `proxy` measures against
    #[command(hide = true)]
    Serve,
    /// Be the bare relay that `proxy` measures against
    #[command(hide = true)]
    Relay(Place),
    /// Be the bare server that `api` measures against
    #[command(hide = true)]
    BareServer(Place),
    /// Make a database of many short runs, to time commands against
    Fill {
        /// How many runs
        #[arg(long, default_value = "100000")]
        runs: NonZeroUsize,
        /// The database, which must not exist yet
        #[arg(long)]
        db: PathBuf,
    },
}

#[derive(Subcommand)]
enum OnServer {
    /// Bare commits of one row
    Floor { commits: NonZeroUsize },
    /// So many concurrent runs of so many steps
    Steps {
        runs: NonZeroUsize,
        steps: NonZeroUsize,
    },
    /// How soon an approval reaches a worker
    Wake { approvals: NonZeroUsize },
    /// Claims, with and without so many finished runs stored
    Claim { finished: u32 },
    /// Calls through two servers of this `stepgate` binary, whose config goes in `dir`
    Calls { cli: PathBuf, dir: PathBuf },
}

#[derive(Args)]
struct Shape {
    /// The steps of each run
    #[arg(long, default_value = "100")]
    steps: NonZeroUsize,
    /// The size of each result, up to the 8 MiB that a run keeps
    #[arg(long, default_value_t = 64, value_parser = RangedU64ValueParser::<usize>::new().range(..=8 << 20))]
    result_bytes: usize,
}

#[derive(Args)]
struct Place {
    /// Where the temporary database goes
    #[arg(long)]
    dir: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    match Measurement::parse() {
        Measurement::Steps {
            shape,
            runs,
            model,
            warm_up,
            place,
        } => {
            let (steps, runs) = ((warm_up, shape.steps.get()), runs.get());
            print(measure::steps(steps, shape.result_bytes, runs, model, &place.dir).await?)
        }
        Measurement::Floor { steps, place } => print(measure::floor(steps.get(), &place.dir)?),
        Measurement::Resume { shape, place } => {
            print(measure::resume(shape.steps.get(), shape.result_bytes, &place.dir).await?)
        }
        Measurement::Waiting { runs, place } => {
            print(measure::waiting(runs.get(), &place.dir).await?)
        }
        Measurement::Cancel { cli, place } => print(measure::cancel(&cli, &place.dir).await?),
        Measurement::Recheck { calls, cli, place } => {
            print(measure::recheck(calls.get(), &cli, &place.dir)?)
        }
        Measurement::Proxy { stored, cli, place } => {
            print(measure::proxy(stored, &cli, &place.dir)?)
        }
        Measurement::Api { stored, cli, place } => print(measure::api(stored, &cli, &place.dir)?),
        Measurement::Instructions { bench, cli, place } => {
            print(measure::instructions(&bench, &cli, &place.dir)?)
        }
        Measurement::Console {
            stored,
            steps,
            cli,
            place,
        } => print(measure::console(stored, steps, &cli, &place.dir).await?),
        Measurement::Postgres { url, measurement } => match measurement {
            OnServer::Floor { commits } => print(postgres::floor(commits.get(), &url).await?),
            OnServer::Steps { runs, steps } => {
                print(postgres::steps(steps.get(), runs.get(), &url).await?)
            }
            OnServer::Wake { approvals } => print(postgres::wake(approvals.get(), &url).await?),
            OnServer::Calls { cli, dir } => print(postgres::calls(&cli, &dir, &url).await?),
            OnServer::Claim { finished } => print(postgres::claim(finished, &url).await?),
        },
        Measurement::Serve => measure::serve(),
        Measurement::Relay(place) => measure::relay(&place.dir),
        Measurement::BareServer(place) => measure::bare_server(&place.dir),
        Measurement::Fill { runs, db } => measure::fill(runs.get(), &db).await,
    }
}

fn print(measured: impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(&measured)?);
    Ok(())
}
