//! An answer that comes after its tool has stopped waiting for it.

use super::Gate;
use crate::machine::transition::{Draft, late};
use crate::runtime::ledger::{Loaded, Tried, Writer};
use crate::{CallId, Error, Output, Run, RunId, ToolError};

/// Leave to record what came of one attempt. See [`Invocation::late_answer`](crate::Invocation::late_answer).
#[derive(Debug)]
pub struct LateAnswer {
    pub(crate) gate: Gate,
    pub(crate) run: RunId,
    pub(crate) call: CallId,
    pub(crate) attempt: u32,
}

impl LateAnswer {
    /// Settles the call's unknown outcome with `answer`. If a person has settled it meanwhile, a success
    /// is still recorded beside what they said.
    pub async fn give(self, answer: Result<Output, ToolError>) -> Result<(), Error> {
        let ledger = self.gate.ledger();
        let loaded = ledger.load(&ledger.head(&self.run).await?).await?;
        let record = |draft: &mut Draft| {
            late::answer(draft, self.call, self.attempt, answer.clone(), false);
        };
        self.gate.commit_unleased(loaded, record).await.map(drop)
    }
}

impl Gate {
    /// Commits a change that needs no lease, on top of whatever others write meanwhile.
    pub(super) async fn commit_unleased(
        &self,
        loaded: Loaded,
        change: impl Fn(&mut Draft),
    ) -> Result<Run, Error> {
        let writer = Writer::new(self.0.ledger.clone(), loaded, None);
        loop {
            let view = writer.view().await?;
            if let Tried::Done(()) = writer.commit(&view, &change).await? {
                writer.end_turns().await;
                return Ok(writer.durable().await);
            }
        }
    }
}
