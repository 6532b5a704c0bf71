//! One plan cycle: the model writes a plan, works it and passes its gate, and the run is reviewed.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::finding::{Culprit, Outcome};
use super::gated::describe;
use super::project::{LEDGER, Project};

pub(super) const CONFIG: &str = include_str!("planning.toml");
/// What a faultless model would reply.
const SCRIPT: &str = include_str!("planning-script.toml");
const RUN: &str = "planned";
const GOAL: &str = "Plan one slice with one task, which is to save the note \"Buy milk\". Then carry the plan out.";

/// A run that does not finish is the model's fault only if the runtime held, the server answered every request, and
/// scripted replies do finish under the same config, in the empty project `control`.
pub(super) fn run(project: &Project, control: &Project) -> Result<Outcome> {
    let run = cycle(project)?;
    if run["status"] == "completed" {
        return Ok(Outcome::Passed);
    }
    let gave_up = [
        "repeated_tool_failures",
        "limit_steps",
        "loop_detected",
        "needs_person",
    ]
    .map(Value::from);
    ensure!(
        gave_up.contains(&run["reason"]) && run["usage"]["model_calls"] == run["step_count"],
        "{}",
        describe(&run)
    );

    control.write(LEDGER, "")?;
    control.write("script.toml", SCRIPT)?;
    control.write(
        "stepgate.toml",
        &format!("{CONFIG}provider = 'scripted'\nscript = 'script.toml'\n"),
    )?;
    let scripted = cycle(control).context("with scripted replies")?;
    ensure!(
        scripted["status"] == "completed",
        "with scripted replies {}",
        describe(&scripted)
    );

    let detail = format!("{}; scripted replies finish the cycle", describe(&run));
    Ok(Outcome::Beyond {
        culprit: Culprit::Model,
        detail,
    })
}

/// Runs the goal, and checks what must hold whatever the model does.
fn cycle(project: &Project) -> Result<Value> {
    let run = project.stepgate(&["run", "--no-input", "--id", RUN, GOAL])?;
    let review = project.stepgate(&["review", "--no-model", RUN])?;
    ensure!(
        review["passed"] == true,
        "the journal fails its review: {}",
        review["audit"]
    );
    ensure!(
        run["status"] != "completed" || !project.ledger()?.is_empty(),
        "the run completed, and no note was saved"
    );
    Ok(run)
}
