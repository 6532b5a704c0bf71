//! Changing a run's limits, within those of its parent.

use parking_lot::Mutex;

use super::Operator;
use crate::machine::transition::{Draft, command};
use crate::machine::value::check_identity;
use crate::{Error, Limits, Refusal, RunId, RunSummary};

impl Operator {
    /// Replaces the run's limits, to let one that paused at a limit go on.
    ///
    /// A child gets no more than its parent has left for it, so raise the parent's first. If a
    /// parent's are lowered, so are those of its descendants.
    pub async fn set_limits(
        &self,
        run: &RunId,
        limits: &Limits,
        by: &str,
    ) -> Result<RunSummary, Error> {
        check_identity(by)?;
        let reader = self.reader();
        limits.check_scope(reader.summary(run).await?.scope.as_deref())?;
        let granted = self.reserve_in_parent(run, limits, by).await?;
        let summary = self
            .on_whole(run, |draft| command::set_limits(draft, &granted, by))
            .await?;
        for child in reader.open_descendants(run).await? {
            match self.lower_to_parent(&child.id, by).await {
                Ok(()) | Err(Error::Refused(Refusal::Ended(_))) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(summary)
    }

    async fn lower_to_parent(&self, child: &RunId, by: &str) -> Result<(), Error> {
        let limits = self.reader().run(child).await?.limits().clone();
        let granted = self.reserve_in_parent(child, &limits, by).await?;
        // To write the same limits again could undo what someone else has set meanwhile.
        if granted != limits {
            self.on_whole(child, |draft| command::set_limits(draft, &granted, by))
                .await?;
        }
        Ok(())
    }

    /// As much of `limits` as the run's parent, if it has one, has left for it.
    async fn reserve_in_parent(
        &self,
        run: &RunId,
        limits: &Limits,
        by: &str,
    ) -> Result<Limits, Error> {
        let stored = super::stored_head(&self.ledger.head(run).await?);
        let granted = Mutex::new(limits.clone());
        let granted_now = || granted.lock();
        // The parent reserves the difference first, so a crash between the two commits cannot
        // overspend.
        if let Some((parent, call)) = stored.summary.parent.zip(stored.parent_call)
            && !stored.summary.status.is_final()
        {
            let allot = |draft: &mut Draft| {
                *granted_now() = command::reallot(draft, call, limits, by)?;
                Ok(())
            };
            self.on_whole(&parent, allot).await?;
        }
        Ok(granted.into_inner())
    }
}
