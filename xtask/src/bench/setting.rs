//! When and on what the figures were measured, with nothing that names the machine.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use super::units::{MIB, number};

pub(super) fn describe(command: &str, scratch: &Path) -> Vec<(&'static str, String)> {
    let date = ask("date", &["-u", "+%Y-%m-%d"]);
    let commit = ask("git", &["describe", "--always", "--dirty"]);
    let cores = thread::available_parallelism().ok();
    let memory = field("/proc/meminfo", "MemTotal")
        .and_then(|total| total.strip_suffix(" kB")?.parse::<f64>().ok());
    let scratch = scratch.to_string_lossy();
    let file_system = ask("findmnt", &["-n", "-o", "FSTYPE", "--target", &scratch]);

    let run = [
        Some(format!("`{command}`")),
        date.map(|date| format!("on {date}")),
        commit.map(|commit| format!("at commit {commit}")),
    ];
    let hardware = [
        field("/proc/cpuinfo", "model name"),
        cores.map(|cores| format!("{cores} cores")),
        memory.map(|kib| format!("{} GiB of memory", number(kib / MIB))),
        file_system.map(|kind| format!("databases on {kind}")),
        Some(format!("{} {}", env::consts::OS, env::consts::ARCH)),
    ];
    let tools = [ask("rustc", &["--version"]), ask("python3", &["--version"])];
    vec![
        ("Command", known(run)),
        ("Hardware", known(hardware)),
        ("Tools", known(tools)),
    ]
}

/// A fact that this system does not give is left out.
fn known(facts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(facts.into_iter().flatten()).join(", ")
}

fn ask(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    answer.lines().last().map(str::to_owned)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let line = text.lines().find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
