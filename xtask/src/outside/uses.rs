//! What a newcomer does first. Each returns a line on what it saw.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::ollama;
use super::origin::Supplier;
use crate::cargo;

const CORE: &str = "stepgate-core";

pub(super) fn core_alone(supplier: &Supplier<'_>) -> Result<String> {
    let project = supplier.project("own_loop", &[CORE])?;
    let printed = cargo::quietly(&mut supplier.cargo(project.path(), "run"))?;
    expect(
        &printed,
        &["denied", "denied", "succeeded", "the run completed"],
    )?;

    let mut tree = supplier.cargo(
        project.path(),
        "tree --edges no-dev --prefix none --package",
    );
    let listing = cargo::quietly(tree.arg(CORE))?;
    let crates = listing
        .lines()
        .skip(1)
        .map(|line| line.trim_end_matches(" (*)"));
    let count = BTreeSet::from_iter(crates).len();
    Ok(format!(
        "two calls denied and one run; the core brings {count} crates"
    ))
}

pub(super) fn single_calls(supplier: &Supplier<'_>) -> Result<String> {
    let project = supplier.project("one_call", &[CORE, "stepgate-calls"])?;
    let printed = cargo::quietly(&mut supplier.cargo(project.path(), "run"))?;
    expect(&printed, &["Refunded order A17", "already done"])?;
    Ok("a call that was sent three times ran once".to_owned())
}

pub(super) fn agent_on_a_provider(supplier: &Supplier<'_>) -> Result<String> {
    let project = supplier.project("local_model", &[CORE, "stepgate-agent", "stepgate-ollama"])?;
    let address = ollama::calling("refund", json!({"order_id": "A17"}))?;
    let mut run = supplier.cargo(project.path(), "run");
    let printed = cargo::quietly(run.env("OLLAMA_HOST", &address))?;
    expect(
        &printed,
        &[
            "approving",
            "paying order A17",
            "is completed",
            "1 on record",
        ],
    )?;
    Ok("a refund waited, was approved and was paid once".to_owned())
}

pub(super) fn installed_binary(supplier: &Supplier<'_>) -> Result<String> {
    let home = TempDir::new()?;
    let binary = supplier.install(home.path())?;
    let note = json!({"text": "Buy milk"});
    let address = ollama::calling("save_note", note.clone())?;
    let stepgate = |args: &[&str], code: i32| -> Result<Value> {
        let mut command = Command::new(&binary);
        command
            .args(args)
            .arg("--json")
            .current_dir(&home)
            .env_clear();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", home.path());
        let output = command.env("OLLAMA_HOST", &address).output()?;
        let told = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code() == Some(code),
            "`stepgate {}` ended with {}\n{told}",
            args[0],
            output.status
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    };

    stepgate(&["init"], 0)?;
    let waiting = stepgate(&["run", "--id", "first", "Note that I need milk."], WAITING)?;
    let notes = home.path().join("notes.jsonl");
    ensure!(!notes.exists(), "the note was saved before it was approved");
    let hash = waiting["approvals"][0]["hash"]
        .as_str()
        .context("no approval was asked for")?;
    stepgate(&["approve", "first", "--hash", hash, "--by", "xtask"], 0)?;
    stepgate(&["resume", "first"], 0)?;
    let saved = fs::read_to_string(notes)?;
    ensure!(
        serde_json::from_str::<Value>(&saved).is_ok_and(|saved| saved == note),
        "the notes are {saved:?}"
    );
    stepgate(&["verify"], 0)?;
    Ok("`init`, then a run that waited, was approved, saved its note once and verifies".to_owned())
}

/// The exit code of a run that waits.
const WAITING: i32 = 3;

/// `printed` has exactly these lines, each known by some of its words.
pub(super) fn expect(printed: &str, lines: &[&str]) -> Result<()> {
    let matches = printed
        .lines()
        .zip(lines)
        .all(|(line, words)| line.contains(words));
    ensure!(
        matches && printed.lines().count() == lines.len(),
        "it should have printed {lines:?}, and printed:\n{printed}"
    );
    Ok(())
}
