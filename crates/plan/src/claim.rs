//! Checking work that was done outside any run, as by a coding CLI.

use stepgate_core::{
    Agent, AgentError, AgentInput, Decision, Driver, Error, GateBuilder, RunStatus, Step,
    async_trait,
};

use crate::{Snapshot, Verifier};

impl Verifier {
    /// Runs the checks on somebody's `claim` to have reached `goal`, and says what is wrong if it does not
    /// hold. `protected` is how they [found](crate::Workspace::protected) the protected files.
    ///
    /// The checks run as they do at the end of a run, in one that is made on `gate` for the purpose.
    pub async fn refute(
        &self,
        gate: GateBuilder,
        protected: Snapshot,
        goal: &str,
        claim: &str,
    ) -> Result<Option<String>, Error> {
        let gate = self.for_one_claim(protected).install(gate).build()?;
        let run = Driver::new(gate, Claimant(claim.to_owned()))
            .start(goal)
            .await?;
        if run.status() == RunStatus::Completed {
            return Ok(None);
        }
        let why = run.last_step().and_then(Step::feedback).or(run.detail());
        Ok(Some(
            why.unwrap_or("The checks could not be run.").to_owned(),
        ))
    }
}

struct Claimant(String);

#[async_trait]
impl Agent for Claimant {
    async fn decide(&self, _: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(Decision::complete(&self.0))
    }
}
