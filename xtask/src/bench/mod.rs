//! `cargo xtask bench`: measures Stepgate beside the floor and its peers, and writes the figures.
//!
//! Only this module, `programs` and `setting` touch the system. The rest take and return values.

mod calls;
mod chart;
mod comparison;
mod fleet;
mod page;
mod plan;
mod programs;
mod samples;
mod setting;
mod syncs;
mod targets;
#[cfg(test)]
mod tests;
mod units;
mod verdict;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::workspace::Workspace;
use plan::Contestants;
use programs::Programs;
use samples::Samples;

const DEFAULT_ROUNDS: usize = 7;

pub(crate) struct Options {
    rounds: usize,
    dir: Option<PathBuf>,
    field: Contestants,
}

impl Options {
    pub(crate) fn parse(args: &[&str]) -> Result<Self> {
        let mut options = Self {
            rounds: DEFAULT_ROUNDS,
            dir: None,
            field: Contestants::WithPeers,
        };
        let mut args = args.iter().copied();
        while let Some(option) = args.next() {
            let mut value = || (args.next()).with_context(|| format!("{option} needs a value"));
            match option {
                "--rounds" => {
                    let rounds = value()?.parse::<NonZeroUsize>();
                    options.rounds = rounds.context("--rounds takes a number from 1 up")?.get();
                }
                "--dir" => options.dir = Some(value()?.into()),
                "--no-peers" => options.field = Contestants::Alone,
                _ => bail!("`bench` has no option {option}"),
            }
        }
        Ok(options)
    }

    /// The command that repeats this run, without a path of this machine's.
    fn command(&self) -> String {
        let mut command = format!("cargo xtask bench --rounds {}", self.rounds);
        if self.dir.is_some() {
            command += " --dir DIR";
        }
        if self.field == Contestants::Alone {
            command += " --no-peers";
        }
        command
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let Workspace { root, target, .. } = Workspace::find()?;
    let page = root.join("docs/performance.md");
    let with_figures = |figures: &str| {
        let spliced = || page::splice(&fs::read_to_string(&page)?, figures);
        spliced().with_context(|| format!("cannot put the figures in {}", page.display()))
    };
    if options.field == Contestants::WithPeers {
        // Better to find out now than after minutes of measuring.
        with_figures("")?;
    }

    let programs = Programs::prepare(&target, options.dir.as_deref(), options.field)?;
    let setting = setting::describe(&options.command(), programs.scratch());
    let samples = measure(&programs, options)?;

    let mut sections = vec![targets::table(&samples)];
    let comparison = match options.field {
        Contestants::WithPeers => Some(comparison::compare(&samples)?),
        Contestants::Alone => None,
    };
    sections.extend(comparison.as_deref().map(comparison::section));
    sections.extend(comparison::from_python(&samples));
    sections.push(fleet::section(&samples));
    sections.push(page::setting(&setting, &samples));
    let figures = sections.join("\n");
    print!("{figures}");

    if let Some(comparison) = comparison {
        for (path, text) in [
            (page.clone(), with_figures(&figures)?),
            (page.with_extension("svg"), chart::draw(&comparison)),
        ] {
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("wrote {}", path.display());
        }
    }
    Ok(())
}

fn measure(programs: &Programs, options: &Options) -> Result<Samples> {
    let mut samples = Samples::default();
    let rounds = || 0..options.rounds;
    let on_sqlite = rounds().map(|index| plan::round(index, options.field));
    let on_server = rounds().map(|index| plan::round_on_server(index, options.field));
    for (index, round) in on_sqlite.chain(on_server).enumerate() {
        eprintln!("round {} of {}", index + 1, 2 * options.rounds);
        for probe in round {
            if let Some(reading) = programs.take(probe)? {
                samples.add(probe, reading);
            }
        }
    }
    Ok(samples)
}
