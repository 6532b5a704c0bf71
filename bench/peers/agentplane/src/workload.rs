//! A skill in which each step is one journalled mutation, with arguments and a result of its own.

use agentplane::core::{Effect, EffectDescriptor, EffectError};
use agentplane::prelude::*;
use anyhow::{Result, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::{Value, json};

const CAPABILITY: &str = "records.write";

/// About how much of a result is not its data.
const FRAME_BYTES: usize = 24;

/// Every default is kept: the effect mutates, and an unknown outcome needs an operator.
struct Write {
    key: u64,
    size: usize,
}

#[async_trait]
impl Effect for Write {
    type Output = Value;

    fn descriptor(&self) -> EffectDescriptor {
        EffectDescriptor::new("write", json!({"key": self.key, "size": self.size}))
    }

    async fn perform(&self) -> Result<Value, EffectError> {
        let mut noise = vec![0; self.size.saturating_sub(FRAME_BYTES) * 3 / 4];
        fastrand::Rng::with_seed(self.key).fill(&mut noise);
        Ok(json!({"key": self.key, "data": BASE64_STANDARD_NO_PAD.encode(noise)}))
    }
}

/// Takes a number of steps, and gives how many of them came back with their own receipt.
#[derive(Debug)]
pub(crate) struct Writer {
    pub(crate) result_bytes: usize,
}

#[async_trait]
impl Skill for Writer {
    fn descriptor(&self) -> SkillDescriptor {
        SkillDescriptor::new("writer").provides(CAPABILITY)
    }

    async fn invoke(
        &self,
        cx: &mut StepCtx<'_>,
        steps: Tainted<Value>,
    ) -> Result<Outcome, SkillError> {
        let size = self.result_bytes;
        let mut done = 0;
        for key in 0..steps.peek().as_u64().unwrap_or_default() {
            let receipt = cx.effect(Write { key, size }).await?;
            done += u64::from(receipt.peek()["key"] == key);
        }
        Ok(Outcome::done(Tainted::trusted(json!(done))))
    }
}

/// Drives one run, and fails unless every step did its work.
pub(crate) async fn run(runtime: &Runtime, steps: u64) -> Result<()> {
    let input = Tainted::trusted(json!(steps));
    let outcome = runtime.start(CAPABILITY, input).run().await?;
    let done = outcome.output.and_then(|done| done.peek().as_u64());
    ensure!(
        outcome.status == RunStatus::Succeeded && done == Some(steps),
        "the run is {:?} after {} of {steps} steps",
        outcome.status,
        done.unwrap_or_default()
    );
    Ok(())
}
