//! Runs Cargo and what it builds.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const TAIL_LINES: usize = 80;

/// The Cargo that started this program, with `args` split at spaces.
pub(crate) fn cargo(args: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    outside_this_package(&mut command).args(args.split(' '));
    command
}

/// Removes the variables that describe this package. Some build scripts watch them, and would be rerun
/// at every switch between `cargo xtask` and plain Cargo.
pub(crate) fn outside_this_package(command: &mut Command) -> &mut Command {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Cargo in a folder away from the workspace, building into the workspace's `target`.
pub(crate) fn cargo_in(folder: &Path, target: &Path, args: &str) -> Command {
    let mut command = cargo(args);
    building_into(&mut command, target).current_dir(folder);
    command
}

/// For a command that builds sources which nobody edits or debugs.
pub(crate) fn building_into<'a>(command: &'a mut Command, target: &Path) -> &'a mut Command {
    command.env("CARGO_TARGET_DIR", target).envs([
        ("CARGO_INCREMENTAL", "0"),
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
    ])
}

/// Shows the command and runs it.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let shown = show(command);
    eprintln!("$ {shown}");
    let status = (command.status()).with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    Ok(())
}

/// Runs the command for its standard output.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let shown = show(command);
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(
        output.status.success(),
        "`{shown}` failed ({})",
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs the command for its standard output and shows nothing. An error has the end of both streams.
pub(crate) fn quietly(command: &mut Command) -> Result<String> {
    let shown = show(command);
    let output = (command.output()).with_context(|| format!("cannot start `{shown}`"))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "`{shown}` failed ({})\n{}{}",
        output.status,
        tail(&stdout),
        tail(&stderr)
    );
    Ok(stdout.into_owned())
}

fn tail(text: &str) -> &str {
    let start = text.rmatch_indices('\n').nth(TAIL_LINES);
    start.map_or(text, |(at, _)| &text[at + 1..])
}

fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
