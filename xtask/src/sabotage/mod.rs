//! `cargo xtask sabotage`: breaks each promise in a scratch copy, to see the simulation catch it.

mod edits;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, cargo};
use crate::workspace::Workspace;
use edits::{EDITS, Edit};

/// How many schedules may pass before an edit counts as missed.
const SCHEDULES: &str = "3000";

pub(crate) fn run() -> Result<()> {
    let workspace = Workspace::find()?;
    // With a target folder of its own, so that no later build can pick up a broken core.
    let scratch = workspace.target.join("sabotage");
    let copy = scratch.join("workspace");
    workspace.copy_to(&copy)?;

    let sound = build(&scratch, &copy)?.args(["--count", "100"]).output()?;
    ensure!(
        sound.status.success(),
        "the simulation fails before anything is broken"
    );

    let mut missed = 0;
    for edit in EDITS {
        let path = edit.path(&copy);
        let source = fs::read_to_string(&path)?;
        fs::write(&path, edit.apply(&source)?)?;
        let caught = first_catch(build(&scratch, &copy)?, edit)?;
        fs::write(&path, source)?;
        missed += usize::from(caught.is_none());
        println!(
            "{}\n    {}",
            edit.what,
            caught.as_deref().unwrap_or("MISSED")
        );
    }
    ensure!(
        missed == 0,
        "the simulation missed {missed} of {} edits",
        EDITS.len()
    );
    Ok(())
}

/// Builds the copy's simulator, and returns the command that runs it.
fn build(scratch: &Path, copy: &Path) -> Result<Command> {
    let mut build = cargo("build --quiet --package stepgate-sim --bin sim --target-dir");
    build
        .arg(scratch)
        .current_dir(copy)
        .env("CARGO_INCREMENTAL", "1");
    cargo::read(build.env("RUSTFLAGS", "--cap-lints allow"))?;
    Ok(Command::new(scratch.join("debug/sim")))
}

/// The simulator's first line that names the promise which `edit` breaks.
fn first_catch(mut sim: Command, edit: &Edit) -> Result<Option<String>> {
    sim.args(["--count", SCHEDULES, "--max-failures", SCHEDULES]);
    let mut child = sim.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let output = child.stdout.take().context("the simulator has no output")?;
    let wanted = format!(" breaks promise {}:", edit.promise);
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    let caught = lines.find(|line| line.contains(&wanted));
    child.kill()?;
    child.wait()?;
    Ok(caught.map(|line| format!("{line:.140}")))
}
