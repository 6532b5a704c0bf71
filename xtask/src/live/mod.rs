//! `cargo xtask live`: every adapter against a real Ollama, which speaks all of their protocols.
//!
//! It drives the `stepgate` binary as a user would, so what it proves is what ships.

mod control;
mod finding;
mod framework;
mod gated;
mod page;
mod planned;
mod project;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::cargo::{self, cargo};
use crate::workspace::Workspace;
use finding::{Finding, Outcome, Report};
use project::Project;

/// Each provider of the config, and where Ollama serves its protocol.
const ADAPTERS: [(&str, &str); 4] = [
    ("ollama", ""),
    ("openai", "/v1"),
    ("openai-responses", "/v1"),
    ("anthropic", ""),
];

pub(crate) struct Options {
    model: Option<String>,
}

impl Options {
    pub(crate) fn parse(args: &[&str]) -> Result<Self> {
        let model = match args {
            [] => None,
            ["--model", name] if !name.trim().is_empty() => Some((*name).to_owned()),
            ["--model"] | ["--model", _] => bail!("--model needs a name"),
            ["--model", _, other, ..] | [other, ..] => bail!("`live` does not take {other}"),
        };
        Ok(Self { model })
    }
}

/// What `stepgate init` finds of one provider.
#[derive(Deserialize)]
struct Survey {
    provider: String,
    model: String,
    base_url: Option<String>,
    problem: Option<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let binary = build()?;
    let found = find_ollama(&binary)?;
    let url = (found.base_url).with_context(|| found.problem.unwrap_or_default())?;
    let model = options.model.as_deref().unwrap_or(&found.model);

    let mut findings = Vec::new();
    for (provider, path) in ADAPTERS {
        let project = Project::new(&binary)?;
        project.configure(gated::CONFIG, provider, model, &format!("{url}{path}"))?;
        // Ollama's own adapter decides whether the server is there. If it found the model, any
        // other adapter that does not is faulty.
        let is_live = findings.first().is_none_or(Finding::was_live);
        eprintln!("Grading the {provider} adapter");
        let mut found = try_adapter(&project, is_live)?;
        for check in found
            .report
            .groups
            .iter_mut()
            .flat_map(|group| &mut group.checks)
        {
            control::attribute(&mut check.outcome, &check.id, (&url, provider, model));
        }
        if provider == "openai" {
            found.python_run = outcome(found.was_live(), || {
                eprintln!("Trying the Python client under Pydantic AI");
                framework::run(&Project::new(&binary)?, &url, model)
            });
        }
        findings.push(found);
    }
    if let Some(native) = findings.first_mut() {
        native.plan_cycle = outcome(native.was_live(), || {
            eprintln!("Trying a plan cycle");
            let project = Project::new(&binary)?;
            project.configure(planned::CONFIG, ADAPTERS[0].0, model, &url)?;
            planned::run(&project, &Project::new(&binary)?)
        });
    }
    print!("{}", page::write(&url, model, &findings));
    ensure!(finding::all_is_well(&findings), "not every check passed");
    Ok(())
}

/// With the whole workspace's features, so that it shares its dependencies with the tests.
fn build() -> Result<PathBuf> {
    cargo::run(&mut cargo("build --workspace --bin stepgate"))?;
    Ok(Workspace::find()?.target.join("debug/stepgate"))
}

fn find_ollama(binary: &Path) -> Result<Survey> {
    let written = Project::new(binary)?.stepgate(&["init"])?;
    let surveys = Vec::<Survey>::deserialize(&written["providers"])?;
    let ollama = surveys.into_iter().find(|found| found.provider == "ollama");
    ollama.context("`stepgate init` did not look for Ollama")
}

fn try_adapter(project: &Project, is_live: bool) -> Result<Finding> {
    let command: &[_] = if is_live {
        &["conformance", "--live"]
    } else {
        &["conformance"]
    };
    let report = Report::deserialize(project.stepgate(command)?)?;
    Ok(Finding {
        gated_run: outcome(report.was_live(), || {
            gated::run(project).map(|()| Outcome::Passed)
        }),
        plan_cycle: Outcome::NotApplicable,
        python_run: Outcome::NotApplicable,
        report,
    })
}

fn outcome(is_live: bool, trial: impl FnOnce() -> Result<Outcome>) -> Outcome {
    match is_live.then(trial) {
        None => Outcome::Skipped,
        Some(Ok(outcome)) => outcome,
        Some(Err(fault)) => Outcome::Failed {
            detail: format!("{fault:#}"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_only_option_is_the_model() {
        let parse = |args| Options::parse(args).map(|options| options.model);
        assert_eq!(parse(&[]).unwrap(), None);
        assert_eq!(parse(&["--model", "a:1b"]).unwrap().unwrap(), "a:1b");
        for (args, error) in [
            (&["--model"][..], "--model needs a name"),
            (&["--model", " "], "--model needs a name"),
            (&["--model", "a", "b"], "`live` does not take b"),
            (&["--all"], "`live` does not take --all"),
        ] {
            assert_eq!(parse(args).unwrap_err().to_string(), error);
        }
    }
}
