//! `cargo xtask release-check`.
//!
//! In the workspace every member is built against the siblings in the tree, which hides one that
//! needs more than the version it pins. Here each is built as its users would get it.

mod candidate;
mod checks;
mod in_tree;
mod options;
mod report;

use anyhow::{Result, bail, ensure};

use crate::packages::PackageCache;
use crate::provisions::Provisions;
use crate::workspace::{Member, Workspace};
use candidate::{Candidate, Setting};
use checks::{CHECKS, Needs};
use in_tree::IN_TREE;
pub(crate) use options::Options;
use report::{Outcome, Report, Row};

pub(crate) fn run(options: &Options) -> Result<()> {
    let workspace = Workspace::find()?;
    let members = chosen(&workspace, options)?;
    let setting = Setting {
        cache: &PackageCache::new(&workspace)?,
        provisions: &Provisions::away_from_checkout(!options.skips(checks::TESTS))?,
        licences: &workspace.settings().licences,
    };
    let rows = members.iter().map(|member| row(member, &setting, options));
    let report = Report {
        rows: rows.collect(),
        in_tree: Vec::from_iter(IN_TREE.iter().map(|(name, check)| {
            let outcome = if options.skips(name) {
                Outcome::Skipped
            } else {
                Outcome::of(check(&workspace))
            };
            (*name, outcome)
        })),
    };
    print!("{report}");
    let faults = Vec::from_iter(report.failures().map(|(what, _)| what)).join(", ");
    ensure!(faults.is_empty(), "these checks failed: {faults}");
    Ok(())
}

fn chosen<'a>(workspace: &'a Workspace, options: &Options) -> Result<Vec<&'a Member>> {
    let all: Vec<_> = workspace.publishable().collect();
    let Some(name) = &options.member else {
        ensure!(!all.is_empty(), "no member is publishable");
        return Ok(all);
    };
    if let Some(member) = all.iter().find(|member| member.name == *name) {
        return Ok(vec![member]);
    }
    let names = Vec::from_iter(all.iter().map(|member| member.name.as_str())).join(", ");
    bail!("`{name}` is no publishable member. Those are {names}")
}

fn row(member: &Member, setting: &Setting<'_>, options: &Options) -> Row {
    let title = format!("{} {}", member.name, member.version);
    eprintln!("{title}: package");
    let candidate = match Candidate::prepare(member, setting) {
        Ok(candidate) => candidate,
        Err(error) => return Row::unpackaged(title, &error),
    };
    let mut row = Row::packaged(title, &candidate);
    for check in CHECKS {
        let outcome = if options.skips(check.name) {
            Outcome::Skipped
        } else if check.needs == Needs::Build && row.has_failed(checks::BUILD) {
            Outcome::NotReached
        } else {
            eprintln!("{}: {}", row.title, check.name);
            Outcome::of((check.run)(&candidate))
        };
        row.outcomes.push((check.name, outcome));
    }
    row
}
