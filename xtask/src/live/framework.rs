//! One gated run of a Pydantic AI agent, through the Python client.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::finding::Outcome;
use super::project::{LEDGER, Project};
use crate::cargo;
use crate::python::Venv;
use crate::workspace::Workspace;

/// The agent asks, a person approves, and the agent is resumed twice from the same saved state. It must pay once.
pub(super) fn run(project: &Project, url: &str, model: &str) -> Result<Outcome> {
    let workspace = Workspace::find()?;
    let client = workspace.root.join("clients/python");
    let venv = Venv::at(workspace.target.join("live"))?
        .with_requirements(&client.join("requirements.txt"))?;
    project.write("stepgate.toml", "")?;
    project.write(LEDGER, "")?;
    let agent = || {
        let mut python = project.command(&venv.program("python"));
        python
            .arg(client.join("examples/refund.py"))
            .args([&format!("{url}/v1"), model]);
        cargo::run(
            python
                .env("PYTHONPATH", client.join("src"))
                .env("PYTHONDONTWRITEBYTECODE", "1")
                .stdout(std::io::stderr()),
        )
    };

    agent()?;
    let asked = project.stepgate(&["approvals"])?[0].take();
    let (run, hash) = asked["run"]
        .as_str()
        .zip(asked["hash"].as_str())
        .context("no approval was asked for")?;
    project.stepgate(&["approve", run, "--hash", hash, "--by", "xtask"])?;
    ensure!(
        project.ledger()?.is_empty(),
        "the refund was paid before the agent was resumed"
    );

    agent()?;
    agent()?;
    let paid = Value::from(project.ledger()?);
    ensure!(
        paid == json!([{"order_id": "A17", "amount": 40}]),
        "{} was approved, and {paid} was paid",
        asked["args"]
    );
    let faults = &project.stepgate(&["verify"])?["faults"];
    ensure!(
        *faults == json!([]),
        "the journal does not verify: {faults}"
    );
    Ok(Outcome::Passed)
}
