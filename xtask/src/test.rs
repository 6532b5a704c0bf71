//! `cargo xtask test`.
//!
//! Rust's test harness cannot skip a test at run time, and a test that returns early counts as
//! passed. So a test that needs the corpus has `corpus` in its module path, and one that needs
//! PostgreSQL `on_postgres`, or `own_server` if it starts one. When there is none,
//! it is filtered out here and reported.

use std::collections::BTreeMap;
use std::env;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use stepgate_scratch_postgres::{Disk, Server};

use crate::cargo::{self, cargo};

const CORPUS_VARIABLE: &str = "STEPGATE_CORPUS";
const CORPUS_FILTER: &str = "corpus";
const POSTGRES_VARIABLE: &str = "STEPGATE_TEST_POSTGRES";
const POSTGRES_FILTER: &str = "on_postgres";
const SERVER_FILTER: &str = "own_server";
const TEST: &str = "test --workspace --all-features";

/// What a skipped suite means for the outcome.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skips {
    Allowed,
    Fail,
}

pub(crate) fn run(skips: Skips) -> Result<()> {
    let mut outcome = test_workspace(skips);
    for args in further_passes()? {
        outcome = outcome.and(cargo::run(cargo("test").args(args)));
    }
    outcome
}

/// The arguments of each `cargo test` under `workspace.metadata.xtask.further-tests`.
fn further_passes() -> Result<Vec<Vec<String>>> {
    let metadata = cargo::metadata()?;
    let passes = &metadata["metadata"]["xtask"]["further-tests"];
    Ok(Option::deserialize(passes)?.unwrap_or_default())
}

fn test_workspace(skips: Skips) -> Result<()> {
    let mut tests = cargo(TEST);
    tests.arg("--no-fail-fast");
    // The filter of the tests that lack something, and why they do.
    let mut lacking = Vec::new();
    match corpus()? {
        Some(corpus) => _ = tests.env(CORPUS_VARIABLE, corpus),
        None => lacking.push((CORPUS_FILTER, format!("{CORPUS_VARIABLE} is not set"))),
    }
    let mut server = None;
    let has_url = env::var_os(POSTGRES_VARIABLE).is_some_and(|url| !url.is_empty());
    if !has_url && !suites_matching(POSTGRES_FILTER)?.is_empty() {
        server = Server::start(&env::temp_dir(), Disk::Unsynced)?;
        match &server {
            Some(server) => _ = tests.env(POSTGRES_VARIABLE, server.url()),
            None => lacking.push((
                POSTGRES_FILTER,
                format!("PostgreSQL is not installed, and {POSTGRES_VARIABLE} is not set"),
            )),
        }
    }
    if !stepgate_scratch_postgres::is_installed() {
        lacking.push((SERVER_FILTER, "PostgreSQL is not installed".to_owned()));
    }

    let mut skipped = Vec::new();
    tests.arg("--");
    for (filter, why) in lacking {
        tests.args(["--skip", filter]);
        for (suite, count) in suites_matching(filter)? {
            let tests = if count == 1 { "test" } else { "tests" };
            skipped.push(format!("skipped {suite} ({count} {tests}): {why}"));
        }
    }
    let outcome = cargo::run(&mut tests);
    drop(server);
    skipped.iter().for_each(|line| println!("{line}"));
    outcome?;
    ensure!(
        skips == Skips::Allowed || skipped.is_empty(),
        "--strict allows no skipped suite"
    );
    Ok(())
}

/// The path is made absolute because each test runs in its own package's folder.
fn corpus() -> Result<Option<PathBuf>> {
    let Some(named) = env::var_os(CORPUS_VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let folder = path::absolute(named)?;
    ensure!(
        folder.is_dir(),
        "{CORPUS_VARIABLE} names {}, which is not a folder: correct it or unset it",
        folder.display()
    );
    Ok(Some(folder))
}

/// What is read of Cargo's message about something that it built.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    target: Target,
    profile: Profile,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

/// Builds the tests, and counts by module those that `filter` matches.
fn suites_matching(filter: &str) -> Result<BTreeMap<String, usize>> {
    let mut build = cargo(TEST);
    build.args(["--no-run", "--message-format=json-render-diagnostics"]);
    let messages = cargo::read(&mut build)?;
    let binaries = (messages.lines())
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.profile.test);

    let mut suites = BTreeMap::new();
    for binary in binaries {
        let listing = cargo::read(Command::new(&binary.executable).args(["--list", filter]))?;
        for test in listing
            .lines()
            .filter_map(|line| line.strip_suffix(": test"))
        {
            let module = test.rsplit_once("::").map_or(test, |(module, _)| module);
            *suites
                .entry(format!("{}::{module}", binary.target.name))
                .or_default() += 1;
        }
    }
    Ok(suites)
}
