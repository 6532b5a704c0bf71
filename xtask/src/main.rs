//! The workspace's own automation, so that a laptop and CI run the same commands.
//!
//! ```sh
//! cargo xtask test
//! cargo xtask lint
//! ```

mod bench;
mod cargo;
mod clients;
mod fuzz;
mod lint;
mod live;
mod outside;
mod packages;
mod peers;
mod provisions;
mod python;
mod release;
mod sabotage;
mod test;
mod workspace;

use std::env;
use std::process::{self, ExitCode};

use clients::Profile;
use test::Skips;

const TORTURE: &str = "run --package stepgate-sim --bin torture --";
const SIM: &str = "run --profile sim --package stepgate-sim --bin sim --";

const USAGE: &str = "\
Usage: cargo xtask <task>

  test [--strict]  Run every test, and list the suites that had to be skipped.
                   With --strict, a skip is a failure.
  lint             Check formatting, clippy and rustdoc, with warnings denied,
                   and the benchmark's Python with ruff and mypy.
  torture [OPTIONS]
                   Kill 1,000 processes that share a database, and fill its disk.
                   With --postgres, torture a fleet of workers and their server.
  fuzz TARGET [OPTIONS]
                   Fuzz `json` or `journal`. The options are libFuzzer's. It needs cargo-fuzz.
  sim [OPTIONS]    Simulate the core under 100,000 seeded schedules of faults.
  sabotage         Break each promise in a scratch copy, and see the simulation catch it.
  bench [--rounds N] [--dir DIR] [--no-peers]
                   Measure Stepgate, the floor and the peers on the disk of DIR, and rewrite
                   the figures in docs/performance.md. With --no-peers, only print.
  live [--model NAME]
                   Grade every adapter against the Ollama at OLLAMA_HOST or on this machine,
                   take one gated run through each, and try a plan cycle and the Python
                   client. Without one, the checks are skipped.
  package [--debug]
                   Build the binary, the wheel and the npm package for this system, into `dist`.
                   With --debug, the binary is not optimised, and builds in a quarter of the time.
  release-check [MEMBER] [--skip CHECK,...]
                   Package each publishable member, and check it outside the workspace
                   against the siblings that it pins. Then test the clients, and try the
                   examples and `outside`, unless `--skip clients,examples` is given.
  outside [--latest] [USE...]
                   Use Stepgate with no checkout, from its packages and from a Git URL.
                   The uses are `core`, `calls`, `agent`, `install`, `python` and `typescript`.
                   With --latest, other crates are at their newest versions and not the
                   lock file's.

Tests that read outside data find it in the folder that STEPGATE_CORPUS names.
Those that need PostgreSQL get a throwaway one, unless STEPGATE_TEST_POSTGRES has a URL.";

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["test"] => test::run(Skips::Allowed),
        ["test", "--strict"] => test::run(Skips::Fail),
        ["lint"] => lint::run(),
        ["torture", ref options @ ..] => cargo::run(cargo::cargo(TORTURE).args(options)),
        ["fuzz", target, ref options @ ..] => fuzz::run(target, options),
        ["sim", ref options @ ..] => cargo::run(cargo::cargo(SIM).args(options)),
        ["sabotage"] => sabotage::run(),
        ["package"] => clients::package(Profile::Release),
        ["package", "--debug"] => clients::package(Profile::Debug),
        ["help"] | [.., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["bench", ref args @ ..] => bench::run(&usage_checked(bench::Options::parse(args))),
        ["live", ref args @ ..] => live::run(&usage_checked(live::Options::parse(args))),
        ["release-check", ref args @ ..] => {
            release::run(&usage_checked(release::Options::parse(args)))
        }
        ["outside", ref args @ ..] => outside::run(&usage_checked(outside::Options::parse(args))),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns the parsed options, or else prints the error with the usage and exits.
fn usage_checked<T>(parsed: anyhow::Result<T>) -> T {
    parsed.unwrap_or_else(|error| {
        eprintln!("error: {error:#}\n\n{USAGE}");
        process::exit(2)
    })
}
