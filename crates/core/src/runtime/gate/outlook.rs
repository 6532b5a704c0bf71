//! Asking the policy about a call without taking it up.

use super::Gate;
use crate::machine::transition::{Draft, outlook};
use crate::{CallId, Error, Outlook, RunId};

impl Gate {
    /// Asks the policy about a call that has not started, with its tool as it was recorded. It records nothing, and the
    /// answer may be another by the time the call is taken up.
    pub async fn outlook(&self, run: &RunId, call: CallId) -> Result<Option<Outlook>, Error> {
        let ledger = &self.0.ledger;
        let hold = self.hold(ledger.load(&ledger.head(run).await?).await?, None)?;
        let view = hold.writer.view().await?;
        let mut consulted = hold.consult(&view).await?;
        loop {
            let mut draft = Draft::new(view.run.clone(), self.now());
            if let Some(outlook) = hold.with_rules(&consulted, &mut draft, |draft, rules| {
                outlook::of(draft, rules, call)
            }) {
                return Ok(outlook);
            }
            if !hold.load_wanted(&view, &mut consulted).await? {
                return Ok(None);
            }
        }
    }
}
