//! One plan cycle: the model writes a plan, works it and passes its gate, and the run is reviewed.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::gated::describe;
use super::project::Project;

pub(super) const CONFIG: &str = include_str!("planning.toml");
const RUN: &str = "planned";
const GOAL: &str = "Plan one slice with one task, which is to save the note \"Buy milk\". Then carry the plan out.";

/// The first two checks are of the runtime, which must hold whatever the model does. The last is of
/// the model too.
pub(super) fn run(project: &Project) -> Result<()> {
    let run = project.stepgate(&["run", "--no-input", "--id", RUN, GOAL])?;
    let review = project.stepgate(&["review", "--no-model", RUN])?;
    ensure!(
        review["passed"] == true,
        "the journal fails its review: {}",
        review["audit"]
    );

    let (is_complete, is_saved) = (run["status"] == "completed", !project.ledger()?.is_empty());
    ensure!(
        is_saved || !is_complete,
        "the run completed, and no note was saved"
    );

    let plan = project.stepgate(&["plan", RUN])?;
    let stages = plan["slices"].as_array().into_iter().flatten();
    let stages = Value::from_iter(stages.map(|slice| slice["stage"].clone()));
    ensure!(
        is_complete,
        "the model did not finish: its slices are {stages}, and {}",
        describe(&run)
    );
    Ok(())
}
