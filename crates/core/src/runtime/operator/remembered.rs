//! Listing remembered approvals, and taking them back.

use super::{Operator, Reader};
use crate::machine::secret::SecretValues;
use crate::machine::transition::command;
use crate::machine::value::check_identity;
use crate::{ApprovalId, Error, Remembered, RunId, RunSummary};

impl Reader {
    /// The remembered approvals that still allow calls, oldest first.
    pub async fn remembered(&self) -> Result<Vec<Remembered>, Error> {
        let (now, redactor) = (
            self.ledger.clock.now(),
            SecretValues::default().redactor(&self.secrets),
        );
        let mut all = self.ledger.all_remembered().await?;
        all.retain(|remembered| remembered.lasts_at(now));
        all.sort_by_key(|remembered| remembered.at);
        Ok(all.iter().map(|it| it.masked(&redactor)).collect())
    }
}

impl Operator {
    /// Takes back what was remembered with one approval of `run`, or with any of them. Once this returns, no
    /// call starts under it.
    pub async fn revoke(
        &self,
        run: &RunId,
        approval: Option<ApprovalId>,
        by: &str,
    ) -> Result<RunSummary, Error> {
        check_identity(by)?;
        self.on_whole(run, |draft| command::revoke(draft, approval, by))
            .await
    }
}
