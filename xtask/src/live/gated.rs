//! One whole gated run: a call, its approval, and completion, each in a process of its own.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::project::Project;

pub(super) const CONFIG: &str = include_str!("refunds.toml");
const RUN: &str = "live";
const GOAL: &str = "Refund 40 dollars on order A17.";

/// It judges what happened, and none of the model's wording.
pub(super) fn run(project: &Project) -> Result<()> {
    let waiting = project.stepgate(&["run", "--no-input", "--id", RUN, GOAL])?;
    let approval = &waiting["approvals"][0];
    let hash = (approval["hash"].as_str())
        .with_context(|| format!("no approval was asked for: {}", describe(&waiting)))?;
    let args = &approval["args"];
    ensure!(
        args["order_id"] == "A17" && args["amount"] == 40,
        "it asked for another refund: {args}"
    );

    project.stepgate(&["approve", RUN, "--hash", hash, "--by", "xtask"])?;
    ensure!(
        project.ledger()?.is_empty(),
        "the refund was paid before the run was resumed"
    );

    let resumed = project.stepgate(&["resume", "--no-input", RUN])?;
    ensure!(
        resumed["status"] == "completed",
        "after the approval {}",
        describe(&resumed)
    );
    let paid = project.ledger()?;
    ensure!(
        matches!(&paid[..], [only] if only == args),
        "{args} was approved, and {} was paid",
        Value::from(paid)
    );

    let faults = &project.stepgate(&["verify", RUN])?["faults"];
    ensure!(
        faults.as_array().is_some_and(Vec::is_empty),
        "the journal does not verify: {faults}"
    );
    Ok(())
}

pub(super) fn describe(run: &Value) -> String {
    let clues = ["waiting_for", "reason", "last_error", "result"].map(|field| (field, &run[field]));
    let given = clues.iter().filter(|(_, value)| !value.is_null());
    let clues: String = given
        .map(|(field, value)| format!(", {field} {value}"))
        .collect();
    format!("the run has status {}{clues}", run["status"])
}
