//! The changes that a commit causes in parent and child runs. They are part of the same commit, so
//! a crash cannot separate them.
//!
//! A child run is created in the commit that records its parent's call. A run's end wakes its parent and cancels
//! its descendants in the same commit. If that leaves an outcome unknown, so is the parent's call: told of a
//! failure, an agent would delegate again. Children nest at most 8 deep. An operator's pause reaches them in the
//! same way. A child is allotted part of its parent's limits on models, which the parent's `child_started` sets
//! aside and its `child_ended` replaces with what was used. Raising a child's limits first sets more aside in its
//! parent.

use super::{Ledger, Loaded};
use crate::machine::journal::RunStarted;
use crate::machine::run::StoredHead;
use crate::machine::secret::SecretValues;
use crate::machine::transition::{Draft, child, command, lifecycle};
use crate::{Error, Reason, Run, RunId, Timestamp};

/// Changes to a run's relatives, each beside the state that it starts from.
pub(super) struct Family {
    at: Timestamp,
    drafts: Vec<(Loaded, Draft)>,
}

impl Family {
    /// Begins with the children that the commit creates.
    pub(super) fn new(at: Timestamp, children: Vec<(RunId, RunStarted)>) -> Self {
        let create = |(id, started)| {
            let blank = Loaded::blank(id);
            let mut draft = Draft::new(blank.run.clone(), at);
            draft.emit(started);
            (blank, draft)
        };
        let drafts = children.into_iter().map(create).collect();
        Self { at, drafts }
    }

    /// Cancels the descendants of a run that has ended, and wakes its parent.
    pub(super) async fn end(
        &mut self,
        ledger: &Ledger,
        ended: &StoredHead,
        secrets: &SecretValues,
        mut unsettled: bool,
    ) -> Result<(), Error> {
        unsettled |= ended.summary.pending_approvals > 0;
        let mut orphans = ended.children.clone();
        // No `child_ended` will ever count what the orphans have used.
        let mut usage = ended.summary.usage.plus(ended.summary.children_usage);
        while let Some(id) = orphans.pop() {
            let Some(child) = self.draft(ledger, &id).await? else {
                unsettled = true;
                continue;
            };
            if !child.run().has_ended() {
                let detail = Some("its parent ended".to_owned());
                lifecycle::end(child, Reason::OperatorCancelled, detail, None);
                orphans.extend(child.run().stored_head().children);
                usage = (usage.plus(child.run().usage())).plus(child.run().children_usage());
            }
            unsettled |= child.run().pending_approvals().next().is_some();
        }
        if let (Some(parent), Some(call)) = (&ended.summary.parent, ended.parent_call)
            && let Some(parent) = self.draft(ledger, parent).await?
        {
            child::ended(parent, call, &ended.summary, secrets, usage, unsettled);
        }
        Ok(())
    }

    /// Copies an operator's pause of `parent` to its open descendants, or lifts theirs if it has
    /// been lifted.
    pub(super) async fn follow_pause(
        &mut self,
        ledger: &Ledger,
        parent: &Run,
    ) -> Result<(), Error> {
        let mut descendants = parent.stored_head().children;
        while let Some(id) = descendants.pop() {
            if let Some(child) = self.draft(ledger, &id).await?
                && !child.run().has_ended()
            {
                command::follow_pause(child, parent.paused_by());
                descendants.extend(child.run().stored_head().children);
            }
        }
        Ok(())
    }

    pub(super) fn into_drafts(self) -> Vec<(Loaded, Draft)> {
        self.drafts
    }

    /// The draft for a relative, or `None` if it is gone or damaged. Such a relative can never
    /// continue, and must not keep this run from ending.
    async fn draft(&mut self, ledger: &Ledger, id: &RunId) -> Result<Option<&mut Draft>, Error> {
        if self.drafts.iter().all(|(known, _)| known.run.id() != id) {
            let Some(head) = ledger.store.head(id).await? else {
                return Ok(None);
            };
            let loaded = match ledger.load_tail(&head).await {
                Err(Error::Damaged(_)) => return Ok(None),
                loaded => loaded?,
            };
            let draft = Draft::new(loaded.run.clone(), self.at);
            self.drafts.push((loaded, draft));
        }
        let mut drafts = self.drafts.iter_mut();
        Ok(drafts
            .find(|(known, _)| known.run.id() == id)
            .map(|(_, draft)| draft))
    }
}
