//! Checking that a store is as it was written, and that it still holds what a checkpoint saw.

use serde::{Deserialize, Serialize};

use super::prune::Tombstone;
use crate::runtime::ledger::Ledger;
use crate::store::{Head, MAX_PAGE, Page, Stray};
use crate::{Damage, Digest, Error, Fault, Run, RunId, Timestamp};

/// One pass over some runs. [`Reader::audit`](crate::Reader::audit) begins one.
///
/// Whatever it finds is an [`Error::Damaged`] that names the first record concerned.
#[derive(Clone, Debug)]
pub struct Audit {
    pub(super) ledger: Ledger,
}

/// The length and last hash of a sound journal. Keep it outside the store. It can then show that
/// the journal was later cut short, rewritten or removed, which the chain alone cannot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mark {
    /// The run.
    pub run: RunId,
    /// When it was created, which tells it from a later run with the same id.
    pub created_at: Timestamp,
    /// How many events it had.
    pub events: u64,
    /// The hash of the last of them.
    pub hash: Digest,
}

impl Audit {
    /// Checks a run's chain and tool specs, and every row that is kept beside its journal.
    pub async fn verify(&self, run: &RunId) -> Result<Mark, Error> {
        Ok(self.load(run).await?.1)
    }

    /// As [`verify`](Self::verify), and checks that the journal still has all that `earlier` saw.
    /// There is no new mark if the run has been [pruned](crate::Operator::prune) since.
    pub async fn verify_against(&self, earlier: &Mark) -> Result<Option<Mark>, Error> {
        let fault = |fault| Err(damage(&earlier.run, earlier.events, fault));
        let now = match self.verify(&earlier.run).await {
            Ok(now) if now.created_at == earlier.created_at => now,
            Ok(_) | Err(Error::NotFound(_)) => {
                return match Tombstone::of(&self.ledger, earlier).await? {
                    None => fault(Fault::Removed),
                    Some(last) if last.events < earlier.events => fault(Fault::CutShort),
                    Some(last) if last.events == earlier.events && last != *earlier => {
                        fault(Fault::Rewritten)
                    }
                    Some(_) => Ok(None),
                };
            }
            Err(error) => return Err(error),
        };
        if now.events < earlier.events {
            return Err(damage(&now.run, now.events + 1, Fault::CutShort));
        }
        let marked = self.ledger.store.read(&now.run, earlier.events, 1).await?;
        match marked.first() {
            Some(record) if record.hash == earlier.hash => Ok(Some(now)),
            _ => fault(Fault::Rewritten),
        }
    }

    /// Finds rows that should not be in the store, such as a cap's total that is not the sum of its
    /// charges. This reads the whole store, so call it once.
    pub async fn strays(&self) -> Result<Vec<Stray>, Error> {
        let strays = self.ledger.store.strays().await?;
        let forged = self.ledger.forged_remembered().await?;
        Ok([strays, self.ledger.wrong_totals().await?, forged].concat())
    }

    /// The [strays](Self::strays) of one run. The cost does not depend on the number of other runs.
    pub async fn strays_of(&self, run: &RunId) -> Result<Vec<Stray>, Error> {
        Ok(self.ledger.store.strays_of(run).await?)
    }

    pub(super) async fn load(&self, id: &RunId) -> Result<(Run, Mark), Error> {
        let head = self.ledger.head(id).await?;
        let loaded = self.ledger.load(&head).await?;
        let run = loaded.run;
        let mut stored_head = run.stored_head();
        // A summary from an older version may not be masked.
        stored_head.is_masked &= Ledger::stored_head(&head).is_some_and(|stored| stored.is_masked);
        let mut index = stored_head.index()?;
        // Another version may spell the same summary differently.
        index.body.clone_from(&head.index.body);
        let head_agrees = index == head.index && Ledger::stored_head(&head) == Some(stored_head);
        // The rows are read after the head, so they prove nothing if the run has moved on since.
        let rows_agree = self.rows_agree(&head, &run).await?
            || self.ledger.head(id).await?.revision != head.revision;
        if !(head_agrees && rows_agree) {
            return Err(damage(id, head.revision, Fault::Index));
        }
        let mark = Mark {
            run: head.run,
            created_at: run.created_at(),
            events: loaded.tip.position,
            hash: loaded.tip.hash,
        };
        Ok((run, mark))
    }

    async fn rows_agree(&self, head: &Head, run: &Run) -> Result<bool, Error> {
        let store = &self.ledger.store;
        // Read from the head's last record, so that any record beyond the head shows up.
        let from_last = store.read(run.id(), head.revision, 2).await?;
        let approvals = store.approvals(Some(run.id()), Page::default()).await?;
        let listed = approvals.iter().map(|row| serde_json::from_slice(row).ok());
        let pending = run.pending_approvals().take(MAX_PAGE);
        Ok(from_last.len() == 1
            && listed.eq(pending.map(|asked| Some(run.approval_row(asked))))
            && store.labels(run.id()).await? == *run.labels()
            && self.ledger.scope_agrees_with(run).await?
            && self.ledger.remembered_agree_with(run).await?
            && self.ledger.caps_agree_with(run).await?)
    }
}

pub(super) fn damage(run: &RunId, position: u64, fault: Fault) -> Error {
    let run = run.clone();
    Damage {
        run,
        position,
        fault,
    }
    .into()
}
